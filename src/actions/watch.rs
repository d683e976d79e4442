//! Drives the rules: polls, sleeps, and gathers the evidence for the verdict.

use serde::Deserialize;

use super::address::Repo;
use super::client::Client;
use super::evidence;
use super::pace::Pace;
use super::record::{Details, End, Ending, Gate, Outcome, Progress};
use super::resolve::Problem;
use super::runs::{Job, JobPage, Run, RunPage, State, WireRun, name};
use super::storage::LogHome;
use super::target::Target;
use super::verdict::{Inventory, Next, Sighting, Verdict};
use super::world::{Fault, Stopped, World, optional};
use crate::model::time::format_time;

struct Watch<'a, W> {
    target: &'a Target,
    client: &'a mut Client<W>,
    verdict: Verdict,
    shown: Option<Progress>,
}

/// Watches `target` to the end, from `checkpoint` if there is one.
pub fn follow(
    target: &Target,
    checkpoint: Option<Verdict>,
    logs: &LogHome,
    client: &mut Client<impl World>,
) -> Ending {
    let verdict = checkpoint.unwrap_or_else(|| Verdict::new(client.world.now().steady));
    let mut watch = Watch {
        target,
        client,
        verdict,
        shown: None,
    };
    watch
        .run(logs)
        .unwrap_or_else(|Stopped| watch.ending(End::Stopped))
}

