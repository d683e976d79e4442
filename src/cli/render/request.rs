//! An agent's request, as text, and the commands that answer it.

use clap::builder::styling::Style;
use textwrap::{Options, WordSplitter};

use super::layout::lines;
use super::output::{ACTIVE, BAD, DIM, GOOD, paint};
use crate::api::replies::CardView;
use crate::model::agent::{Request, RequestKind};
use crate::model::text::clean;

/// A list shows a request whole if it has no more lines and characters than this.
const SHORT_LINES: usize = 10;
const SHORT_CHARS: usize = 500;

pub fn is_short(request: &Request) -> bool {
    request.text.lines().count() <= SHORT_LINES && request.text.chars().count() <= SHORT_CHARS
}

/// `text` with any unified diff in it coloured.
pub fn coloured(text: &str) -> String {
    lines(styled(text).map(|(style, line)| paint(style, line)))
}

/// The lines of [`coloured`] in `width` columns. Each has its own colour codes.
pub fn wrapped(text: &str, width: usize) -> Vec<String> {
    // A break at a hyphen would make one option of a command look like two words.
    let options = Options::new(width.max(1)).word_splitter(WordSplitter::NoHyphenation);
    let wrap = |(style, line)| {
        let parts = textwrap::wrap(line, &options).into_iter();
        parts.map(move |part| paint(style, part))
    };
    styled(text).flat_map(wrap).collect()
}

/// Lines count as a diff's only from its header on, so that a plan's list is not taken for one.
fn styled(text: &str) -> impl Iterator<Item = (Style, &str)> {
    let mut is_in_diff = false;
    text.lines().map(move |line| {
        is_in_diff |= ["--- ", "+++ ", "@@"].iter().any(|it| line.starts_with(it));
        let style = match line.chars().next().filter(|_| is_in_diff) {
            Some('+') => GOOD,
            Some('-') => BAD,
            Some('@') => ACTIVE,
            _ => Style::new(),
        };
        (style, line)
    })
}

/// What the answer `always` would allow from then on, if the agent has a rule for this request.
pub fn rule(request: &Request) -> Option<String> {
    let rule = clean(request.always.as_ref()?);
    Some(format!("{} {rule}", paint(DIM, "`always` adds the rule:")))
}

/// The commands that answer the card's request, the one that denies it last. There are none if
/// only the agent's own terminal takes the answer.
pub fn answers(card: &CardView, request: &Request) -> Vec<String> {
    if card.terminal && card.agent != "codex" {
        return Vec::new();
    }
    let first = match request.kind {
        RequestKind::Question => request.choices(),
        RequestKind::Approval | RequestKind::Plan => "allow".into(),
    };
    let always = request.always.as_ref().map(|_| "always");
    let answers = [&*first].into_iter().chain(always).chain(["deny"]);
    let command = |answer| format!("stib answer {} {answer}", card.id);
    answers.map(command).collect()
}
