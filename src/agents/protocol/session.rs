//! The [`Agent`] trait, and the [`Session`] that an implementation updates.

use std::collections::VecDeque;
use std::time::Duration;

use serde_json::Value;

use crate::agents::errors::provider;
use crate::agents::tool_calls::visible;
use crate::api::workers::Assignment;
use crate::model::agent::{
    Answer, Background, CarriedOver, Cause, Ending, EntryKind, Snapshot, TurnEnd, Usage,
};
use crate::model::environment::Environment;
use crate::model::limits::{ENTRY_BYTES, REPLY_BYTES, UNCLEANED_ENTRY_BYTES};
use crate::model::text::cut;
use crate::model::wait::exit::Exit;

/// How many turn ends are kept while the daemon is away and the agent takes turns by itself.
const KEPT_TURN_ENDS: usize = 32;

/// The start of a line of plain output, so that megabytes are not copied only to be cut later. It is
/// one character over the limit, so that the later cut still marks the text as truncated.
pub fn start_of_line(line: &str) -> &str {
    &line[..line.ceil_char_boundary(UNCLEANED_ENTRY_BYTES + 1)]
}

/// One agent's protocol, as a state machine. It holds no process: a host feeds it the agent's
/// output, and performs the actions that it queues in the [`Session`].
pub trait Agent {
    fn prompt(&mut self, prompt: Prompt, session: &mut Session);
    fn answer(&mut self, request: &str, answer: Answer, session: &mut Session);
    /// Ends a background task. Only an agent that reports tasks has any.
    fn abandon(&mut self, _task: &str, _session: &mut Session) {}
    /// Called when the last [`Action::SetTimer`] expires.
    fn timer_expired(&mut self, _session: &mut Session) {}
    /// Handles one line of the process's stdout.
    fn handle_line(&mut self, line: &str, session: &mut Session);
    /// Handles the process's exit. `stderr` is the end of what the process wrote there.
    fn exited(&mut self, exit: &Exit, stderr: &str, session: &mut Session);
}

#[derive(Debug, Clone)]
pub struct Prompt {
    pub text: String,
    /// Whether Stib wrote the text, which may then quote a command's output.
    pub automatic: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Action {
    Start {
        arguments: Vec<String>,
        variables: Vec<(&'static str, String)>,
    },
    Write(String),
    CloseInput,
    /// Replaces the timer that was set before.
    SetTimer(Duration),
    Transcribe(EntryKind, String),
}

/// The state of a conversation, and the actions that its host has yet to perform.
#[derive(Default)]
pub struct Session {
    pub snapshot: Snapshot,
    pub actions: VecDeque<Action>,
    /// The variables that the agent's process starts with.
    pub variables: Environment,
    /// The number of the daemon's turn in progress.
    turn: Option<u64>,
    serial: u64,
}

impl Session {
    /// Takes up what the card's earlier hosts have left for this one.
    pub fn carry_over(&mut self, assignment: &Assignment) {
        *self.carried_over() = assignment.carried_over.clone();
        if assignment.conversation.is_none() {
            self.restart_total_at(Usage::default());
        }
    }

    pub fn carried_over(&mut self) -> &mut CarriedOver {
        self.snapshot.carried_over.get_or_insert_default()
    }

    pub fn begin_turn(&mut self, number: u64) {
        (self.turn, self.snapshot.accepted, self.snapshot.busy) = (Some(number), number, true);
    }

    /// Forgets the turn ends up to `serial`, which the daemon has stored.
    pub fn acknowledge(&mut self, serial: u64) {
        self.snapshot.ended.retain(|end| end.serial > serial);
    }

    pub fn is_settled(&self) -> bool {
        !self.snapshot.busy && self.snapshot.background.is_empty()
    }

    /// Ends the daemon's turn if `is_ours`, or else a turn that the agent started by itself.
    pub fn end_turn(&mut self, is_ours: bool, ending: Ending, reply: String) {
        self.serial += 1;
        let ended = &mut self.snapshot.ended;
        if ended.len() >= KEPT_TURN_ENDS
            && let Some(oldest) = ended.iter().position(|end| end.turn.is_none())
        {
            ended.remove(oldest);
        }
        ended.push(TurnEnd {
            serial: self.serial,
            turn: self.turn.take_if(|_| is_ours),
            ending,
            reply: cut(reply, REPLY_BYTES),
        });
        self.snapshot.busy = self.turn.is_some();
    }

    /// Marks the agent as gone for good, and fails any work in progress.
    pub fn give_up(&mut self, reason: String) {
        self.give_up_with(Ending::Error(reason));
    }

    pub fn give_up_with(&mut self, ending: Ending) {
        if !self.is_settled() {
            self.end_turn(true, ending, String::new());
        }
        self.snapshot.request = None;
        self.snapshot.background = Background::default();
        self.snapshot.spent = true;
        self.actions
            .retain(|action| matches!(action, Action::Transcribe(..)));
    }

    pub fn act(&mut self, action: Action) {
        self.actions.push_back(action);
    }

    pub fn transcribe(&mut self, kind: EntryKind, text: String) {
        let text = match kind {
            EntryKind::Tool => visible(&cut(text, REPLY_BYTES)),
            EntryKind::ToolResult => cut(text, REPLY_BYTES),
            _ => text,
        };
        if !text.trim().is_empty() {
            self.act(Action::Transcribe(kind, text));
        }
    }

    /// Gives up after a failure to open the conversation. Opening may need the provider, so a login
    /// or network error is an outage. No model has been asked yet, so any other error is the
    /// agent's own, even an "internal error".
    pub fn cannot_open(&mut self, reason: &str) {
        match provider::ending_of(reason, None) {
            outage @ Ending::Outage {
                cause: Cause::Login | Cause::Unreachable,
                ..
            } => self.give_up_with(outage),
            _ => self.give_up(reason.into()),
        }
    }

    /// Gives up on a conversation that the agent cannot find. The daemon decides whether to try
    /// that conversation again or to begin another.
    pub fn lose_conversation(&mut self, agent: &str) {
        let reason = format!("{agent} cannot find this conversation");
        self.give_up_with(Ending::ConversationLost(reason));
    }

    /// Notes in the transcript that a denial's reason was dropped, for an agent that takes none.
    pub fn note_unsent_reason(&mut self, agent: &str, answer: &Answer) {
        if let Answer::Deny(Some(_)) = answer {
            let note = format!("{agent} takes no reason with a refusal. `stib send` can give it");
            self.transcribe(EntryKind::Note, note);
        }
    }

    /// Transcribes a line of plain output. Lines that arrive together share one entry.
    pub fn stream(&mut self, kind: EntryKind, line: &str) {
        match self.actions.back_mut() {
            Some(Action::Transcribe(last, text))
                if *last == kind && text.len() + line.len() < ENTRY_BYTES =>
            {
                text.extend(["\n", line]);
            }
            _ => self.transcribe(kind, start_of_line(line).into()),
        }
    }

    /// Parses a line as a JSON message. Any other line goes to the transcript, for a person to
    /// read.
    pub fn read(&mut self, line: &str) -> Option<Value> {
        let message = serde_json::from_str(line).ok().filter(Value::is_object);
        if message.is_none() {
            self.stream(EntryKind::Stderr, line);
        }
        message
    }

    pub fn write(&mut self, message: &Value) {
        self.act(Action::Write(format!("{message}\n")));
    }
}
