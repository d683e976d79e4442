//! The rules for comments and reviews: which wake the agent, which ride along, and which are withheld.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;

use super::Context;
use super::memory::{Key, Memory, Standing};
use super::news::{Asides, Event, News, Notice};
use crate::model::time::HOUR;
use crate::sources::github::pulls::snapshot::{Place, PullState, Remark, Snapshot};
use crate::sources::github::pulls::trust::{Policy, Trust};

/// What the agent ends its replies with, so that they can be told from its person's.
pub const MARK: &str = "<!-- stib -->";
/// After so many `feedback` events in a row from bots or from the login itself, theirs is held back.
pub const LONGEST_STREAK: usize = 10;
/// With the other kinds, so many events fit in one update.
const EVENTS_AT_ONCE: usize = 50;
/// How long a review waits for inline comments that could not be read with it, or they for it.
const PARTIAL_REVIEW_WAIT: Duration = Duration::from_secs(120);
/// The person is told of each stranger at most once an hour, and of at most this many in that time.
const MAX_STRANGERS: usize = 20;

/// The mark, however it is spaced, with the backslash that some shells put before `!`, and with any
/// backticks around it.
static MARKED: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?i)`?<\\?!--\s*stib\s*-->`?").ok());

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Change {
    New,
    Edited,
}

/// Whether the agent wrote the remark.
pub fn is_agents(remark: &Remark) -> bool {
    remark.author.is_own && remark.body.lines().map(str::trim).any(has_mark)
}

/// A mark does not count in a quotation, which GitHub's "Quote reply" copies, nor as code in a sentence.
fn has_mark(line: &str) -> bool {
    let is_in_sentence = |mark: &str| mark.starts_with('`') && mark.ends_with('`') && mark != line;
    let mut marks = MARKED.iter().flat_map(|marked| marked.find_iter(line));
    !line.starts_with('>') && marks.any(|mark| !is_in_sentence(mark.as_str()))
}

/// The remarks that [`take`] will judge, so that their authors' rights can be read first.
pub fn to_judge<'a>(memory: &Memory, snapshot: &'a Snapshot, policy: &Policy) -> Vec<&'a Remark> {
    let remarks = snapshot.remarks.iter();
    remarks
        .filter(|remark| change(memory, remark, policy).is_some())
        .collect()
}

fn change(memory: &Memory, remark: &Remark, policy: &Policy) -> Option<Change> {
    if remark.is_hidden || remark.is_empty() {
        return None;
    }
    let seen = &memory.seen;
    let Some(entry) = seen.get(&remark.id) else {
        return match seen.is_old(remark.published) {
            true => remark
                .edited
                .filter(|time| !seen.is_old(*time))
                .map(|_| Change::Edited),
            false => Some(Change::New),
        };
    };
    match entry.standing {
        Standing::Held | Standing::Unverified => Some(Change::New),
        // The person may have named a stranger since, or a review may have shown their rights.
        Standing::Stranger if policy.trusts(remark) => Some(Change::New),
        Standing::WithheldEdit if policy.trusts(remark) => Some(Change::Edited),
        _ => (entry.body != Key::of(&remark.body)).then_some(Change::Edited),
    }
}

/// Adds an event for each new comment and review, and marks what only rides along or is withheld.
pub fn take<'a>(
    memory: &mut Memory,
    snapshot: &'a Snapshot,
    context: &Context,
    news: &mut News<'a>,
) {
    let mut groups = groups(snapshot);
    groups.retain(|group| {
        group
            .iter()
            .any(|remark| change(memory, remark, &context.policy).is_some())
    });
    let is_open = snapshot.state == PullState::Open;
    let waited = memory.partial_review_since.note(
        is_open && !groups.iter().all(|group| is_whole(group, snapshot)),
        context.now,
    );
    if waited.is_some_and(|waited| waited < PARTIAL_REVIEW_WAIT) {
        groups.retain(|group| is_whole(group, snapshot));
    }
    let mut withheld = Vec::new();
    for group in groups {
        if news.events.len() >= EVENTS_AT_ONCE {
            news.has_more = true;
            break;
        }
        let feedback = sort_out(memory, &group, &context.policy, &mut withheld);
        tell_or_hold(memory, feedback, news);
    }
    let noticed = &mut memory.strangers;
    noticed.retain(|_, at| *at <= context.now && context.now - *at < HOUR);
    withheld.retain(|remark| {
        let author = Key::of(&remark.author.to_string());
        noticed.len() < MAX_STRANGERS
            && !noticed.contains_key(&author)
            && noticed.insert(author, context.now).is_none()
    });
    news.notices
        .extend((!withheld.is_empty()).then_some(Notice::Strangers(withheld)));
}

