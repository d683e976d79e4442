//! The Agent Client Protocol, version 1: JSON-RPC, with one session for a card.

mod permissions;
mod turn;

use serde_json::{Value, json};

use super::briefing::briefing;
use super::failures::{Tested, ending_from_words, obituary};
use super::requests::Requests;
use super::rpc::{self, Incoming, NOT_UNDERSTOOD};
use super::verbs::unprompted_verbs;
use super::wire::{list, text};
use super::{Action, Agent, Prompt, Session};
use crate::api::workers::Assignment;
use crate::model::agent::{Answer, Ending};
use crate::model::run::Exit;

const PROTOCOL_VERSION: u64 = 1;
const TESTED: Tested = Tested {
    name: "The agent",
    version: "version 1 of the Agent Client Protocol",
};
const NOT_FOUND: i64 = -32002;

#[derive(PartialEq)]
enum Stage {
    NotStarted,
    Opening,
    Ready,
}

pub struct Acp {
    assignment: Assignment,
    stage: Stage,
    conversation: Option<String>,
    can_list: bool,
    /// Why the conversation could not be resumed, while it is found out whether it still exists.
    resume_error: String,
    /// The protocol has no system prompt, so a new session's first message carries the briefing.
    is_briefed: bool,
    unsent: Option<Prompt>,
    turn: turn::Turn,
    requests: Requests<Value>,
}

impl Acp {
    pub fn new(assignment: &Assignment) -> Self {
        Self {
            assignment: assignment.clone(),
            stage: Stage::NotStarted,
            conversation: assignment.conversation.clone(),
            can_list: false,
            resume_error: String::new(),
            is_briefed: true,
            unsent: None,
            turn: turn::Turn::default(),
            requests: Requests::default(),
        }
    }

    fn start(&mut self, session: &mut Session) {
        self.stage = Stage::Opening;
        session.snapshot.conversation = self.conversation.clone();
        session.act(Action::Start {
            arguments: self.assignment.setup.agent.args.clone(),
            variables: Vec::new(),
        });
        let client = json!({"name": "stib", "version": env!("CARGO_PKG_VERSION")});
        let params = json!({"protocolVersion": PROTOCOL_VERSION, "clientCapabilities": {}, "clientInfo": client});
        rpc::call(session, "initialize", params);
    }

    fn initialized(&mut self, result: &Value, session: &mut Session) {
        let (version, can) = (&result["protocolVersion"], &result["agentCapabilities"]);
        self.can_list = can["sessionCapabilities"]["list"].is_object();
        if *version != PROTOCOL_VERSION {
            session.give_up(TESTED.mismatch(&format!("it speaks version {version}")));
        } else if self.conversation.is_some() && can["sessionCapabilities"]["resume"].is_object() {
            self.open("session/resume", session);
        } else if self.conversation.is_some() && can["loadSession"] == true {
            self.open("session/load", session);
        } else {
            self.open_new(session);
        }
    }

    fn open_new(&mut self, session: &mut Session) {
        if self.conversation.take().is_some() {
            session.note_lost_conversation(&self.assignment.setup.agent.program);
        }
        self.is_briefed = false;
        self.open("session/new", session);
    }

    fn open(&self, method: &str, session: &mut Session) {
        let directory = self.assignment.setup.directory.to_string_lossy();
        let mut params = json!({"cwd": directory, "mcpServers": []});
        if let Some(conversation) = &self.conversation {
            params["sessionId"] = json!(conversation);
        }
        rpc::call(session, method, params);
    }

    fn opened(&mut self, result: &Value, session: &mut Session) {
        let named = result["sessionId"].as_str().map(String::from);
        self.conversation = named.or(self.conversation.take());
        if self.conversation.is_none() {
            return session.give_up(TESTED.mismatch("its session has no id"));
        }
        session.snapshot.conversation = self.conversation.clone();
        self.stage = Stage::Ready;
        self.send_prompt(session);
    }

    fn send_prompt(&mut self, session: &mut Session) {
        let Some(prompt) = self.unsent.take_if(|_| self.stage == Stage::Ready) else {
            return;
        };
        let mut texts = Vec::new();
        // A slash command counts only at the very start.
        if !self.is_briefed && !prompt.text.starts_with('/') {
            texts.push(briefing(&self.assignment));
            self.is_briefed = true;
        }
        texts.push(match prompt.automatic {
            true => without_mentions(&prompt.text),
            false => prompt.text,
        });
        let blocks = texts
            .iter()
            .map(|text| json!({"type": "text", "text": text}));
        let params = json!({"sessionId": self.conversation, "prompt": Value::from_iter(blocks)});
        rpc::call(session, "session/prompt", params);
    }

