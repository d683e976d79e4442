//! Which runs, jobs and log lines are shown, and in what order.

use jiff::Timestamp;

use super::symbols::Symbols;
use super::{Panel, Row, Tone};
use crate::excerpt::GAP;
use crate::model::text::{clean_line, count};
use crate::sources::github::actions::logs::failed_log::FailedLog;
use crate::sources::github::actions::logs::log_report;
use crate::sources::github::actions::record::{Details, Outcome, Record, TerminalState};
use crate::sources::github::actions::report;
use crate::sources::github::actions::runs::{Job, Run, State};

const RUNS_SHOWN: usize = 3;
const SHARED_JOB_LINES: usize = 12;
const FEWEST_JOB_LINES: usize = 3;
const NAMES_IN_A_GROUP: usize = 2;
pub const COLLAPSED_LOG_LINES: usize = 5;

/// How much of the failed jobs' logs a settled watch's panel shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Logs {
    None,
    Collapsed,
    Expanded,
}

/// An active watch, as one of `watches` that share the screen.
pub fn live(details: &Details, watches: usize, symbols: &'static Symbols) -> Panel {
    let job_lines = (SHARED_JOB_LINES / watches.max(1)).max(FEWEST_JOB_LINES);
    let mut rows = run_rows(details, job_lines, symbols);
    if rows.is_empty() {
        rows.push(marked(
            0,
            State::Running,
            "waiting for a run".into(),
            symbols,
        ));
    }
    rows.extend(
        details
            .trouble
            .clone()
            .map(|trouble| note(Tone::Notable, trouble)),
    );
    let has_failure = |run: &Run| {
        run.counts() && (run.state() == State::Failed || run.jobs_in(State::Failed).count() > 0)
    };
    let tone = if details.runs.iter().any(has_failure) {
        Tone::Bad
    } else if details.trouble.is_some() {
        Tone::Notable
    } else {
        Tone::Active
    };
    panel(details, rows, report::tally(details), tone, symbols)
}

pub fn settled(record: &Record, logs: Logs, symbols: &'static Symbols) -> Panel {
    let details = &record.details;
    let mut rows = run_rows(details, SHARED_JOB_LINES, symbols);
    // Stop the spinners, since nothing follows the unfinished runs and jobs any more.
    for row in rows.iter_mut().filter(|row| row.mark.len() > 1) {
        (row.mark, row.tone, row.since_ms) = (symbols.mark(State::Queued), Tone::Dim, None);
    }
    if logs != Logs::None {
        let remarks = report::outcome_note(record)
            .into_iter()
            .chain(report::caveats(details));
        rows.extend(remarks.map(|remark| Row {
            wraps: true,
            ..note(Tone::Notable, remark)
        }));
        rows.extend(log_rows(record, logs));
    }
    let tone = match (record.terminal_state, details.outcome) {
        (TerminalState::Cancelled, _) => Tone::Dim,
        (_, Some(Outcome::Success)) => Tone::Good,
        (_, Some(Outcome::Failure) | None) => Tone::Bad,
        _ => Tone::Notable,
    };
    panel(
        details,
        rows,
        report::result(record.terminal_state, details),
        tone,
        symbols,
    )
}

fn panel(
    details: &Details,
    mut rows: Vec<Row>,
    footer: String,
    tone: Tone,
    symbols: &'static Symbols,
) -> Panel {
    let safe = |text: &str| symbols.legible(&clean_line(text));
    for row in &mut rows {
        (row.text, row.detail) = (safe(&row.text), safe(&row.detail));
    }
    Panel {
        title: format!("{} {}", symbols.logo, safe(&details.target)),
        rows,
        footer,
        tone,
        symbols,
    }
}

fn log_rows(record: &Record, logs: Logs) -> Vec<Row> {
    let is_expanded = logs == Logs::Expanded;
    let jobs = if is_expanded { usize::MAX } else { 1 };
    let mut rows = Vec::new();
    for (log, is_earlier) in log_report::all_logs(&record.details).into_iter().take(jobs) {
        rows.extend([
            Row::default(),
            note(Tone::Bad, log_report::heading(log, is_earlier)),
        ]);
        rows.extend(is_expanded.then(|| note(Tone::Dim, log.url.clone())));
        rows.extend(
            log_report::missing_log_note(log)
                .map(|missing_log_note| note(Tone::Notable, missing_log_note)),
        );
        let lines = match is_expanded {
            true => log.excerpt_with(usize::MAX),
            false => collapsed_excerpt(log),
        };
        rows.extend(lines.into_iter().map(|line| Row {
            depth: 1,
            ..note(Tone::Plain, line)
        }));
    }
    rows.extend(
        record
            .artifact_path
            .iter()
            .map(|folder| note(Tone::Dim, format!("Whole logs: {}", folder.display()))),
    );
    rows.iter_mut().for_each(|row| row.wraps = is_expanded);
    rows
}

/// The last lines if they hold the cause, and else the start of the cause.
fn collapsed_excerpt(log: &FailedLog) -> Vec<String> {
    let mut lines = log.excerpt_with(COLLAPSED_LOG_LINES);
    if lines.len() > COLLAPSED_LOG_LINES {
        lines.retain(|line| !line.trim().is_empty() && line != GAP);
        lines.truncate(COLLAPSED_LOG_LINES);
    }
    lines
}

/// A job line that competes for the limited room.
struct Candidate {
    run: usize,
    state: State,
    /// The position among its run's lines in that state.
    position: usize,
    jobs: usize,
    row: Row,
}

