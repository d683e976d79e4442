//! What Claude Code tells its hooks. Stib's extension for Pi speaks in the same way.

use std::path::PathBuf;

use serde_json::Value;

use super::background::next_wakeup;
use super::requests::asking;
use crate::agents::errors::provider::ending_of_kind;
use crate::agents::protocol::json::{list, text};
use crate::agents::protocol::requests::Asking;
use crate::model::agent::{Background, Ending, Request, Task};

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
    Worked {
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
    Moved,
    /// A watched file has changed.
    Rung(PathBuf),
    Leaving,
}

impl Event {
    pub fn of(input: &Value) -> Option<Self> {
        let field = |name: &str| text(&input[name]);
        let is_main = input["agent_id"].is_null();
        let ended = |ending| Self::Ended {
            ending,
            reply: field("last_assistant_message").into(),
            background: background(input),
        };
        Some(match field("hook_event_name") {
            "SessionStart" => Self::Started {
                resumed: field("source") == "resume",
            },
            "UserPromptSubmit" if is_main => Self::Prompted {
                text: field("prompt").into(),
                by_person: ["", "user", "sdk"].contains(&field("source"))
                    && !field("prompt").starts_with("<task-notification>"),
            },
            "PermissionRequest" => {
                Self::Asked(asking(field("tool_name"), &input["tool_input"]).into_request())
            }
            "Elicitation" => Self::Asked(Asking::approval(field("message").into()).into_request()),
            "PostToolBatch" => Self::Worked { in_turn: is_main },
            "ElicitationResult" => Self::Worked { in_turn: false },
            "Stop" if is_main => ended(Ending::Success),
            "StopFailure" if is_main => {
                let said = ["last_assistant_message", "error_details", "error"].map(field);
                let reason = said.into_iter().find(|words| !words.is_empty());
                let reason = reason.unwrap_or("the turn failed");
                ended(ending_of_kind(field("error"), reason, None))
            }
            "Interrupt" if is_main => ended(Ending::Interrupted),
            "Notification" if field("notification_type") == "idle_prompt" => Self::Idle,
            "CwdChanged" => Self::Moved,
            "FileChanged" => Self::Rung(field("file_path").into()),
            "SessionEnd" => Self::Leaving,
            _ => return None,
        })
    }
}

/// The permission mode that Claude Code wrote at the end of its transcript as it exited. No hook
/// reports a mode that was chosen after the last turn.
pub fn parting_mode(transcript_end: &str) -> Option<String> {
    let entries = transcript_end
        .lines()
        .rev()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let mut since_last_reply = entries.take_while(|entry| entry["type"] != "assistant");
    let noted = since_last_reply.find(|entry| entry["type"] == "permission-mode")?;
    noted["permissionMode"].as_str().map(String::from)
}

fn background(input: &Value) -> Option<Background> {
    let running = input.get("background_tasks")?;
    let is_agent = |task: &&Value| text(&task["type"]).contains("agent");
    let tasks = list(running).filter(|task| !is_agent(task));
    let tasks = tasks.map(|task| Task {
        id: text(&task["id"]).into(),
        description: text(&task["description"]).into(),
    });
    Some(Background {
        tasks: tasks.collect(),
        subagents: list(running).filter(is_agent).count(),
        wakeup_at: next_wakeup(input),
        resume_expected: false,
    })
}
