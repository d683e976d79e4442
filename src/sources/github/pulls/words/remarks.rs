//! Comments and reviews as text. Only trusted remarks may be passed to the functions that quote.

use std::sync::LazyLock;

use regex::Regex;

use super::{indented, mark_reminder, size};
use crate::model::text::{clean, count};
use crate::sources::github::pulls::rules::news::Asides;
use crate::sources::github::pulls::snapshot::{Remark, Thread, Verdict};

/// A comment's text is cut here, or sooner if a review has too many for one event.
const COMMENT_BYTES: usize = 4000;
const SHORTEST_COMMENT_BYTES: usize = 100;
/// How many texts and addresses ride along with one event, and where those texts are cut.
const ASIDE_TEXTS: usize = 3;
const ASIDE_BYTES: usize = 1000;
const ADDRESSES: usize = 10;
pub const NOT_TRUSTED: &str =
    "Not shown, as the author is not known to be trusted (leave these to your person)";

static HTML_COMMENT: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?s)<!--.*?(?:-->|\z)").ok());
/// Code comes first and is the only group, so replacing each match with `$1` keeps the comments in it.
static CODE_OR_HTML_COMMENT: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?ms)(^ *```.*?^ *```|`[^`\n]*`)|<!--.*?(?:-->|\z)").ok());

/// A remark's text, without what no reader has seen and its author may not mean. Bots keep pages of their
/// state in HTML comments, and GitHub's "Quote reply" copies those of a stranger.
fn visible_text(remark: &Remark) -> String {
    let without = |comments: &Option<Regex>, text: &str| {
        let rest = comments
            .as_ref()
            .map(|comments| comments.replace_all(text, "$1"));
        rest.unwrap_or_default().into_owned()
    };
    let text = clean(&remark.body);
    let lines = Vec::from_iter(text.lines());
    let is_quoted = |line: &str| line.trim_start().starts_with('>');
    let parts = lines.chunk_by(|one, next| is_quoted(one) == is_quoted(next));
    let parts = parts.map(|part| match is_quoted(part[0]) {
        true => without(&HTML_COMMENT, &part.join("\n")),
        false => part.join("\n"),
    });
    let text = Vec::from_iter(parts).join("\n");
    match remark.author.is_bot {
        true => without(&CODE_OR_HTML_COMMENT, &text),
        false => text,
    }
}

/// The lines of a remark's text, cut to about `bytes`.
pub fn quoted(remark: &Remark, bytes: usize) -> Vec<String> {
    lines_up_to(&visible_text(remark), &remark.url, bytes)
}

fn lines_up_to(text: &str, url: &str, bytes: usize) -> Vec<String> {
    let (mut lines, mut left) = (Vec::<String>::new(), bytes);
    for line in indented(text.trim_matches('\n')) {
        if line.is_empty() && lines.last().is_some_and(String::is_empty) {
            continue;
        }
        let taken = size(std::slice::from_ref(&line));
        if taken > left {
            let start = &line[..line.floor_char_boundary(left)];
            lines.push(format!("{start:4} [cut at {bytes} bytes; see {url}]"));
            break;
        }
        left -= taken;
        lines.push(line);
    }
    lines
}

/// Where a thread is, with what a reply to it needs.
pub fn location(thread: &Thread) -> String {
    let line = thread
        .line
        .map(|line| format!(":{line}"))
        .unwrap_or_default();
    let outdated = if thread.is_outdated { "outdated, " } else { "" };
    let first = thread
        .first_comment
        .as_ref()
        .map(|number| format!(", comment {number}"));
    format!(
        "{}{line} ({outdated}thread {}{})",
        thread.path,
        thread.id,
        first.unwrap_or_default()
    )
}

pub fn deed(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Approved => "approved",
        Verdict::ChangesRequested => "requested changes",
        Verdict::Dismissed => "wrote a review that has since been dismissed",
        Verdict::Commented | Verdict::Pending => "reviewed",
    }
}

/// A `feedback` event, in at most `bytes`. `remarks` has any review before its inline comments.
pub fn feedback(remarks: &[&Remark], bytes: usize) -> Vec<String> {
    let (mut comment_bytes, mut shown) = (COMMENT_BYTES, remarks.len());
    let texts = Vec::from_iter(remarks.iter().copied().map(visible_text));
    loop {
        let lines = feedback_within(remarks, &texts[..shown], comment_bytes);
        if size(&lines) <= bytes || shown <= 1 {
            return lines;
        }
        match comment_bytes > SHORTEST_COMMENT_BYTES {
            true => comment_bytes = (comment_bytes * 3 / 4).max(SHORTEST_COMMENT_BYTES),
            false => shown = shown * 9 / 10,
        }
    }
}

/// Shows the first of `remarks`, whose visible texts are `texts`, and counts the rest.
fn feedback_within(remarks: &[&Remark], texts: &[String], comment_bytes: usize) -> Vec<String> {
    let Some(first) = remarks.first() else {
        return Vec::new();
    };
    let deed = match first.verdict() {
        Some(verdict) => deed(verdict),
        None if first.is_reply() => "replied",
        None => "commented",
    };
    let mut lines = vec![
        format!("{} {deed}. {}", first.author, mark_reminder()),
        first.url.clone(),
    ];
    for (remark, text) in remarks.iter().zip(texts) {
        lines.extend(remark.thread().map(location));
        let bytes = remark.thread().map_or(COMMENT_BYTES, |_| comment_bytes);
        lines.extend(lines_up_to(text, &remark.url, bytes));
    }
    let shown = texts.len();
    if let Some(next) = remarks.get(shown) {
        lines.push(format!(
            "And {}, from {} on.",
            count(remarks.len() - shown, "more inline comment"),
            next.url
        ));
    }
    lines
}

/// What rides along with an event. Of each kind, the newest are given and the rest are counted.
pub fn asides(asides: &Asides) -> Vec<String> {
    let mut texts = asides.texts.clone();
    texts.sort_by_key(|remark| remark.edited.unwrap_or(remark.published));
    let (earlier, newest) = texts.split_at(texts.len().saturating_sub(ASIDE_TEXTS));
    let mut lines = Vec::new();
    for remark in newest {
        let deed = if remark.edited.is_some() {
            "edited"
        } else {
            "wrote"
        };
        lines.push(format!("Meanwhile {} {deed} {}", remark.author, remark.url));
        lines.extend(quoted(remark, ASIDE_BYTES));
    }
    lines.extend(addresses("Also new or edited", earlier));
    lines.extend(addresses(NOT_TRUSTED, &asides.strangers));
    lines.extend(addresses(
        "Held back, to prevent a loop (your person has been told)",
        &asides.held,
    ));
    lines
}

pub fn addresses(heading: &str, remarks: &[&Remark]) -> Option<String> {
    let (earlier, newest) = remarks.split_at(remarks.len().saturating_sub(ADDRESSES));
    let urls = Vec::from_iter(newest.iter().map(|remark| remark.url.as_str())).join(" ");
    let more = if earlier.is_empty() {
        String::new()
    } else {
        format!(" and {} more", earlier.len())
    };
    (!remarks.is_empty()).then(|| format!("{heading}: {urls}{more}"))
}
