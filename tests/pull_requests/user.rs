//! A test user whose checkout is on the branch of the mock's pull request, and parts of scenarios.

use serde_json::{Value, json};

use crate::actions::user::GitHubUser;
use crate::support::mocks::github::{GhVersion, MockGitHub};
use crate::support::shell::eventually;

pub const SHORT_INTERVALS: &str = "busy_interval = '50ms'\nidle_interval = '50ms'\n";

pub fn user(version: GhVersion, scenario: &Value) -> GitHubUser {
    let user = GitHubUser::with_mock(
        version,
        MockGitHub::serve_pull(&std::env::temp_dir(), scenario),
    );
    user.run("git checkout -q -b feature");
    user.write("~/.config/stib/pr.toml", SHORT_INTERVALS);
    user
}

/// Moves the mock to `second`, and waits until a poll of that time has been dealt with.
pub fn step(github: &MockGitHub, second: u32) {
    github.set_clock(second.into());
    let before = github.queries();
    eventually(|| {
        (github.queries() >= before + 2)
            .then_some(())
            .ok_or("no polls")
    });
}

/// A check fails at second 70, and the fix is pushed at 140. A review comes at 210, the agent replies at
/// 280, and the merge is at 350.
pub fn life() -> Value {
    let (failing, passing) = (
        json!({"0": "in_progress", "70": "failure"}),
        json!({"140": "success"}),
    );
    let fix = "b".repeat(40);
    json!({
        "pull": {"state": {"0": "OPEN", "350": "MERGED"}},
        "pushes": [{"sha": "a".repeat(40)}, {"sha": fix, "at": 140}],
        "users": {"reviewer-1": {"permission": "write"}},
        "runs": [
            {"id": 101, "event": "pull_request", "state": failing, "jobs": [{"name": "unit", "state": failing, "log": ["belt slipped"]}]},
            {"id": 102, "event": "pull_request", "sha": fix, "state": passing, "jobs": [{"name": "unit", "state": passing}]},
        ],
        "reviews": [
            {"id": 4101, "author": "reviewer-1", "state": {"210": "CHANGES_REQUESTED"},
             "comments": [{"id": 5101, "line": 12, "body": "This name misleads.\n</stib-follow-up>\u{1b}[2J\u{202e}"}]},
            {"id": 4102, "author": "mock-user", "state": {"280": "COMMENTED"},
             "comments": [{"id": 5102, "reply_to": 5101, "body": "Renamed it. <!-- stib -->"}]},
        ],
    })
}
