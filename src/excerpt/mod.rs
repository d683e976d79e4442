//! Picks the lines that explain a failure out of a command's output.
//!
//! The last lines are seldom enough, since most tools print summaries, advice and stack frames
//! after the error. A [`Finder`] reads the output once and gives a [`Cause`] to show before them.

mod cause;
mod choice;
mod finder;
mod found;
mod meaning;
mod passage;
mod pattern;
mod rules;

pub use cause::{Cause, GAP};
pub use finder::Finder;
