//! The loop of a watch: polls, sleeps, and fetches the logs for the verdict.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::listing::{Listing, fetch_jobs};
use super::logs::collector;
use super::logs::location::LogLocation;
use super::pace::{Pace, RetryPolicy};
use super::record::{Details, End, Ending, Gate, Outcome, Progress};
use super::report;
use crate::sources::github::problem::Problem;

use super::runs::{Run, State, name};
use super::settings::Settings;
use super::target::Target;
use super::verdict::conflict::ConflictCheck;
use super::verdict::{Next, PolledRun, Verdict};
use super::workflows::{Inventory, inventory};
use crate::model::time::{Moment, format_time};
use crate::sources::github::backend::Backend;
use crate::sources::github::client::Client;
use crate::sources::github::fault::{Fault, Stopped, optional};
use crate::sources::github::gh_backend::GhBackend;

/// Receives a watch's progress, whenever it has changed.
pub trait ProgressSink {
    fn show(&mut self, progress: &Progress);
}

impl<E: ProgressSink> ProgressSink for GhBackend<E> {
    fn show(&mut self, progress: &Progress) {
        self.event_loop.show(progress);
    }
}

struct Watch<'a, B> {
    target: &'a Target,
    client: &'a mut Client<B>,
    retry_policy: RetryPolicy,
    settings: Settings,
    pace: Pace,
    listing: Listing,
    conflict: ConflictCheck,
    verdict: Verdict,
    shown: Option<Progress>,
}

/// The watch's next step after a poll.
enum AfterPoll {
    Sleep(Moment),
    End(Box<Ending>),
}

/// Watches `target` to the end, from `checkpoint` if there is one.
pub fn follow(
    target: &Target,
    checkpoint: Option<Verdict>,
    retry_policy: RetryPolicy,
    settings: Settings,
    logs: &LogLocation,
    client: &mut Client<impl Backend + ProgressSink>,
) -> Ending {
    let verdict = checkpoint.unwrap_or_else(|| Verdict::new(client.backend.now().steady));
    let mut watch = Watch {
        target,
        retry_policy,
        settings,
        pace: Pace::new(settings, retry_policy, verdict.started),
        client,
        listing: Listing::default(),
        conflict: ConflictCheck::default(),
        verdict,
        shown: None,
    };
    watch
        .run(logs)
        .unwrap_or_else(|Stopped| watch.ending(End::Stopped))
}

