//! `stib job`, with a standalone daemon.

mod ending;
mod lines;
mod logs;
mod starting;
pub mod survival;

/// The path of the log that a follow-up names.
#[track_caller]
fn log_in(follow_up: &str) -> &str {
    follow_up
        .split_once(". Log: ")
        .unwrap()
        .1
        .lines()
        .next()
        .unwrap()
}
