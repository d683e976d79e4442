//! The one small vocabulary in which the daemon deals with every kind of agent.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::card::messages::Origin;
use super::limits::{
    BACKGROUND_TASKS, COMMAND_BYTES, ENTRY_BYTES, LABEL_CHARS, QUESTIONS, REPLY_BYTES,
    REQUEST_TEXT_BYTES,
};
use super::refusal::Refusal;
use super::text::{clean, clean_line, count, cut, display_as_in_json, shorten};

/// The longest path that Linux takes.
const CONVERSATION_BYTES: usize = 4096;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentKind {
    Claude,
    Codex,
    Pi,
    Acp,
    Command,
}

impl AgentKind {
    pub const ALL: [Self; 5] = [
        Self::Claude,
        Self::Codex,
        Self::Pi,
        Self::Acp,
        Self::Command,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Pi => "pi",
            Self::Acp => "acp",
            Self::Command => "command",
        }
    }

    /// The program that this kind runs unless told otherwise.
    pub fn usual_program(self) -> Option<&'static str> {
        match self {
            Self::Claude | Self::Codex | Self::Pi => Some(self.name()),
            Self::Acp | Self::Command => None,
        }
    }
}

/// How to start a card's agent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AgentSpec {
    /// What the person called it: the kind, or a profile.
    pub name: String,
    pub kind: AgentKind,
    pub program: String,
    #[serde(default)]
    pub args: Vec<String>,
}

impl AgentSpec {
    pub fn check(&self) -> Result<(), Refusal> {
        let words = [self.program.as_str(), &self.args.join(" ")].join(" ");
        Refusal::unless_within("agent's command line", &words, COMMAND_BYTES)?;
        Refusal::unless_within("agent's name", &self.name, LABEL_CHARS)?;
        if self.program.is_empty() || words.contains('\0') || self.name != clean_line(&self.name) {
            return Err(Refusal::Invalid(
                "give the agent a program and a name, as plain text".into(),
            ));
        }
        Ok(())
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Task {
    pub id: String,
    #[serde(default)]
    pub description: String,
}

/// Work that goes on, or is still to come, after an agent's turn has ended.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Background {
    pub tasks: Vec<Task>,
    pub subagents: usize,
    pub wakeup_at: Option<Timestamp>,
    pub resume_expected: bool,
}

impl Background {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RequestKind {
    Approval,
    Question,
    Plan,
}

/// What an agent needs from a person before it can go on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub id: String,
    pub kind: RequestKind,
    /// The tool call, the questions or the plan, for a person to read.
    pub text: String,
    #[serde(default)]
    pub questions: Vec<Question>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    pub text: String,
    pub options: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Allow,
    Deny(Option<String>),
    /// One reply for each question.
    Reply(Vec<String>),
}

impl Request {
    /// Reads what a person typed. Only an explicit word allows; other text never does.
    pub fn read_answer(&self, words: &[String]) -> Result<Answer, Refusal> {
        let first = words.first().map(|word| word.trim().to_lowercase());
        let rest = words.get(1..).unwrap_or_default().join(" ");
        let reason = Some(rest.trim().to_owned()).filter(|reason| !reason.is_empty());
        match (self.kind, first.as_deref()) {
            (_, Some("deny")) => Ok(Answer::Deny(reason)),
            (RequestKind::Question, _) => self.read_replies(words).map(Answer::Reply),
            (_, Some("no" | "reject")) => Ok(Answer::Deny(reason)),
            (_, Some("allow" | "yes" | "approve")) if reason.is_none() => Ok(Answer::Allow),
            _ => Err(Refusal::AnswerInvalid(
                "the agent asks for approval. Answer `allow`, or `deny` with an optional reason"
                    .into(),
            )),
        }
    }

    fn read_replies(&self, words: &[String]) -> Result<Vec<String>, Refusal> {
        let replies = match self.questions.len() {
            1 => vec![words.join(" ")],
            _ => words.to_vec(),
        };
        if replies.len() != self.questions.len() || replies.iter().any(|r| r.trim().is_empty()) {
            return Err(Refusal::AnswerInvalid(format!(
                "the agent asks {}. Give one quoted reply to each, or `deny`",
                count(self.questions.len(), "question")
            )));
        }
        let pairs = self.questions.iter().zip(&replies);
        Ok(pairs
            .map(|(question, reply)| question.choose(reply.trim()))
            .collect())
    }

    /// How to answer, as the words that follow `stib answer REF`.
    pub fn usage(&self) -> String {
        match self.kind {
            RequestKind::Question => vec!["'REPLY'"; self.questions.len()].join(" "),
            RequestKind::Approval | RequestKind::Plan => "allow | deny [REASON]".into(),
        }
    }
}

impl Question {
    /// The option that `reply` names, by its text or else its number; otherwise the reply itself.
    fn choose(&self, reply: &str) -> String {
        let named = |option: &&String| option.to_lowercase() == reply.to_lowercase();
        let numbered = || {
            self.options
                .get(reply.parse::<usize>().ok()?.checked_sub(1)?)
        };
        let option = self.options.iter().find(named).or_else(numbered);
        option.map_or(reply, String::as_str).to_owned()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Success,
    Error(String),
    /// The account's allowance is spent, until `resets_at` if the agent says so.
    Quota {
        reason: String,
        resets_at: Option<Timestamp>,
    },
    /// The conversation no longer fits in the model's context window.
    ContextFull(String),
    /// The model's provider cannot be used for now.
    Outage {
        cause: Cause,
        reason: String,
    },
    /// The agent cannot find the conversation that it was to resume.
    ConversationLost(String),
    /// The person has ended it in their terminal.
    Interrupted,
}

/// Why a card is in `waiting_quota`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The account's allowance is spent.
    Quota,
    /// The provider answers with a server error, or with a rate limit that passes.
    Overloaded,
    /// No connection to the provider can be made or kept.
    Unreachable,
    /// The provider no longer accepts the login or the key.
    Login,
}

display_as_in_json!(Cause);

/// The end of a turn. A host sends it again until the daemon has acknowledged its `serial`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TurnEnd {
    pub serial: u64,
    /// The daemon's number for the turn; `None` if the agent started it by itself.
    pub turn: Option<u64>,
    pub ending: Ending,
    pub reply: String,
}