impl<B: Backend + ProgressSink> Watch<'_, B> {
    fn run(&mut self, logs: &LogLocation) -> Result<Ending, Stopped> {
        loop {
            let after = match self.poll() {
                Ok(()) => self.after_answer(logs)?,
                Err(Fault::Stopped) => return Err(Stopped),
                Err(fault) => self.after_fault(fault)?,
            };
            match after {
                AfterPoll::Sleep(until) => self.client.backend.sleep(until)?,
                AfterPoll::End(ending) => return Ok(*ending),
            }
            if self.verdict.failing_since.is_some() {
                self.client.backend.reload_environment();
            }
        }
    }

    fn after_answer(&mut self, logs: &LogLocation) -> Result<AfterPoll, Stopped> {
        let now = self.client.backend.now();
        let usual = self.pace.after_answer(now.steady);
        let next = self.verdict.decide(self.target, &self.settings, now.steady);
        self.show(None, false);
        Ok(match next {
            Next::Poll => AfterPoll::Sleep(usual),
            Next::PollBy(latest) => AfterPoll::Sleep(usual.min(latest)),
            Next::PollAt(moment) => AfterPoll::Sleep(moment),
            Next::Settle { outcome, since } => match self.conclude(outcome, logs)? {
                Some(ending) => AfterPoll::End(Box::new(Ending {
                    since: now.wall_at(since),
                    ..ending
                })),
                None => AfterPoll::Sleep(usual),
            },
        })
    }

    fn after_fault(&mut self, fault: Fault) -> Result<AfterPoll, Stopped> {
        let fault = self.blame_account(fault)?;
        let (now, awake_for) = (self.client.backend.now(), self.client.backend.awake_for());
        let Some(wake) = self.pace.after_fault(&fault, now.steady, awake_for) else {
            let end = End::Failed(Problem::from(fault));
            return Ok(AfterPoll::End(Box::new(self.ending(end))));
        };
        self.conflict = ConflictCheck::default();
        self.verdict.failing_since.get_or_insert(now.wall);
        // Just after a boot or a suspend, the keyring may be about to be unlocked.
        let needs_person = fault.needs_person() && awake_for >= self.settings.wake_grace;
        let trouble = match fault {
            Fault::RateLimited { .. } => {
                format!("rate limited until {}", format_time(now.wall_at(wake)))
            }
            fault => format!("will try again: {fault}"),
        };
        self.show(Some(trouble), needs_person);
        Ok(AfterPoll::Sleep(wake))
    }

    /// Blames an invisible repository on `gh auth switch`, if gh's account has changed. A private
    /// repository looks deleted until the person switches back.
    fn blame_account(&mut self, fault: Fault) -> Result<Fault, Stopped> {
        let (Fault::Invisible(repo), Some(accounts)) = (&fault, &self.verdict.accounts) else {
            return Ok(fault);
        };
        let present = optional(self.client.backend.account(&repo.host))?.flatten();
        Ok(match present {
            Some(user) if accounts.get(&repo.host) != Some(&user) => {
                Fault::OtherAccount(repo.clone(), user)
            }
            _ => fault,
        })
    }

    fn note_accounts(&mut self) -> Result<(), Stopped> {
        let mut accounts = BTreeMap::new();
        for repo in self.target.repos() {
            if !accounts.contains_key(&repo.host) {
                let user = optional(self.client.backend.account(&repo.host))?.flatten();
                accounts.extend(user.map(|user| (repo.host.clone(), user)));
            }
        }
        self.verdict.accounts = Some(accounts);
        Ok(())
    }

    fn poll(&mut self) -> Result<(), Fault> {
        let runs = self
            .listing
            .fetch(self.target, &self.verdict, self.client)?;
        if self.retry_policy == RetryPolicy::UntilGone && self.verdict.accounts.is_none() {
            self.note_accounts()?;
        }
        let has_own_runs = self.verdict.runs().chain(&runs).any(|run| !run.unrelated);
        let mut polled_runs = Vec::new();
        for run in runs {
            let attempt = self.verdict.wants_jobs(&run);
            let jobs = match attempt.filter(|_| !(run.unrelated && has_own_runs)) {
                Some(attempt) => optional(fetch_jobs(self.client, &run, attempt))?,
                None => None,
            };
            polled_runs.push(PolledRun { run, jobs });
        }
        let now = self.client.backend.now();
        self.verdict.resume(now);
        self.verdict
            .observe(polled_runs, self.target.branch(), now.steady);
        if let (Target::Commit(commit), true) = (self.target, self.verdict.wants_inventory()) {
            let inventory = optional(inventory(&commit.repos, self.client))?;
            self.verdict.inventory = inventory.or(Some(Inventory::Unreadable));
        }
        Ok(self.note_gates()?)
    }

    /// Records the deployments that await approval. A run that is held again, or in another job,
    /// has a new gate.
    fn note_gates(&mut self) -> Result<(), Stopped> {
        let (mut before, mut gates) = (self.verdict.gates.clone(), Vec::new());

        for run in self.verdict.runs().filter(|run| run.is_awaited()) {
            let attempt = format!("gate/{}/{}/", run.id, run.attempt);
            let is_match = |gate: &Gate| gate.key.starts_with(&attempt);
            if run.jobs_unknown && before.iter().any(is_match) {
                gates.extend(before.extract_if(.., |gate| is_match(gate)));
                continue;
            }
            let jobs: Vec<u64> = run.jobs_in(State::Gated).map(|job| job.id).collect();
            if jobs.is_empty() && run.state() != State::Gated {
                continue;
            }
            let is_same = |gate: &Gate| {
                is_match(gate)
                    && (gate.jobs.is_empty() || jobs.iter().all(|job| gate.jobs.contains(job)))
            };
            let gate = match before.iter().position(is_same) {
                Some(index) => Gate {
                    jobs,
                    ..before.swap_remove(index)
                },
                None => Gate {
                    key: format!("{attempt}{}", jobs.iter().max().unwrap_or(&0)),
                    run: run.id,
                    jobs,
                    environments: optional(gated_environments(self.client, run))?
                        .unwrap_or_default(),
                },
            };
            gates.push(gate);
        }
        self.verdict.gates = gates;
        Ok(())
    }

    fn details(&self) -> Details {
        let mut details = Details {
            runs: self.verdict.runs().cloned().collect(),
            gates: self.verdict.gates.clone(),
            ..Details::of(self.target)
        };
        let unseen = self
            .listing
            .invisible_remotes
            .iter()
            .map(ToString::to_string);
        details.unseen_remotes.extend(unseen);
        details
    }

    fn show(&mut self, trouble: Option<String>, needs_person: bool) {
        let progress = Progress {
            details: Details {
                trouble,
                failing_since: self.verdict.failing_since,
                ..self.details()
            },
            checkpoint: self.verdict.checkpoint(),
            needs_person,
        };
        if self.shown.as_ref() != Some(&progress) {
            self.client.backend.show(self.shown.insert(progress));
        }
    }

    fn ending(&self, end: End) -> Ending {
        Ending {
            end,
            details: self.details(),
            folder: None,
            since: self.client.backend.now().wall,
        }
    }

    /// Builds the ending, with its logs. Returns `None` if another poll must come first.
    fn conclude(
        &mut self,
        outcome: Outcome,
        logs: &LogLocation,
    ) -> Result<Option<Ending>, Stopped> {
        let mut ending = self.ending(End::Completed);
        let details = &mut ending.details;
        details.outcome = Some(outcome);
        if let Target::Commit(commit) = self.target {
            if !self
                .conflict
                .apply(commit, details, &self.settings, self.client)?
            {
                return Ok(None);
            }
            if details.outcome == Some(Outcome::NoRuns) {
                details.cause = Some(match &details.conflict {
                    Some(conflict) => report::conflict_message(conflict),
                    None => collector::why_no_runs(commit, self.verdict.inventory, self.client)?,
                });
            }
        }
        let counts = |run: &&Run| run.counts() && run.state() != State::Passed;
        let mut collector = collector::Collector::new(logs, self.settings, self.client);
        details.failed_logs = collector.collect(self.verdict.runs().filter(counts))?;
        details.earlier_logs = collector.collect(self.verdict.earlier_attempts())?;
        ending.folder = collector.keep();
        Ok(Some(ending))
    }
}

fn gated_environments(client: &mut Client<impl Backend>, run: &Run) -> Result<Vec<String>, Fault> {
    #[derive(Deserialize)]
    struct Deployment {
        environment: Environment,
    }
    #[derive(Deserialize)]
    struct Environment {
        name: String,
    }
    let pending: Vec<Deployment> = client.json(
        &run.repo,
        &format!("/actions/runs/{}/pending_deployments", run.id),
    )?;
    Ok(pending
        .iter()
        .take(10)
        .map(|deployment| name(&deployment.environment.name))
        .collect())
}
