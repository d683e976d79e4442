//! The relay: the worker for a conversation that a person has open in their own terminal. It starts
//! no agent. It passes the daemon's turns into the session, and the session's state back, until the
//! session ends.


use std::io;
use std::time::{Duration, Instant};

use signal_hook::consts::SIGTERM;

use crate::sys;
use crate::agents::{Action, Prompt, Session};
use crate::api::workers::{Assignment, Down, Pass, Up};
use crate::model::agent::{AgentKind, Answer, Ending, Entry, EntryKind, HostOrder};
use crate::model::card::terminal::TerminalNews;
use crate::sys::clock::wall_time;
use super::environment;
use super::pipes::{Inlet, Interests};
use super::reconnecting_link::Tether;

/// How long an idle session may take to pick up a message before the turn counts as failed.
const TAKING_TIME: Duration = Duration::from_secs(60);
const NOT_TAKEN: &str =
    "the session in the terminal did not take the message. Close its dialogs, or start it again";

/// The way into one agent's session.
trait Line {
    fn add_to<'a>(&'a self, interests: &mut Interests<'a>);
    /// When to look again, if nothing is heard before then.
    fn due(&self) -> Option<Instant>;
    fn offer(&mut self, prompt: Prompt);
    fn withdraw(&mut self);
    /// Only Codex takes an answer from outside its terminal.
    fn answer(&mut self, _request: &str, _answer: Answer, _report: &mut Report) {}
    /// Catches up with the session, and gives it what is on offer if it is idle.
    fn look(&mut self, report: &mut Report) -> io::Result<Standing>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Standing {
    /// It could take a message now.
    Idle,
    Busy,
    /// It is starting or exiting, or does not say what it does.
    Unknown,
    Closed,
}

/// What is to go to the daemon.
#[derive(Default)]
struct Report {
    session: Session,
    news: Vec<TerminalNews>,
    /// The daemon's turn that has not ended.
    turn: Option<u64>,
}

impl Report {
    /// From here on, the message is marked as a repeat if it has to be sent again.
    fn accept(&mut self) {
        if let Some(number) = self.turn {
            self.session.begin_turn(number);
        }
    }

    fn end_turn(&mut self, is_ours: bool, ending: Ending, reply: String) {
        if is_ours {
            self.accept();
            self.turn = None;
        }
        self.session.snapshot.model_answered |= ending == Ending::Success;
        self.session.transcribe(EntryKind::Reply, reply.clone());
        self.session.end_turn(is_ours, ending, reply);
    }
}

struct Relay<'a> {
    pass: &'a Pass,
    tether: Tether<'a>,
    line: Option<Box<dyn Line>>,
    report: Report,
    give_up_at: Option<Instant>,
}

pub fn serve(pass: &Pass) -> io::Result<()> {
    let mut terminations = Inlet::of_signals(&[SIGTERM])?;
    let mut relay = Relay {
        pass,
        // The daemon identifies a session by its process or its conversation, so no process gets
        // this nonce.
        tether: Tether::connect(pass, &sys::secret()?)?,
        line: None,
        report: Report::default(),
        give_up_at: None,
    };
    let served = relay.run(&mut terminations);
    if let Some(mut line) = relay.line {
        line.withdraw();
    }
    served.and(relay.tether.link.leave())
}

impl Relay<'_> {
    fn run(&mut self, terminations: &mut Inlet) -> io::Result<()> {
        loop {
            let mut interests = self.tether.link.interests();
            interests.read(terminations.fd());
            if let Some(line) = &self.line {
                line.add_to(&mut interests);
            }
            let due = self.line.as_ref().and_then(|line| line.due());
            let times = [due, self.give_up_at, self.tether.redial_at];
            interests.sleep(times.into_iter().flatten().min())?;

            for message in self.tether.exchange() {
                match message {
                    Down::Leave => return Ok(()),
                    other => self.obey(other)?,
                }
            }
            let is_orphan = !self.tether.keep_in_touch() && !self.tether.can_return();
            if terminations.read(|_| {}) || is_orphan {
                return Ok(());
            }
            self.look()?;
            self.tell()?;
        }
    }

    fn obey(&mut self, message: Down) -> io::Result<()> {
        let snapshot = &mut self.report.session.snapshot;
        match (message, &mut self.line) {
            (Down::Assign(assignment), None) if !snapshot.spent => {
                // A session becomes a card through a tool call, so its model has answered.
                snapshot.model_answered |= assignment.is_new;
                self.line = Some(line_for(assignment, self.pass)?);
            }
            (Down::Order(HostOrder::Acknowledge { serial }), _) => {
                snapshot.ended.retain(|end| end.serial > serial);
            }
            (
                Down::Order(HostOrder::Turn {
                    number,
                    text,
                    automatic,
                }),
                Some(line),
            ) if number > self.report.turn.unwrap_or(snapshot.accepted) => {
                self.report.turn = Some(number);
                line.offer(Prompt { text, automatic });
            }
            (Down::Order(HostOrder::Answer { request, answer }), Some(line)) => {
                line.answer(&request, answer, &mut self.report);
            }
            _ => {}
        }
        Ok(())
    }

    fn look(&mut self) -> io::Result<()> {
        let (Some(line), report) = (&mut self.line, &mut self.report) else {
            return Ok(());
        };
        let standing = line.look(report)?;
        let is_lying = standing == Standing::Idle && report.turn.is_some();
        self.give_up_at = is_lying.then(|| self.give_up_at.unwrap_or(Instant::now() + TAKING_TIME));
        if self
            .give_up_at
            .take_if(|at| *at <= Instant::now())
            .is_some()
        {
            line.withdraw();
            report.end_turn(true, Ending::Error(NOT_TAKEN.into()), String::new());
        }
        if standing == Standing::Closed {
            line.withdraw();
            self.line = None;
            // Only a person's turn is ended here. The daemon sends its own turn again, to the next
            // host.
            if report.session.snapshot.busy && report.turn.is_none() {
                report.end_turn(false, Ending::Interrupted, String::new());
            }
            report.session.snapshot.spent = true;
        }
        report.session.snapshot.busy = standing == Standing::Busy;
        Ok(())
    }

    fn tell(&mut self) -> io::Result<()> {
        let link = &mut self.tether.link;
        for news in self.report.news.drain(..) {
            link.send(&Up::Terminal(news))?;
        }
        for action in self.report.session.actions.drain(..) {
            if let Action::Transcribe(kind, text) = action {
                link.send(&Up::Entry(Entry::new(wall_time(), kind, text).made_safe()))?;
            }
        }
        self.tether.report(&self.report.session.snapshot)
    }
}

fn line_for(assignment: Assignment, pass: &Pass) -> io::Result<Box<dyn Line>> {
    let carried = &assignment.setup.environment;
    // A mistake in the env file must not keep events from a session, which does not read that file.
    let variables = environment::variables(carried, pass)
        .unwrap_or_else(|_| sys::variables().chain(carried.clone()).collect());
    let conversation = assignment.conversation.clone().unwrap_or_default();
    Ok(match assignment.setup.agent.kind {
        AgentKind::Codex => Box::new(codex::Thread::new(conversation, &assignment, variables)),
        kind => Box::new(hooked::Hooked::new(kind, &conversation, &variables)?),
    })
}
