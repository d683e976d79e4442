//! The worker's loop for watches on cards. One poll serves all of a person's watches of a pull request.

use std::io;
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::options::Options;
use super::rules::memory::Memory;
use super::settings::Settings;
use super::snapshot::Snapshot;
use super::watch::{Poller, Setback, Watch};
use crate::api::updates::Report;
use crate::api::workers::WatchOrder;
use crate::model::delivery::event::EventKind;
use crate::model::environment::Environment;
use crate::model::ids::WaitId;
use crate::model::time::{Moment, format_time};
use crate::model::wait::source::Finished;
use crate::sources::github::actions::logs::location::LogLocation;
use crate::sources::github::backend::Backend;
use crate::sources::github::client::Client;
use crate::sources::github::fault::{Fault, Stopped};
use crate::sources::github::gh::{EventLoop, Gh};
use crate::sources::github::gh_backend::{GhBackend, LONGEST_SLEEP};
use crate::sources::github::hosts::check_host;
use crate::sources::source::Watcher;
use crate::sys::paths;

/// How often settings that cannot be used are read again.
const SETTINGS_RETRY_INTERVAL: Duration = Duration::from_secs(5);
const UNREADABLE: &str = "its options cannot be read. Arm it again";

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Checkpoint {
    Watching(Box<Memory>),
    /// The caller has found the wait to be over before it began, as this text says.
    Over(String),
}

/// Why polling has stopped.
enum Halt {
    Leaving,
    /// The person must mend their settings or their `gh`, as this text says.
    BadSetUp(String),
}

impl From<Stopped> for Halt {
    fn from(_: Stopped) -> Self {
        Self::Leaving
    }
}

struct WatcherLoop<'a>(&'a mut dyn Watcher);

impl EventLoop for WatcherLoop<'_> {
    fn idle(&mut self, sources: &[BorrowedFd], limit: Duration) -> Result<(), Stopped> {
        self.0.sleep(sources, Some(Instant::now() + limit));
        if self.0.is_leaving() {
            Err(Stopped)
        } else {
            Ok(())
        }
    }

    fn variables(&self) -> Option<Environment> {
        self.0.variables(self.0.waits().first()?).ok()
    }
}

struct Worker<'a> {
    client: Client<GhBackend<WatcherLoop<'a>>>,
    poller: Poller,
}

/// Looks after the watcher's waits, until it is leaving.
pub fn serve(watcher: &mut dyn Watcher) {
    while !watcher.is_leaving() {
        let Some(oldest) = watcher.waits().first().copied().cloned() else {
            watcher.sleep(&[], None);
            continue;
        };
        if let Err(Halt::BadSetUp(why)) = serve_as(&oldest, watcher) {
            for id in Vec::from_iter(watcher.waits().iter().map(|wait| wait.id)) {
                watcher.report(id, Report::failing(&why, true));
            }
            watcher.sleep(&[], Some(Instant::now() + SETTINGS_RETRY_INTERVAL));
        }
    }
}

/// Polls with the directory and the variables of `oldest`, until that wait has ended.
fn serve_as(oldest: &WatchOrder, watcher: &mut dyn Watcher) -> Result<(), Halt> {
    let Some(pull) = Options::deserialize(&oldest.spec)
        .ok()
        .and_then(|options| options.pull())
    else {
        watcher.report(oldest.id, Report::impossible(UNREADABLE.into()));
        return Ok(());
    };
    let (variables, settings) =
        prepare(watcher, oldest).map_err(|error| Halt::BadSetUp(error.to_string()))?;
    let logs = LogLocation::of_person(&variables, settings.actions.keep_logs);
    let (gh, timeout) = (
        Gh::new(variables, oldest.directory.clone()),
        settings.actions.request_timeout,
    );
    let mut client = Client::new(GhBackend::new(gh, timeout, WatcherLoop(watcher)), timeout);
    // The API takes any address, so the host is checked here too.
    check_host(&pull.repo, &mut client.backend)
        .map_err(|problem| Halt::BadSetUp(problem.message))?;
    let mut worker = Worker {
        client,
        poller: Poller::new(pull, settings, logs),
    };
    while worker.watcher().wait(oldest.id).is_some() {
        let due = worker.poll()?;
        worker.sleep(due)?;
        worker.client.backend.reload_environment();
    }
    Ok(())
}

/// Reads a wait's variables and settings anew, so that a change of either reaches a running watch.
fn prepare(watcher: &dyn Watcher, wait: &WatchOrder) -> io::Result<(Environment, Settings)> {
    let variables = watcher.variables(wait)?;
    let settings = Settings::load(&paths::config_folder(&|name| variables.get(name).cloned()))?;
    Ok((variables, settings))
}

