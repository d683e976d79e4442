//! A relay's connection to a session whose hooks keep its record and watch its wake file, as those
//! of Claude Code and Pi do.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

use crate::agents::Prompt;
use crate::agents::claude::hooks::parting_mode;
use super::files::{Presence, keep_living};
use super::record::{ABANDONED, Delivery, News, Record, Seat, Stage};
use crate::model::agent::{AgentKind, Ending};
use crate::model::card::terminal::TerminalNews;
use crate::model::environment::Environment;
use crate::model::ids::ProcessId;
use crate::sys::process;
use crate::worker::pipes::{Inlet, Interests};
use crate::worker::relay::{Line, Report, Standing};

/// How often the wake file is rewritten. An agent misses a change while it sets up its watch, and
/// Claude Code notices one only after the file has been left alone for half a second.
const RING_PAUSE: Duration = Duration::from_secs(2);
/// An agent whose terminal is closed interrupts its turn, and reports its exit within this time.
const LEAVING_TIME: Duration = Duration::from_secs(2);
const TRANSCRIPT_END_BYTES: u64 = 64 * 1024;
/// Claude Code presents whatever wakes it as an automatic notice.
const SENT_BY_HAND: &str = "A message for you, sent with stib send:";

pub struct Hooked {
    agent: AgentKind,
    presence: Presence,
    changes: Inlet,
    exits: Vec<OwnedFd>,
    unoffered: Option<String>,
    ring_at: Option<Instant>,
    /// The daemon's turn was interrupted, and it is not yet known why.
    interrupted_at: Option<Instant>,
    /// The processes that were in a terminal when the latest message was offered.
    in_terminals: Vec<ProcessId>,
    mode: Option<String>,
    has_looked: bool,
}

impl Hooked {
    pub fn new(agent: AgentKind, conversation: &str, variables: &Environment) -> io::Result<Self> {
        Ok(Self {
            agent,
            presence: Presence::of(conversation, &|name| variables.get(name).cloned()),
            changes: Inlet::new(Some(inotify::init(CreateFlags::CLOEXEC)?))?,
            exits: Vec::new(),
            unoffered: None,
            ring_at: None,
            interrupted_at: None,
            in_terminals: Vec::new(),
            mode: None,
            has_looked: false,
        })
    }

    /// Puts any new message in the record. Returns a copy of the record, with the news moved into
    /// it.
    fn exchange(&mut self) -> io::Result<Option<Record>> {
        self.changes.read(|_| {});
        if let Some(changes) = self.changes.fd() {
            let flags = WatchFlags::MODIFY | WatchFlags::DELETE_SELF;
            match inotify::add_watch(changes, self.presence.path(), flags) {
                Err(rustix::io::Errno::NOENT) => return Ok(None),
                watched => drop(watched?),
            }
        }
        self.presence.change(|record| {
            keep_living(record);
            record.is_relayed = true;
            if !self.has_looked {
                record.delivery = None;
            }
            if let Some(text) = self.unoffered.take() {
                let stage = Stage::Offered;
                record.delivery = Some(Delivery { text, stage });
                let seated = record.seats.iter().map(|seat| seat.process);
                self.in_terminals = seated.filter(|process| has_terminal(*process)).collect();
            }
            record.fail_abandoned_delivery();
            let news = std::mem::take(&mut record.news);
            Record {
                news,
                ..record.clone()
            }
        })
    }

    /// What an interruption of the daemon's turn has come to. `None` if the session is ending, after
    /// which the daemon sends that turn again.
    fn interruption(&self, record: &Record) -> Option<Ending> {
        let is_hung_up = |carrier| self.in_terminals.contains(&carrier) && !has_terminal(carrier);
        if record.has_carrier() && !record.carrier.is_some_and(is_hung_up) {
            return Some(Ending::Interrupted);
        }
        let is_another = |seat: &Seat| seat.listens && Some(seat.process) != record.carrier;
        (record.seats.iter().any(is_another)).then(|| Ending::Error(ABANDONED.into()))
    }

    fn pass_on(&mut self, record: &mut Record, report: &mut Report) {
        // A message that an earlier relay offered is not this relay's turn.
        let has_looked = std::mem::replace(&mut self.has_looked, true);
        let is_due = |at: &mut Instant| !record.news.is_empty() || *at <= Instant::now();
        if self.interrupted_at.take_if(is_due).is_some()
            && let Some(ending) = self.interruption(record)
        {
            report.end_turn(true, ending, String::new());
        }
        for news in record.news.drain(..) {
            match news {
                News::Ended {
                    is_ours: true,
                    ending: Ending::Interrupted,
                    ..
                } if has_looked => {
                    report.accept();
                    self.interrupted_at = Some(Instant::now() + LEAVING_TIME);
                }
                News::Prompted(text) => report.news.push(TerminalNews::Prompted(text)),
                News::Ended {
                    is_ours,
                    ending,
                    reply,
                } => report.end_turn(is_ours && has_looked, ending, reply),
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

fn end_of(transcript: &Path) -> io::Result<String> {
    let (mut file, mut end) = (File::open(transcript)?, Vec::new());
    let length = file.metadata()?.len();
    file.seek(SeekFrom::Start(length.saturating_sub(TRANSCRIPT_END_BYTES)))?;
    file.take(TRANSCRIPT_END_BYTES).read_to_end(&mut end)?;
    Ok(String::from_utf8_lossy(&end).into())
}

impl Line for Hooked {
    fn add_to<'a>(&'a self, interests: &mut Interests<'a>) {
        interests.read(self.changes.fd());
        for exit in &self.exits {
            interests.read(Some(exit.as_fd()));
        }
    }

    fn due(&self) -> Option<Instant> {
        self.ring_at.or(self.interrupted_at)
    }

    fn offer(&mut self, Prompt { text, automatic }: Prompt) {
        self.unoffered = Some(match self.agent {
            AgentKind::Claude if !automatic => format!("{SENT_BY_HAND}\n{text}"),
            _ => text,
        });
    }

    fn withdraw(&mut self) {
        // If this fails, the next relay clears the delivery.
        let _ = self.presence.change(|record| record.delivery = None);
    }

    fn look(&mut self, report: &mut Report) -> io::Result<Standing> {
        let Some(mut record) = self.exchange()? else {
            return Ok(Standing::Closed);
        };
        if record.seats.is_empty() {
            let noted = end_of(&record.transcript)
                .ok()
                .and_then(|end| parting_mode(&end));
            record.permission_mode = noted.or(record.permission_mode);
        }
        self.pass_on(&mut record, report);
        let stage = record.delivery.as_ref().map(|delivery| delivery.stage);
        if stage > Some(Stage::Offered) {
            report.accept();
        }
        if record.seats.is_empty() {
            return Ok(Standing::Closed);
        }
        let exits = record.seats.iter().map(|seat| process::open(seat.process));
        let exits: Option<Vec<OwnedFd>> = exits.collect::<io::Result<_>>()?;
        let Some(exits) = exits else {
            return self.look(report);
        };
        self.exits = exits;

        if stage != Some(Stage::Offered) || !record.can_be_woken() {
            self.ring_at = None;
        } else if self.ring_at.is_none_or(|at| at <= Instant::now()) {
            self.presence.ring()?;
            self.ring_at = Some(Instant::now() + RING_PAUSE);
        }
        Ok(match (record.busy, record.can_be_woken()) {
            (true, _) => Standing::Busy,
            (false, true) => Standing::Idle,
            (false, false) => Standing::Unknown,
        })
    }
}
