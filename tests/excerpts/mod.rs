//! The lines that are chosen to explain a failure.
#![allow(clippy::unwrap_used)]

#[allow(dead_code, reason = "the property tests use the rest")]
#[path = "../properties/samples.rs"]
mod seeded;

mod bounds;
mod joining;
mod logs;
mod steps;
mod tools;
