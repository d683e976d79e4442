//! The `command` agent: any program, run once for each turn with the message on stdin.

use super::briefing::briefing;
use super::definition::Definition;
use super::errors::program::exit_report;
use super::protocol::session::{Action, Agent, Prompt, Session, start_of_line};
use crate::api::workers::Assignment;
use crate::model::agent::{AgentSpec, Answer, Ending, EntryKind};
use crate::model::limits::REPLY_BYTES;
use crate::model::wait::exit::Exit;

pub const DEFINITION: Definition = Definition::new(|assignment| Box::new(Script::new(assignment)));

struct Script {
    briefing: String,
    spec: AgentSpec,
    reply: String,
}

impl Script {
    fn new(assignment: &Assignment) -> Self {
        Self {
            briefing: briefing(assignment),
            spec: assignment.setup.agent.clone(),
            reply: String::new(),
        }
    }
}

impl Agent for Script {
    fn prompt(&mut self, prompt: Prompt, session: &mut Session) {
        session.act(Action::Start {
            arguments: self.spec.args.clone(),
            variables: vec![("STIB_BRIEFING", self.briefing.clone())],
        });
        // A shell's `read` fails on a last line that has no end.
        let end = if prompt.text.ends_with('\n') {
            ""
        } else {
            "\n"
        };
        session.act(Action::Write(prompt.text + end));
        session.act(Action::CloseInput);
    }

    /// A script makes no requests.
    fn answer(&mut self, _: &str, _: Answer, _: &mut Session) {}

    fn handle_line(&mut self, line: &str, session: &mut Session) {
        if self.reply.len() <= REPLY_BYTES {
            self.reply.extend([start_of_line(line), "\n"]);
        }
        session.stream(EntryKind::Reply, line);
    }

    fn exited(&mut self, exit: &Exit, stderr: &str, session: &mut Session) {
        let ending = match exit {
            Exit::Status(0) => Ending::Success,
            _ => Ending::Error(exit_report(&self.spec.program, exit, stderr)),
        };
        session.end_turn(true, ending, std::mem::take(&mut self.reply));
    }
}
