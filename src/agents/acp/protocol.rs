//! The Agent Client Protocol, version 1: JSON-RPC, with one session for a card.

use std::time::Duration;

use serde_json::{Value, json};

use super::{login, permissions, turn, usage};
use crate::agents::briefing::briefing;
use crate::agents::errors::program::{OPEN_TIMEOUT, TestedRelease, exit_report, never_opened};
use crate::agents::errors::provider::mentions;
use crate::agents::protocol::json::{list, text};
use crate::agents::protocol::requests::Requests;
use crate::agents::protocol::rpc::{self, Incoming, NOT_UNDERSTOOD};
use crate::agents::protocol::session::{Action, Agent, Prompt, Session};
use crate::agents::verbs::unprompted_verbs;
use crate::api::workers::Assignment;
use crate::model::agent::{Answer, Cause, Ending, EntryKind, Usage};
use crate::model::wait::exit::Exit;

const PROTOCOL_VERSION: u64 = 1;
const TESTED: TestedRelease = TestedRelease {
    name: "The agent",
    version: "version 1 of the Agent Client Protocol",
};
const AUTH_REQUIRED: i64 = -32000;
const NOT_FOUND: i64 = -32002;
/// The errors for a lost session, from agents that do not use [`NOT_FOUND`].
const SESSION_LOST: &[&str] = &[
    "session not found",
    "no such session",
    "unknown session",
    "invalid session identifier",
    "no previous sessions",
    "no conversation found",
    "no rollout found",
];
/// A login that takes longer than this is waiting for a person.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(60);
/// Bounds the listing of sessions, since an agent may return cursors without end.
const MAX_LISTED_PAGES: usize = 100;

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
    listed_pages: usize,
    /// The login methods that the agent offers, and the ids of those that are still to be tried.
    login_methods: Value,
    untried_logins: Vec<String>,
    /// The call to repeat after a login, and the error that asked for the login.
    after_login: Option<(String, String)>,
    /// The parameters of the prompt that awaits its response.
    sent: Value,
    /// Why the conversation could not be resumed. Kept while Stib checks whether it still exists.
    resume_error: String,
    /// The protocol has no system prompt, so a new session's first message carries the briefing.
    is_briefed: bool,
    /// A summary for that first message, of an earlier conversation that the agent cannot resume.
    recap: Option<String>,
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
            listed_pages: 0,
            login_methods: Value::Null,
            untried_logins: Vec::new(),
            after_login: None,
            sent: Value::Null,
            resume_error: String::new(),
            is_briefed: true,
            recap: None,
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
        session.act(Action::SetTimer(OPEN_TIMEOUT));
    }

    fn initialized(&mut self, result: &Value, session: &mut Session) {
        let (version, can) = (&result["protocolVersion"], &result["agentCapabilities"]);
        self.can_list = can["sessionCapabilities"]["list"].is_object();
        self.login_methods = result["authMethods"].clone();
        self.untried_logins = login::methods(&self.login_methods, &session.variables);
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
            let program = &self.assignment.setup.agent.program;
            let note = format!("{program} cannot resume, so it starts without its history");
            session.transcribe(EntryKind::Note, note);
            self.recap = Some(without_mentions(&self.assignment.recap));
        }
        self.is_briefed = false;
        session.restart_total_at(Usage::default());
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
            texts.extend(self.recap.take().filter(|recap| !recap.is_empty()));
            self.is_briefed = true;
        }
        texts.push(match prompt.automatic {
            true => without_mentions(&prompt.text),
            false => prompt.text,
        });
        let blocks = texts
            .iter()
            .map(|text| json!({"type": "text", "text": text}));
        self.sent = json!({"sessionId": self.conversation, "prompt": Value::from_iter(blocks)});
        rpc::call(session, "session/prompt", self.sent.clone());
    }

    /// Tries the next login method, or else gives up.
    fn log_in(&mut self, session: &mut Session) {
        if !self.untried_logins.is_empty() {
            let method = self.untried_logins.remove(0);
            rpc::call(session, "authenticate", json!({"methodId": method}));
            return session.act(Action::SetTimer(LOGIN_TIMEOUT));
        }
        let (_, why) = self.after_login.take().unwrap_or_default();
        let program = &self.assignment.setup.agent.program;
        let mut reason = format!("{program} is not logged in ({why}). Log in to it in your shell");
        match login::describe(&self.login_methods) {
            ways if ways.is_empty() => {}
            ways => reason += &format!(": {ways}"),
        }
        let cause = Cause::Login;
        session.give_up_with(Ending::Outage { cause, reason });
    }

    fn logged_in(&mut self, session: &mut Session) {
        session.act(Action::SetTimer(OPEN_TIMEOUT));
        match self.after_login.take() {
            Some((method, _)) if method == "session/prompt" => {
                rpc::call(session, &method, self.sent.clone())
            }
            Some((method, _)) => self.open(&method, session),
            None => {}
        }
    }

    fn listed(&mut self, page: &Value, session: &mut Session) {
        let is_ours = |kept: &Value| kept["sessionId"] == json!(self.conversation);
        self.listed_pages += 1;
        if list(&page["sessions"]).any(is_ours) || self.listed_pages > MAX_LISTED_PAGES {
            self.cannot_open(session, &self.resume_error);
        } else if let Some(cursor) = page["nextCursor"].as_str() {
            rpc::call(session, "session/list", json!({"cursor": cursor}));
        } else {
            session.lose_conversation(&self.assignment.setup.agent.program);
        }
    }

    fn succeeded(&mut self, method: &str, result: &Value, session: &mut Session) {
        match method {
            "initialize" => self.initialized(result, session),
            "session/new" | "session/resume" | "session/load" => self.opened(result, session),
            "session/list" => self.listed(result, session),
            "authenticate" => self.logged_in(session),
            "session/prompt" => {
                session.count(usage::of_turn(result));
                let ending = turn::ending(text(&result["stopReason"]));
                self.end_turn(ending, session);
            }
            _ => {}
        }
    }

    fn failed(&mut self, method: &str, error: &Value, session: &mut Session) {
        let why = &turn::reason(error);
        match method {
            "" => {}
            "authenticate" => self.log_in(session),
            "session/new" | "session/resume" | "session/load" | "session/prompt"
                if is_login_required(method, error) =>
            {
                self.after_login = Some((method.into(), why.clone()));
                self.log_in(session);
            }
            "session/prompt" => self.end_turn(turn::failure(error), session),
            "session/resume" | "session/load"
                if error["code"] == NOT_FOUND || mentions(why, SESSION_LOST) =>
            {
                session.lose_conversation(&self.assignment.setup.agent.program)
            }
            // Most agents report a lost session like any other error. The list of sessions tells
            // which it is, so that a passing error does not discard the history.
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
        session.cannot_open(&format!(
            "{program} cannot open the conversation: {why}. See that it runs and is logged in"
        ));
    }

    fn asked_permission(&mut self, message: &Value, session: &mut Session) {
        let call = self.turn.update_call(&message["params"]["toolCall"]);
        if permissions::is_unprompted(call, &unprompted_verbs(&self.assignment.setup)) {
            rpc::respond(session, message, permissions::response(message, true));
        } else {
            let draft = permissions::draft(
                call,
                &message["params"]["options"],
                &self.assignment.setup.directory,
            );
            self.requests.open(draft, message.clone());
        }
    }

    /// Allows the requests that the card's rules cover, and shows the person the first of the rest.
    fn update_requests(&mut self, session: &mut Session) {
        for asked in self.requests.take_allowed(session) {
            rpc::respond(session, &asked, permissions::response(&asked, true));
        }
        session.snapshot.request = self.requests.first();
    }

    fn updated(&mut self, params: &Value, session: &mut Session) {
        let is_ours = params["sessionId"].as_str() == self.conversation.as_deref();
        match usage::total_cost(&params["update"]) {
            Some(total) if is_ours => session.restart_total_at(total),
            _ => self.turn.update(&params["update"], session),
        }
    }

    fn end_turn(&mut self, ending: Ending, session: &mut Session) {
        self.requests.withdraw(|_| true);
        let (ending, reply) = std::mem::take(&mut self.turn).finish(ending, session);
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
        if let Some(asked) = self.requests.take(request, &answer, session) {
            session.note_unsent_reason(&self.assignment.setup.agent.program, &answer);
            let allows = matches!(answer, Answer::Allow | Answer::Always);
            rpc::respond(session, &asked, permissions::response(&asked, allows));
        }
        self.update_requests(session);
    }

    fn timer_expired(&mut self, session: &mut Session) {
        if self.after_login.is_some() {
            self.untried_logins.clear();
            self.log_in(session);
        } else if self.stage == Stage::Opening {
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
            Incoming::Request("session/request_permission") => {
                self.asked_permission(&message, session)
            }
            Incoming::Request(_) => rpc::refuse(session, &message),
            // Loading a session replays its history, which the transcript has already.
            Incoming::Notice("session/update", params) if self.stage == Stage::Ready => {
                self.updated(params, session)
            }
            Incoming::Notice(..) => {}
        }
        self.update_requests(session);
    }

    fn exited(&mut self, exit: &Exit, stderr: &str, session: &mut Session) {
        let mut why = exit_report(&self.assignment.setup.agent.program, exit, stderr);
        if self.stage == Stage::Opening {
            why += ". See that this command line starts an Agent Client Protocol server";
        }
        session.give_up(why);
    }
}

/// Whether an error calls for `authenticate`. Some agents use [`AUTH_REQUIRED`] for any error, and
/// some ask for a login only in the message. For a prompt, a message without the code comes from
/// the provider, and `authenticate` would not help.
fn is_login_required(method: &str, error: &Value) -> bool {
    let has_code = error["code"] == AUTH_REQUIRED;
    match turn::failure(error) {
        Ending::Outage {
            cause: Cause::Login,
            ..
        } => has_code || method != "session/prompt",
        Ending::Error(reason) => has_code && !mentions(&reason, SESSION_LOST),
        _ => false,
    }
}

/// Escapes each `@path`. Some agents attach the file that it names, and the protocol cannot turn
/// that off.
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
