//! A watch with no card, which runs in its caller's process.

use std::time::Duration;

use super::options::Options;
use super::resolve::problem;
use super::rules::End;
use super::rules::news::Kind;
use super::watch::{Message, Poller, Setback, Watch};
use crate::model::time::Moment;
use crate::sources::github::backend::Backend;
use crate::sources::github::client::Client;
use crate::sources::github::fault::Fault;
use crate::sources::github::problem::Problem;

/// An outage gets a notice once it has lasted this long, as it does on a card by default.
const OUTAGE_NOTICE: Duration = Duration::from_secs(15 * 60);

pub struct Blocking {
    poller: Poller,
    options: Options,
    /// `None` until the status has been given.
    pub watch: Option<Watch>,
    due: Moment,
    /// Since when every poll has failed, and whether that has had its notice.
    outage: Option<(Moment, bool)>,
}

impl Blocking {
    pub fn new(poller: Poller, options: Options) -> Self {
        Self {
            poller,
            options,
            watch: None,
            due: Moment(0),
            outage: None,
        }
    }

    /// Sleeps until the next poll, makes it, and returns what there is to print and any end.
    pub fn next(
        &mut self,
        client: &mut Client<impl Backend>,
    ) -> Result<(Vec<Message>, Option<End>), Problem> {
        self.try_next(client).map_err(problem)
    }

    fn try_next(
        &mut self,
        client: &mut Client<impl Backend>,
    ) -> Result<(Vec<Message>, Option<End>), Fault> {
        client.backend.sleep(self.due)?;
        let polled = match self.watch {
            Some(_) => self.poller.poll(client)?,
            None => self.poller.first_poll(&self.options, client)?,
        };
        let snapshot = match polled {
            Ok(snapshot) => snapshot,
            Err(setback) => {
                return Ok((
                    Vec::from_iter(self.after_setback(setback, client.backend.now().steady)?),
                    None,
                ));
            }
        };
        let (mut messages, mut end) = (Vec::new(), None);
        match &mut self.watch {
            None => {
                let status = self.poller.status(&snapshot, &self.options, client)?;
                messages.push(Message {
                    kind: Kind::Status,
                    text: status.text,
                });
                self.watch = Some(Watch {
                    options: self.options.clone(),
                    memory: status.memory,
                    has_card: false,
                });
                end = status.end;
            }
            Some(watch) => {
                let mut has_more = true;
                while has_more {
                    let delivery = self.poller.deliver(&snapshot, watch, client)?;
                    messages.extend(
                        delivery
                            .notices
                            .into_iter()
                            .map(notice)
                            .chain(delivery.events),
                    );
                    (has_more, end) = (delivery.has_more, delivery.end);
                }
            }
        }
        let memories = self.watch.iter().map(|watch| &watch.memory);
        (self.due, self.outage) = (
            self.poller
                .next_poll(&snapshot, memories, client.backend.now().steady),
            None,
        );
        Ok((messages, end))
    }

    fn after_setback(&mut self, setback: Setback, now: Moment) -> Result<Option<Message>, Fault> {
        let has_begun = self.watch.is_some();
        if setback.is_final || !(has_begun || setback.fault.is_passing()) {
            return Err(setback.fault);
        }
        self.due = now + setback.pause;
        let (since, is_told) = self.outage.get_or_insert((now, false));
        let is_due = !has_begun || setback.needs_person || now - *since >= OUTAGE_NOTICE;
        let text = format!(
            "the watch is failing, and will try again: {}",
            setback.fault
        );
        Ok((is_due && !std::mem::replace(is_told, true)).then(|| notice(text)))
    }
}

fn notice(text: String) -> Message {
    Message {
        kind: Kind::Notice,
        text,
    }
}
