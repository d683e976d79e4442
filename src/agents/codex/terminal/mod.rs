//! A relay's connection to a thread that Codex has open. The shared app-server reports each change
//! of status. A thread that runs in another process, as with `--no-daemon`, is polled only while a
//! message of the daemon's is pending.

mod requests;
pub mod server;
mod turns;

use std::io;
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::agents::protocol::session::Prompt;
use crate::agents::terminal::connection::{Report, SessionState, TerminalConnection};
use crate::agents::terminal::files::{SessionFiles, has_live_process};
use crate::api::workers::Assignment;
use crate::model::agent::{Answer, Ending};
use crate::model::environment::Environment;
use crate::sys::command;
use crate::sys::paths::Lookup;
use crate::sys::wall_clock;
use requests::OpenRequests;
use server::{Server, has_writer, is_loaded};
use turns::{Listing, Progress, Turns};

const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// How many turns to list: more than can pass between two updates.
const LISTED_TURNS: usize = 8;

/// Whether a process has the thread loaded, or `stib open` is about to load it.
pub fn is_open(thread: &str, lookup: Lookup) -> bool {
    has_live_process(thread, lookup) || has_writer(thread, lookup)
}

pub struct Thread {
    id: String,
    program: String,
    variables: Environment,
    server: Option<Server>,
    message: Option<Message>,
    state: SessionState,
    /// When to poll the thread. `None` while the server will report the next change.
    poll_at: Option<Instant>,
    turns: Turns,
    was_loaded: bool,
    /// Whether the shared server ran the thread at the last update.
    was_here: bool,
    requests: OpenRequests,
}

struct Message {
    text: String,
    client_id: String,
    /// The message's id in the thread's queue.
    queued: Option<Value>,
}

impl Thread {
    pub fn new(assignment: &Assignment, variables: Environment) -> Self {
        let zone = Some(wall_clock::time_zone(
            variables.get("TZ").map(String::as_str),
        ));
        Self {
            id: assignment.conversation.clone().unwrap_or_default(),
            program: assignment.setup.agent.program.clone(),
            variables,
            server: None,
            message: None,
            state: SessionState::Unknown,
            poll_at: Some(Instant::now()),
            turns: Turns::new(assignment.is_new, zone),
            was_loaded: false,
            was_here: false,
            requests: OpenRequests::default(),
        }
    }

    fn call(&mut self, method: &str, mut params: Value) -> io::Result<Value> {
        params["threadId"] = json!(self.id);
        let server = self.server.as_mut().ok_or(io::ErrorKind::NotConnected)?;
        server.call(method, params)
    }

    fn is_stale(&mut self) -> io::Result<bool> {
        let changed = self
            .server
            .as_mut()
            .map(|server| server.has_changed(&self.id));
        let is_due = self.poll_at.is_some_and(|at| at <= Instant::now());
        Ok(changed.transpose()? == Some(true) || is_due)
    }

    fn catch_up(&mut self, report: &mut Report) -> io::Result<SessionState> {
        let lookup = |name: &str| self.variables.get(name).cloned();
        self.poll_at = Some(Instant::now() + POLL_INTERVAL);
        self.server
            .take_if(|server| server.is_own() && self.message.is_none());
        if self.server.is_none() {
            self.server = Server::shared(&lookup).ok();
        }
        // A terminal that has yet to load the thread must not find a message in its queue.
        let can_send = self.message.is_some() && has_writer(&self.id, &lookup);
        if self.server.is_none() && can_send {
            let codex = command::isolated(&self.program, &self.variables, Path::new("/"));
            self.server = Some(Server::own(codex)?);
        }
        let thread = self.server.as_mut().map(|server| server.thread(&self.id));
        let thread = thread.transpose()?.unwrap_or_default();
        let (status, session) = (&thread["status"], &mut report.session);
        session.snapshot.request = match &mut self.server {
            Some(server) => self.requests.follow(server, &self.id, status, session)?,
            None => None,
        };
        let is_here = is_loaded(&thread);
        let is_followed = is_here || self.was_here || self.message.is_some();

        self.was_loaded |= is_here;
        let is_active = thread["status"]["type"] == "active";
        let progress = match is_followed && !thread.is_null() {
            true => self.read_turns((is_here, is_here || can_send), report)?,
            false => Progress::Over,
        };
        self.was_here = is_here;
        let state = match progress {
            _ if !is_here && !can_send => self.state_without_server(),
            _ if is_active => SessionState::Busy,
            Progress::UnderWay => SessionState::Busy,
            // Stay busy: a card that stopped before the end was known would show the previous
            // turn's end.
            Progress::InDoubt if self.state == SessionState::Busy => SessionState::Busy,
            Progress::InDoubt => SessionState::Unknown,
            Progress::Over => SessionState::Idle,
        };
        // To another server, a turn that a crash cut short looks like one in progress. So the
        // message is queued anyway, and Codex starts it when it can.
        if state == SessionState::Idle || (can_send && !is_here) {
            self.send(is_here, report)?;
        }
        let will_be_notified =
            progress == Progress::Over || (is_active && progress == Progress::UnderWay);
        if is_here && self.message.is_none() && will_be_notified {
            self.poll_at = None;
        }
        Ok(state)
    }

