//! Which of a commit's runs count for its verdict.

use crate::sources::github::actions::runs::{Run, State};

/// Events that start a run on a branch's tip, whatever that commit holds.
const UNRELATED_EVENTS: [&str; 22] = [
    "branch_protection_rule",
    "check_run",
    "check_suite",
    "delete",
    "discussion",
    "discussion_comment",
    "fork",
    "gollum",
    "issue_comment",
    "issues",
    "label",
    "milestone",
    "project",
    "project_card",
    "project_column",
    "public",
    "pull_request_review",
    "pull_request_review_comment",
    "repository_dispatch",
    "schedule",
    "status",
    "watch",
];
/// GitHub's own workflows all have the event `dynamic`. A push starts those with one of these in
/// their path.
const BUILT_IN_CHECKS: [&str; 2] = ["codeql", "pages-build"];
/// Runs of one workflow for these events do the same work, however they are titled.
pub const CODE_EVENTS: [&str; 4] = ["push", "pull_request", "pull_request_target", "merge_group"];

/// Whether something other than the commit started a run. An unknown event is taken to be the commit's.
pub fn is_unrelated(event: &str, path: &str, name: &str) -> bool {
    match event {
        "dynamic" => name == "Scheduled" || !BUILT_IN_CHECKS.iter().any(|own| path.contains(own)),
        _ => UNRELATED_EVENTS.contains(&event),
    }
}

/// Whether `other` has taken the place of `run`, which did not pass. `branch` is the watched one.
pub fn replaces(other: &Run, run: &Run, branch: Option<&str>) -> bool {
    let is_same_workflow =
        (&other.repo, other.workflow_id, &other.event) == (&run.repo, run.workflow_id, &run.event);
    // A skipped run has done none of the work, as when a label that it does not want is added.
    if !is_same_workflow || !is_newer(other, run) || other.state() == State::Skipped {
        return false;
    }
    match run.state() {
        State::Cancelled | State::NeedsApproval => true,
        State::Failed => {
            // A workflow may do other work for a tag or another branch, or with other inputs.
            let has_same_ref = other.branch == run.branch
                || (branch.is_some() && other.branch.as_deref() == branch);
            let has_same_task = CODE_EVENTS.contains(&run.event.as_str()) || other.name == run.name;
            has_same_ref
                && has_same_task
                && !matches!(other.state(), State::Cancelled | State::NeedsApproval)
        }
        _ => false,
    }
}

/// Whether `other` is newer. A rerun keeps its id and gets a new start time, so then the times
/// decide.
fn is_newer(other: &Run, run: &Run) -> bool {
    match other.started_at.zip(run.started_at) {
        Some((its, own)) if other.attempt.max(run.attempt) > 1 => (its, other.id) > (own, run.id),
        _ => other.id > run.id,
    }
}
