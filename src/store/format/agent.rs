//! The records of a card's agent, of its requests and results, and of transcript entries.

use jiff::Timestamp;

use super::HasRecord;
use super::record::{stored_enum, stored_struct};
use crate::model::agent::{
    AgentKind, AgentSpec, Answer, Background, CarriedOver, Cause, Dollars, Ending, Entry,
    EntryKind, Origin, Question, Request, RequestKind, Rule, Task, Usage,
};

stored_struct! {
    AgentSpecRecord for AgentSpec {
        "name" => name: String,
        "kind" => kind: AgentKindRecord,
        "program" => program: String,
        #[serde(default)]
        "args" => args: Vec<String>,
    }
}

stored_enum! {
    AgentKindRecord for AgentKind {
        "claude" => Claude,
        "codex" => Codex,
        "pi" => Pi,
        "acp" => Acp,
        "command" => Command,
    }
}

stored_enum! {
    OriginRecord for Origin {
        "person" => Person,
        "automation" => Automation,
        "lead" => Lead,
        "column" => Column,
        "stib" => Stib,
    }
}

stored_struct! {
    RequestRecord for Request {
        "id" => id: String,
        "kind" => kind: RequestKindRecord,
        "text" => text: String,
        #[serde(default)]
        "questions" => questions: Vec<QuestionRecord>,
        #[serde(default)]
        "always" => always: Option<String>,
    }
}

stored_enum! {
    RequestKindRecord for RequestKind {
        "approval" => Approval,
        "question" => Question,
        "plan" => Plan,
    }
}

stored_struct! {
    QuestionRecord for Question {
        "text" => text: String,
        "options" => options: Vec<String>,
    }
}

stored_enum! {
    AnswerRecord for Answer {
        "allow" => Allow,
        "always" => Always,
        "deny" => Deny(reason: Option<String>),
        "reply" => Reply(replies: Vec<String>),
    }
}

stored_struct! {
    #[derive(Default)]
    #[serde(default)]
    BackgroundRecord for Background {
        "tasks" => tasks: Vec<TaskRecord>,
        "subagents" => subagents: usize,
        "wakeupAt" => wakeup_at: Option<Timestamp>,
        "resumeExpected" => resume_expected: bool,
    }
}

stored_struct! {
    TaskRecord for Task {
        "id" => id: String,
        #[serde(default)]
        "description" => description: String,
    }
}

stored_enum! {
    EndingRecord for Ending {
        "success" => Success,
        "error" => Error(reason: String),
        "quota" => Quota { "reason" => reason: String, "resets_at" => resets_at: Option<Timestamp> },
        "context_full" => ContextFull(reason: String),
        "outage" => Outage { "cause" => cause: CauseRecord, "reason" => reason: String },
        "conversation_lost" => ConversationLost(reason: String),
        "interrupted" => Interrupted,
    }
}

stored_enum! {
    CauseRecord for Cause {
        "quota" => Quota,
        "overloaded" => Overloaded,
        "unreachable" => Unreachable,
        "login" => Login,
    }
}

stored_struct! {
    EntryRecord for Entry {
        "at" => at: Timestamp,
        "kind" => kind: EntryKindRecord,
        #[serde(skip_serializing_if = "Option::is_none")]
        "from" => from: Option<OriginRecord>,
        "text" => text: String,
    }
}

stored_enum! {
    EntryKindRecord for EntryKind {
        "message" => Message,
        "follow_up" => FollowUp,
        "reply" => Reply,
        "tool" => Tool,
        "tool_result" => ToolResult,
        "stderr" => Stderr,
        "request" => Request,
        "answer" => Answer,
        "note" => Note,
    }
}

stored_struct! {
    #[derive(Default)]
    #[serde(default)]
    UsageRecord for Usage {
        "input_tokens" => input_tokens: Option<u64>,
        "output_tokens" => output_tokens: Option<u64>,
        "cached_tokens" => cached_tokens: Option<u64>,
        "cost" => cost_usd: Option<DollarsRecord>,
    }
}

stored_struct! {
    DollarsRecord for Dollars {
        "nanos" => nanos: u64,
    }
}

stored_struct! {
    #[derive(Default)]
    #[serde(default)]
    CarriedOverRecord for CarriedOver {
        "counted_total" => counted_total: UsageRecord,
        "rules" => rules: Vec<RuleRecord>,
    }
}

stored_enum! {
    RuleRecord for Rule {
        "tool" => Tool(rule: String),
        "prefix" => Prefix(words: String),
        "file" => File(path: String),
        "folder" => Folder(path: String),
        "accept_edits" => AcceptEdits,
        "same_request" => SameRequest(digest: String),
    }
}