/// All that a host knows. Each snapshot replaces the one before, so a lost one does no harm.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Snapshot {
    /// The number of the last turn that the host was given.
    pub accepted: u64,
    pub busy: bool,
    pub request: Option<Request>,
    pub background: Background,
    pub conversation: Option<String>,
    pub ended: Vec<TurnEnd>,
    /// The model has answered this host's agent at least once, if only with a tool call.
    pub model_answered: bool,
    /// The agent is gone, and this host can take no further turn.
    pub spent: bool,
}

impl Snapshot {
    /// A host belongs to its user, so its word that the text is clean and bounded is not enough.
    pub fn made_safe(mut self) -> Self {
        let label = |text: &mut String| *text = shorten(text, LABEL_CHARS);
        // It may be a path, which would name another file if it were tidied.
        self.conversation
            .take_if(|name| name.len() > CONVERSATION_BYTES || *name != clean_line(name));
        self.background.tasks.truncate(BACKGROUND_TASKS);
        for task in &mut self.background.tasks {
            label(&mut task.id);
            label(&mut task.description);
        }
        if let Some(request) = &mut self.request {
            label(&mut request.id);
            request.text = cut(clean(&request.text), REQUEST_TEXT_BYTES);
            request.questions.truncate(QUESTIONS);
            for question in &mut request.questions {
                question.text = cut(clean(&question.text), REPLY_BYTES);
                question.options.truncate(QUESTIONS);
                question.options.iter_mut().for_each(label);
            }
        }
        for end in &mut self.ended {
            end.reply = cut(clean(&end.reply), REPLY_BYTES);
            if let Ending::Error(reason)
            | Ending::Quota { reason, .. }
            | Ending::Outage { reason, .. }
            | Ending::ConversationLost(reason)
            | Ending::ContextFull(reason) = &mut end.ending
            {
                *reason = cut(clean(reason), REPLY_BYTES);
            }
        }
        self
    }
}

/// What the daemon tells a host.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HostOrder {
    Turn {
        number: u64,
        text: String,
        automatic: bool,
    },
    Answer {
        request: String,
        answer: Answer,
    },
    Acknowledge {
        serial: u64,
    },
    /// This background task has outlasted the ceiling, and is to be ended.
    Abandon {
        task: String,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    Message,
    FollowUp,
    Reply,
    Tool,
    ToolResult,
    Stderr,
    Request,
    Answer,
    /// Stib's own remark, such as how a turn ended.
    Note,
}

/// One step of a conversation, as `stib logs` shows it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub at: Timestamp,
    pub kind: EntryKind,
    /// Who sent a message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<Origin>,
    pub text: String,
}

impl Entry {
    pub fn new(at: Timestamp, kind: EntryKind, text: String) -> Self {
        Self {
            at,
            kind,
            from: None,
            text,
        }
    }

    pub fn made_safe(self) -> Self {
        // A line can have megabytes, so only its start is cleaned, with room for what that removes.
        let start = cut(self.text, 2 * ENTRY_BYTES);
        let text = cut(clean(&start), ENTRY_BYTES);
        Self { text, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(kind: RequestKind, questions: usize, words: &[&str]) -> Option<Answer> {
        let question = Question {
            text: "Which?".into(),
            options: vec!["Red".into(), "Blue".into()],
        };
        let request = Request {
            id: "r".into(),
            kind,
            text: String::new(),
            questions: vec![question; questions],
        };
        let words: Vec<String> = words.iter().map(|word| word.to_string()).collect();
        request.read_answer(&words).ok()
    }

    #[test]
    fn only_an_explicit_word_allows() {
        let approval = |words| read(RequestKind::Approval, 0, words);
        assert_eq!(approval(&["Allow "]), Some(Answer::Allow));
        assert_eq!(approval(&["no"]), Some(Answer::Deny(None)));
        let reason = Some("too risky".into());
        assert_eq!(
            approval(&["deny", "too", "risky"]),
            Some(Answer::Deny(reason))
        );
        assert_eq!(approval(&["yes", "but", "not", "that"]), None);
        assert_eq!(approval(&["hmm"]), None);
    }

    #[test]
    fn a_reply_names_an_option_or_stands_for_itself() {
        let replies =
            |list: &[&str]| Some(Answer::Reply(list.iter().map(|r| r.to_string()).collect()));
        let question = |number, words| read(RequestKind::Question, number, words);
        assert_eq!(question(2, &["2", "red"]), replies(&["Blue", "Red"]));
        assert_eq!(question(1, &["no", "colour"]), replies(&["no colour"]));
        assert_eq!(question(2, &["1"]), None);
    }
}
