//! The host: the worker that holds one card's agent. It outlives the daemon and reconnects, so that
//! a restart of the daemon interrupts no turn.

pub mod leftovers;
pub mod agent_process;


use std::io;
use std::time::{Duration, Instant};

use rustix::process::{Pid, WaitOptions, wait};
use signal_hook::consts::{SIGCHLD, SIGTERM};

use crate::agents::{Action, Agent, Prompt, Session, self, terminal};
use crate::agents::terminal::conversation_lock::ConversationLock;
use crate::api::{CARD_VARIABLE, NONCE_VARIABLE};
use crate::api::workers::{Assignment, Down, Pass, Up};
use crate::config::variables;
use crate::model::agent::{Entry, EntryKind, HostOrder};
use crate::model::card::terminal::TerminalNews;
use crate::model::wait::run::Exit;
use crate::sys::{Context, descendants, self};
use crate::sys::clock::wall_time;
use super::{directory, environment};
use agent_process::{AgentProcess, Line};
use leftovers::Leftovers;
use super::pipes::Inlet;
use super::reconnecting_link::Tether;

/// How long an agent has to save its conversation before it is killed.
const LEAVING_TIME: Duration = Duration::from_secs(3);

struct Host<'a> {
    pass: &'a Pass,
    nonce: String,
    tether: Tether<'a>,
    work: Option<(Assignment, Box<dyn Agent>)>,
    session: Session,
    /// The last process is the agent. Earlier ones have exited, but left children that hold their
    /// pipes.
    processes: Vec<AgentProcess>,
    conversation_lock: ConversationLock,
    leftovers: Leftovers,
    agent_timer: Option<Instant>,
    leave_by: Option<Instant>,
}

pub fn serve(pass: &Pass) -> io::Result<()> {
    let (mut terminations, mut exits) = (
        Inlet::of_signals(&[SIGTERM])?,
        Inlet::of_signals(&[SIGCHLD])?,
    );
    let nonce = sys::secret()?;
    let mut host = Host {
        pass,
        tether: Tether::connect(pass, &nonce)?,
        nonce,
        work: None,
        session: Session::default(),
        processes: Vec::new(),
        conversation_lock: ConversationLock::default(),
        leftovers: Leftovers::default(),
        agent_timer: None,
        leave_by: None,
    };
    while host
        .leave_by
        .is_none_or(|deadline| host.is_agent_alive() && Instant::now() < deadline)
    {
        let mut interests = host.tether.link.interests();
        interests.read(terminations.fd()).read(exits.fd());
        // Back-pressure: an agent that writes faster than the daemon reads has to wait.
        for process in host
            .processes
            .iter()
            .filter(|_| !host.tether.link.is_behind())
        {
            process.add_to(&mut interests);
        }
        let times = [host.leave_by, host.tether.redial_at, host.agent_timer];
        interests.sleep(times.into_iter().flatten().min())?;

        if terminations.read(|_| {}) {
            host.begin_leaving();
        }
        for message in host.tether.exchange() {
            host.obey(message)?;
        }
        host.hear_agent();
        if exits.read(|_| {}) {
            host.reap();
        }
        host.check_agent_timer();
        host.keep_in_touch();
        host.act()?;
        host.report()?;
    }
    host.end_leftovers()?;
    host.tether.link.leave()
}

