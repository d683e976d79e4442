//! The host: the worker that holds one card's agent. It outlives the daemon and reconnects, so that
//! a restart of the daemon interrupts no turn.

mod agent_process;
mod leftovers;
mod message_lines;

use std::io;
use std::time::{Duration, Instant};

use rustix::process::{Pid, WaitOptions, wait};
use signal_hook::consts::{SIGCHLD, SIGTERM};

use super::pipes::NonblockingReader;
use super::reconnecting_link::ReconnectingLink;
use super::{directory, environment, scope_limits};
use crate::agents::terminal::conversation_lock::ConversationLock;
use crate::agents::{self, Action, Agent, Prompt, Session};
use crate::api::workers::{Assignment, Down, Pass, Up};
use crate::api::{CARD_VARIABLE, NONCE_VARIABLE};
use crate::config::variables;
use crate::model::agent::{EntryKind, HostOrder, Snapshot, TerminalNews};
use crate::model::wait::exit::Exit;
use crate::sys::{self, Context, command, descendants};
use agent_process::{AgentProcess, OutputLine};
use leftovers::Leftovers;

/// How long an agent has to save its conversation before it is killed.
const EXIT_TIMEOUT: Duration = Duration::from_secs(3);

struct Host<'a> {
    pass: &'a Pass,
    nonce: String,
    daemon: ReconnectingLink<'a>,
    work: Option<(Assignment, Box<dyn Agent>)>,
    session: Session,
    /// The last process is the agent. Earlier ones have exited, but left children that hold their
    /// pipes.
    processes: Vec<AgentProcess>,
    conversation_lock: ConversationLock,
    leftovers: Leftovers,
    agent_timer: Option<Instant>,
    exit_by: Option<Instant>,
    /// The snapshot as it was when the host began to exit.
    before_exit: Option<Snapshot>,
}

pub fn serve(pass: &Pass) -> io::Result<()> {
    let mut terminations = NonblockingReader::for_signals(&[SIGTERM])?;
    let mut exits = NonblockingReader::for_signals(&[SIGCHLD])?;
    let nonce = sys::secret()?;
    let mut host = Host {
        pass,
        daemon: ReconnectingLink::connect(pass, &nonce)?,
        nonce,
        work: None,
        session: Session::default(),
        processes: Vec::new(),
        conversation_lock: ConversationLock::default(),
        leftovers: Leftovers::default(),
        agent_timer: None,
        exit_by: None,
        before_exit: None,
    };
    while host
        .exit_by
        .is_none_or(|deadline| host.is_agent_alive() && Instant::now() < deadline)
    {
        let mut poll_set = host.daemon.link.poll_set();
        poll_set.read(terminations.fd()).read(exits.fd());
        // Back-pressure: an agent that writes faster than the daemon reads has to wait.
        for process in host
            .processes
            .iter()
            .filter(|_| !host.daemon.link.is_behind())
        {
            process.add_to(&mut poll_set);
        }
        let times = [host.exit_by, host.daemon.reconnect_at, host.agent_timer];
        poll_set.sleep(times.into_iter().flatten().min())?;

        if terminations.read(|_| {}) {
            host.begin_exit();
        }
        for message in host.daemon.exchange() {
            host.handle_message(message)?;
        }
        host.read_agent_output();
        if exits.read(|_| {}) {
            host.reap();
        }
        host.check_agent_timer();
        host.reconnect_if_due();
        host.perform_actions()?;
        host.report()?;
    }
    host.end_leftovers()?;
    host.daemon.link.leave()
}

