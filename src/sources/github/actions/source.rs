//! Actions watches as a source. One poller watches one target for all of a person's watches on it,
//! with the code of the blocking command.

use std::collections::{BTreeSet, VecDeque};
use std::io;
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::logs::location::LogLocation;
use super::pace::RetryPolicy;
use super::record::{Details, End, Ending, Gate, Progress, WatchInfo};
use super::report;
use crate::sources::github::problem::Problem;

use super::settings::Settings;
use super::target::{Input, Target};
use super::verdict::Verdict;
use super::watch::{ProgressSink, follow};
use crate::api::by_kind::ACTIONS_KIND;
use crate::api::updates::Report;
use crate::api::workers::WatchOrder;
use crate::model::delivery::event::EventKind;
use crate::model::environment::Environment;
use crate::model::ids::WaitId;
use crate::model::limits::{LABEL_CHARS, Limits};
use crate::model::refusal::Refusal;
use crate::model::text::shorten;
use crate::model::wait::family::Family;
use crate::model::wait::health::Trouble;
use crate::model::wait::source::{Finished, PROGRESS_BYTES, Plan, SourceStatus, UPDATE_EVENTS};
use crate::sources::github::client::{Answers, Client};
use crate::sources::github::fault::Stopped;
use crate::sources::github::gh::{EventLoop, Gh};
use crate::sources::github::gh_backend::GhBackend;
use crate::sources::source::{Source, Verb, Watcher};
use crate::sys::clock::wall_time;
use crate::sys::paths;

const KEY_BYTES: usize = 1024;
/// How many gates' keys a checkpoint keeps, the oldest being forgotten first.
const MAX_REPORTED_GATES: usize = 512;
/// The most bytes of a checkpoint that the verdict may use. The rest is for the gates' keys.
const VERDICT_BYTES: usize = PROGRESS_BYTES - 64 * MAX_REPORTED_GATES;
/// How often a file of settings that cannot be used is read again.
const SETTINGS_RETRY_INTERVAL: Duration = Duration::from_secs(2);

pub struct Actions;

/// `stib actions watch` makes these, as it resolves the target with the caller's `gh`.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ActionsOptions {
    target_key: String,
    description: String,
    target: Value,
    input: Value,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Checkpoint {
    verdict: Value,
    /// The keys of the deployment gates that have been reported to this watch's agent.
    told: VecDeque<String>,
}

impl Source for Actions {
    const VERB: Verb = Verb {
        kind: ACTIONS_KIND,
        words: "actions watch",
        about: "Watch a commit's runs, or one run; on a card this returns at once, and the verdict wakes the agent",
        briefing: "stib actions watch: with GitHub Actions' verdict on your pushed commit.",
        needs_no_approval: true,
    };

    type Arguments = Input;
    type Options = ActionsOptions;

    fn plan(mut options: ActionsOptions, _: &Path, _: &Limits) -> Result<Plan, Refusal> {
        Refusal::check_length("target's key", &options.target_key, KEY_BYTES)?;
        if options.target_key.is_empty() {
            return Err(Refusal::Invalid("give a targetKey".into()));
        }
        options.description = shorten(&options.description, LABEL_CHARS);
        Ok(Plan {
            family: Family::Actions,
            key: options.target_key.clone(),
            group: options.target_key.clone(),
            condition: options.description.clone(),
            description: None,
            person_only: None,
            spec: json!(options),
        })
    }

    fn watch(watcher: &mut dyn Watcher) -> io::Result<()> {
        let mut poller = Poller {
            watcher,
            shown: None,
            informed: BTreeSet::new(),
        };
        let (mut answers, mut is_first_round) = (Answers::new(), true);
        while !poller.watcher.is_leaving() {
            let waits: Vec<WatchOrder> = poller.watcher.waits().into_iter().cloned().collect();
            let Some(oldest) = waits.first() else {
                poller.watcher.sleep(&[], None);
                continue;
            };
            let (variables, settings) = match poller.prepare(oldest) {
                Ok(prepared) => prepared,
                Err(error) => {
                    for wait in &waits {
                        (poller.watcher).report(wait.id, Report::failing(&error.to_string(), true));
                    }
                    poller
                        .watcher
                        .sleep(&[], Some(Instant::now() + SETTINGS_RETRY_INTERVAL));
                    continue;
                }
            };
            // What a round saw for watches that are over is nothing that the others saw.
            let verdict =
                Some(checkpoint_of(oldest).verdict).filter(|_| std::mem::take(&mut is_first_round));
            let verdict = verdict.and_then(|verdict| serde_json::from_value(verdict).ok());
            // A checkpoint may be older than any of these watches.
            let from_the_start: Vec<WaitId> = waits
                .iter()
                .filter(|_| verdict.is_none())
                .map(|wait| wait.id)
                .collect();
            let ending = poller.run_round(oldest, verdict, (variables, settings), &mut answers);
            if ending.end != End::Stopped {
                poller.settle(&from_the_start, &ending);
            }
        }
        Ok(())
    }
}

fn checkpoint_of(wait: &WatchOrder) -> Checkpoint {
    Checkpoint::deserialize(&wait.checkpoint).unwrap_or_default()
}

fn options_of(wait: &WatchOrder) -> ActionsOptions {
    ActionsOptions::deserialize(&wait.spec).unwrap_or_default()
}

struct Poller<'a> {
    watcher: &'a mut dyn Watcher,
    /// The latest progress of the round under way, and the watches that have had it.
    shown: Option<Progress>,
    informed: BTreeSet<WaitId>,
}

