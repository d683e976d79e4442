//! A conversation that a person has open in their own terminal. Its host starts no agent: it relays
//! between that session and the daemon, for as long as the session lasts.

use serde::{Deserialize, Serialize};

use super::agent::{AgentSpec, EntryKind};
use super::card::{Card, State};
use super::endings::Finish;
use super::ids::ProcessId;
use super::limits::TASK_BYTES;
use super::notification::Audience;
use super::refusal::Refusal;
use super::step::Step;
use super::text::cut;
use super::time::Moment;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Terminal {
    pub boot: String,
    /// The agent's process, whose descendants are this card's agent. `None` where one process
    /// serves several conversations.
    pub process: Option<ProcessId>,
    /// When to start a relay again, after one was lost.
    pub retry_at: Option<Moment>,
}

/// What only a relay has to tell.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TerminalNews {
    /// The person has typed this message.
    Prompted(String),
    /// What a headless resume is now to be started with, as after a change of permission mode.
    Arguments(Vec<String>),
}

impl Card {
    /// Hands the conversation to a terminal. Whatever held it is ended first.
    pub fn open_terminal(
        &mut self,
        terminal: Terminal,
        interrupts: bool,
        step: &mut Step,
    ) -> Result<(), Refusal> {
        self.check_on_board()?;
        let is_same =
            |open: &Terminal| (&open.boot, open.process) == (&terminal.boot, terminal.process);
        if self.progress.terminal.as_ref().is_some_and(is_same) {
            return Ok(());
        }
        let state = self.state();
        let is_in_turn = state == State::Running || self.progress.request.is_some();
        if !interrupts && (is_in_turn || !self.progress.background.is_empty()) {
            return Err(Refusal::CardBusy {
                card: self.id,
                state,
            });
        }
        if is_in_turn {
            self.finish_turn(Finish::Stopped, step);
        }
        self.dismiss_host(step);
        self.progress.terminal = Some(terminal);
        step.transcribe(EntryKind::Note, "opened in a terminal");
        Ok(())
    }

    pub fn close_terminal(&mut self, step: &mut Step) {
        if self.progress.terminal.take().is_some() {
            step.transcribe(EntryKind::Note, "the terminal session ended");
            self.dismiss_host(step);
        }
    }

    pub fn hear_terminal(&mut self, news: TerminalNews, step: &mut Step) {
        match news {
            TerminalNews::Prompted(text) => {
                self.attended(step);
                self.progress.audience = Audience::of(self.owner);
                self.progress
                    .task
                    .get_or_insert_with(|| cut(text.clone(), TASK_BYTES));
                step.transcribe(EntryKind::Message, text);
            }
            TerminalNews::Arguments(args) => {
                let agent = AgentSpec {
                    args,
                    ..self.setup.agent.clone()
                };
                if agent.check().is_ok() {
                    self.setup.agent = agent;
                }
            }
        }
    }
}
