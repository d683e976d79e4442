//! Codex's app-server: JSON-RPC, with one thread for a card.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{launch, outcome, requests, usage};
use crate::agents::errors::program::{OPEN_TIMEOUT, TestedRelease, never_opened};
use crate::agents::errors::provider::{ending_of, mentions};
use crate::agents::protocol::json::text;
use crate::agents::protocol::requests::Requests;
use crate::agents::protocol::rpc::{self, Incoming, NOT_UNDERSTOOD};
use crate::agents::protocol::session::{Action, Agent, Prompt, Session};
use crate::agents::verbs::unprompted_verbs;
use crate::api::workers::Assignment;
use crate::model::agent::{Answer, Ending, EntryKind};
use crate::model::wait::exit::Exit;

pub const TESTED: TestedRelease = TestedRelease {
    name: "Codex",
    version: "0.177.3",
};
/// Codex's errors for a thread whose file is gone, or was emptied by a crash.
const THREAD_LOST: &[&str] = &["no rollout found", "thread not found", "jsonl is empty"];

#[derive(PartialEq)]
enum Stage {
    NotStarted,
    Opening,
    Ready,
}

pub struct Codex {
    assignment: Assignment,
    stage: Stage,
    thread: Option<String>,
    unsent: Option<Prompt>,
    is_our_turn: bool,
    reply: String,
    quota_resets_at: Option<Timestamp>,
    /// The edits under way. Kept because the request to approve an edit does not describe it.
    edits: Vec<Value>,
    subagents: usage::Subagents,
    requests: Requests<Value>,
}

impl Codex {
    pub fn new(assignment: &Assignment) -> Self {
        Self {
            assignment: assignment.clone(),
            stage: Stage::NotStarted,
            thread: assignment.conversation.clone(),
            unsent: None,
            is_our_turn: false,
            reply: String::new(),
            quota_resets_at: None,
            edits: Vec::new(),
            subagents: usage::Subagents::default(),
            requests: Requests::default(),
        }
    }

    fn start(&mut self, session: &mut Session) {
        self.stage = Stage::Opening;
        session.snapshot.conversation = self.thread.clone();
        let arguments = launch::arguments(&self.assignment, session);
        session.act(Action::Start {
            arguments,
            variables: Vec::new(),
        });
        rpc::call(session, "initialize", launch::initialize_params());
        session.act(Action::SetTimer(OPEN_TIMEOUT));
    }

    fn open_thread(&self, session: &mut Session) {
        let mut params = launch::thread_settings(&self.assignment);
        let Some(thread) = &self.thread else {
            return rpc::call(session, "thread/start", params);
        };
        params["threadId"] = json!(thread);
        params["excludeTurns"] = json!(true);
        rpc::call(session, "thread/resume", params);
    }

    fn send_prompt(&mut self, session: &mut Session) {
        if let Some(prompt) = self.unsent.take_if(|_| self.stage == Stage::Ready) {
            let input = json!([{"type": "text", "text": prompt.text}]);
            let context = launch::turn_context(&self.assignment);
            let params =
                json!({"threadId": self.thread, "input": input, "additionalContext": context});
            rpc::call(session, "turn/start", params);
            self.is_our_turn = true;
        }
    }

    fn succeeded(&mut self, method: &str, result: &Value, session: &mut Session) {
        match method {
            "initialize" => {
                rpc::notify(session, "initialized");
                self.open_thread(session);
            }
            "thread/start" | "thread/resume" => {
                let Some(thread) = result["thread"]["id"].as_str() else {
                    return session.give_up(TESTED.mismatch("its thread has no id"));
                };
                (self.thread, self.stage) = (Some(thread.into()), Stage::Ready);
                if let Some(caveat) = launch::caveat(&self.assignment, result) {
                    session.transcribe(EntryKind::Note, caveat);
                }
                session.snapshot.conversation = self.thread.clone();
                self.send_prompt(session);
            }
            _ => {}
        }
    }

    fn failed(&mut self, method: &str, error: &Value, session: &mut Session) {
        let why = text(&error["message"]);
        // Codex gives most errors the code of an invalid request, so the message has to decide.
        let is_mismatch = why.starts_with("Invalid request")
            || NOT_UNDERSTOOD.iter().any(|code| error["code"] == *code);
        match method {
            "" => {}
            _ if is_mismatch => session.give_up(TESTED.mismatch(&format!("it refused {method}"))),
            "thread/resume" if mentions(why, THREAD_LOST) => session.lose_conversation(TESTED.name),
            "turn/start" => self.end_turn(ending_of(why, None), session),
            _ => session.cannot_open(&format!("Codex cannot open the conversation: {why}")),
        }
    }

