//! The state of a session in a terminal, and how each hook's event changes that state.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::model::agent::{AgentKind, Background, Ending, Request};
use crate::model::card::terminal::MODE_FLAG;
use crate::model::environment::Environment;
use crate::model::ids::ProcessId;
use crate::model::limits::{REPLY_BYTES, TASK_BYTES};
use crate::model::text::cut;

/// How many items of news are kept for a relay that has stopped reading.
const KEPT_NEWS: usize = 32;
/// The error for a turn whose terminal was closed while another terminal stays open.
pub const ABANDONED: &str = "the terminal that had the message was closed";
const NEVER_ENDED: &str =
    "the session went idle without a turn. Another hook may have refused the message";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub agent: Option<AgentKind>,
    pub conversation: String,
    pub boot: String,
    /// The processes that have the conversation open. The one that the person used last comes last.
    #[serde(rename = "seats")]
    pub processes: Vec<SessionProcess>,
    pub directory: PathBuf,
    /// The running program, for when the agent's usual name is not on PATH.
    pub program: String,
    pub flags: Vec<String>,
    pub permission_mode: Option<String>,
    /// The agent's variables as a card would store them, for a verb that cannot read or save them.
    pub environment: Environment,
    /// Claude Code's own file of the conversation.
    pub transcript: PathBuf,
    pub busy: bool,
    pub request: Option<Request>,
    pub background: Background,
    pub delivery: Option<Delivery>,
    /// The process that took the latest delivery.
    #[serde(rename = "carrier")]
    pub recipient: Option<ProcessId>,
    /// The news that the relay has yet to pass on. Without a relay, only the latest turn's is kept.
    pub news: Vec<News>,
    pub is_relayed: bool,
}

/// A process that has the conversation open.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct SessionProcess {
    pub process: ProcessId,
    /// Whether the process watches the wake file. It does not while it starts or exits.
    pub listens: bool,
}

/// The daemon's message, on its way into the session.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    pub text: String,
    pub stage: Stage,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Offered,
    Taken,
    /// The turn in progress began with the message.
    Running,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum News {
    Prompted(String),
    Ended {
        is_ours: bool,
        ending: Ending,
        reply: String,
    },
}

/// A hook's report about its session.
#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    /// `resumed` is true if the conversation has a history, and so may have a card.
    Started {
        resumed: bool,
    },
    Prompted {
        text: String,
        by_person: bool,
    },
    Asked(Request),
    /// A tool has run, so no request is open any more. A sub-agent may also work between turns.
    ToolFinished {
        in_turn: bool,
    },
    Ended {
        ending: Ending,
        reply: String,
        background: Option<Background>,
    },
    /// The session has been waiting for a prompt for a while.
    Idle,
    /// The session's directory has changed, which makes Claude Code forget its watched files.
    DirectoryChanged,
    /// A watched file has changed.
    FileChanged(PathBuf),
    Exiting,
}

impl Record {
    /// The arguments for a resume without a terminal.
    pub fn arguments(&self) -> Vec<String> {
        let mode = self.permission_mode.iter();
        let mode = mode.flat_map(|mode| [MODE_FLAG.into(), mode.clone()]);
        self.flags.iter().cloned().chain(mode).collect()
    }

    pub fn can_be_woken(&self) -> bool {
        !self.busy
            && self.request.is_none()
            && self.processes.last().is_some_and(|entry| entry.listens)
    }

    /// Lists `process` as the one that the person used last.
    pub fn add_process(&mut self, process: ProcessId, listens: bool) {
        self.remove_process(process);
        self.processes.push(SessionProcess { process, listens });
    }

    pub fn remove_process(&mut self, process: ProcessId) {
        self.processes.retain(|entry| entry.process != process);
    }

