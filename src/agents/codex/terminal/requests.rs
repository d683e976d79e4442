//! The requests of a thread in Codex's shared server. A turn goes on there after its terminal has
//! closed, so `stib answer` has to reach it.

use std::io;

use serde_json::{Value, json};

use super::server::Server;
use crate::agents::codex::requests::{draft, response};
use crate::agents::protocol::json::{list, text};
use crate::model::agent::{Answer, Request};

#[derive(Default)]
pub struct OpenRequests {
    has_joined: bool,
    /// The oldest open request, as Codex has sent it and as a person reads it.
    first: Option<(Value, Request)>,
}

impl OpenRequests {
    /// Returns the oldest open request. Joins the thread only while it waits for an answer, since a
    /// joined thread never closes.
    pub fn follow(
        &mut self,
        server: &mut Server,
        thread: &str,
        status: &Value,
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
        self.first
            .take_if(|(sent, _)| !server.requests.contains(sent));
        if self.first.is_none() {
            self.first = server.requests.iter().find_map(|sent| {
                let draft = draft(text(&sent["method"]), &sent["params"], &Value::Null)?;
                Some((sent.clone(), draft.into_request()))
            });
        }
        Ok(self.first.as_ref().map(|(_, request)| request.clone()))
    }

    pub fn answer(&self, server: &mut Server, id: &str, answer: Answer) -> io::Result<()> {
        match &self.first {
            Some((sent, request)) if request.id == id => {
                server.respond(sent, response(sent, answer))
            }
            _ => Ok(()),
        }
    }
}
