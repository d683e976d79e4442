//! Pi's RPC mode: JSON lines, with one session file for a card. Its path names the conversation.

use serde_json::{Value, json};

use super::{dialogs, launch, usage};
use crate::agents::errors::program::{OPEN_TIMEOUT, TestedRelease, never_opened};
use crate::agents::errors::provider::ending_of;
use crate::agents::protocol::json::{content_text, list, text};
use crate::agents::protocol::requests::Requests;
use crate::agents::protocol::session::{Action, Agent, Prompt, Session};
use crate::agents::tool_calls::{self, edit};
use crate::api::workers::Assignment;
use crate::model::agent::{Answer, Ending, EntryKind};
use crate::model::wait::exit::Exit;

pub const TESTED: TestedRelease = TestedRelease {
    name: "Pi",
    version: "1.10.0",
};
/// Pi's error for a session whose folder has been deleted.
const FOLDER_GONE: &str = "session working directory does not exist";
/// Pi's error for a session file that a crash has corrupted.
const FILE_CORRUPT: &str = "is not a valid pi session";

#[derive(PartialEq)]
enum Stage {
    NotStarted,
    /// Holds the flag with which Pi was given its session file.
    Opening(&'static str),
    Ready,
}

pub struct Pi {
    assignment: Assignment,
    stage: Stage,
    /// The session file. Pi writes it with the first message, so until then it names no
    /// conversation.
    file: Option<String>,
    unsent: Option<Prompt>,
    /// Whether Pi has accepted the daemon's prompt. An extension can also start a run.
    is_our_turn: bool,
    /// The model's last message, which tells how the run ended.
    last_message: Value,
    requests: Requests<Value>,
}

impl Pi {
    pub fn new(assignment: &Assignment) -> Self {
        Self {
            assignment: assignment.clone(),
            stage: Stage::NotStarted,
            file: None,
            unsent: None,
            is_our_turn: false,
            last_message: Value::Null,
            requests: Requests::default(),
        }
    }

    fn start(&mut self, session_flag: &'static str, session: &mut Session) {
        let mut arguments = launch::arguments(&self.assignment, session);
        if let Some(file) = &self.assignment.conversation {
            arguments.extend([session_flag.into(), file.clone()]);
        }
        self.stage = Stage::Opening(session_flag);
        session.snapshot.conversation = self.assignment.conversation.clone();
        session.act(Action::Start {
            arguments,
            variables: Vec::new(),
        });
        session.write(&json!({"type": "get_state"}));
        session.act(Action::SetTimer(OPEN_TIMEOUT));
    }

    fn send_prompt(&mut self, session: &mut Session) {
        if let Some(prompt) = self.unsent.take_if(|_| self.stage == Stage::Ready) {
            // A follow-up starts with its `<stib-follow-up>` tag, so it is never taken for a slash
            // command.
            session.write(
                &json!({"type": "prompt", "message": prompt.text, "streamingBehavior": "followUp"}),
            );
        }
    }

    fn responded(&mut self, response: &Value, session: &mut Session) {
        let (data, error) = (&response["data"], text(&response["error"]));
        match (text(&response["command"]), response["success"] == true) {
            ("get_state", true) => self.opened(data, session),
            ("get_state", false) => session.give_up(TESTED.mismatch(error)),
            ("prompt", true) => match data["disposition"].as_str() {
                // An extension's command, which starts no run.
                Some("handled") => session.end_turn(true, Ending::Success, String::new()),
                Some(_) => {
                    self.is_our_turn = true;
                    session.snapshot.conversation = self.file.clone();
                }
                None => session.give_up(TESTED.mismatch("it does not say if a prompt was started")),
            },
            ("prompt", false) => session.end_turn(true, ending_of(error, None), String::new()),
            _ => {}
        }
    }

