//! Watches one target on GitHub for all of one person's watches on it. It ends, with its `gh`, as
//! soon as the daemon goes away: the next one starts from the last checkpoint.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use signal_hook::consts::SIGTERM;

use super::environment;
use super::link::Link;
use super::pipes::NonblockingReader;
use crate::api::workers::{Down, Pass, PollOrder, Subscription, Up};
use crate::model::environment::Environment;
use crate::model::ids::WaitId;
use crate::model::wait::source::{ActionsProgress, Failing, PROGRESS_BYTES, PollReport, watch_id};
use crate::sources::github::actions::logs::location::LogLocation;
use crate::sources::github::actions::pace::RetryPolicy;
use crate::sources::github::actions::record::{Details, End, Ending, Progress, WatchInfo};
use crate::sources::github::actions::report;
use crate::sources::github::actions::resolve::Problem;
use crate::sources::github::actions::settings::Settings;
use crate::sources::github::actions::target::Target;
use crate::sources::github::actions::watch::{ProgressSink, follow};
use crate::sources::github::client::{Answers, Client};
use crate::sources::github::fault::Stopped;
use crate::sources::github::gh::{EventLoop, Gh};
use crate::sources::github::gh_backend::GhBackend;
use crate::sys::clock::wall_time;
use crate::sys::paths;

/// Each for the details and the checkpoint, which leaves room for the summary.
const PART_BYTES: usize = PROGRESS_BYTES / 2 - 4096;
/// How often a file of settings that cannot be used is read again.
const SETTINGS_PAUSE: Duration = Duration::from_secs(2);

struct Poller {
    pass: Pass,
    link: Link,
    terminations: NonblockingReader,
    order: Option<PollOrder>,
    settled: BTreeSet<WaitId>,
    /// The last progress and the notices that still hold, for a watch that joins.
    news: Vec<PollReport>,
    is_leaving: bool,
}

pub fn serve(pass: &Pass) -> io::Result<()> {
    let mut poller = Poller {
        pass: pass.clone(),
        link: Link::default(),
        terminations: NonblockingReader::of_signals(&[SIGTERM])?,
        order: None,
        settled: BTreeSet::new(),
        news: Vec::new(),
        is_leaving: false,
    };
    poller.link.connect(pass, String::new())?;
    let mut answers = Answers::new();
    let mut is_first_round = true;
    while !poller.is_leaving {
        let Some(mut order) = poller
            .order
            .clone()
            .filter(|_| !poller.unsettled().is_empty())
        else {
            poller.attend(&[], None);
            continue;
        };
        let (variables, settings) = match poller.prepare(&order) {
            Ok(prepared) => prepared,
            Err(error) => {
                poller.publish(vec![PollReport::Unable(error.to_string())]);
                poller.attend(&[], Some(Instant::now() + SETTINGS_PAUSE));
                continue;
            }
        };
        // What was seen for watches that are over is nothing that the others saw.
        if !std::mem::take(&mut is_first_round) {
            order.checkpoint = Value::Null;
        }
        // A checkpoint may be older than any of these watches.
        let served = match order.checkpoint {
            Value::Null => poller.unsettled(),
            _ => Vec::new(),
        };
        let ending = watch(&order, variables, settings, &mut answers, &mut poller);
        if ending.end != End::Stopped {
            poller.settle(&order.target_key, &served, &ending);
        }
    }
    poller.link.leave()
}