impl<W: World> Watch<'_, W> {
    fn run(&mut self, logs: &LogHome) -> Result<Ending, Stopped> {
        let settings = self.client.settings;
        let mut pace = Pace::new(settings, self.verdict.started);
        let is_single_run = matches!(self.target, Target::Run { .. });
        loop {
            let polled = self.poll();
            let now = self.client.world.now();
            let (wake, trouble) = match polled {
                Ok(()) => {
                    let usual = pace.after_answer(now.steady);
                    match self.verdict.decide(is_single_run, &settings, now.steady) {
                        Next::Poll => (usual, None),
                        Next::PollBy(latest) => (usual.min(latest), None),
                        Next::PollAt(moment) => (moment, None),
                        Next::Settle { outcome, since } => {
                            self.show(None);
                            return Ok(Ending {
                                since: now.wall_at(since),
                                ..self.conclude(outcome, logs)?
                            });
                        }
                    }
                }
                Err(Fault::Stopped) => return Err(Stopped),
                Err(fault) => match (
                    pace.after_fault(&fault, now.steady, self.client.world.awake_for()),
                    fault,
                ) {
                    (Some(wake), Fault::RateLimited(Some(_))) => (
                        wake,
                        Some(format!(
                            "rate limited until {}",
                            format_time(now.wall_at(wake))
                        )),
                    ),
                    (Some(wake), fault) => (wake, Some(format!("will try again: {fault}"))),
                    (None, fault) => return Ok(self.ending(End::Failed(Problem::from(fault)))),
                },
            };
            self.show(trouble);
            self.client.world.sleep(wake)?;
        }
    }

    fn poll(&mut self) -> Result<(), Fault> {
        let mut sightings = Vec::new();
        for run in self.fetch_runs()? {
            let jobs = match self.verdict.wants_jobs(&run) {
                Some(attempt) => optional(self.fetch_jobs(&run, attempt))?,
                None => None,
            };
            sightings.push(Sighting { run, jobs });
        }
        self.verdict
            .observe(sightings, self.client.world.now().steady);
        if let (Target::Commit(commit), true) = (self.target, self.verdict.wants_inventory()) {
            let inventory = optional(evidence::inventory(&commit.repos, self.client))?;
            self.verdict.inventory = inventory.or(Some(Inventory::Unreadable));
        }
        Ok(self.note_gates()?)
    }

    fn fetch_runs(&mut self) -> Result<Vec<Run>, Fault> {
        let commit = match self.target {
            Target::Run { repo, id } => return Ok(vec![fetch_run(self.client, repo, *id)?]),
            Target::Commit(commit) => commit,
        };
        let path = format!(
            "/actions/runs?head_sha={}&exclude_pull_requests=true",
            commit.sha
        );
        let mut runs: Vec<Run> = Vec::new();
        for repo in &commit.repos {
            let listed = self
                .client
                .pages::<RunPage>(repo, &path)
                .map_err(|fault| fault.at(repo, &commit.repos))?
                .into_iter()
                .flat_map(|page| page.workflow_runs);
            let wanted = listed
                .filter(|run| run.matches(commit.workflow.as_deref(), commit.event.as_deref()));
            runs.extend(wanted.map(|run| run.into_run(repo)));
        }
        // The list can leave out a run that is still going.
        for seen in self.verdict.runs().filter(|seen| !seen.state().is_over()) {
            if runs.iter().all(|run| run.id != seen.id) {
                runs.push(fetch_run(self.client, &seen.repo, seen.id)?);
            }
        }
        // Pages can shift between two requests.
        runs.sort_by_key(|run| run.id);
        runs.dedup_by_key(|run| run.id);
        Ok(runs)
    }

    fn fetch_jobs(&mut self, run: &Run, attempt: u32) -> Result<Vec<Job>, Fault> {
        let path = format!("/actions/runs/{}/attempts/{attempt}/jobs", run.id);
        let pages = self.client.pages::<JobPage>(&run.repo, &path)?;
        Ok(pages
            .into_iter()
            .flat_map(|page| page.jobs)
            .map(Job::from)
            .collect())
    }

    /// A run that is held again, or in another job, has come to another gate.
    fn note_gates(&mut self) -> Result<(), Stopped> {
        let (mut before, mut gates) = (self.verdict.gates.clone(), Vec::new());
        for run in self.verdict.runs().filter(|run| !run.state().is_over()) {
            let attempt = format!("gate/{}/{}/", run.id, run.attempt);
            let is_its = |gate: &Gate| gate.key.starts_with(&attempt);
            if run.jobs_unknown && before.iter().any(is_its) {
                gates.extend(before.extract_if(.., |gate| is_its(gate)));
                continue;
            }
            let jobs: Vec<u64> = run.jobs_in(State::Gated).map(|job| job.id).collect();
            if jobs.is_empty() && run.state() != State::Gated {
                continue;
            }
            let is_same = |gate: &Gate| {
                is_its(gate)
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
        Details {
            runs: self.verdict.runs().cloned().collect(),
            gates: self.verdict.gates.clone(),
            ..Details::of(self.target)
        }
    }

    fn show(&mut self, trouble: Option<String>) {
        let progress = Progress {
            details: Details {
                trouble,
                ..self.details()
            },
            checkpoint: self.verdict.checkpoint(),
        };
        if self.shown.as_ref() != Some(&progress) {
            self.client.world.show(self.shown.insert(progress));
        }
    }

    fn ending(&self, end: End) -> Ending {
        Ending {
            end,
            details: self.details(),
            folder: None,
            since: self.client.world.now().wall,
        }
    }

    fn conclude(&mut self, outcome: Outcome, home: &LogHome) -> Result<Ending, Stopped> {
        let mut ending = self.ending(End::Completed);
        let details = &mut ending.details;
        details.outcome = Some(outcome);
        if let (Target::Commit(commit), Outcome::NoRuns) = (self.target, outcome) {
            details.cause = Some(evidence::why_no_runs(
                commit,
                self.verdict.inventory,
                self.client,
            )?);
        }
        let counts = |run: &&Run| run.superseded_by.is_none() && run.state() != State::Passed;
        let mut collector = evidence::Collector::new(home, self.client);
        details.failed_logs = collector.collect(self.verdict.runs().filter(counts))?;
        details.earlier_logs = collector.collect(self.verdict.earlier_attempts())?;
        ending.folder = collector.keep();
        Ok(ending)
    }
}

fn fetch_run(client: &mut Client<impl World>, repo: &Repo, id: u64) -> Result<Run, Fault> {
    Ok(client
        .json::<WireRun>(repo, &format!("/actions/runs/{id}"))?
        .into_run(repo))
}

fn gated_environments(client: &mut Client<impl World>, run: &Run) -> Result<Vec<String>, Fault> {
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