    fn opened(&mut self, state: &Value, session: &mut Session) {
        let Some(file) = state["sessionFile"].as_str() else {
            let why =
                "Pi keeps no session file, so it could not be resumed. Leave out --no-session";
            return session.give_up(why.into());
        };
        if self.assignment.conversation.is_some() && state["messageCount"] == 0 {
            return session.lose_conversation(TESTED.name);
        }
        let file = self.assignment.setup.directory.join(file);
        self.file = Some(file.to_string_lossy().into());
        self.stage = Stage::Ready;
        self.send_prompt(session);
    }

    fn settled(&mut self, session: &mut Session) {
        let last = self.last_message.take();
        let ending = match text(&last["stopReason"]) {
            "error" => ending_of(text(&last["errorMessage"]), None),
            "aborted" => Ending::Error("the turn was aborted".into()),
            _ => Ending::Success,
        };
        let is_ours = std::mem::take(&mut self.is_our_turn);
        session.end_turn(is_ours, ending, content_text(&last["content"]));
        // A dialog that was not answered has timed out.
        self.requests.withdraw(|_| true);
    }
}

impl Agent for Pi {
    fn prompt(&mut self, prompt: Prompt, session: &mut Session) {
        self.unsent = Some(prompt);
        match self.stage {
            Stage::NotStarted => self.start("--session", session),
            Stage::Opening(_) | Stage::Ready => self.send_prompt(session),
        }
    }

    fn answer(&mut self, request: &str, answer: Answer, session: &mut Session) {
        if let Some(dialog) = self.requests.take(request, &answer, session) {
            session.note_unsent_reason(TESTED.name, &answer);
            session.write(&dialogs::response(&dialog, answer));
        }
        session.snapshot.request = self.requests.first();
    }

    fn timer_expired(&mut self, session: &mut Session) {
        match (&self.stage, self.requests.first()) {
            // An extension waits for a person's answer.
            (Stage::Opening(_), Some(_)) => session.act(Action::SetTimer(OPEN_TIMEOUT)),
            (Stage::Opening(_), None) => {
                session.give_up(never_opened(&self.assignment.setup.agent.program))
            }
            _ => {}
        }
    }

    fn handle_line(&mut self, line: &str, session: &mut Session) {
        let Some(event) = session.read(line) else {
            return;
        };
        if event["type"] == "message_end" || event["type"] == "compaction_end" {
            session.count(usage::of(&event));
        }
        match text(&event["type"]) {
            "response" => self.responded(&event, session),
            "agent_start" => session.snapshot.busy = true,
            "agent_settled" => self.settled(session),
            "message_end" if event["message"]["role"] == "assistant" => {
                self.last_message = event["message"].clone();
                let has_content = list(&self.last_message["content"]).next().is_some();
                session.snapshot.model_answered |= has_content;
                let reply = content_text(&self.last_message["content"]);
                session.transcribe(EntryKind::Reply, reply);
            }
            "tool_execution_start" => {
                let (tool, input) = (text(&event["toolName"]), &event["args"]);
                let call = tool_calls::describe(tool, input, edit::Stage::Started);
                session.transcribe(EntryKind::Tool, call);
            }
            "tool_execution_end" => {
                let output = content_text(&event["result"]["content"]);
                session.transcribe(EntryKind::ToolResult, output);
            }
            "extension_ui_request" => {
                if let Some(draft) = dialogs::draft(&event) {
                    self.requests.open(draft, event);
                }
            }
            _ => {}
        }
        session.snapshot.request = self.requests.first();
    }

    fn exited(&mut self, exit: &Exit, stderr: &str, session: &mut Session) {
        if self.stage == Stage::Opening("--session") && stderr.contains(FOLDER_GONE) {
            // A fork has the same history, in the folder that the card has now.
            return self.start("--fork", session);
        }
        if matches!(self.stage, Stage::Opening(_)) && stderr.contains(FILE_CORRUPT) {
            return session.lose_conversation(TESTED.name);
        }
        session.give_up(TESTED.exit_report(&self.assignment.setup.agent.program, exit, stderr));
    }
}