fn watch(
    order: &PollOrder,
    variables: Environment,
    settings: Settings,
    answers: &mut Answers,
    poller: &mut Poller,
) -> Ending {
    let target: Target = match serde_json::from_value(order.target.clone()) {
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
    let logs = LogLocation::Persistent {
        state: state_folder(&variables),
        keep: settings.keep_logs,
    };
    let gh = Gh::new(variables, order.directory.clone());
    let timeout = settings.request_timeout;
    let mut client = Client::new(GhBackend::new(gh, timeout, poller), timeout);
    client.answers = std::mem::take(answers);
    let checkpoint = serde_json::from_value(order.checkpoint.clone()).ok();
    let ending = follow(
        &target,
        checkpoint,
        RetryPolicy::UntilGone,
        settings,
        &logs,
        &mut client,
    );
    *answers = client.answers;
    ending
}

fn state_folder(variables: &Environment) -> PathBuf {
    let chosen = variables
        .get("XDG_STATE_HOME")
        .map(Path::new)
        .filter(|base| base.is_absolute());
    chosen.map_or_else(paths::state_folder, |base| base.join("stib"))
}

impl Poller {
    fn prepare(&self, order: &PollOrder) -> io::Result<(Environment, Settings)> {
        let variables = environment::variables(&order.environment, &self.pass)?;
        let settings = Settings::load(&paths::config_folder(&|name| variables.get(name).cloned()))?;
        Ok((variables, settings))
    }

    /// Sends what the daemon has not had yet.
    fn publish(&mut self, news: Vec<PollReport>) {
        let told = std::mem::replace(&mut self.news, news.clone());
        news.into_iter()
            .filter(|report| !told.contains(report))
            .for_each(|report| self.send(report));
    }

    fn unsettled(&self) -> Vec<Subscription> {
        let watches = self.order.iter().flat_map(|order| &order.watches);
        watches
            .filter(|watch| !self.settled.contains(&watch.id))
            .cloned()
            .collect()
    }

    fn send(&mut self, report: PollReport) {
        self.is_leaving |= self.link.send(&Up::Polled(report)).is_err();
    }

    fn attend(&mut self, sources: &[BorrowedFd], until: Option<Instant>) {
        let mut poll_set = self.link.poll_set();
        for source in sources {
            poll_set.read(Some(*source));
        }
        let slept = poll_set.read(self.terminations.fd()).sleep(until);
        for message in self.link.exchange() {
            match message {
                Down::Poll(order) => self.take(order),
                _ => self.is_leaving = true,
            }
        }
        self.is_leaving |=
            slept.is_err() || !self.link.is_connected() || self.terminations.read(|_| {});
    }

    fn take(&mut self, order: PollOrder) {
        let before = self.unsettled();
        self.order = Some(order);
        if self.unsettled().iter().any(|watch| !before.contains(watch)) {
            self.news
                .clone()
                .into_iter()
                .for_each(|report| self.send(report));
        }
    }

    /// A watch that joined too late for this ending is left for another round.
    fn settle(&mut self, target_key: &str, from_the_start: &[Subscription], ending: &Ending) {
        self.news.clear();
        let due = self
            .unsettled()
            .into_iter()
            .filter(|watch| from_the_start.contains(watch) || watch.started_at <= ending.since);
        for watch in due {
            let watcher = WatchInfo {
                watch_id: watch_id(watch.id),
                target_key: target_key.into(),
                input: serde_json::from_value(watch.input).unwrap_or_default(),
                started_at: watch.started_at,
            };
            let mut ending = ending.clone();
            ending.details.target = watch.description;
            let record = watcher.record(&ending, wall_time());
            self.settled.insert(watch.id);
            self.send(PollReport::Settled {
                watch: watch.id,
                report: report::report(&record),
                record: json!(record),
            });
        }
    }
}

impl EventLoop for &mut Poller {
    fn idle(&mut self, sources: &[BorrowedFd], limit: Duration) -> Result<(), Stopped> {
        if !self.is_leaving {
            self.attend(sources, Some(Instant::now() + limit));
        }
        if self.is_leaving {
            Err(Stopped)
        } else {
            Ok(())
        }
    }

    fn variables(&self) -> Option<Environment> {
        environment::variables(&self.order.as_ref()?.environment, &self.pass).ok()
    }
}

impl ProgressSink for &mut Poller {
    fn show(
        &mut self,
        Progress {
            details,
            checkpoint,
            needs_person,
        }: &Progress,
    ) {
        let checkpoint = json!(checkpoint);
        let trouble = details.failing_since.zip(details.trouble.clone());
        let progress = PollReport::Progress(ActionsProgress {
            failing: trouble.map(|(since, trouble)| Failing {
                since,
                trouble,
                needs_person: *needs_person,
            }),
            summary: report::progress_summary(details),
            details: json!(details.clone().within(PART_BYTES)),
            checkpoint: if checkpoint.to_string().len() <= PART_BYTES {
                checkpoint
            } else {
                Value::Null
            },
        });
        let notices = details.gates.iter().map(|gate| PollReport::Notice {
            key: gate.key.clone(),
            text: report::gate_news(details, gate),
        });
        self.publish([progress].into_iter().chain(notices).collect());
    }
}
