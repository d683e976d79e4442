//! Chooses which passages are shown, and how much of each.

use std::collections::BTreeMap;

use super::found::Found;
use super::passage::{Line, Passage};
use super::rules::Kind::*;

/// The limit for the passages that are most likely to hold the cause.
const MAX_BYTES: usize = 3600;
/// Further passages are added only while the total stays within this limit.
const USUAL_BYTES: usize = 2200;
const ENDING_BYTES: usize = 900;
const ENDING_LINE_BYTES: usize = 400;

/// Returns the lines to show, by number. `ending` has lines to show in any case, last line first.
pub fn choose<'a>(
    found: &Found,
    ending: impl Iterator<Item = &'a Line>,
) -> BTreeMap<usize, String> {
    let (likely, further) = ranked(found);
    let mut chosen = Chosen::default();
    for passage in &likely {
        chosen.add(&passage.lines[..1], MAX_BYTES);
    }
    for passage in likely {
        chosen.add(&passage.lines, MAX_BYTES);
    }
    for passage in further {
        if !chosen.repeats(passage) && chosen.bytes + chosen.cost(&passage.lines) <= USUAL_BYTES {
            chosen.add(&passage.lines, USUAL_BYTES);
        }
    }
    let ending: Vec<Line> = ending.map(|line| line.cut(ENDING_LINE_BYTES)).collect();
    chosen.add(&ending, chosen.bytes + ENDING_BYTES);
    chosen.without_empty_edges()
}

/// Returns the passages that are likely to hold the cause, and those that might, each best first.
///
/// A tool's first report explains its later ones. But a script ends at the error that it does not
/// tolerate, so of errors in a common form the last counts for more than the first.
fn ranked(found: &Found) -> (Vec<&Passage>, Vec<&Passage>) {
    let first = |kind| found.of(kind).first();
    let last = |kind| found.of(kind).last();
    let mut likely = vec![
        first(Test),
        first(Assertion),
        first(Diagnostic),
        first(Summary),
    ];
    let mut further = Vec::new();
    if found.has_report() {
        let notes = found.of(Note).iter().filter(|_| found.has(Test));
        likely.push(notes.clone().next());
        let end = last(Test)
            .into_iter()
            .chain(last(Diagnostic))
            .map(|report| report.start)
            .max();
        further.extend(notes);
        further.extend(last(Error).filter(|error| Some(error.start) > end));
        further.extend(found.of(Test).iter().take(2));
        further.extend(found.of(Diagnostic).iter().take(2));
        further.extend(
            [last(Diagnostic), last(Test), last(Summary), first(Verdict)]
                .into_iter()
                .flatten(),
        );
    } else {
        likely.extend([first(Verdict), last(Error), first(Error)]);
        further.extend(found.of(Error).iter().rev().chain(found.of(Summary)));
        further.extend(found.of(Hint).iter().rev().chain(first(Warning)));
    }
    (likely.into_iter().flatten().collect(), further)
}

#[derive(Default)]
struct Chosen {
    lines: BTreeMap<usize, String>,
    bytes: usize,
}

impl Chosen {
    /// The bytes that `lines` would add. Passages overlap, and cut the same line to different
    /// lengths.
    fn cost(&self, lines: &[Line]) -> usize {
        let cost = |line: &Line| match self.lines.get(&line.number) {
            Some(text) => line.text.len().saturating_sub(text.len()),
            None => line.text.len() + 1,
        };
        lines.iter().map(cost).sum()
    }

    /// Whether a passage's first line is already shown elsewhere, as when a summary repeats a
    /// failure.
    fn repeats(&self, passage: &Passage) -> bool {
        let sign = passage.lines[0].text.trim_start();
        let is_same = |(number, text): (&usize, &String)| {
            *number != passage.start && text.trim_start() == sign
        };
        self.lines.iter().any(is_same)
    }

    /// Adds lines, up to the first one that would bring the total above `limit`.
    fn add(&mut self, lines: &[Line], limit: usize) {
        for line in lines {
            let cost = self.cost(std::slice::from_ref(line));
            if self.bytes + cost > limit {
                return;
            }
            if cost > 0 {
                self.bytes += cost;
                self.lines.insert(line.number, line.text.clone());
            }
        }
    }

    /// Drops each empty line that is not between two other chosen lines.
    fn without_empty_edges(mut self) -> BTreeMap<usize, String> {
        let numbers: Vec<usize> = self.lines.keys().copied().collect();
        let mut drop_if_edge = |number: usize, neighbour: usize| {
            if !self.lines.contains_key(&neighbour)
                && self.lines.get(&number).is_some_and(String::is_empty)
            {
                self.lines.remove(&number);
            }
        };
        for &number in &numbers {
            drop_if_edge(number, number.wrapping_sub(1));
        }
        for &number in numbers.iter().rev() {
            drop_if_edge(number, number + 1);
        }
        self.lines
    }
}