impl Host<'_> {
    fn agent_pid(&self) -> Option<Pid> {
        self.processes.last()?.pid
    }

    fn is_agent_alive(&self) -> bool {
        self.agent_pid().is_some()
    }

    fn obey(&mut self, message: Down) -> io::Result<()> {
        if matches!(message, Down::Order(HostOrder::Turn { .. })) && self.finds_terminal() {
            return self
                .tether
                .link
                .send(&Up::Terminal(TerminalNews::FoundOpen));
        }
        let is_usable = self.leave_by.is_none() && !self.session.snapshot.spent;
        let is_new = self.work.is_none();
        let agent = self
            .work
            .as_mut()
            .map(|(_, agent)| agent)
            .filter(|_| is_usable);
        match (message, agent) {
            (Down::Leave, _) => self.begin_leaving(),
            (Down::Order(HostOrder::Acknowledge { serial }), _) => {
                self.session
                    .snapshot
                    .ended
                    .retain(|end| end.serial > serial);
            }
            (
                Down::Order(HostOrder::Turn {
                    number,
                    text,
                    automatic,
                }),
                Some(agent),
            ) if number > self.session.snapshot.accepted => {
                self.session.begin_turn(number);
                agent.prompt(Prompt { text, automatic }, &mut self.session);
            }
            (Down::Order(HostOrder::Answer { request, answer }), Some(agent)) => {
                agent.answer(&request, answer, &mut self.session);
            }
            (Down::Order(HostOrder::Abandon { task }), Some(agent)) => {
                agent.abandon(&task, &mut self.session);
            }
            (Down::Assign(mut assignment), _) if is_new => {
                // Some protocols need the directory and the variables. If either fails here,
                // `start` reports it.
                if let Ok(found) = directory::of_agent(&assignment) {
                    assignment.setup.directory = found;
                }
                let variables = environment::variables(&assignment.setup.environment, self.pass);
                self.session.variables = variables.unwrap_or_default();
                if let Some(loss) = variables::loss(&assignment.setup.environment) {
                    self.session.transcribe(EntryKind::Note, loss);
                }
                let agent = agents::for_assignment(&assignment);
                self.work = Some((assignment, agent));
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether the person has opened the conversation in a terminal without the daemon's knowledge.
    /// A terminal writes its record before it looks for the lock, and a host takes the lock before
    /// it reads the record, so one of the two always sees the other.
    fn finds_terminal(&mut self) -> bool {
        let unstarted = self
            .work
            .as_ref()
            .filter(|_| self.session.snapshot.accepted == 0);
        let Some((
            Assignment {
                setup,
                conversation: Some(conversation),
                ..
            },
            _,
        )) = unstarted
        else {
            return false;
        };
        // If either of these fails, starting the agent reports it.
        let variables = environment::variables(&setup.environment, self.pass).unwrap_or_default();
        let _ = self.conversation_lock.hold(conversation);
        terminal::is_open(setup.agent.kind, conversation, &|name| {
            variables.get(name).cloned()
        })
    }

    fn begin_leaving(&mut self) {
        if self.leave_by.is_none() {
            self.leftovers.note_orphans(self.agent_pid());
        }
        self.leave_by.get_or_insert(Instant::now() + LEAVING_TIME);
        if let Some(process) = self.processes.last_mut() {
            process.input.close();
            if !self.session.is_settled() {
                process.terminate();
            }
        }
    }

    fn end_leftovers(&mut self) -> io::Result<()> {
        self.leftovers.note_survivors(self.agent_pid());
        descendants::clear();
        match self.leftovers.take() {
            commands if commands.is_empty() => Ok(()),
            commands => self.tether.link.send(&Up::EndedProcesses(commands)),
        }
    }

    fn hear_agent(&mut self) {
        if self.tether.link.is_behind() {
            return;
        }
        for process in &mut self.processes {
            let is_agent = process.pid.is_some();
            pass_on(
                process.read(),
                self.work.as_mut().filter(|_| is_agent),
                &mut self.session,
            );
        }
        self.processes.retain(AgentProcess::is_open);
    }

    fn reap(&mut self) {
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            let Some(process) = self
                .processes
                .last_mut()
                .filter(|process| process.pid == Some(pid))
            else {
                continue;
            };
            process.pid = None;
            process.input.close();
            pass_on(process.read(), self.work.as_mut(), &mut self.session);
            if let Some((_, agent)) = &mut self.work {
                let exit = Exit::of(status.exit_status(), status.terminating_signal());
                agent.exited(
                    &crate::worker::scope_limits::explain_kill(exit),
                    &process.last_words(),
                    &mut self.session,
                );
            }
        }
    }

    fn check_agent_timer(&mut self) {
        let expired = self.agent_timer.take_if(|at| *at <= Instant::now());
        if let (Some(_), Some((_, agent))) = (expired, &mut self.work) {
            agent.timer_expired(&mut self.session);
        }
    }

    fn keep_in_touch(&mut self) {
        if self.tether.keep_in_touch() {
            return;
        }
        // The host stays even if it has no work yet: the daemon may have recorded that it sent
        // some.
        if !self.tether.can_return() {
            self.begin_leaving();
        } else if self.is_agent_alive() && self.session.is_settled() && self.tether.is_long_gone() {
            // Ends the idle agent. Only the snapshot is still needed, and the host has that.
            self.session.snapshot.spent = true;
            self.leftovers.note_orphans(self.agent_pid());
            self.processes
                .iter_mut()
                .for_each(|process| process.input.close());
        }
    }

    fn act(&mut self) -> io::Result<()> {
        if !self.session.snapshot.spent
            && let Some(conversation) = &self.session.snapshot.conversation
            && let Err(error) = self.conversation_lock.hold(conversation)
        {
            self.session
                .give_up(format!("cannot start the agent: {error}"));
        }
        while let Some(action) = self.session.actions.pop_front() {
            match (action, self.processes.last_mut()) {
                (Action::Transcribe(kind, text), _) => {
                    let entry = Entry::new(wall_time(), kind, text);
                    self.tether.link.send(&Up::Entry(entry.made_safe()))?;
                }
                (Action::SetTimer(span), _) => self.agent_timer = Some(Instant::now() + span),
                (Action::Start { .. }, _) if self.leave_by.is_some() => {}
                (
                    Action::Start {
                        arguments,
                        variables,
                    },
                    _,
                ) => match self.start(&arguments, &variables) {
                    Ok(process) => self.processes.push(process),
                    Err(error) => self
                        .session
                        .give_up(format!("cannot start the agent: {error}")),
                },
                (Action::Write(text), Some(process)) => process.input.push(text.into_bytes()),
                (Action::CloseInput, Some(process)) => process.is_input_over = true,
                (_, None) => {}
            }
        }
        self.processes.iter_mut().for_each(AgentProcess::flush);
        if self.session.snapshot.spent && !self.is_agent_alive() {
            self.end_leftovers()?;
        }
        Ok(())
    }

    fn start(&mut self, arguments: &[String], more: &[(&str, String)]) -> io::Result<AgentProcess> {
        let (assignment, _) = self.work.as_ref().ok_or(io::ErrorKind::NotFound)?;
        let setup = &assignment.setup;
        let directory = directory::of_agent(assignment)?;
        let mut command = environment::command(
            &setup.agent.program,
            &environment::variables(&setup.environment, self.pass)?,
            &directory,
        );
        command.args(arguments).envs(more.iter().cloned());
        command
            .env(CARD_VARIABLE, assignment.card.to_string())
            .env(NONCE_VARIABLE, &self.nonce);
        AgentProcess::start(&mut command).context(&setup.agent.program)
    }

    fn report(&mut self) -> io::Result<()> {
        // An agent that is being ended fails through no fault of its own, so that is not reported.
        match self.leave_by {
            None => self.tether.report(&self.session.snapshot),
            Some(_) => Ok(()),
        }
    }
}

/// Gives stdout to the agent's protocol if there is one, and all other lines to the transcript.
fn pass_on(
    lines: Vec<Line>,
    mut work: Option<&mut (Assignment, Box<dyn Agent>)>,
    session: &mut Session,
) {
    for line in lines {
        match (line, &mut work) {
            (Line::Stdout(line), Some((_, agent))) if !session.snapshot.spent => {
                agent.heard(&line, session)
            }
            (Line::Stdout(_), Some(_)) => {}
            (Line::Stdout(line) | Line::Stderr(line), _) => {
                session.stream(EntryKind::Stderr, &line)
            }
        }
    }
}