/// Each comment of the conversation, and each review followed by its inline comments. Oldest first.
fn groups(snapshot: &Snapshot) -> Vec<Vec<&Remark>> {
    let (mut groups, mut indices) = (Vec::<Vec<&Remark>>::new(), BTreeMap::new());
    for remark in &snapshot.remarks {
        let index = *indices.entry(remark.group()).or_insert(groups.len());
        if index == groups.len() {
            groups.push(Vec::new());
        }
        groups[index].push(remark);
    }
    groups
        .iter_mut()
        .for_each(|group| group.sort_by_key(|remark| remark.thread().is_some()));
    groups
}

/// Whether a review and all of its inline comments have been read.
fn is_whole(group: &[&Remark], snapshot: &Snapshot) -> bool {
    match group[0].place {
        Place::Review(_) => snapshot.has_all_threads,
        Place::Thread { ref review, .. } => review.is_none(),
        Place::Conversation => true,
    }
}

/// Returns the feedback in `group`, and marks the rest. What is newly withheld is added to `withheld`.
fn sort_out<'a>(
    memory: &mut Memory,
    group: &[&'a Remark],
    policy: &Policy,
    withheld: &mut Vec<&'a Remark>,
) -> Vec<&'a Remark> {
    let is_agents_review = group[0].verdict().is_some() && is_agents(group[0]);
    let mut feedback = Vec::new();
    for &remark in group {
        let Some(change) = change(memory, remark, policy) else {
            continue;
        };
        let is_bots_comment = remark.author.is_bot && matches!(remark.place, Place::Conversation);
        let before = memory.seen.get(&remark.id).map(|entry| entry.standing);
        let was_told = change == Change::Edited && before != Some(Standing::Stranger);
        let standing = match policy.of(remark) {
            _ if is_agents_review || is_agents(remark) => Standing::Told,
            Trust::Stranger if was_told => Standing::WithheldEdit,
            Trust::Stranger => Standing::Stranger,
            // The edit is judged again at the next poll.
            Trust::Unverified if change == Change::Edited => continue,
            Trust::Unverified => Standing::Unverified,
            Trust::Trusted if is_bots_comment || change == Change::Edited => Standing::Aside,
            Trust::Trusted => {
                feedback.push(remark);
                continue;
            }
        };
        let is_newly_withheld =
            standing.is_untrusted() && !before.is_some_and(Standing::is_untrusted);
        withheld.extend(is_newly_withheld.then_some(remark));
        memory.seen.mark(remark, standing);
    }
    feedback
}

/// Makes an event of `feedback`, unless a bot or an echo may be keeping the agent in a loop.
fn tell_or_hold<'a>(memory: &mut Memory, feedback: Vec<&'a Remark>, news: &mut News<'a>) {
    let Some(&first) = feedback.first() else {
        return;
    };
    let may_loop = first.author.is_bot || first.author.is_own;
    let was_held = memory
        .seen
        .get(&first.id)
        .is_some_and(|entry| entry.standing == Standing::Held);
    if may_loop && memory.streak >= LONGEST_STREAK {
        feedback
            .iter()
            .for_each(|remark| memory.seen.mark(remark, Standing::Held));
        if !std::mem::replace(&mut memory.is_holding, true) {
            news.notices.push(Notice::Holding(first));
        }
        return;
    }
    match may_loop {
        // All that was held is released, however much it is.
        true => memory.streak += usize::from(!was_held),
        false if !memory.is_holding => memory.streak = 0,
        false => {}
    }
    feedback
        .iter()
        .for_each(|remark| memory.seen.mark(remark, Standing::Told));
    news.events.push(Event::Feedback(feedback));
}

/// Takes all that has been waiting for an event to ride along with.
pub fn take_asides<'a>(memory: &mut Memory, snapshot: &'a Snapshot) -> Asides<'a> {
    let (mut asides, mut mentioned) = (Asides::default(), BTreeSet::new());
    for remark in snapshot.remarks.iter().filter(|remark| !remark.is_hidden) {
        let Some(entry) = memory.seen.get_mut(&remark.id) else {
            continue;
        };
        let list = match entry.standing {
            Standing::Told => continue,
            // An edit that has not been judged yet may be a stranger's.
            Standing::Aside if entry.body != Key::of(&remark.body) => continue,
            Standing::Aside => {
                entry.standing = Standing::Told;
                asides.texts.push(remark);
                continue;
            }
            Standing::Stranger | Standing::WithheldEdit | Standing::Unverified => {
                &mut asides.strangers
            }
            Standing::Held => &mut asides.held,
        };
        // One address serves for a review and all of its comments.
        if !std::mem::replace(&mut entry.is_mentioned, true) && mentioned.insert(remark.group()) {
            list.push(remark);
        }
    }
    asides
}
