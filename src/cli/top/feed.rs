//! The threads that listen to the daemon. Each blocks in a call that is answered when there is news.

use std::collections::BTreeSet;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::News;
use super::board::{Board, Standing};
use crate::api::calls::Call;
use crate::api::replies::{CardPage, ChangeKind, Changes, LogPage, Projects, Waits};
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;
use crate::model::ids::CardId;
use crate::model::refusal::Refusal;
use crate::model::text::clean;

/// After a batch of changes, so that those of a busy board come in batches too.
const BREATH: Duration = Duration::from_millis(100);

/// Reads a reply with nothing left in its text that a terminal would act on. The daemon cleans what
/// it stores, but names of folders and of CI jobs pass through it as they are.
pub fn cleaned<R: DeserializeOwned>(mut reply: Value) -> Result<R, Failure> {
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
        let Projects { mut projects } = cleaned(self.daemon.call(&Call::ListProjects {})?)?;
        if let Some(key) = &self.project {
            projects.retain(|project| project.key.eq_ignore_ascii_case(key.trim()));
        }
        let mut board = Board {
            projects,
            ..Board::default()
        };
        let mut after = None;
        loop {
            let page: CardPage = cleaned(self.daemon.call(&Call::ListCards {
                project: self.project.clone(),
                after,
                all: None,
            })?)?;
            for card in page.cards {
                let id = card.id;
                let standing = match card.done {
                    true => Some(Standing {
                        card,
                        armed: Waits::default(),
                        follow_up: None,
                        held: None,
                    }),
                    false => self.standing(id)?,
                };
                board.update(id, standing);
            }
            match page.next {
                None => return Ok((board, cursor)),
                next => after = next,
            }
        }
    }

    fn standing(&mut self, card: CardId) -> Result<Option<Standing>, Failure> {
        let gone = Refusal::CardNotFound(card.to_string());
        let card = Some(card.to_string());
        match self.daemon.call(&Call::Why { card }) {
            Err(failure) if failure.error.code == gone.code() => Ok(None),
            why => cleaned(why?).map(Some),
        }
    }

    /// Passes each change on, through restarts of the daemon, until the daemon refuses.
    pub fn follow(mut self, mut cursor: u64, tell: impl Fn(News)) {
        loop {
            let news = self.next(&mut cursor).or_else(|failure| {
                if failure.is_refusal() {
                    return Err(failure);
                }
                tell(News::Offline);
                self.await_return()?;
                self.reload(&mut cursor)
            });
            match news {
                Ok(news) => tell(news),
                Err(failure) if failure.is_refusal() => return tell(News::End(Err(failure))),
                Err(_) => {}
            }
            std::thread::sleep(BREATH);
        }
    }

    fn await_return(&mut self) -> Result<(), Failure> {
        let call = Call::Changes { cursor: None };
        self.daemon.block::<Changes>(&call, None).map(drop)
    }

    fn reload(&mut self, cursor: &mut u64) -> Result<News, Failure> {
        let board;
        (board, *cursor) = self.load()?;
        Ok(News::Board(board))
    }

    fn next(&mut self, cursor: &mut u64) -> Result<News, Failure> {
        let call = Call::Changes {
            cursor: Some(*cursor),
        };
        let batch: Changes = self.daemon.call_within(&call, None)?;
        let mut changes = batch.changes.iter();
        if batch.missed || changes.any(|change| change.kind == ChangeKind::Project) {
            return self.reload(cursor);
        }
        let cards: BTreeSet<CardId> = batch.changes.iter().filter_map(|one| one.card).collect();
        let cards = cards.into_iter().map(|id| Ok((id, self.standing(id)?)));
        let cards = cards.collect::<Result<_, Failure>>()?;
        *cursor = batch.cursor;
        Ok(News::Cards(cards))
    }
}

/// Follows one card's conversation, until it is dropped.
pub struct LogFollower {
    pub card: CardId,
    line: UnixStream,
    nudges: Sender<()>,
}

impl LogFollower {
    pub fn start(
        socket: &Path,
        (card, mut cursor): (CardId, u64),
        news: Sender<News>,
    ) -> Result<Self, Failure> {
        let mut daemon = Daemon::at(socket)?;
        let line = daemon.line()?;
        let (nudges, nudged) = mpsc::channel();
        std::thread::spawn(move || -> Option<()> {
            loop {
                let call = Call::Logs {
                    card: Some(card.to_string()),
                    cursor: Some(cursor),
                    follow: Some(true),
                };
                nudged.try_iter().for_each(drop);
                let page: LogPage = cleaned(daemon.call_within(&call, None).ok()?).ok()?;

                match page.ended {
                    // The daemon holds no call for a card that is done or parked.
                    Some(_) => nudged.recv().ok()?,
                    None => {
                        let from = std::mem::replace(&mut cursor, page.cursor);
                        news.send(News::Log { card, from, page }).ok()?
                    }
                }
            }
        });
        Ok(Self { card, line, nudges })
    }

    /// Says that the card has changed, and so may have started again.
    pub fn nudge(&self) {
        let _ = self.nudges.send(());
    }
}

impl Drop for LogFollower {
    fn drop(&mut self) {
        let _ = self.line.shutdown(Shutdown::Both);
    }
}
