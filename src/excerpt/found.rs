//! The passages that are kept while the output is read: the first and the last few of each kind.

use super::passage::{Line, Passage};
use super::rules::{Kind, Meaning};

const KINDS: usize = Kind::Warning as usize + 1;
/// How many passages of each kind are kept. Half are the first ones, and half the last.
const PASSAGES_PER_KIND: usize = 4;
/// How far a failed test's message may be before the line that names the test.
const LINES_BEFORE_TEST: usize = 40;
/// How far a failed test's message may be after the line that names the test.
const LINES_AFTER_TEST: usize = 100;

#[derive(Clone, Default)]
pub struct Found {
    passages: [Vec<Passage>; KINDS],
    are_errors_tolerated: bool,
}

impl Found {
    /// The passages of one kind, in the order of the output.
    pub fn of(&self, kind: Kind) -> &[Passage] {
        &self.passages[kind as usize]
    }

    pub fn has(&self, kind: Kind) -> bool {
        !self.of(kind).is_empty()
    }

    pub fn has_report(&self) -> bool {
        self.has(Kind::Test) || self.has(Kind::Diagnostic)
    }

    /// Reclassifies the first error in the report on the first failed test as that test's message.
    pub fn kind_in_context(&self, kind: Kind, number: usize) -> Kind {
        let is_in_report =
            matches!(self.of(Kind::Test), [only] if number < only.start + LINES_AFTER_TEST);
        if kind == Kind::Error && is_in_report && !self.has(Kind::Assertion) {
            Kind::Assertion
        } else {
            kind
        }
    }

    /// Whether a sign of failure at this line starts a passage, and is not inside one of the same
    /// kind.
    pub fn wants(&self, kind: Kind, number: usize) -> bool {
        let is_covered = self.of(kind).last().is_some_and(|last| last.covers(number));
        !(is_covered || kind == Kind::Note && self.has(Kind::Test))
    }

    pub fn add(&mut self, kind: Kind, passage: Passage) {
        if kind == Kind::Test && !self.has(Kind::Test) {
            // An assertion long before the first failed test was one that a test expected.
            self.passages[Kind::Assertion as usize]
                .retain(|early| early.start + LINES_BEFORE_TEST > passage.start);
        }
        if kind == Kind::Error && std::mem::take(&mut self.are_errors_tolerated) {
            self.passages[Kind::Error as usize].clear();
        }
        let passages = &mut self.passages[kind as usize];
        if passages.len() == PASSAGES_PER_KIND {
            passages.remove(PASSAGES_PER_KIND / 2);
        }
        passages.push(passage);
    }

    /// Offers the next line to each passage that wants more.
    pub fn extend(&mut self, line: &Line, meaning: Meaning) {
        for passages in &mut self.passages {
            if let Some(passage) = passages.last_mut().filter(|passage| passage.is_open()) {
                passage.extend(line, meaning);
            }
        }
    }

    /// Drops what Go tests have logged, unless a test has failed.
    pub fn forget_notes(&mut self) {
        if !self.has(Kind::Test) {
            self.passages[Kind::Note as usize].clear();
        }
    }

    /// Makes the next error replace the errors so far. With no next one they stay, since they may
    /// be from a task that ran beside the one that passed.
    pub fn tolerate_errors(&mut self) {
        self.are_errors_tolerated = true;
    }
}