fn run_rows(details: &Details, job_lines: usize, symbols: &Symbols) -> Vec<Row> {
    let mut runs: Vec<&Run> = details.runs.iter().collect();
    runs.sort_by_key(|run| (!run.counts(), run.state()));
    let hidden_runs = runs.split_off(RUNS_SHOWN.min(runs.len())).len();

    let mut lines: Vec<Candidate> = runs
        .iter()
        .enumerate()
        .flat_map(|(index, run)| candidates(index, run, symbols))
        .collect();
    // Failed and running jobs of all runs take turns, so that a matrix cannot crowd out a failure.
    let urgency = |state| match state {
        State::Failed | State::Running | State::Gated => 0,
        State::Passed => 1,
        _ => 2,
    };
    lines.sort_by_key(|line| {
        (
            urgency(line.state),
            line.position,
            line.state != State::Failed,
            line.run,
        )
    });
    let hidden_jobs: usize = lines
        .split_off(job_lines.min(lines.len()))
        .iter()
        .map(|line| line.jobs)
        .sum();
    lines.sort_by_key(|line| (line.state, line.position));

    let mut rows = Vec::new();
    for (index, run) in runs.iter().enumerate() {
        rows.push(run_row(run, details, symbols));
        rows.extend(
            lines
                .iter()
                .filter(|line| line.run == index)
                .map(|line| line.row.clone()),
        );
    }
    let overflow =
        |number, noun| (number > 0).then(|| note(Tone::Dim, format!("+{}", count(number, noun))));
    rows.extend(overflow(hidden_jobs, "more job").map(|row| Row { depth: 1, ..row }));
    rows.extend(overflow(hidden_runs, "more workflow"));
    rows
}

fn candidates(index: usize, run: &Run, symbols: &Symbols) -> Vec<Candidate> {
    let mut jobs: Vec<&Job> = run.known_jobs().filter(|_| run.counts()).collect();
    jobs.sort_by_key(|job| job.state());
    let mut lines = Vec::new();
    for alike in jobs.chunk_by(|one, other| one.state() == other.state()) {
        let state = alike[0].state();
        let line = |position, jobs, row| Candidate {
            run: index,
            state,
            position,
            jobs,
            row,
        };
        if alike.len() > 1 && matches!(state, State::Passed | State::Skipped) {
            let mut names: Vec<String> = alike
                .iter()
                .take(NAMES_IN_A_GROUP)
                .map(|job| job.name.clone())
                .collect();
            names.extend(
                alike
                    .get(NAMES_IN_A_GROUP)
                    .map(|_| format!("+{}", alike.len() - NAMES_IN_A_GROUP)),
            );
            let text = format!("{} {} ({})", alike.len(), state.word(), names.join(", "));
            lines.push(line(0, alike.len(), marked(1, state, text, symbols)));
        } else {
            lines.extend(
                alike
                    .iter()
                    .enumerate()
                    .map(|(position, job)| line(position, 1, job_row(job, symbols))),
            );
        }
    }
    lines
}

fn run_row(run: &Run, details: &Details, symbols: &Symbols) -> Row {
    let mut facts = vec![run.event.clone()];
    facts.extend((run.attempt > 1).then(|| format!("attempt {}", run.attempt)));
    let gate = details
        .gates
        .iter()
        .find(|gate| gate.run == run.id && !gate.environments.is_empty());
    facts.extend(match gate {
        Some(gate) => Some(format!(
            "awaiting approval for {}",
            gate.environments.join(", ")
        )),
        None if run.ignored => Some("does not count".into()),
        None if run.superseded_by.is_some() => Some("replaced by a newer run".into()),
        None => state_in_words(run.state(), run.conclusion.as_deref()),
    });
    let row = Row {
        is_heading: true,
        detail: facts.join(", "),
        ..marked(0, run.state(), run.name.clone(), symbols)
    };
    timed(row, run.state(), run.started_at, run.completed_at)
}

fn job_row(job: &Job, symbols: &Symbols) -> Row {
    let step = job.step.as_ref().map(|step| step.name.clone());
    let detail = state_in_words(job.state(), job.conclusion.as_deref())
        .or(step)
        .unwrap_or_default();
    let row = Row {
        detail,
        ..marked(1, job.state(), job.name.clone(), symbols)
    };
    timed(row, job.state(), job.started_at, job.completed_at)
}

/// The state as a word, or `None` where the mark is enough.
fn state_in_words(state: State, conclusion: Option<&str>) -> Option<String> {
    match state {
        State::Running | State::Passed => None,
        State::Failed => conclusion
            .filter(|word| *word != "failure")
            .map(|word| word.replace('_', " ")),
        state => Some(state.word().into()),
    }
}

fn timed(row: Row, state: State, start: Option<Timestamp>, end: Option<Timestamp>) -> Row {
    let start = start.map(Timestamp::as_millisecond);
    let end = end.map(Timestamp::as_millisecond);
    match state {
        State::Running => Row {
            since_ms: start,
            ..row
        },
        State::Passed | State::Failed | State::Cancelled => Row {
            took_ms: start.zip(end).map(|(start, end)| end - start),
            ..row
        },
        _ => row,
    }
}

fn marked(depth: usize, state: State, text: String, symbols: &Symbols) -> Row {
    let tone = match state {
        State::Running => Tone::Active,
        State::Passed => Tone::Good,
        State::Failed => Tone::Bad,
        State::Gated | State::NeedsApproval | State::Cancelled => Tone::Notable,
        State::Queued | State::Skipped => Tone::Dim,
    };
    Row {
        depth,
        mark: symbols.mark(state),
        ..note(tone, text)
    }
}

fn note(tone: Tone, text: String) -> Row {
    Row {
        tone,
        text,
        ..Row::default()
    }
}