impl Worker<'_> {
    fn watcher(&mut self) -> &mut dyn Watcher {
        self.client.backend.event_loop.0
    }

    /// Sleeps until `due`, or until a wait has come or its card has had a person's message.
    fn sleep(&mut self, due: Moment) -> Result<(), Stopped> {
        loop {
            let (left, watcher) = (due - self.client.backend.now().steady, self.watcher());
            if watcher
                .take_changed()
                .iter()
                .any(|id| watcher.wait(*id).is_some())
            {
                self.poller.pace.expect_change();
                return Ok(());
            }
            if left.is_zero() {
                return Ok(());
            }
            self.client
                .backend
                .event_loop
                .idle(&[], left.min(LONGEST_SLEEP))?;
            // This dates a suspend by its end.
            self.client.backend.awake_for();
        }
    }

    /// Polls once, reports to each wait, and returns when to poll next.
    fn poll(&mut self) -> Result<Moment, Stopped> {
        // A wait that comes during the poll may have been shown a newer snapshot, so it gets the next.
        self.watcher().take_changed();
        let mut watches: Vec<(WaitId, Watch, Settings)> = Vec::new();
        for order in Vec::from_iter(self.watcher().waits().into_iter().cloned()) {
            match (watch_of(&order), prepare(self.watcher(), &order)) {
                (Ok(watch), Ok((_, settings))) => watches.push((order.id, watch, settings)),
                (Ok(_), Err(error)) => self
                    .watcher()
                    .report(order.id, Report::failing(&error.to_string(), true)),
                (Err(last), _) => self.watcher().report(order.id, *last),
            }
        }
        let Some((.., settings)) = watches.first() else {
            return Ok(self.client.backend.now().steady + SETTINGS_RETRY_INTERVAL);
        };
        self.poller.settings = settings.clone();
        match self.poller.poll(&mut self.client)? {
            Ok(snapshot) => {
                for (id, watch, settings) in &mut watches {
                    // Cards can have different folders of settings, and each trusts only whom its own names.
                    self.poller.settings = settings.clone();
                    self.report_news(&snapshot, *id, watch)?;
                }
                let memories = watches.iter().map(|(_, watch, _)| &watch.memory);
                Ok(self
                    .poller
                    .next_poll(&snapshot, memories, self.client.backend.now().steady))
            }
            Err(setback) => {
                let now = self.client.backend.now();
                let due = now.steady + setback.pause;
                for (id, ..) in watches {
                    self.watcher()
                        .report(id, report_of(&setback, now.wall_at(due)));
                }
                Ok(due)
            }
        }
    }

    fn report_news(
        &mut self,
        snapshot: &Snapshot,
        id: WaitId,
        watch: &mut Watch,
    ) -> Result<(), Stopped> {
        let mut has_more = true;
        // A wait that is behind keeps its memory, and so gets this news from a later poll.
        while has_more && !self.watcher().is_behind(id) {
            let delivery = self.poller.deliver(snapshot, watch, &mut self.client)?;
            has_more = delivery.has_more;
            let report = Report {
                events: delivery
                    .events
                    .into_iter()
                    .map(|event| (EventKind::Notice, event.text))
                    .collect(),
                notices: delivery.notices,
                finished: delivery.end.map(|_| Finished::Happened(Value::Null)),
                ..Report::waiting(delivery.summary)
            };
            let checkpoint = Checkpoint::Watching(watch.memory.clone().into());
            self.watcher()
                .report(id, report.with_checkpoint(checkpoint));
        }
        Ok(())
    }
}

/// The watch that an order describes, or else the wait's last report.
fn watch_of(order: &WatchOrder) -> Result<Watch, Box<Report>> {
    let options =
        Options::deserialize(&order.spec).map_err(|_| Report::impossible(UNREADABLE.into()))?;
    let mut memory = match Checkpoint::deserialize(&order.checkpoint) {
        Ok(Checkpoint::Over(text)) => return Err(Report::happened(text).into()),
        Ok(Checkpoint::Watching(memory)) => *memory,
        Err(_) => Memory::starting_at(order.armed_at),
    };
    memory.note_messages_from_people(order.messages_from_people);
    Ok(Watch {
        options,
        memory,
        has_card: true,
    })
}

fn report_of(setback: &Setback, next_try: Timestamp) -> Report {
    match &setback.fault {
        fault if setback.is_final => Report::impossible(format!("{fault}, so the watch has ended")),
        Fault::RateLimited { .. } => Report::failing(
            &format!("rate limited until {}", format_time(next_try)),
            false,
        ),
        fault => Report::failing(&fault.to_string(), setback.needs_person),
    }
}
