//! An event as text.

use super::failures::Failures;
use super::{remarks, short, size};
use crate::model::text::count;
use crate::sources::github::pulls::rules::news::Event;
use crate::sources::github::pulls::snapshot::Snapshot;

/// The lines of `event`, in about `bytes`. `failures` are the checks that it is about, if any.
pub fn event(event: &Event, snapshot: &Snapshot, failures: &Failures, bytes: usize) -> Vec<String> {
    let (head, base) = (short(&snapshot.head), format!("Base: {}", snapshot.base));
    let mut lines = match event {
        Event::Feedback(feedback) => return remarks::feedback(feedback, bytes),
        Event::ChecksFailed(checks) => {
            let others = if snapshot.checks.are_running() {
                ", and others still run"
            } else {
                ""
            };
            vec![format!(
                "{} failed on {head}{others}.",
                count(checks.len(), "check")
            )]
        }
        Event::Conflict => vec![
            "It conflicts with its base. Resolve that, and push.".into(),
            base,
        ],
        Event::Behind => vec![
            "Only being behind its base blocks the merge. Update the branch.".into(),
            base,
        ],
        Event::CheckMissing(names) => {
            let headline = format!(
                "{} did not appear on {head}, which blocks the merge. A filter may have skipped the workflow.",
                count(names.len(), "required check")
            );
            vec![headline, names.join(", ")]
        }
        Event::Dequeued(removal) => {
            let since = if snapshot.is_queued {
                ". It has been queued again"
            } else {
                ", which also turns auto-merge off"
            };
            let reason = Some(removal.reason.as_str()).filter(|reason| !reason.is_empty());
            vec![
                format!("The merge queue threw it out{since}."),
                format!("Reason: {}", reason.unwrap_or("none given")),
            ]
        }
        Event::Pushed(pusher) => vec![format!(
            "{pusher} pushed {head} to its branch. Fetch before you push."
        )],
        Event::Ready => vec![format!(
            "It is ready: checks have passed on {head}, and nothing blocks a merge."
        )],
        Event::Merged => vec!["It was merged.".into()],
        Event::Closed => vec!["It was closed without a merge.".into()],
    };
    lines.extend(failures.lines(bytes.saturating_sub(size(&lines))));
    lines
}
