//! Claude Code's headless protocol: JSON lines in both directions. Unknown messages are ignored.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::{Value, json};

use super::{background, launch, outcome, requests, rules, usage};
use crate::agents::errors::program::{OPEN_TIMEOUT, TestedRelease, never_opened};
use crate::agents::protocol::json::{list, text};
use crate::agents::protocol::requests::Requests;
use crate::agents::protocol::session::{Action, Agent, Prompt, Session};
use crate::api::workers::Assignment;
use crate::model::agent::{Answer, Ending, EntryKind, Usage};
use crate::model::wait::exit::Exit;

pub const TESTED: TestedRelease = TestedRelease {
    name: "Claude Code",
    version: "2.1.358",
};
/// Claude says within milliseconds of a result that it is idle, or begins another turn.
const IDLE_TIMEOUT: Duration = Duration::from_secs(10);
const UNEXPECTED_BARE_MODE: &str = "Claude Code runs in bare mode, without your hooks and CLAUDE.md, \
    although no flag of this card's asks for that. If you did not choose it, update Stib";

/// The message that Claude must send before the timer expires.
#[derive(PartialEq)]
enum Awaited {
    FirstMessage,
    Idle,
}

pub struct Claude {
    assignment: Assignment,
    conversation: String,
    /// Whether Claude is expected to have the conversation stored.
    resumes: bool,
    is_started: bool,
    awaited: Option<Awaited>,
    /// The uuid that identifies the result of the daemon's turn.
    prompt: Option<String>,
    /// A turn's end, held back until it is known whether Claude goes straight on to another turn.
    result: Option<(bool, Ending, String)>,
    /// Claude's latest report on the account's rate limit.
    rate_limit: Value,
    /// Claude's name for the kind of error in its last message.
    error_kind: String,
    requests: Requests<Value>,
    tasks: background::Tasks,
    /// The ids of the messages whose tokens are counted. Each block of a message repeats them.
    counted_messages: HashSet<String>,
}

impl Claude {
    pub fn new(assignment: &Assignment) -> Self {
        Self {
            assignment: assignment.clone(),
            conversation: assignment.conversation.clone().unwrap_or_else(new_uuid),
            resumes: assignment.conversation.is_some(),
            is_started: false,
            awaited: None,
            prompt: None,
            result: None,
            rate_limit: Value::Null,
            error_kind: String::new(),
            requests: Requests::default(),
            tasks: background::Tasks::default(),
            counted_messages: HashSet::new(),
        }
    }

    fn start(&mut self, session: &mut Session) {
        let flag = if self.resumes {
            "--resume"
        } else {
            "--session-id"
        };
        session.snapshot.conversation = Some(self.conversation.clone());
        let mut arguments = launch::arguments(&self.assignment, session);
        arguments.extend([flag.into(), self.conversation.clone()]);
        session.act(Action::Start {
            arguments,
            variables: launch::variables(&self.assignment, session),
        });
        // Only the Stop hook reports pending wakeups.
        let request =
            json!({"subtype": "initialize", "hooks": {"Stop": [{"hookCallbackIds": ["stop"]}]}});
        ask(session, request);
        if !launch::asks_for_bare(&self.assignment, session) {
            ask(session, json!({"subtype": "get_hooks_listing"}));
        }
        if let Some(request) = rules::restoring_request(&self.assignment.carried_over.rules) {
            ask(session, request);
        }
        self.is_started = true;
        self.awaited = Some(Awaited::FirstMessage);
        session.act(Action::SetTimer(OPEN_TIMEOUT));
    }

    fn become_idle(&mut self, session: &mut Session) {
        self.awaited = None;
        self.release_result(session);
        session.snapshot.busy = self.prompt.is_some();
    }

    fn system(&mut self, message: &Value, session: &mut Session) {
        match text(&message["subtype"]) {
            "init" if !tracks_messages(message) => {
                session.give_up(TESTED.mismatch("it does not say which message a turn answers"));
            }
            "init" => {
                self.awaited = None;
                self.release_result(session);
                session.snapshot.busy = true;
                // A person's `/clear` goes on under a new id, and counts its usage from zero.
                if let Some(conversation) = message["session_id"].as_str()
                    && session.snapshot.conversation.as_deref() != Some(conversation)
                {
                    session.snapshot.conversation = Some(conversation.into());
                    session.restart_total_at(Usage::default());
                }
            }
            "session_state_changed" if message["state"] == "idle" => self.become_idle(session),
            "background_tasks_changed" => self
                .tasks
                .replace(&message["tasks"], &mut session.snapshot.background),
            _ => {}
        }
    }

