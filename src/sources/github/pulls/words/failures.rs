//! Failed checks as text.

use super::{indented, size};
use crate::model::text::{count, cut};
use crate::sources::github::actions::logs::failed_log::FailedLog;
use crate::sources::github::actions::logs::log_report::{LogLimits, log_lines};
use crate::sources::github::actions::record::Details;
use crate::sources::github::pulls::checks::{Check, Origin};

const NAMES_BYTES: usize = 2000;

/// Failed checks, with the excerpts of those that are Actions jobs.
#[derive(Default)]
pub struct Failures {
    pub checks: Vec<Check>,
    pub logs: Vec<FailedLog>,
}

impl Failures {
    /// Each check's excerpt, or else its summary and address, in at most `bytes`.
    pub fn lines(&self, bytes: usize) -> Vec<String> {
        let has_log = |check: &&Check| match check.origin {
            Origin::Job { job: Some(job), .. } => self
                .logs
                .iter()
                .any(|log| log.url.ends_with(&format!("/job/{job}"))),
            _ => false,
        };
        let others: Vec<&Check> = self.checks.iter().filter(|check| !has_log(check)).collect();
        let mut lines = summaries(
            &others,
            if self.logs.is_empty() {
                bytes
            } else {
                bytes / 2
            },
        );
        let details = Details {
            failed_logs: self.logs.clone(),
            ..Details::default()
        };
        let mut limits = LogLimits::ALL;
        while size(&lines) + size(&log_lines(&details, limits)) > bytes
            && let Some(less) = limits.less(&details)
        {
            limits = less;
        }
        // Each excerpt starts with an empty line.
        lines.extend(
            log_lines(&details, limits)
                .into_iter()
                .skip(usize::from(others.is_empty())),
        );
        lines
    }
}

fn summaries(checks: &[&Check], bytes: usize) -> Vec<String> {
    let (mut lines, names_bytes) = (Vec::new(), NAMES_BYTES.min(bytes / 2));
    for (index, check) in checks.iter().enumerate() {
        let own: Vec<String> = [heading(check)]
            .into_iter()
            .chain(indented(&check.summary))
            .collect();
        if size(&lines) + size(&own) + names_bytes > bytes {
            let names = Vec::from_iter(checks[index..].iter().map(|check| check.name.as_str()));
            let rest = format!(
                "And {}: {}",
                count(names.len(), "more check"),
                names.join(", ")
            );
            lines.push(cut(rest, names_bytes.saturating_sub(20)));
            break;
        }
        lines.extend(own);
    }
    lines
}

fn heading(check: &Check) -> String {
    let what = match check.conclusion.as_deref() {
        Some("cancelled" | "stale") => "was cancelled",
        Some("timed_out") => "timed out",
        Some("startup_failure") => "could not start",
        Some("action_required") => "asks for action",
        _ => "failed",
    };
    format!("{} {what} {}", check.name, check.url)
        .trim_end()
        .into()
}
