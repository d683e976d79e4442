//! Builds test logs: plain output, and a job's log as GitHub and `gh` serve it.

use stib::excerpt::{Cause, Finder};
use stib::sources::github::actions::logs::excerpt::Excerpt;
use stib::sources::github::actions::runs::Step;

pub const EXIT: &str = "##[error]Process completed with exit code 1.";
const TAIL: usize = 15;

/// Harmless lines, more than an error's context and the last lines can cover.
pub fn filler() -> Vec<String> {
    (0..45)
        .map(|number| format!("item {number} done"))
        .collect()
}

pub fn cause_of(lines: &[String]) -> Cause {
    let mut finder = Finder::default();
    lines.iter().for_each(|line| finder.feed(line));
    finder.finish()
}

pub fn last(lines: &[String]) -> &[String] {
    &lines[lines.len().saturating_sub(TAIL)..]
}

/// The log of one step, with its header. Every line has the timestamp `second`.
pub fn step(second: u32, script: &str, output: &[String]) -> String {
    let header = format!(
        "##[group]Run {script}\n\x1b[36;1m{script}\x1b[0m\nshell: /usr/bin/bash -e {{0}}\n##[endgroup]"
    );
    let lines = header.lines().chain(output.iter().map(String::as_str));
    lines
        .map(|line| format!("2026-01-01T00:00:{second:02}.1234567Z {line}\n"))
        .collect()
}

/// `log` in the columns in which `gh run view --log` prints it for `job`.
pub fn in_columns(job: &str, log: &str) -> String {
    format!("\u{feff}{log}")
        .lines()
        .map(|line| format!("{job}\tUNKNOWN STEP\t{}\n", line.replace('\x1b', "^[")))
        .collect()
}

/// The excerpt of `log`. `second` is when the failed step ran, if that is known.
pub fn excerpt(log: &str, second: Option<u32>) -> String {
    let step = second.map(|second| {
        let time = format!("2026-01-01T00:00:{second:02}Z").parse().ok();
        Step {
            name: "Test".into(),
            started_at: time,
            completed_at: time,
        }
    });
    let mut excerpt = Excerpt::new(step.as_ref());
    excerpt.feed(log.as_bytes());
    let (tail, cause) = excerpt.finish_with_cause();
    cause.with_last(last(&tail)).join("\n")
}
