//! A relay's connection to a thread that Codex has open. The shared app-server reports each change
//! of status. A thread that runs in another process, as with `--no-daemon`, is polled only while a
//! message of the daemon's is pending.

pub mod turns;
pub mod server;
pub mod requests;


use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use jiff::tz::TimeZone;
use serde_json::{Value, json};

use crate::agents::{Prompt, terminal};
use requests::Asked;
use server::{Server, is_loaded};
use turns::{Listing, Progress, Turns};
use crate::agents::terminal::files::Presence;
use crate::api::workers::Assignment;
use crate::model::agent::{AgentKind, Answer, Ending};
use crate::model::environment::Environment;
use crate::worker::environment;
use crate::worker::pipes::Interests;
use crate::worker::relay::{Line, Report, Standing};

const POLL_PAUSE: Duration = Duration::from_secs(1);
/// How many turns to list: more than can pass between two updates.
const LISTED_TURNS: usize = 8;

pub struct Thread {
    id: String,
    program: String,
    variables: Environment,
    server: Option<Server>,
    message: Option<Message>,
    standing: Standing,
    /// When to poll the thread. `None` while the server will report the next change.
    poll_at: Option<Instant>,
    turns: Turns,
    was_loaded: bool,
    /// Whether the shared server ran the thread at the last update.
    was_here: bool,
    asked: Asked,
}

struct Message {
    text: String,
    client_id: String,
    /// The message's id in the thread's queue.
    queued: Option<Value>,
}

impl Thread {
    pub fn new(id: String, assignment: &Assignment, variables: Environment) -> Self {
        let zone = match variables.get("TZ") {
            Some(name) => TimeZone::get(name.trim_start_matches(':')).ok(),
            None => TimeZone::try_system().ok(),
        };
        Self {
            id,
            program: assignment.setup.agent.program.clone(),
            variables,
            server: None,
            message: None,
            standing: Standing::Unknown,
            poll_at: Some(Instant::now()),
            turns: Turns::new(assignment.is_new, zone),
            was_loaded: false,
            was_here: false,
            asked: Asked::default(),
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

    fn catch_up(&mut self, report: &mut Report) -> io::Result<Standing> {
        let lookup = |name: &str| self.variables.get(name).cloned();
        self.poll_at = Some(Instant::now() + POLL_PAUSE);
        self.server
            .take_if(|server| server.is_own() && self.message.is_none());
        if self.server.is_none() {
            self.server = Server::shared(&lookup).ok();
        }
        // A terminal that has yet to load the thread must not find a message in its queue.
        let can_send = self.message.is_some() && terminal::codex::has_writer(&self.id, &lookup);
        if self.server.is_none() && can_send {
            let codex = environment::command(&self.program, &self.variables, Path::new("/"));
            self.server = Some(Server::own(codex)?);
        }
        let thread = self.server.as_mut().map(|server| server.thread(&self.id));
        let thread = thread.transpose()?.unwrap_or_default();
        report.session.snapshot.request = match &mut self.server {
            Some(server) => self.asked.follow(server, &self.id, &thread["status"])?,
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
        let standing = match progress {
            _ if !is_here && !can_send => self.out_of_sight(),
            _ if is_active => Standing::Busy,
            Progress::UnderWay => Standing::Busy,
            // Stay busy: a card that stopped before the end was known would show the previous
            // turn's end.
            Progress::InDoubt if self.standing == Standing::Busy => Standing::Busy,
            Progress::InDoubt => Standing::Unknown,
            Progress::Over => Standing::Idle,
        };
        // To another server, a turn that a crash cut short looks like one in progress. So the
        // message is queued anyway, and Codex starts it when it can.
        if standing == Standing::Idle || (can_send && !is_here) {
            self.send(is_here, report)?;
        }
        let will_hear = progress == Progress::Over || (is_active && progress == Progress::UnderWay);
        if is_here && self.message.is_none() && will_hear {
            self.poll_at = None;
        }
        Ok(standing)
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
    fn lose_server(&mut self, error: &io::Error, report: &mut Report) -> Standing {
        let is_refusal = error.kind() == io::ErrorKind::InvalidInput || self.server.is_none();
        if is_refusal && self.message.is_some() {
            self.withdraw();
            report.end_turn(true, Ending::Error(error.to_string()), String::new());
        }
        self.asked = Asked::default();
        (self.server, self.poll_at) = (None, Some(Instant::now() + POLL_PAUSE));
        self.out_of_sight()
    }

    /// The state of a thread that no server reports on, judged by its lock and its record.
    fn out_of_sight(&mut self) -> Standing {
        let lookup = |name: &str| self.variables.get(name).cloned();
        let is_loaded = terminal::codex::has_writer(&self.id, &lookup);
        self.was_loaded |= is_loaded;
        // The process of `stib open` counts only until it has loaded the thread, since it may then
        // switch to another.
        if is_loaded
            || (!self.was_loaded && terminal::is_open(AgentKind::Codex, &self.id, &lookup))
        {
            return Standing::Unknown;
        }
        // If this fails, the record only reserves the conversation until its terminal ends.
        let _ = Presence::of(&self.id, &lookup).change(|record| record.seats.clear());
        Standing::Closed
    }
}

impl Line for Thread {
    fn add_to<'a>(&'a self, interests: &mut Interests<'a>) {
        interests.read(self.server.as_ref().map(Server::fd));
    }

    fn due(&self) -> Option<Instant> {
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
            let _ = self.asked.answer(server, request, answer);
        }
    }

    fn withdraw(&mut self) {
        if let Some(queued) = self.message.take().and_then(|message| message.queued) {
            // The message has left the queue if its turn has begun.
            let _ = self.call("thread/queue/delete", json!({"queuedSubmissionId": queued}));
        }
    }

    fn look(&mut self, report: &mut Report) -> io::Result<Standing> {
        // Loop, because a notice that arrived along with the replies would not wake the relay.
        while self.standing != Standing::Closed {
            let caught_up = match self.is_stale() {
                Ok(false) => break,
                Ok(true) => self.catch_up(report),
                Err(error) => Err(error),
            };
            self.standing = caught_up.unwrap_or_else(|error| self.lose_server(&error, report));
        }
        Ok(self.standing)
    }
}
