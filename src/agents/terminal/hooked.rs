//! A relay's connection to a session whose hooks keep its record and watch its wake file, as those
//! of Claude Code and Pi do.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

use super::connection::{Report, SessionState, TerminalConnection};
use super::files::{SessionFiles, retain_live_processes};
use super::interruption::{Interruption, StillOpen, Verdict};
use super::record::{Delivery, News, Record, SessionProcess, Stage};
use crate::agents::protocol::session::Prompt;
use crate::api::workers::Assignment;
use crate::model::agent::{Ending, TerminalNews};
use crate::model::environment::Environment;
use crate::model::ids::ProcessId;
use crate::sys::process;

/// How often the wake file is rewritten. An agent misses a change while it sets up its watch, and
/// Claude Code notices one only after the file has been left alone for half a second.
const WAKE_INTERVAL: Duration = Duration::from_secs(2);
/// An agent whose terminal is closed interrupts its turn, and reports its exit within this time.
const EXIT_REPORT_TIME: Duration = Duration::from_secs(2);

/// The ways in which one agent's hooked sessions differ from another's.
pub struct Quirks {
    /// A line to put before a message that a person sent.
    pub manual_message_heading: Option<&'static str>,
    /// Reads the last permission mode from the transcript of a session that has exited.
    pub mode_at_exit: fn(&Path) -> Option<String>,
}

impl Quirks {
    pub const NONE: Self = Self {
        manual_message_heading: None,
        mode_at_exit: |_| None,
    };
}

struct HookedSession {
    quirks: Quirks,
    files: SessionFiles,
    /// An inotify descriptor that watches the record.
    changes: File,
    /// A pidfd for each of the session's processes.
    exits: Vec<OwnedFd>,
    unoffered: Option<String>,
    wake_at: Option<Instant>,
    /// The daemon's turn was interrupted, and it is not yet known why.
    interruption: Option<Interruption>,
    /// The processes that were in a terminal when the latest message was offered.
    in_terminals: Vec<ProcessId>,
    mode: Option<String>,
    has_updated: bool,
}

pub fn connect(
    assignment: &Assignment,
    variables: &Environment,
    quirks: Quirks,
) -> io::Result<Box<dyn TerminalConnection>> {
    let conversation = assignment.conversation.as_deref().unwrap_or_default();
    Ok(Box::new(HookedSession {
        quirks,
        files: SessionFiles::of(conversation, &|name| variables.get(name).cloned()),
        changes: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?.into(),
        exits: Vec::new(),
        unoffered: None,
        wake_at: None,
        interruption: None,
        in_terminals: Vec::new(),
        mode: None,
        has_updated: false,
    }))
}

impl HookedSession {
    /// Puts any new message in the record. Returns a copy of the record, with the news moved into
    /// it.
    fn exchange(&mut self) -> io::Result<Option<Record>> {
        // Discards the pending events. The copy ends with `WouldBlock` when none is left.
        let _ = io::copy(&mut self.changes, &mut io::sink());
        let flags = WatchFlags::MODIFY | WatchFlags::DELETE_SELF;
        match inotify::add_watch(&self.changes, self.files.path(), flags) {
            Err(rustix::io::Errno::NOENT) => return Ok(None),
            watched => drop(watched?),
        }
        self.files.change(|record| {
            retain_live_processes(record);
            record.is_relayed = true;
            if !self.has_updated {
                record.delivery = None;
            }
            if let Some(text) = self.unoffered.take() {
                let stage = Stage::Offered;
                record.delivery = Some(Delivery { text, stage });
                let listed = record.processes.iter().map(|entry| entry.process);
                self.in_terminals = listed.filter(|process| has_terminal(*process)).collect();
            }
            record.fail_abandoned_delivery();
            let news = std::mem::take(&mut record.news);
            Record {
                news,
                ..record.clone()
            }
        })
    }

