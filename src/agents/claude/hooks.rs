//! The input of Claude Code's hooks, and the other facts that a relay needs about its sessions.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use serde_json::Value;

use super::background::next_wakeup;
use super::requests::draft;
use crate::agents::errors::provider::ending_of_kind;
use crate::agents::protocol::json::{list, text};
use crate::agents::protocol::requests::RequestDraft;
use crate::agents::terminal::hooked::Quirks;
use crate::agents::terminal::record::Event;
use crate::model::agent::{Background, Ending, Task};

const TRANSCRIPT_END_BYTES: u64 = 64 * 1024;

pub const QUIRKS: Quirks = Quirks {
    // Claude Code presents whatever wakes it as an automatic notice.
    manual_message_heading: Some("A message for you, sent with stib send:"),
    mode_at_exit,
};

/// The event in a hook's input. `None` for a hook that Stib ignores.
pub fn parse(input: &Value) -> Option<Event> {
    let field = |name: &str| text(&input[name]);
    let is_main = input["agent_id"].is_null();
    let ended = |ending| Event::Ended {
        ending,
        reply: field("last_assistant_message").into(),
        background: background(input),
    };
    Some(match field("hook_event_name") {
        "SessionStart" => Event::Started {
            resumed: field("source") == "resume",
        },
        "UserPromptSubmit" if is_main => Event::Prompted {
            text: field("prompt").into(),
            by_person: ["", "user", "sdk"].contains(&field("source"))
                && !field("prompt").starts_with("<task-notification>"),
        },
        "PermissionRequest" => {
            Event::Asked(draft(field("tool_name"), &input["tool_input"]).into_request())
        }
        "Elicitation" => {
            Event::Asked(RequestDraft::approval(field("message").into()).into_request())
        }
        "PostToolBatch" => Event::ToolFinished { in_turn: is_main },
        "ElicitationResult" => Event::ToolFinished { in_turn: false },
        "Stop" if is_main => ended(Ending::Success),
        "StopFailure" if is_main => {
            let said = ["last_assistant_message", "error_details", "error"].map(field);
            let reason = said.into_iter().find(|words| !words.is_empty());
            let reason = reason.unwrap_or("the turn failed");
            ended(ending_of_kind(field("error"), reason, None))
        }
        "Interrupt" if is_main => ended(Ending::Interrupted),
        "Notification" if field("notification_type") == "idle_prompt" => Event::Idle,
        "CwdChanged" => Event::DirectoryChanged,
        "FileChanged" => Event::FileChanged(field("file_path").into()),
        "SessionEnd" => Event::Exiting,
        _ => return None,
    })
}

/// The permission mode that Claude Code wrote at the end of its transcript as it exited. No hook
/// reports a mode that was chosen after the last turn.
fn mode_at_exit(transcript: &Path) -> Option<String> {
    let transcript_end = end_of(transcript).ok()?;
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

fn end_of(transcript: &Path) -> io::Result<String> {
    let (mut file, mut end) = (File::open(transcript)?, Vec::new());
    let length = file.metadata()?.len();
    file.seek(SeekFrom::Start(length.saturating_sub(TRANSCRIPT_END_BYTES)))?;
    file.take(TRANSCRIPT_END_BYTES).read_to_end(&mut end)?;
    Ok(String::from_utf8_lossy(&end).into())
}
