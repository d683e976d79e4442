//! The rules of a watch, on virtual time.

mod causes;
mod conflicts;
mod logs;
mod outages;
mod polling;
mod relevance;
mod targets;
mod verdicts;