    /// Applies an event from `process`. Returns the message that the process should wake its model
    /// with, if any.
    pub fn apply(&mut self, process: ProcessId, event: Event) -> Option<String> {
        match event {
            Event::Started { .. } => self.add_process(process, true),
            Event::Prompted { text, by_person } => {
                self.add_process(process, true);
                self.begin_turn(text, by_person);
            }
            Event::Asked(request) => self.request = Some(request),
            Event::ToolFinished { in_turn } => {
                self.request = None;
                self.busy |= in_turn;
            }
            Event::Ended {
                ending,
                reply,
                background,
            } => {
                self.background = background.unwrap_or(std::mem::take(&mut self.background));
                self.end_turn(process, ending, reply);
            }
            // Another hook has refused the prompt, so no end of the turn was reported.
            Event::Idle if self.busy => {
                let ending = match self.is_running_in(process) {
                    true => Ending::Error(NEVER_ENDED.into()),
                    false => Ending::Interrupted,
                };
                self.end_turn(process, ending, String::new());
            }
            Event::FileChanged(_) => return self.take_delivery(process),
            // The process still writes its transcript, so it stays listed and the relay waits for
            // its exit.
            Event::Exiting if self.is_relayed => {
                self.remove_process(process);
                let listens = false;
                self.processes
                    .insert(0, SessionProcess { process, listens });
            }
            Event::Exiting => self.remove_process(process),
            Event::Idle | Event::DirectoryChanged => {}
        }
        None
    }

    fn take_delivery(&mut self, process: ProcessId) -> Option<String> {
        let is_its_turn = self.can_be_woken() && self.processes.last()?.process == process;
        let delivery = self.delivery.as_mut()?;
        (is_its_turn && delivery.stage == Stage::Offered).then(|| {
            (delivery.stage, self.recipient) = (Stage::Taken, Some(process));
            delivery.text.clone()
        })
    }

    fn begin_turn(&mut self, text: String, by_person: bool) {
        (self.busy, self.request) = (true, None);
        if !self.is_relayed {
            self.news.clear();
        }
        // The agent wraps the message in words of its own, and may escape some of it.
        let is_in_prompt = |delivery: &&mut Delivery| {
            let heading = delivery.text.trim().lines().next().unwrap_or_default();
            delivery.stage == Stage::Taken && text.contains(heading)
        };
        match self.delivery.as_mut().filter(is_in_prompt) {
            Some(delivery) => delivery.stage = Stage::Running,
            None if by_person => self.push_news(News::Prompted(cut(text, TASK_BYTES))),
            None => {}
        }
    }

    fn is_running_in(&self, process: ProcessId) -> bool {
        let stage = self.delivery.as_ref().map(|delivery| delivery.stage);
        stage == Some(Stage::Running) && self.recipient == Some(process)
    }

    /// Whether the process that took the latest delivery is still there, and is not exiting.
    pub fn has_recipient(&self) -> bool {
        (self.processes.iter()).any(|entry| entry.listens && Some(entry.process) == self.recipient)
    }

    /// Fails a delivery whose terminal has gone while another stays, so that it is sent again.
    pub fn fail_abandoned_delivery(&mut self) {
        let is_abandoned =
            !self.has_recipient() && self.processes.iter().any(|entry| entry.listens);
        let taken = |sent: &mut Delivery| is_abandoned && sent.stage > Stage::Offered;
        if self.delivery.take_if(taken).is_some() {
            (self.busy, self.request) = (false, None);
            self.push_news(News::Ended {
                is_ours: true,
                ending: Ending::Error(ABANDONED.into()),
                reply: String::new(),
            });
        }
    }

    fn end_turn(&mut self, process: ProcessId, ending: Ending, reply: String) {
        let is_ours = self.is_running_in(process);
        self.delivery.take_if(|_| is_ours);
        // The daemon's turn may go on in another terminal.
        let stage = self.delivery.as_ref().map(|delivery| delivery.stage);
        (self.busy, self.request) = (stage == Some(Stage::Running), None);
        self.push_news(News::Ended {
            is_ours,
            ending,
            reply: cut(reply, REPLY_BYTES),
        });
    }

