//! Reads comments, reviews and threads from GitHub's answer.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::wire::{self, Actor, Nodes};
use crate::model::text::shorten;
use crate::sources::github::pulls::snapshot::{
    Author, Part, Place, Remark, Snapshot, Thread, Verdict,
};

const PATH_CHARS: usize = 300;

/// A comment or a review.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireRemark {
    id: String,
    url: String,
    body: String,
    author: Option<Actor>,
    editor: Option<Actor>,
    viewer_did_author: bool,
    created_at: Timestamp,
    published_at: Option<Timestamp>,
    submitted_at: Option<Timestamp>,
    last_edited_at: Option<Timestamp>,
    #[serde(default)]
    is_minimized: bool,
    /// A review's verdict. An inline comment is either pending or not.
    state: Option<Verdict>,
    #[serde(default)]
    pull_request_review: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireThread {
    id: String,
    path: String,
    line: Option<u64>,
    original_line: Option<u64>,
    is_resolved: bool,
    is_outdated: bool,
    list: Value,
}

impl WireRemark {
    /// `None` if it is not submitted yet.
    fn into_remark(self, place: Place) -> Option<Remark> {
        let author = Author {
            is_own: self.viewer_did_author,
            ..self.author.map(Author::from).unwrap_or_default()
        };
        // An editor who is not named, such as a deleted account, is a stranger.
        let editor = self
            .editor
            .map(Author::from)
            .or(self.last_edited_at.map(|_| Author::default()));
        (self.state != Some(Verdict::Pending)).then(|| Remark {
            id: self.id,
            url: wire::url(&self.url),
            editor: editor
                .filter(|editor| (&editor.login, editor.is_bot) != (&author.login, author.is_bot)),
            author,
            body: self.body,
            published: self
                .submitted_at
                .or(self.published_at)
                .unwrap_or(self.created_at),
            edited: self.last_edited_at,
            is_hidden: self.is_minimized,
            place,
        })
    }
}

/// Puts the remarks of `feedback` in `snapshot`, and notes whether those are all that there are.
pub fn read(feedback: &Value, snapshot: &mut Snapshot) {
    let comments = Nodes::<WireRemark>::of(&feedback["comments"]["list"]);
    let reviews = Nodes::<WireRemark>::of(&feedback["reviews"]["list"]);
    let threads = Nodes::<WireThread>::of(&feedback["threads"]["list"]);
    let has_all_others = comments.is_whole() && reviews.is_whole();
    snapshot.has_all_threads = threads.is_whole();

    let reviews = reviews.read.into_iter().filter_map(|review| {
        let place = Place::Review(review.state?);
        review.into_remark(place)
    });
    let mut remarks: Vec<Remark> = reviews.collect();
    let hidden = remarks.iter().filter(|review| review.is_hidden);
    let hidden_reviews: BTreeSet<String> = hidden.map(|review| review.id.clone()).collect();
    for thread in threads.read {
        let comments = Nodes::<WireRemark>::of(&thread.list);
        snapshot.has_all_threads &= comments.is_whole();
        remarks.extend(in_thread(&thread, comments.read, &hidden_reviews));
    }
    remarks.extend(
        comments
            .read
            .into_iter()
            .filter_map(|comment| comment.into_remark(Place::Conversation)),
    );

    // A comment that is edited while the pages are read can be on two of them.
    let mut ids = BTreeSet::new();
    remarks.retain(|remark| ids.insert(remark.id.clone()));
    remarks.sort_by_key(|remark| remark.published);
    snapshot.remarks = remarks;
    if !(has_all_others && snapshot.has_all_threads) {
        snapshot.refused.insert(Part::Feedback);
    }
}

fn in_thread(
    thread: &WireThread,
    comments: Vec<WireRemark>,
    hidden_reviews: &BTreeSet<String>,
) -> Vec<Remark> {
    // The number is taken from the address, since the field that has it whole is not on older servers.
    let first_comment = comments
        .first()
        .and_then(|first| first.url.rsplit_once("#discussion_r"));
    let place = Thread {
        id: shorten(&thread.id, PATH_CHARS),
        first_comment: first_comment.map(|(_, number)| shorten(number, PATH_CHARS)),
        path: shorten(&thread.path, PATH_CHARS),
        line: thread
            .line
            .filter(|_| !thread.is_outdated)
            .or(thread.original_line),
        is_outdated: thread.is_outdated,
    };
    let remark = |mut comment: WireRemark| {
        let review: Option<String> = wire::parse(&comment.pull_request_review["id"]);
        comment.is_minimized |= thread.is_resolved
            || review
                .as_ref()
                .is_some_and(|id| hidden_reviews.contains(id));
        comment.into_remark(Place::Thread {
            review,
            thread: place.clone(),
        })
    };
    comments.into_iter().filter_map(remark).collect()
}
