//! Claude Code's headless protocol: JSON lines in both directions. Unknown messages are ignored.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::briefing::{HARMLESS_VERBS, briefing};
use super::claude_requests::{Requests, describe_call};
use super::{Action, Agent, Prompt, Session, obituary};
use crate::api::workers::Assignment;
use crate::model::agent::{Answer, Ending, EntryKind, Task};
use crate::model::limits::REPLY_BYTES;
use crate::model::run::Exit;
use crate::model::text::cut;

const OWN_BRIEFING: &str = "--append-system-prompt";
const PROTOCOL: &str = "-p --input-format stream-json --output-format stream-json --verbose --permission-prompt-tool stdio";

pub struct Claude {
    program: String,
    arguments: Vec<String>,
    conversation: String,
    /// Whether Claude is thought to have the conversation stored.
    resumes: bool,
    is_started: bool,
    must_start_over: bool,
    /// The daemon's turn, and the uuid by which its result is known.
    prompt: Option<(Prompt, String)>,
    /// A turn's end is held back until it is known whether Claude goes straight on to another.
    result: Option<(bool, Ending, String)>,
    requests: Requests,
}

impl Claude {
    pub fn new(assignment: &Assignment) -> Self {
        Self {
            program: assignment.setup.agent.program.clone(),
            arguments: arguments(assignment),
            conversation: assignment.conversation.clone().unwrap_or_else(new_uuid),
            resumes: assignment.conversation.is_some(),
            is_started: false,
            must_start_over: false,
            prompt: None,
            result: None,
            requests: Requests::default(),
        }
    }

    fn start(&mut self, session: &mut Session) {
        let flag = if self.resumes {
            "--resume"
        } else {
            "--session-id"
        };
        session.snapshot.conversation = Some(self.conversation.clone());
        session.act(Action::Start {
            arguments: [
                &self.arguments[..],
                &[flag.into(), self.conversation.clone()],
            ]
            .concat(),
            variables: vec![("CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS", "1".into())],
        });
        // The Stop hook is how pending wakeups are learnt of.
        let request =
            json!({"subtype": "initialize", "hooks": {"Stop": [{"hookCallbackIds": ["stop"]}]}});
        write(
            session,
            &json!({"type": "control_request", "request_id": "start", "request": request}),
        );
        self.is_started = true;
    }

    fn system(&mut self, message: &Value, session: &mut Session) {
        match text(&message["subtype"]) {
            "init" => {
                self.release_result(session);
                session.snapshot.busy = true;
                // A person's `/clear` goes on under a new id.
                if let Some(conversation) = message["session_id"].as_str() {
                    session.snapshot.conversation = Some(conversation.into());
                }
            }
            "session_state_changed" if message["state"] == "idle" => {
                self.release_result(session);
                session.snapshot.busy = self.prompt.is_some();
                session.snapshot.background.resume_expected = false;
            }
            "background_tasks_changed" => note_tasks(&message["tasks"], session),
            _ => {}
        }
    }

    fn note_result(&mut self, message: &Value, session: &mut Session) {
        if message["startup_failure_reason"] == "resume_target_not_found" && self.resumes {
            self.must_start_over = true;
            return;
        }
        let failed = message["is_error"] == true;
        let is_ours = match (&self.prompt, message["user_message_uuids"].as_array()) {
            (None, _) => false,
            (Some((_, uuid)), Some(answered)) if !answered.is_empty() => {
                answered.iter().any(|other| other == uuid)
            }
            (Some(_), _) => failed && message["origin"].is_null(),
        };
        // A resume reports unfinished tasks in a result that is no turn.
        if !is_ours && message["num_turns"] == 0 {
            return;
        }
        self.release_result(session);
        self.prompt.take_if(|_| is_ours);
        let said = [
            &message["result"],
            &message["errors"][0],
            &message["terminal_reason"],
        ];
        let reason = said.into_iter().map(text).find(|words| !words.is_empty());
        self.result = Some(match failed {
            true => (
                is_ours,
                Ending::Error(reason.unwrap_or("the turn failed").into()),
                String::new(),
            ),
            false => (is_ours, Ending::Success, text(&message["result"]).into()),
        });
        // While sub-agents work, no `idle` follows.
        if session.snapshot.background.subagents > 0 {
            self.release_result(session);
        }
    }

    fn release_result(&mut self, session: &mut Session) {
        if let Some((is_ours, ending, reply)) = self.result.take() {
            session.end_turn(is_ours, ending, reply);
        }
    }

    fn control(&mut self, message: &Value, session: &mut Session) {
        let (id, request) = (text(&message["request_id"]), &message["request"]);
        match text(&request["subtype"]) {
            "can_use_tool" => self.requests.open(id, request),
            "hook_callback" => {
                let wakeups = list(&request["input"]["session_crons"])
                    .filter_map(|cron| time(&cron["next_fire_at"]));
                session.snapshot.background.wakeup_at = wakeups.min();
                respond(session, id, json!({}));
            }
            _ => {
                let response = json!({"subtype": "error", "request_id": id, "error": "Stib does not support this"});
                write(
                    session,
                    &json!({"type": "control_response", "response": response}),
                );
            }
        }
    }
}

