//! The failed jobs' part of a report, and how it is shortened to fit.

use super::failed_log::FailedLog;
use crate::excerpt::GAP;
use crate::model::text::{clean_line, count, cut};
use crate::sources::github::actions::record::Details;
use crate::sources::github::actions::target::LONGEST_TAIL;

/// With fewer lines, a tail or a cause explains nothing.
const SHORTEST_TAIL: usize = 3;
const SHORTEST_CAUSE: usize = 12;

/// Limits on how much of the logs a report includes.
#[derive(Debug, Clone, Copy)]
pub struct LogLimits {
    tail: usize,
    /// The lines of each excerpt before its tail.
    cause: usize,
    jobs: usize,
}

impl LogLimits {
    pub const ALL: Self = Self {
        tail: LONGEST_TAIL,
        cause: usize::MAX,
        jobs: usize::MAX,
    };

    /// Returns a slightly smaller budget, or `None` if nothing is left to cut. Tails are cut first,
    /// then the jobs that repeat another's cause, then the ends of the causes, and then whole jobs.
    pub fn less(mut self, details: &Details) -> Option<Self> {
        let logs = all_logs(details);
        let distinct = (0..logs.len())
            .filter(|index| !repeats(&logs, *index))
            .count();
        let causes = logs.iter().map(|(log, _)| log.excerpt_with(0).len());
        self.cause = self.cause.min(causes.max().unwrap_or(0));
        self.jobs = self.jobs.min(logs.len());
        let shrink = |size: usize, least: usize| (size * 7 / 8).max(least);
        if self.tail > SHORTEST_TAIL {
            self.tail = shrink(self.tail, SHORTEST_TAIL);
        } else if self.jobs > distinct {
            self.jobs = shrink(self.jobs, distinct);
        } else if self.cause > SHORTEST_CAUSE {
            self.cause = shrink(self.cause, SHORTEST_CAUSE);
        } else if self.jobs > 0 {
            self.jobs = shrink(self.jobs, 0);
        } else {
            return None;
        }
        Some(self)
    }

    fn excerpt(self, log: &FailedLog) -> Vec<String> {
        let mut lines = log.excerpt_with(self.tail);
        let before_tail = lines.len() - log.last_lines(self.tail).len();
        if before_tail > self.cause {
            lines.splice(self.cause..before_tail, [GAP.to_owned()]);
        }
        lines
    }
}

/// Every failed log, each with whether it is from an earlier attempt.
pub fn all_logs(details: &Details) -> Vec<(&FailedLog, bool)> {
    let current = details.failed_logs.iter().map(|log| (log, false));
    current
        .chain(details.earlier_logs.iter().map(|log| (log, true)))
        .collect()
}

/// Whether a job before this one failed in the same words, as in a matrix.
fn repeats(logs: &[(&FailedLog, bool)], index: usize) -> bool {
    let words = |(log, _): &(&FailedLog, bool)| log.excerpt_with(SHORTEST_TAIL);
    let own = words(&logs[index]);
    logs[..index].iter().any(|other| words(other) == own)
}

pub fn log_lines(details: &Details, limits: LogLimits) -> Vec<String> {
    let logs = all_logs(details);
    let mut order: Vec<usize> = (0..logs.len()).collect();
    if logs.len() > limits.jobs {
        order.sort_by_cached_key(|index| repeats(&logs, *index));
    }
    let (shown, rest) = order.split_at(limits.jobs.min(logs.len()));
    let mut lines = Vec::new();
    for (log, is_earlier) in shown.iter().map(|index| logs[*index]) {
        lines.extend([String::new(), heading(log, is_earlier), log.url.clone()]);
        lines.extend(
            log.path
                .iter()
                .map(|path| format!("Whole log: {}", clean_line(&path.to_string_lossy()))),
        );
        lines.extend(missing_log_note(log));
        lines.extend(limits.excerpt(log).iter().map(|line| format!("    {line}")));
    }
    if !rest.is_empty() {
        let names: Vec<&str> = rest.iter().map(|index| &*logs[*index].0.job).collect();
        let list = format!(
            "And {}: {}",
            count(rest.len(), "more job"),
            names.join(", ")
        );
        lines.extend([String::new(), cut(list, 2000)]);
    }
    lines
}

pub fn heading(log: &FailedLog, is_earlier: bool) -> String {
    let what = match log.conclusion.as_deref() {
        Some("cancelled") => "was cancelled",
        Some("timed_out") => "timed out",
        _ => "failed",
    };
    let step = log
        .step
        .as_ref()
        .map(|step| format!(" in step \"{step}\""))
        .unwrap_or_default();
    let when = if is_earlier {
        format!("Earlier, in attempt {}: ", log.attempt)
    } else {
        String::new()
    };
    format!("{when}{} / {} {what}{step}", log.workflow, log.job)
}

/// The note on a missing log or file, if there is one.
pub fn missing_log_note(log: &FailedLog) -> Option<String> {
    let note = log.note.as_ref()?;
    Some(match (log.available, log.tail.is_empty()) {
        (true, _) => format!("Note: {note}."),
        (false, true) => format!("No log: {note}."),
        (false, false) => format!("No log: {note}. Its annotations say:"),
    })
}