    fn read_turns(
        &mut self,
        (is_here, is_open): (bool, bool),
        report: &mut Report,
    ) -> io::Result<Progress> {
        let page = self.call("thread/turns/list", json!({"limit": LISTED_TURNS}))?;
        let listing = Listing {
            turns: page["data"].as_array().map_or(&[], Vec::as_slice),
            is_here,
            was_here: self.was_here,
            is_open,
            sent: self.message.as_ref().map(|message| &*message.client_id),
            now: Instant::now(),
        };
        let progress = self.turns.read(listing, report);
        self.message.take_if(|_| report.turn.is_none());
        Ok(progress)
    }

    /// Sends the message through the queue, so that it gets a turn of its own even if the person
    /// has just begun one.
    fn send(&mut self, is_here: bool, report: &mut Report) -> io::Result<()> {
        let Some(message) = &self.message else {
            return Ok(());
        };
        let queued = match message.queued.clone() {
            Some(queued) => queued,
            None => {
                let input = json!([{"type": "text", "text": message.text}]);
                let params = json!({"input": input, "clientUserMessageId": message.client_id});
                self.call("thread/queue/add", params)?["queuedSubmission"]["id"].take()
            }
        };
        report.accept();
        if let Some(message) = &mut self.message {
            message.queued = Some(queued.clone());
        }
        // After Escape the queue must be started. At other times it has started, and refuses this
        // call.
        if is_here {
            let _ = self.call("thread/queue/start", json!({"queuedSubmissionId": queued}));
        }
        Ok(())
    }

    /// Drops the connection after an error. A server that has gone may be restarting, but one that
    /// refuses or cannot start fails the turn.
    fn drop_server(&mut self, error: &io::Error, report: &mut Report) -> SessionState {
        let is_refusal = error.kind() == io::ErrorKind::InvalidInput || self.server.is_none();
        if is_refusal && self.message.is_some() {
            self.withdraw();
            report.end_turn(true, Ending::Error(error.to_string()), String::new());
        }
        self.requests = OpenRequests::default();
        (self.server, self.poll_at) = (None, Some(Instant::now() + POLL_INTERVAL));
        self.state_without_server()
    }

    /// The state of a thread that no server reports on, judged by its lock and its record.
    fn state_without_server(&mut self) -> SessionState {
        let lookup = |name: &str| self.variables.get(name).cloned();
        let is_loaded = has_writer(&self.id, &lookup);
        self.was_loaded |= is_loaded;
        // The process of `stib open` counts only until it has loaded the thread, since it may then
        // switch to another.
        if is_loaded || (!self.was_loaded && is_open(&self.id, &lookup)) {
            return SessionState::Unknown;
        }
        // If this fails, the record only reserves the conversation until its terminal ends.
        let _ = SessionFiles::of(&self.id, &lookup).change(|record| record.processes.clear());
        SessionState::Closed
    }
}

impl TerminalConnection for Thread {
    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        self.server.iter().map(Server::fd).collect()
    }

    fn next_update(&self) -> Option<Instant> {
        self.poll_at
    }

    fn offer(&mut self, prompt: Prompt) {
        self.message = Some(Message {
            text: prompt.text,
            client_id: uuid::Uuid::new_v4().to_string(),
            queued: None,
        });
        self.poll_at = Some(Instant::now());
    }

    fn answer(&mut self, request: &str, answer: Answer, report: &mut Report) {
        report.session.note_unsent_reason("Codex", &answer);
        if let Some(server) = &mut self.server {
            // If the server has gone, the next update finds out.
            let _ = self
                .requests
                .answer(server, request, answer, &mut report.session);
        }
    }

    fn withdraw(&mut self) {
        if let Some(queued) = self.message.take().and_then(|message| message.queued) {
            // The message has left the queue if its turn has begun.
            let _ = self.call("thread/queue/delete", json!({"queuedSubmissionId": queued}));
        }
    }

    fn update(&mut self, report: &mut Report) -> io::Result<SessionState> {
        // Loop, because a notice that arrived along with the replies would not wake the relay.
        while self.state != SessionState::Closed {
            let caught_up = match self.is_stale() {
                Ok(false) => break,
                Ok(true) => self.catch_up(report),
                Err(error) => Err(error),
            };
            self.state = caught_up.unwrap_or_else(|error| self.drop_server(&error, report));
        }
        Ok(self.state)
    }
}