    fn note_result(&mut self, message: &Value, session: &mut Session) {
        if message["startup_failure_reason"] == "resume_target_not_found" && self.resumes {
            return session.lose_conversation(TESTED.name);
        }
        session.count_up_to(usage::total(message));
        self.awaited = Some(Awaited::Idle);
        session.act(Action::SetTimer(IDLE_TIMEOUT));
        let failed = message["is_error"] == true;
        let is_ours = match (&self.prompt, message["user_message_uuids"].as_array()) {
            (None, _) => false,
            (Some(uuid), Some(answered)) if !answered.is_empty() => {
                answered.iter().any(|other| other == uuid)
            }
            (Some(_), _) => failed && message["origin"].is_null(),
        };
        // A resumed Claude reports unfinished tasks in a result that is not a turn.
        if !is_ours && message["num_turns"] == 0 {
            return;
        }
        self.release_result(session);
        self.prompt.take_if(|_| is_ours);
        let error_kind = std::mem::take(&mut self.error_kind);
        let (ending, reply) = outcome::parse_result(message, &self.rate_limit, &error_kind);
        self.result = Some((is_ours, ending, reply));
        // The card stays busy until Claude says what comes next. This turn has not seen a task that
        // ends from here on, so that task gets another turn even if `idle` comes first.
        session.snapshot.background.resume_expected = false;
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

    /// Counts a message's tokens ahead of the turn's total, which a killed Claude never gives.
    fn count_message(&mut self, message: &Value, session: &mut Session) {
        if message["type"] == "assistant"
            && outcome::is_from_model(message)
            && (self.counted_messages).insert(text(&message["message"]["id"]).into())
        {
            session.count(usage::of_message(&message["message"]));
        }
    }

    fn respond_to(&self, asked: &Value, answer: Answer, session: &mut Session) {
        let (directory, allowed) = (
            &self.assignment.setup.directory,
            &session.carried_over().rules,
        );
        let response = requests::response(&asked["request"], answer, directory, allowed);
        respond(session, text(&asked["request_id"]), response);
    }

    /// Allows the requests that the card's rules cover, and shows the person the first of the rest.
    fn update_requests(&mut self, session: &mut Session) {
        for asked in self.requests.take_allowed(session) {
            self.respond_to(&asked, Answer::Allow, session);
        }
        session.snapshot.request = self.requests.first();
    }

    fn control(&mut self, message: &Value, session: &mut Session) {
        let (id, request) = (text(&message["request_id"]), &message["request"]);
        match text(&request["subtype"]) {
            "can_use_tool" => self.requests.open(
                requests::headless_draft(request, &self.assignment.setup.directory),
                message.clone(),
            ),
            "hook_callback" => {
                session.snapshot.background.wakeup_at = background::next_wakeup(&request["input"]);
                respond(session, id, json!({}));
            }
            _ => {
                let response = json!({"subtype": "error", "request_id": id, "error": "Stib does not support this"});
                session.write(&json!({"type": "control_response", "response": response}));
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
            // Gives the message a turn of its own, even if Claude has just started one by itself.
            "priority": "later",
            // Keeps Claude from attaching an `@file` or running a slash command in Stib's text.
            "client_composed": prompt.automatic,
        });
        session.write(&message);
        self.prompt = Some(uuid);
    }

    fn answer(&mut self, request: &str, answer: Answer, session: &mut Session) {
        if let Some(asked) = self.requests.take(request, &answer, session) {
            self.respond_to(&asked, answer, session);
        }
        self.update_requests(session);
    }

    fn abandon(&mut self, task: &str, session: &mut Session) {
        self.tasks.abandon(task, &mut session.snapshot.background);
        ask(session, json!({"subtype": "stop_task", "task_id": task}));
    }

    fn timer_expired(&mut self, session: &mut Session) {
        match self.awaited.take() {
            Some(Awaited::FirstMessage) => {
                session.give_up(never_opened(&self.assignment.setup.agent.program))
            }
            Some(Awaited::Idle) => self.become_idle(session),
            None => {}
        }
    }

    fn handle_line(&mut self, line: &str, session: &mut Session) {
        let Some(message) = session.read(line) else {
            return;
        };
        self.awaited
            .take_if(|awaited| *awaited == Awaited::FirstMessage);
        self.count_message(&message, session);
        match text(&message["type"]) {
            "system" => self.system(&message, session),
            "assistant" | "user" if message["parent_tool_use_id"].is_null() => {
                if message["type"] == "assistant" {
                    self.error_kind = text(&message["error"]).into();
                    session.snapshot.model_answered |= outcome::is_from_model(&message);
                }
                outcome::transcribe(&message, session)
            }
            "result" => self.note_result(&message, session),
            "rate_limit_event" => self.rate_limit = message["rate_limit_info"].clone(),
            "control_request" => self.control(&message, session),
            "control_response" if message["response"]["response"]["bareMode"].is_object() => {
                session.transcribe(EntryKind::Note, UNEXPECTED_BARE_MODE.into())
            }
            "control_cancel_request" => self
                .requests
                .withdraw(|asked| asked["request_id"] == message["request_id"]),
            "command_lifecycle" if message["state"] == "started" => {
                // A slow hook of the person's may run before this turn's `init`.
                self.awaited = None;
                if !message["wakeup_source"].is_null() {
                    (session.snapshot.busy, session.snapshot.background.wakeup_at) = (true, None);
                }
            }
            _ => {}
        }
        self.update_requests(session);
    }

    fn exited(&mut self, exit: &Exit, stderr: &str, session: &mut Session) {
        self.release_result(session);
        session.give_up(TESTED.exit_report(&self.assignment.setup.agent.program, exit, stderr));
    }
}

fn tracks_messages(init: &Value) -> bool {
    list(&init["capabilities"]).any(|name| text(name).starts_with("msg_lifecycle"))
}

fn ask(session: &mut Session, request: Value) {
    session
        .write(&json!({"type": "control_request", "request_id": new_uuid(), "request": request}));
}

fn respond(session: &mut Session, id: &str, response: Value) {
    let response = json!({"subtype": "success", "request_id": id, "response": response});
    session.write(&json!({"type": "control_response", "response": response}));
}

fn new_uuid() -> String {
    uuid::Uuid::new_v4().to_string()
}