    fn asked(&mut self, method: &str, message: &Value, session: &mut Session) {
        let (params, verbs) = (&message["params"], unprompted_verbs(&self.assignment.setup));
        if requests::is_unprompted(method, params, &verbs) {
            return rpc::respond(session, message, requests::response(message, Answer::Allow));
        }
        match requests::draft(
            method,
            params,
            &self.edits,
            Some(&self.assignment.setup.directory),
        ) {
            Some(draft) => self.requests.open(draft, message.clone()),
            None => rpc::refuse(session, message),
        }
    }

    fn notified(&mut self, method: &str, params: &Value, session: &mut Session) {
        // A sub-agent has a thread of its own.
        let is_ours = params["threadId"].as_str() == self.thread.as_deref();
        let item = &params["item"];
        session.snapshot.model_answered |= outcome::is_from_model(item);
        if method == "item/completed" {
            self.edits.retain(|edit| edit["id"] != item["id"]);
        }
        match method {
            "serverRequest/resolved" => {
                (self.requests).withdraw(|asked| asked["id"] == params["requestId"])
            }
            "account/rateLimits/updated" => {
                self.quota_resets_at = outcome::quota_reset(&params["rateLimits"])
            }
            "item/started" if item["type"] == "fileChange" => self.edits.push(item.clone()),
            "thread/tokenUsage/updated" if is_ours => {
                session.restart_total_at(usage::total(params))
            }
            "thread/tokenUsage/updated" => self.subagents.count(params, session),
            "turn/started" if !is_ours => self.subagents.turn_started(params),
            _ if !is_ours => {}
            "turn/started" => session.snapshot.busy = true,
            "item/started" => outcome::transcribe_start(item, session),
            "item/completed" => {
                if item["type"] == "agentMessage" || item["type"] == "plan" {
                    self.reply = text(&item["text"]).into();
                }
                outcome::transcribe_end(item, session);
            }
            "turn/completed" => {
                let ending = outcome::turn_ending(&params["turn"], |_| self.quota_resets_at);
                self.end_turn(ending, session);
            }
            _ => {}
        }
    }

    /// Allows the requests that the card's rules cover, and shows the person the first of the rest.
    fn update_requests(&mut self, session: &mut Session) {
        for asked in self.requests.take_allowed(session) {
            rpc::respond(session, &asked, requests::response(&asked, Answer::Allow));
        }
        session.snapshot.request = self.requests.first();
    }

    fn end_turn(&mut self, ending: Ending, session: &mut Session) {
        let is_ours = std::mem::take(&mut self.is_our_turn);
        self.requests.withdraw(|_| true);
        session.end_turn(is_ours, ending, std::mem::take(&mut self.reply));
    }
}

impl Agent for Codex {
    fn prompt(&mut self, prompt: Prompt, session: &mut Session) {
        self.unsent = Some(prompt);
        match self.stage {
            Stage::NotStarted => self.start(session),
            Stage::Opening | Stage::Ready => self.send_prompt(session),
        }
    }

    fn answer(&mut self, request: &str, answer: Answer, session: &mut Session) {
        if let Some(asked) = self.requests.take(request, &answer, session) {
            session.note_unsent_reason(TESTED.name, &answer);
            rpc::respond(session, &asked, requests::response(&asked, answer));
        }
        self.update_requests(session);
    }

    fn timer_expired(&mut self, session: &mut Session) {
        if self.stage == Stage::Opening {
            session.give_up(never_opened(&self.assignment.setup.agent.program));
        }
    }

    fn handle_line(&mut self, line: &str, session: &mut Session) {
        let Some(message) = session.read(line) else {
            return;
        };
        match Incoming::of(&message) {
            Incoming::Result(method, result) => self.succeeded(method, result, session),
            Incoming::Error(method, error) => self.failed(method, error, session),
            Incoming::Request(method) => self.asked(method, &message, session),
            Incoming::Notice(method, params) => self.notified(method, params, session),
        }
        self.update_requests(session);
    }

    fn exited(&mut self, exit: &Exit, stderr: &str, session: &mut Session) {
        session.give_up(TESTED.exit_report(&self.assignment.setup.agent.program, exit, stderr));
    }
}
