//! Completes the lists of an answer, which has only the newest page of each.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;

use super::queries::Queries;
use crate::model::digest::short_digest;
use crate::model::time::Moment;
use crate::sources::github::backend::Backend;
use crate::sources::github::client::Client;
use crate::sources::github::fault::Fault;

/// A list is read to its newest 2,000 entries.
const MAX_PAGES: usize = 20;
/// No further page is read once those of one poll are this large, since anybody can write comments.
const MAX_BYTES: usize = 16 * 1024 * 1024;
/// Older pages are read again this often, for the changes that the newest do not show, such as a thread
/// being resolved.
const KEPT_FOR: Duration = Duration::from_secs(10 * 60);

/// The older pages that earlier polls have read. Any new comment, review, reply or result changes the
/// newest pages, so the older ones need not be read while those stay the same.
#[derive(Default)]
pub struct PageCache(BTreeMap<&'static str, Completed>);

struct Completed {
    newest_pages: u64,
    read_at: Moment,
    value: Value,
}

pub struct Pager<'a, B> {
    pub client: &'a mut Client<B>,
    pub queries: &'a mut Queries,
    pub host: &'a str,
    /// The size of the older pages that have been read, and whether GitHub refused a part of any.
    bytes_read: usize,
    pub was_refused: bool,
}

impl PageCache {
    /// Completes `value` with `complete`, or as at an earlier poll if it is the same as then.
    pub fn complete<B: Backend>(
        &mut self,
        name: &'static str,
        value: &mut Value,
        pager: &mut Pager<B>,
        complete: impl FnOnce(&mut Pager<B>, &mut Value) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let (newest_pages, now) = (
            short_digest(value.to_string().as_bytes()),
            pager.client.backend.now().steady,
        );
        let is_current =
            |kept: &&Completed| kept.newest_pages == newest_pages && now - kept.read_at < KEPT_FOR;
        if let Some(kept) = self.0.get(name).filter(is_current) {
            value.clone_from(&kept.value);
            return Ok(());
        }
        self.0.remove(name);

        complete(pager, value)?;
        if pager.bytes_read > 0 && !pager.was_refused {
            self.0.insert(
                name,
                Completed {
                    newest_pages,
                    read_at: now,
                    value: value.clone(),
                },
            );
        }
        Ok(())
    }
}

impl<'a, B: Backend> Pager<'a, B> {
    pub fn new(client: &'a mut Client<B>, queries: &'a mut Queries, host: &'a str) -> Self {
        Self {
            client,
            queries,
            host,
            bytes_read: 0,
            was_refused: false,
        }
    }

    pub fn complete_checks(&mut self, commit: &mut Value) -> Result<(), Fault> {
        let id = commit["id"].clone();
        self.complete(
            commit.pointer_mut("/statusCheckRollup/list"),
            "OlderChecks",
            &id,
        )?;
        self.complete(commit.get_mut("checkSuites"), "OlderSuites", &id)
    }

    /// `feedback` has the keys `comments`, `reviews` and `threads` of a poll of the pull request `id`.
    pub fn complete_feedback(&mut self, feedback: &mut Value, id: &Value) -> Result<(), Fault> {
        self.complete(feedback.pointer_mut("/comments/list"), "OlderComments", id)?;
        self.complete(feedback.pointer_mut("/reviews/list"), "OlderReviews", id)?;
        self.complete(feedback.pointer_mut("/threads/list"), "OlderThreads", id)?;
        let threads = feedback
            .pointer_mut("/threads/list/nodes")
            .and_then(Value::as_array_mut);
        threads.into_iter().flatten().try_for_each(|thread| {
            let id = thread["id"].clone();
            self.complete(thread.get_mut("list"), "OlderReplies", &id)
        })
    }

    /// Puts the older pages of the node `id`'s list in front of its newest. If any are left unread, the
    /// list still says that it has a previous page.
    fn complete(
        &mut self,
        list: Option<&mut Value>,
        operation: &str,
        id: &Value,
    ) -> Result<(), Fault> {
        let Some(list) = list else {
            return Ok(());
        };
        for _ in 1..MAX_PAGES {
            if list["pageInfo"]["hasPreviousPage"] != true || self.bytes_read >= MAX_BYTES {
                break;
            }
            let variables = [
                ("id", id.clone()),
                ("before", list["pageInfo"]["startCursor"].clone()),
            ];
            let reply = match self
                .queries
                .run(self.client, self.host, operation, &variables)
            {
                Err(Fault::TooLarge) => {
                    self.bytes_read = MAX_BYTES;
                    break;
                }
                reply => reply?,
            };
            self.bytes_read += reply.bytes;
            self.was_refused |= !reply.errors.is_empty();
            let node = &reply.data["node"];
            let page = &node.get("statusCheckRollup").unwrap_or(node)["list"];
            let (Some(older), Some(newer)) = (page["nodes"].as_array(), list["nodes"].as_array())
            else {
                break;
            };
            list["nodes"] = [older.as_slice(), newer].concat().into();
            list["pageInfo"] = page["pageInfo"].clone();
        }
        Ok(())
    }
}