impl Poller<'_> {
    fn prepare(&self, wait: &WatchOrder) -> io::Result<(Environment, Settings)> {
        let variables = self.watcher.variables(wait)?;
        let settings = Settings::load(&paths::config_folder(&|name| variables.get(name).cloned()))?;
        Ok((variables, settings))
    }

    /// Follows the target to a verdict, in the directory and with the variables of the `oldest` watch.
    fn run_round(
        &mut self,
        oldest: &WatchOrder,
        verdict: Option<Verdict>,
        (variables, settings): (Environment, Settings),
        answers: &mut Answers,
    ) -> Ending {
        let target = match Target::deserialize(options_of(oldest).target) {
            Ok(target) => target,
            Err(error) => {
                let message = format!("its target cannot be read ({error}). Arm it again");
                return Ending {
                    end: End::Failed(Problem::new("ACTIONS_TARGET_INVALID", message)),
                    details: Details::default(),
                    folder: None,
                    since: wall_time(),
                };
            }
        };
        let logs = LogLocation::of_person(&variables, settings.keep_logs);
        let gh = Gh::new(variables, oldest.directory.clone());
        let timeout = settings.request_timeout;
        let mut client = Client::new(GhBackend::new(gh, timeout, self), timeout);
        client.answers = std::mem::take(answers);
        let ending = follow(
            &target,
            verdict,
            RetryPolicy::UntilGone,
            settings,
            &logs,
            &mut client,
        );
        *answers = client.answers;
        ending
    }

    /// Reports the latest progress to the watches that have not had it.
    fn report_progress(&mut self) {
        let Some(progress) = &self.shown else {
            return;
        };
        let waits = self
            .watcher
            .waits()
            .into_iter()
            .filter(|wait| self.informed.insert(wait.id));
        let waits: Vec<(WaitId, Checkpoint)> =
            waits.map(|wait| (wait.id, checkpoint_of(wait))).collect();
        for (id, Checkpoint { mut told, .. }) in waits {
            for report in reports(progress, &mut told) {
                self.watcher.report(id, report);
            }
        }
    }

    /// A watch that joined too late for this ending is left for another round.
    fn settle(&mut self, from_the_start: &[WaitId], ending: &Ending) {
        self.shown = None;
        let waits = self.watcher.waits().into_iter();
        let due =
            waits.filter(|wait| from_the_start.contains(&wait.id) || wait.armed_at <= ending.since);
        for wait in due.cloned().collect::<Vec<_>>() {
            let (options, mut ending) = (options_of(&wait), ending.clone());
            let watch = WatchInfo {
                watch_id: wait.id.as_actions_id(),
                target_key: options.target_key,
                input: serde_json::from_value(options.input).unwrap_or_default(),
                started_at: wait.armed_at,
            };
            ending.details.target = options.description;
            let record = watch.record(&ending, wall_time());
            let events = vec![(EventKind::Notice, report::report(&record))];
            let finished = Some(Finished::Happened(json!(record)));
            self.watcher.report(
                wait.id,
                Report {
                    events,
                    finished,
                    ..Report::default()
                },
            );
        }
    }
}

/// The reports of `progress` for one watch, with an event for each deployment gate that is not yet
/// in `told`. The events are split over as many reports as they need.
fn reports(progress: &Progress, told: &mut VecDeque<String>) -> Vec<Report> {
    let Progress {
        details,
        checkpoint,
        needs_person,
    } = progress;
    let trouble = details.failing_since.zip(details.trouble.clone());
    let status = SourceStatus {
        is_server: false,
        summary: report::progress_summary(details),
        details: json!(details.clone().within(PROGRESS_BYTES)),
        trouble: trouble.map(|(since, text)| Trouble {
            since,
            text,
            needs_person: *needs_person,
        }),
    };
    let verdict =
        Some(json!(checkpoint)).filter(|verdict| verdict.to_string().len() <= VERDICT_BYTES);
    let gates = details.gates.iter().take(MAX_REPORTED_GATES);
    let new: Vec<&Gate> = gates.filter(|gate| !told.contains(&gate.key)).collect();
    let report = |gates: &[&Gate]| {
        told.extend(gates.iter().map(|gate| gate.key.clone()));
        told.drain(..told.len().saturating_sub(MAX_REPORTED_GATES));
        let checkpoint = Checkpoint {
            verdict: verdict.clone().unwrap_or_default(),
            told: told.clone(),
        };
        let events = gates
            .iter()
            .map(|gate| (EventKind::Notice, report::gate_news(details, gate)));
        Report {
            events: events.collect(),
            checkpoint: json!(checkpoint),
            status: status.clone(),
            finished: None,
            notices: Vec::new(),
        }
    };
    new.chunks(UPDATE_EVENTS)
        .chain(new.is_empty().then_some([].as_slice()))
        .map(report)
        .collect()
}

impl EventLoop for &mut Poller<'_> {
    fn idle(&mut self, sources: &[BorrowedFd], limit: Duration) -> Result<(), Stopped> {
        self.watcher.sleep(sources, Some(Instant::now() + limit));
        self.report_progress();
        if self.watcher.is_leaving() {
            Err(Stopped)
        } else {
            Ok(())
        }
    }

    fn variables(&self) -> Option<Environment> {
        self.watcher.variables(self.watcher.waits().first()?).ok()
    }
}

impl ProgressSink for &mut Poller<'_> {
    fn show(&mut self, progress: &Progress) {
        self.shown = Some(progress.clone());
        self.informed.clear();
        self.report_progress();
    }
}
