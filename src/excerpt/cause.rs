//! The lines that were chosen, and how they join the last lines of the output.

use serde::{Deserialize, Serialize};

/// Stands for lines that were left out.
pub const GAP: &str = "[...]";

/// The chosen lines: a few KB at most, whatever the size of the output.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cause {
    /// In the order of the output.
    lines: Vec<Line>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Line {
    /// How many lines of the output follow this one.
    following: usize,
    text: String,
}

impl Cause {
    /// Takes lines in order, numbered from 0, of an output that has `total` lines.
    pub(super) fn new(lines: impl IntoIterator<Item = (usize, String)>, total: usize) -> Self {
        let line = |(number, text): (usize, String)| {
            let following = total.checked_sub(number + 1)?;
            Some(Line { following, text })
        };
        Self {
            lines: lines.into_iter().filter_map(line).collect(),
        }
    }

    /// Appends a `later` cause, from a later part of the same output.
    pub fn followed_by(mut self, later: Self) -> Self {
        let start = later.lines.first().map(|line| line.following);
        self.lines.retain(|line| Some(line.following) > start);
        self.lines.extend(later.lines);
        self
    }

    /// The excerpt: the cause, and then `last_lines`, which must be the end of the same output.
    /// A line of the cause that is among them is shown only there.
    pub fn with_last(&self, last_lines: &[String]) -> Vec<String> {
        let mut excerpt = Vec::new();
        let is_earlier = |line: &&Line| line.following >= last_lines.len();
        let mut earlier = self.lines.iter().filter(is_earlier).peekable();
        while let Some(line) = earlier.next() {
            excerpt.push(line.text.clone());
            let rest = earlier
                .peek()
                .map_or(last_lines.len(), |next| next.following.saturating_add(1));
            if line.following > rest {
                excerpt.push(GAP.to_owned());
            }
        }
        excerpt.extend_from_slice(last_lines);
        excerpt
    }
}