    fn push_news(&mut self, news: News) {
        let is_droppable = |news: &News| !matches!(news, News::Ended { is_ours: true, .. });
        if self.news.len() >= KEPT_NEWS
            && let Some(oldest) = self.news.iter().position(is_droppable)
        {
            self.news.remove(oldest);
        }
        self.news.push(news);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MESSAGE: &str = "<stib-follow-up id=\"1\">\n| news";
    const FIRST: ProcessId = ProcessId {
        pid: 1,
        start_ticks: 1,
    };
    const SECOND: ProcessId = ProcessId { pid: 2, ..FIRST };

    fn offered() -> Record {
        let mut record = Record {
            is_relayed: true,
            delivery: Some(Delivery {
                text: MESSAGE.into(),
                stage: Stage::Offered,
            }),
            ..Record::default()
        };
        record.add_process(FIRST, true);
        record
    }

    fn prompt(record: &mut Record, process: ProcessId, text: &str) {
        let (text, by_person) = (text.into(), false);
        record.apply(process, Event::Prompted { text, by_person });
    }

    /// Returns whether the turn counts as the daemon's.
    fn end(record: &mut Record, process: ProcessId) -> bool {
        let ended = Event::Ended {
            ending: Ending::Success,
            reply: String::new(),
            background: None,
        };
        record.apply(process, ended);
        matches!(record.news.pop(), Some(News::Ended { is_ours: true, .. }))
    }

    fn touch_wake_file(record: &mut Record, process: ProcessId) -> Option<String> {
        record.apply(process, Event::FileChanged(PathBuf::new()))
    }

    #[test]
    fn a_message_is_taken_once_and_only_while_the_session_is_idle() {
        let mut record = offered();
        prompt(&mut record, FIRST, "typed");
        assert_eq!(touch_wake_file(&mut record, FIRST), None);
        assert!(!end(&mut record, FIRST));
        assert_eq!(
            touch_wake_file(&mut record, FIRST).as_deref(),
            Some(MESSAGE)
        );
        assert_eq!(touch_wake_file(&mut record, FIRST), None);
    }

    #[test]
    fn a_turn_that_slips_in_before_the_message_does_not_count_as_its_delivery() {
        let mut record = offered();
        touch_wake_file(&mut record, FIRST);
        prompt(&mut record, FIRST, "typed");
        assert!(!end(&mut record, FIRST));
        prompt(&mut record, FIRST, &format!("From Stib: {MESSAGE}"));
        assert!(end(&mut record, FIRST));
    }

    #[test]
    fn of_two_terminals_the_one_that_was_used_last_is_woken() {
        let mut record = offered();
        prompt(&mut record, SECOND, "typed");
        end(&mut record, SECOND);
        assert_eq!(touch_wake_file(&mut record, FIRST), None);
        record.apply(SECOND, Event::Exiting);
        assert_eq!(touch_wake_file(&mut record, SECOND), None);
        assert_eq!(
            touch_wake_file(&mut record, FIRST).as_deref(),
            Some(MESSAGE)
        );
    }

    fn running() -> Record {
        let mut record = offered();
        touch_wake_file(&mut record, FIRST);
        prompt(&mut record, FIRST, MESSAGE);
        record
    }

    fn failure(reason: &str) -> News {
        News::Ended {
            is_ours: true,
            ending: Ending::Error(reason.into()),
            reply: String::new(),
        }
    }

    #[test]
    fn a_message_that_another_hook_refuses_has_failed() {
        let mut record = running();
        record.apply(FIRST, Event::Idle);
        assert_eq!(record.news, [failure(NEVER_ENDED)]);
    }

    #[test]
    fn a_message_is_delivered_only_by_the_terminal_that_took_it() {
        let mut record = running();
        prompt(&mut record, SECOND, "typed");
        assert!(!end(&mut record, SECOND));
        record.fail_abandoned_delivery();
        assert!(record.busy && record.news.is_empty());
        record.remove_process(FIRST);
        record.fail_abandoned_delivery();
        assert_eq!(record.news, [failure(ABANDONED)]);
        assert!(record.can_be_woken());
    }
}