    fn succeeded(&mut self, method: &str, result: &Value, session: &mut Session) {
        match method {
            "initialize" => self.initialized(result, session),
            "session/new" | "session/resume" | "session/load" => self.opened(result, session),
            "session/list" => {
                let is_ours = |kept: &Value| kept["sessionId"] == json!(self.conversation);
                match result["nextCursor"].is_null() && !list(&result["sessions"]).any(is_ours) {
                    true => self.open_new(session),
                    false => self.cannot_open(session, &self.resume_error),
                }
            }
            "session/prompt" => {
                let ending = turn::ending(text(&result["stopReason"]));
                self.end_turn(ending, session);
            }
            _ => {}
        }
    }

    fn failed(&mut self, method: &str, error: &Value, session: &mut Session) {
        let why = text(&error["message"]);
        match method {
            "" => {}
            "session/prompt" => self.end_turn(ending_from_words(why), session),
            "session/resume" | "session/load" if error["code"] == NOT_FOUND => {
                self.open_new(session)
            }
            // Most agents word a lost session like any other error, which must not cost the history.
            "session/resume" | "session/load" if self.can_list => {
                self.resume_error = why.into();
                rpc::call(session, "session/list", json!({}));
            }
            "session/list" => self.cannot_open(session, &self.resume_error),
            _ if NOT_UNDERSTOOD.iter().any(|code| error["code"] == *code) => {
                session.give_up(TESTED.mismatch(&format!("it refused {method}: {why}")))
            }
            _ => self.cannot_open(session, why),
        }
    }

    fn cannot_open(&self, session: &mut Session, why: &str) {
        let program = &self.assignment.setup.agent.program;
        session.give_up(format!(
            "{program} cannot open the conversation: {why}. See that it runs and is logged in"
        ));
    }

    fn asked_permission(&mut self, message: &Value, session: &mut Session) {
        let call = self.turn.update_call(&message["params"]["toolCall"]);
        if permissions::is_unprompted(call, &unprompted_verbs(&self.assignment.setup)) {
            rpc::respond(session, message, permissions::response(message, true));
        } else {
            self.requests
                .open(permissions::asking(call), message.clone());
        }
    }

    fn end_turn(&mut self, ending: Ending, session: &mut Session) {
        self.requests.withdraw(|_| true);
        let reply = std::mem::take(&mut self.turn).finish(session);
        session.end_turn(true, ending, reply);
    }
}

impl Agent for Acp {
    fn prompt(&mut self, prompt: Prompt, session: &mut Session) {
        self.unsent = Some(prompt);
        match self.stage {
            Stage::NotStarted => self.start(session),
            Stage::Opening | Stage::Ready => self.send_prompt(session),
        }
    }

    fn answer(&mut self, request: &str, answer: Answer, session: &mut Session) {
        if let Some(asked) = self.requests.take(request) {
            session.note_unsent_reason(&self.assignment.setup.agent.program, &answer);
            let response = permissions::response(&asked, answer == Answer::Allow);
            rpc::respond(session, &asked, response);
        }
        session.snapshot.request = self.requests.first();
    }

    fn heard(&mut self, line: &str, session: &mut Session) {
        let Some(message) = session.read(line) else {
            return;
        };
        match Incoming::of(&message) {
            Incoming::Result(method, result) => self.succeeded(method, result, session),
            Incoming::Error(method, error) => self.failed(method, error, session),
            Incoming::Request("session/request_permission") => {
                self.asked_permission(&message, session)
            }
            Incoming::Request(_) => rpc::refuse(session, &message),
            // Loading a session replays its history, which the transcript has already.
            Incoming::Notice("session/update", params) if self.stage == Stage::Ready => {
                self.turn.update(&params["update"], session)
            }
            Incoming::Notice(..) => {}
        }
        session.snapshot.request = self.requests.first();
    }

    fn exited(&mut self, exit: &Exit, stderr: &str, session: &mut Session) {
        let mut why = obituary(&self.assignment.setup.agent.program, exit, stderr);
        if self.stage == Stage::Opening {
            why += ". See that this command line starts an Agent Client Protocol server";
        }
        session.give_up(why);
    }
}

/// Some agents attach the file that `@path` names, and the protocol cannot turn that off.
fn without_mentions(text: &str) -> String {
    let mut inert = String::with_capacity(text.len());
    for character in text.chars() {
        if character == '@' && !inert.ends_with(|last: char| last.is_ascii_alphanumeric()) {
            inert.push('\\');
        }
        inert.push(character);
    }
    inert
}