impl Host<'_> {
    fn agent_pid(&self) -> Option<Pid> {
        self.processes.last()?.pid
    }

    fn is_agent_alive(&self) -> bool {
        self.agent_pid().is_some()
    }

    fn handle_message(&mut self, message: Down) -> io::Result<()> {
        if matches!(message, Down::Order(HostOrder::Turn { .. })) && self.is_open_in_terminal() {
            return self
                .daemon
                .link
                .send(&Up::Terminal(TerminalNews::FoundOpen));
        }
        let is_usable = self.exit_by.is_none() && !self.session.snapshot.spent;
        let is_new = self.work.is_none();
        let agent = self
            .work
            .as_mut()
            .map(|(_, agent)| agent)
            .filter(|_| is_usable);
        match (message, agent) {
            (Down::Leave, _) => self.begin_exit(),
            (Down::Order(HostOrder::Acknowledge { serial }), _) => {
                self.session.acknowledge(serial);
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
                if let Ok(found) = directory::for_agent(&assignment) {
                    assignment.setup.directory = found;
                }
                let variables = environment::variables(&assignment.setup.environment, self.pass);
                self.session.variables = variables.unwrap_or_default();
                if let Some(loss) = variables::loss_warning(&assignment.setup.environment) {
                    self.session.transcribe(EntryKind::Note, loss);
                }
                self.session.carry_over(&assignment);
                let (kind, conversation) = (assignment.setup.agent.kind, &assignment.conversation);
                agents::count_saved_usage(kind, conversation.as_deref(), &mut self.session);
                let agent = agents::for_assignment(&assignment);
                self.work = Some((*assignment, agent));
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether the person has opened the conversation in a terminal without the daemon's knowledge.
    /// A terminal writes its record before it looks for the lock, and a host takes the lock before
    /// it reads the record, so one of the two always sees the other.
    fn is_open_in_terminal(&mut self) -> bool {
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
        agents::is_open_in_terminal(setup.agent.kind, conversation, &|name| {
            variables.get(name).cloned()
        })
    }

    fn begin_exit(&mut self) {
        if self.exit_by.is_none() {
            self.leftovers.note_orphans(self.agent_pid());
            self.before_exit = Some(self.session.snapshot.clone());
        }
        self.exit_by.get_or_insert(Instant::now() + EXIT_TIMEOUT);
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
            commands => self.daemon.link.send(&Up::EndedProcesses(commands)),
        }
    }

    fn read_agent_output(&mut self) {
        if self.daemon.link.is_behind() {
            return;
        }
        for process in &mut self.processes {
            let is_agent = process.pid.is_some();
            route_lines(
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
            route_lines(process.read(), self.work.as_mut(), &mut self.session);
            if let Some((assignment, agent)) = &mut self.work {
                let conversation = self.session.snapshot.conversation.clone();
                let kind = assignment.setup.agent.kind;
                agents::count_saved_usage(kind, conversation.as_deref(), &mut self.session);
                let exit =
                    Exit::from_status_or_signal(status.exit_status(), status.terminating_signal());
                agent.exited(
                    &scope_limits::explain_kill(exit),
                    &process.stderr_tail(),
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

    fn reconnect_if_due(&mut self) {
        if self.daemon.reconnect_if_due() {
            return;
        }
        // The host stays even if it has no work yet: the daemon may have recorded that it sent
        // some.
        if !self.daemon.may_come_back() {
            self.begin_exit();
        } else if self.is_agent_alive() && self.session.is_settled() && self.daemon.is_long_gone() {
            // Ends the idle agent. Only the snapshot is still needed, and the host has that.
            self.session.snapshot.spent = true;
            self.leftovers.note_orphans(self.agent_pid());
            self.processes
                .iter_mut()
                .for_each(|process| process.input.close());
        }
    }

    fn perform_actions(&mut self) -> io::Result<()> {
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
                    self.daemon.link.send_entry(kind, text)?;
                }
                (Action::SetTimer(span), _) => self.agent_timer = Some(Instant::now() + span),
                (Action::Start { .. }, _) if self.exit_by.is_some() => {}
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
                (Action::CloseInput, Some(process)) => process.closes_input_when_written = true,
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
        let directory = directory::for_agent(assignment)?;
        let mut command = command::isolated(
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
        let current = &self.session.snapshot;
        match &self.before_exit {
            None => self.daemon.report(current),
            // An agent that is being ended fails through no fault of its own, so only its usage is news.
            Some(before_exit) => self.daemon.report(&Snapshot {
                usage: current.usage,
                carried_over: current.carried_over.clone(),
                ..before_exit.clone()
            }),
        }
    }
}

/// Gives stdout to the agent's protocol if there is one, and all other lines to the transcript.
fn route_lines(
    lines: Vec<OutputLine>,
    mut work: Option<&mut (Assignment, Box<dyn Agent>)>,
    session: &mut Session,
) {
    for line in lines {
        match (line, &mut work) {
            (OutputLine::Stdout(line), Some((_, agent))) if !session.snapshot.spent => {
                agent.handle_line(&line, session)
            }
            (OutputLine::Stdout(_), Some(_)) => {}
            (OutputLine::Stdout(line) | OutputLine::Stderr(line), _) => {
                session.stream(EntryKind::Stderr, &line)
            }
        }
    }
}