    /// Which terminal remains, relative to the one that took the daemon's message.
    fn still_open(&self, record: &Record) -> StillOpen {
        let is_hung_up =
            |recipient| self.in_terminals.contains(&recipient) && !has_terminal(recipient);
        let is_another =
            |entry: &SessionProcess| entry.listens && Some(entry.process) != record.recipient;
        if record.has_recipient() && !record.recipient.is_some_and(is_hung_up) {
            StillOpen::SameTerminal
        } else if record.processes.iter().any(is_another) {
            StillOpen::OtherTerminal
        } else {
            StillOpen::Nowhere
        }
    }

    fn report_changes(&mut self, record: &mut Record, report: &mut Report) {
        // A message that an earlier relay offered is not this relay's turn.
        let has_updated = std::mem::replace(&mut self.has_updated, true);
        if let Some(pending) = self.interruption.take() {
            let has_gone_on = !record.news.is_empty();
            match pending.verdict(Instant::now(), has_gone_on, self.still_open(record)) {
                Verdict::Undecided => self.interruption = Some(pending),
                Verdict::Ended(ending) => report.end_turn(true, ending, String::new()),
                Verdict::SendAgain => {}
            }
        }
        for news in record.news.drain(..) {
            match news {
                News::Ended {
                    is_ours: true,
                    ending: Ending::Interrupted,
                    ..
                } if has_updated => {
                    let decide_at = Instant::now() + EXIT_REPORT_TIME;
                    self.interruption = Some(Interruption::begin(true, decide_at, report));
                }
                News::Prompted(text) => report.news.push(TerminalNews::Prompted(text)),
                News::Ended {
                    is_ours,
                    ending,
                    reply,
                } => report.end_turn(is_ours && has_updated, ending, reply),
            }
        }
        if record.permission_mode != self.mode {
            self.mode.clone_from(&record.permission_mode);
            report
                .news
                .extend(self.mode.clone().map(TerminalNews::PermissionMode));
        }
        let snapshot = &mut report.session.snapshot;
        snapshot.request = record.request.clone();
        snapshot.background = record.background.clone();
    }
}

fn has_terminal(process: ProcessId) -> bool {
    process::stat(process.pid).is_some_and(|stat| stat.has_terminal)
}

impl TerminalConnection for HookedSession {
    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        let exits = self.exits.iter().map(OwnedFd::as_fd);
        exits.chain([self.changes.as_fd()]).collect()
    }

    fn next_update(&self) -> Option<Instant> {
        self.wake_at
            .or(self.interruption.map(|pending| pending.decide_at))
    }

    fn offer(&mut self, Prompt { text, automatic }: Prompt) {
        self.unoffered = Some(match self.quirks.manual_message_heading {
            Some(heading) if !automatic => format!("{heading}\n{text}"),
            _ => text,
        });
    }

    fn withdraw(&mut self) {
        // If this fails, the next relay clears the delivery.
        let _ = self.files.change(|record| record.delivery = None);
    }

    fn update(&mut self, report: &mut Report) -> io::Result<SessionState> {
        let Some(mut record) = self.exchange()? else {
            return Ok(SessionState::Closed);
        };
        if record.processes.is_empty() {
            let noted = (self.quirks.mode_at_exit)(&record.transcript);
            record.permission_mode = noted.or(record.permission_mode);
        }
        self.report_changes(&mut record, report);
        let stage = record.delivery.as_ref().map(|delivery| delivery.stage);
        if stage > Some(Stage::Offered) {
            report.accept();
        }
        if record.processes.is_empty() {
            return Ok(SessionState::Closed);
        }
        let exits = record
            .processes
            .iter()
            .map(|entry| process::open(entry.process));
        let exits: Option<Vec<OwnedFd>> = exits.collect::<io::Result<_>>()?;
        let Some(exits) = exits else {
            return self.update(report);
        };
        self.exits = exits;

        if stage != Some(Stage::Offered) || !record.can_be_woken() {
            self.wake_at = None;
        } else if self.wake_at.is_none_or(|at| at <= Instant::now()) {
            self.files.touch_wake_file()?;
            self.wake_at = Some(Instant::now() + WAKE_INTERVAL);
        }
        Ok(match (record.busy, record.can_be_woken()) {
            (true, _) => SessionState::Busy,
            (false, true) => SessionState::Idle,
            (false, false) => SessionState::Unknown,
        })
    }
}
