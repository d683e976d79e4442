//! The relay: the worker for a conversation that a person has open in their own terminal. It starts
//! no agent. It passes the daemon's turns into the session, and the session's state back, until the
//! session ends.

use std::io;
use std::time::{Duration, Instant};

use signal_hook::consts::SIGTERM;

use super::environment;
use super::pipes::NonblockingReader;
use super::reconnecting_link::ReconnectingLink;
use crate::agents::terminal::connection::{Report, SessionState, TerminalConnection};
use crate::agents::{self, Action, Prompt};
use crate::api::workers::{Assignment, Down, Pass};
use crate::model::agent::{AgentKind, Ending, HostOrder};
use crate::model::environment::Environment;
use crate::sys;

/// How long an idle session may take to pick up a message before the turn counts as failed.
const PICKUP_TIMEOUT: Duration = Duration::from_secs(60);
const NOT_TAKEN: &str =
    "the session in the terminal did not take the message. Close its dialogs, or start it again";

struct Relay<'a> {
    pass: &'a Pass,
    daemon: ReconnectingLink<'a>,
    terminal: Option<Box<dyn TerminalConnection>>,
    /// The kind of agent and its conversation, once they are assigned.
    conversation: Option<(AgentKind, String)>,
    report: Report,
    give_up_at: Option<Instant>,
}

pub fn serve(pass: &Pass) -> io::Result<()> {
    let mut terminations = NonblockingReader::for_signals(&[SIGTERM])?;
    let mut relay = Relay {
        pass,
        // The daemon identifies a session by its process or its conversation, so no process gets
        // this nonce.
        daemon: ReconnectingLink::connect(pass, &sys::secret()?)?,
        terminal: None,
        conversation: None,
        report: Report::default(),
        give_up_at: None,
    };
    let served = relay.run(&mut terminations);
    if let Some(mut terminal) = relay.terminal {
        terminal.withdraw();
    }
    served.and(relay.daemon.link.leave())
}

impl Relay<'_> {
    fn run(&mut self, terminations: &mut NonblockingReader) -> io::Result<()> {
        loop {
            let mut poll_set = self.daemon.link.poll_set();
            poll_set.read(terminations.fd());
            for descriptor in self
                .terminal
                .iter()
                .flat_map(|terminal| terminal.descriptors())
            {
                poll_set.read(Some(descriptor));
            }
            let next_update = self
                .terminal
                .as_ref()
                .and_then(|terminal| terminal.next_update());
            let times = [next_update, self.give_up_at, self.daemon.reconnect_at];
            poll_set.sleep(times.into_iter().flatten().min())?;

            for message in self.daemon.exchange() {
                match message {
                    Down::Leave => return Ok(()),
                    other => self.handle_message(other)?,
                }
            }
            let is_orphan = !self.daemon.reconnect_if_due() && !self.daemon.may_come_back();
            if terminations.read(|_| {}) || is_orphan {
                return Ok(());
            }
            self.update()?;
            self.send_report()?;
        }
    }

    fn handle_message(&mut self, message: Down) -> io::Result<()> {
        let snapshot = &mut self.report.session.snapshot;
        match (message, &mut self.terminal) {
            (Down::Assign(assignment), None) if !snapshot.spent => {
                // A session becomes a card through a tool call, so its model has answered.
                snapshot.model_answered |= assignment.is_new;
                let session = &mut self.report.session;
                session.variables = variables(&assignment, self.pass);
                session.carry_over(&assignment);
                self.terminal = Some(agents::connect(&assignment, session.variables.clone())?);
                let kind = assignment.setup.agent.kind;
                self.conversation = assignment.conversation.map(|name| (kind, name));
                self.count_usage();
            }
            (Down::Order(HostOrder::AcknowledgeNews { serial }), _) => {
                self.daemon.link.acknowledge_news(serial)
            }
            (Down::Order(HostOrder::Acknowledge { serial }), _) => {
                self.report.session.acknowledge(serial);
            }
            (
                Down::Order(HostOrder::Turn {
                    number,
                    text,
                    automatic,
                }),
                Some(terminal),
            ) if number > self.report.turn.unwrap_or(snapshot.accepted) => {
                self.report.turn = Some(number);
                terminal.offer(Prompt { text, automatic });
            }
            (Down::Order(HostOrder::Answer { request, answer }), Some(terminal)) => {
                terminal.answer(&request, answer, &mut self.report);
            }
            _ => {}
        }
        Ok(())
    }

    fn update(&mut self) -> io::Result<()> {
        let (Some(terminal), report) = (&mut self.terminal, &mut self.report) else {
            return Ok(());
        };
        let last_end = |report: &Report| report.session.snapshot.ended.last().map(|end| end.serial);
        let known_end = last_end(report);
        let state = terminal.update(report)?;
        let is_message_waiting = state == SessionState::Idle && report.turn.is_some();
        self.give_up_at =
            is_message_waiting.then(|| self.give_up_at.unwrap_or(Instant::now() + PICKUP_TIMEOUT));
        if self
            .give_up_at
            .take_if(|at| *at <= Instant::now())
            .is_some()
        {
            terminal.withdraw();
            report.end_turn(true, Ending::Error(NOT_TAKEN.into()), String::new());
        }
        if state == SessionState::Closed {
            terminal.withdraw();
            self.terminal = None;
            // Only a person's turn is ended here. The daemon sends its own turn again, to the next
            // host.
            if report.session.snapshot.busy && report.turn.is_none() {
                report.end_turn(false, Ending::Interrupted, String::new());
            }
            report.session.snapshot.spent = true;
        }
        report.session.snapshot.busy = state == SessionState::Busy;
        if state == SessionState::Closed || last_end(report) != known_end {
            self.count_usage();
        }
        Ok(())
    }

    fn count_usage(&mut self) {
        if let Some((kind, conversation)) = &self.conversation {
            agents::count_saved_usage(*kind, Some(conversation), &mut self.report.session);
        }
    }

    fn send_report(&mut self) -> io::Result<()> {
        for news in self.report.news.drain(..) {
            self.daemon.link.send_news(news)?;
        }
        let link = &mut self.daemon.link;
        for action in self.report.session.actions.drain(..) {
            if let Action::Transcribe(kind, text) = action {
                link.send_entry(kind, text)?;
            }
        }
        self.daemon.report(&self.report.session.snapshot)
    }
}

fn variables(assignment: &Assignment, pass: &Pass) -> Environment {
    let carried = &assignment.setup.environment;
    // A mistake in the env file must not keep events from a session, which does not read that file.
    environment::variables(carried, pass)
        .unwrap_or_else(|_| sys::variables().chain(carried.clone()).collect())
}
