//! Loading the board, and following the daemon's changes and a card's log. Each follower blocks in
//! a call that the daemon answers when something changes.

use std::collections::BTreeSet;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Update;
use super::board::{Board, CardStatus};
use crate::api::by_kind::WaitsByKind;
use crate::api::calls::Call;
use crate::api::replies::{CardView, ChangeKind, Changes, LogPage, Projects};
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;
use crate::model::ids::CardId;
use crate::model::refusal::Refusal;
use crate::model::text::clean;

/// The pause after each batch of changes, so that a busy board's changes arrive in batches.
const BATCH_INTERVAL: Duration = Duration::from_millis(100);

/// Parses a reply, after removing from its strings everything that a terminal would act on. The
/// daemon cleans the text that it stores, but passes on the names of folders and CI jobs unchanged.
pub fn parse_clean<R: DeserializeOwned>(mut reply: Value) -> Result<R, Failure> {
    fn scrub(value: &mut Value) {
        match value {
            Value::String(text) => *text = clean(text).replace('\t', "    "),
            Value::Array(items) => items.iter_mut().for_each(scrub),
            Value::Object(fields) => fields.values_mut().for_each(scrub),
            _ => {}
        }
    }
    scrub(&mut reply);
    Ok(serde_json::from_value(reply).map_err(std::io::Error::from)?)
}

pub struct Feed {
    pub daemon: Daemon,
    /// The key of the one project to show.
    pub project: Option<String>,
}

impl Feed {
    /// The whole board, and the cursor from which to follow it.
    pub fn load(&mut self) -> Result<(Board, u64), Failure> {
        let Changes { cursor, .. } = self.daemon.call(&Call::Changes { cursor: None })?;
        let Projects { mut projects } = parse_clean(self.daemon.call(&Call::ListProjects {})?)?;
        if let Some(key) = &self.project {
            projects.retain(|project| project.key.eq_ignore_ascii_case(key.trim()));
        }
        let mut board = Board {
            projects,
            ..Board::default()
        };
        let cards = self.daemon.cards(self.project.clone(), false)?;
        for card in parse_clean::<Vec<CardView>>(json!(cards))? {
            let id = card.id;
            let status = match card.done {
                true => Some(CardStatus {
                    card,
                    armed: WaitsByKind::default(),
                    follow_up: None,
                    held: None,
                }),
                false => self.status(id)?,
            };
            board.update(id, status);
        }
        Ok((board, cursor))
    }

    fn status(&mut self, card: CardId) -> Result<Option<CardStatus>, Failure> {
        let gone = Refusal::CardNotFound(card.to_string());
        let card = Some(card.to_string());
        match self.daemon.call(&Call::Why { card }) {
            Err(failure) if failure.error.code == gone.code() => Ok(None),
            why => parse_clean(why?).map(Some),
        }
    }

    /// Sends each change to the event loop, across restarts of the daemon, until the daemon refuses
    /// a call.
    pub fn follow(mut self, mut cursor: u64, send: impl Fn(Update)) {
        loop {
            let update = self.next(&mut cursor).or_else(|failure| {
                if failure.is_refusal() {
                    return Err(failure);
                }
                send(Update::Offline);
                self.await_restart()?;
                self.reload(&mut cursor)
            });
            match update {
                Ok(update) => send(update),
                Err(failure) if failure.is_refusal() => return send(Update::End(Err(failure))),
                Err(_) => {}
            }
            std::thread::sleep(BATCH_INTERVAL);
        }
    }

    fn await_restart(&mut self) -> Result<(), Failure> {
        let call = Call::Changes { cursor: None };
        self.daemon.call_until::<Changes>(&call, None).map(drop)
    }

    fn reload(&mut self, cursor: &mut u64) -> Result<Update, Failure> {
        let board;
        (board, *cursor) = self.load()?;
        Ok(Update::Board(board))
    }

    fn next(&mut self, cursor: &mut u64) -> Result<Update, Failure> {
        let call = Call::Changes {
            cursor: Some(*cursor),
        };
        let batch: Changes = self.daemon.call_within(&call, None)?;
        let mut changes = batch.changes.iter();
        if batch.missed || changes.any(|change| change.kind == ChangeKind::Project) {
            return self.reload(cursor);
        }
        let cards: BTreeSet<CardId> = batch.changes.iter().filter_map(|one| one.card).collect();
        let cards = cards.into_iter().map(|id| Ok((id, self.status(id)?)));
        let cards = cards.collect::<Result<_, Failure>>()?;
        *cursor = batch.cursor;
        Ok(Update::Cards(cards))
    }
}

/// A thread that follows one card's log. Dropping this value ends the thread.
pub struct LogFollower {
    pub card: CardId,
    stream: UnixStream,
    changes: Sender<()>,
}

impl LogFollower {
    pub fn start(
        socket: &Path,
        (card, mut cursor): (CardId, u64),
        updates: Sender<Update>,
    ) -> Result<Self, Failure> {
        let mut daemon = Daemon::at(socket)?;
        let stream = daemon.try_clone_stream()?;
        let (changes, changed) = mpsc::channel();
        std::thread::spawn(move || -> Option<()> {
            loop {
                let call = Call::Logs {
                    card: Some(card.to_string()),
                    cursor: Some(cursor),
                    follow: Some(true),
                };
                changed.try_iter().for_each(drop);
                let page: LogPage = parse_clean(daemon.call_within(&call, None).ok()?).ok()?;

                match page.ended {
                    // For a card that is done or parked the daemon answers at once, so wait for the
                    // card to change before calling again.
                    Some(_) => changed.recv().ok()?,
                    None => {
                        let from = std::mem::replace(&mut cursor, page.cursor);
                        updates.send(Update::Log { card, from, page }).ok()?
                    }
                }
            }
        });
        Ok(Self {
            card,
            stream,
            changes,
        })
    }

    /// Tells the thread that the card has changed, and so may have started again.
    pub fn notify_changed(&self) {
        let _ = self.changes.send(());
    }
}

impl Drop for LogFollower {
    fn drop(&mut self) {
        let _ = self.stream.shutdown(Shutdown::Both);
    }
}