impl Agent for Claude {
    fn prompt(&mut self, prompt: Prompt, session: &mut Session) {
        if !self.is_started {
            self.start(session);
        }
        // Always a new uuid: Claude drops a known one, even if its turn was never finished.
        let uuid = new_uuid();
        let message = json!({
            "type": "user",
            "uuid": uuid,
            "message": {"role": "user", "content": prompt.text},
            // A turn of its own, also if Claude has just started one by itself.
            "priority": "later",
            // No `@file` is attached and no slash command run.
            "client_composed": prompt.automatic,
        });
        write(session, &message);
        self.prompt = Some((prompt, uuid));
    }

    fn answer(&mut self, request: &str, answer: Answer, session: &mut Session) {
        if let Some(response) = self.requests.answer(request, answer) {
            respond(session, request, response);
        }
        session.snapshot.request = self.requests.first();
    }

    fn heard(&mut self, line: &str, session: &mut Session) {
        let Ok(message) = serde_json::from_str::<Value>(line) else {
            return session.stream(EntryKind::Stderr, line);
        };
        match text(&message["type"]) {
            "system" => self.system(&message, session),
            "assistant" | "user" if message["parent_tool_use_id"].is_null() => {
                transcribe(&message, session)
            }
            "result" => self.note_result(&message, session),
            "control_request" => self.control(&message, session),
            "control_cancel_request" => self.requests.withdraw(text(&message["request_id"])),
            "command_lifecycle"
                if !message["wakeup_source"].is_null() && message["state"] == "started" =>
            {
                (session.snapshot.busy, session.snapshot.background.wakeup_at) = (true, None);
            }
            _ => {}
        }
        session.snapshot.request = self.requests.first();
    }

    fn exited(&mut self, exit: &Exit, last_words: Option<String>, session: &mut Session) {
        self.release_result(session);
        match self.prompt.take() {
            Some((prompt, _)) if std::mem::take(&mut self.must_start_over) => {
                let note =
                    "Claude Code no longer has this conversation, so it starts without its history";
                session.transcribe(EntryKind::Note, note.into());
                (self.resumes, self.is_started) = (false, false);
                self.prompt(prompt, session);
            }
            _ => session.give_up(obituary(&self.program, exit, last_words)),
        }
    }
}

/// The person's arguments come first, since the program may be a wrapper such as `npx`.
fn arguments(assignment: &Assignment) -> Vec<String> {
    let mut arguments = assignment.setup.agent.args.clone();
    // Claude keeps only the last of these flags, so the person's text joins Stib's.
    let theirs = arguments
        .iter()
        .enumerate()
        .rev()
        .find_map(
            |(at, argument)| match argument.strip_prefix(OWN_BRIEFING)? {
                "" => arguments.get(at + 1).cloned(),
                rest => rest.strip_prefix('=').map(String::from),
            },
        );
    let briefing: Vec<String> = theirs
        .into_iter()
        .chain([briefing(assignment.card)])
        .collect();
    let adding = assignment.setup.allow_monitors.then_some(&"monitor add");
    arguments.push("--allowedTools".into());
    arguments.extend(
        HARMLESS_VERBS
            .iter()
            .chain(adding)
            .map(|verb| format!("Bash(stib {verb}:*)")),
    );
    arguments.push("Bash(stib monitor add --help)".into());
    arguments.extend([OWN_BRIEFING.into(), briefing.join("\n\n")]);
    arguments.extend(PROTOCOL.split(' ').map(String::from));
    arguments
}

fn note_tasks(tasks: &Value, session: &mut Session) {
    let (subagents, others): (Vec<_>, Vec<_>) = list(tasks)
        .filter(|task| task["ambient"] != true)
        .partition(|task| task["task_type"] == "local_agent");
    let tasks: Vec<Task> = (others.iter())
        .map(|task| Task {
            id: text(&task["task_id"]).into(),
            description: text(&task["description"]).into(),
        })
        .collect();
    // The list is already empty just before Claude starts the turn in which it reads the outcome.
    let background = &mut session.snapshot.background;
    background.resume_expected |= subagents.len() < background.subagents
        || background
            .tasks
            .iter()
            .any(|old| tasks.iter().all(|task| task.id != old.id));
    (background.tasks, background.subagents) = (tasks, subagents.len());
}

fn transcribe(message: &Value, session: &mut Session) {
    for block in list(&message["message"]["content"]) {
        match text(&block["type"]) {
            "text" if message["type"] == "assistant" => {
                session.transcribe(EntryKind::Reply, text(&block["text"]).into())
            }
            "tool_use" => {
                let call = describe_call(text(&block["name"]), &block["input"]);
                session.transcribe(EntryKind::Tool, cut(call, REPLY_BYTES));
            }
            "tool_result" => {
                let parts = list(&block["content"])
                    .map(|part| &part["text"])
                    .chain([&block["content"]]);
                session.transcribe(
                    EntryKind::ToolResult,
                    cut(parts.map(text).collect(), REPLY_BYTES),
                );
            }
            _ => {}
        }
    }
}

fn respond(session: &mut Session, id: &str, response: Value) {
    let response = json!({"subtype": "success", "request_id": id, "response": response});
    write(
        session,
        &json!({"type": "control_response", "response": response}),
    );
}

fn write(session: &mut Session, message: &Value) {
    session.act(Action::Write(format!("{message}\n")));
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn time(value: &Value) -> Option<Timestamp> {
    match value.as_i64() {
        Some(millis) => Timestamp::from_millisecond(millis).ok(),
        None => text(value).parse().ok(),
    }
}

fn new_uuid() -> String {
    uuid::Uuid::new_v4().to_string()
}
