//! The requests of a thread in Codex's shared server. A turn goes on there after its terminal has
//! closed, so `stib answer` has to reach it.

use std::io;

use serde_json::{Value, json};

use super::server::Server;
use crate::agents::codex::requests::{EDIT, draft, response};
use crate::agents::protocol::json::{list, text};
use crate::agents::protocol::requests::Requests;
use crate::agents::protocol::session::Session;
use crate::model::agent::{Answer, Request};

#[derive(Default)]
pub struct OpenRequests {
    has_joined: bool,
    /// The requests that the server has not resolved, even if they have been answered from here.
    seen: Vec<Value>,
    unanswered: Requests<Value>,
}

impl OpenRequests {
    /// Allows the requests that the card's rules cover, and returns the oldest of the rest. Joins the
    /// thread only while it waits for an answer, since a joined thread never closes.
    pub fn follow(
        &mut self,
        server: &mut Server,
        thread: &str,
        status: &Value,
        session: &mut Session,
    ) -> io::Result<Option<Request>> {
        let is_waiting = list(&status["activeFlags"]).next().is_some();
        match (
            std::mem::replace(&mut self.has_joined, is_waiting),
            is_waiting,
        ) {
            (false, true) => drop(server.join(thread)?),
            (true, false) => {
                server.call("thread/unsubscribe", json!({"threadId": thread}))?;
                server.requests.clear();
            }
            _ => {}
        }
        self.seen.retain(|sent| server.requests.contains(sent));
        (self.unanswered).withdraw(|sent| !server.requests.contains(sent));
        for sent in server.requests.clone() {
            if self.seen.contains(&sent) {
                continue;
            }
            let (method, params) = (text(&sent["method"]), &sent["params"]);
            let items = match method {
                EDIT => server.items_under_way(thread)?,
                _ => Vec::new(),
            };
            if let Some(draft) = draft(method, params, &items, None) {
                self.unanswered.open(draft, sent.clone());
            }
            self.seen.push(sent);
        }
        for sent in self.unanswered.take_allowed(session) {
            server.respond(&sent, response(&sent, Answer::Allow))?;
        }
        Ok(self.unanswered.first())
    }

    pub fn answer(
        &mut self,
        server: &mut Server,
        id: &str,
        answer: Answer,
        session: &mut Session,
    ) -> io::Result<()> {
        match self.unanswered.take(id, &answer, session) {
            Some(sent) => server.respond(&sent, response(&sent, answer)),
            None => Ok(()),
        }
    }
}
