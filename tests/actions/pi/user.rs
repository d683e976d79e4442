//! A test user who has real Pi with Stib's package installed, and a mock model.

use std::ops::Deref;

use serde_json::Value;

use crate::actions::user::GitHubUser;
use crate::support::agents::real::RealAgent;
use crate::support::mocks::model::MockModel;
use crate::support::shell::eventually;

/// Starts Pi with the extension `probe.ts`, which records events in the home folder.
pub const COMMAND: &str = concat!(
    "PI_OFFLINE=1 PI_TELEMETRY=0 pi -e '",
    env!("CARGO_MANIFEST_DIR"),
    "/tests/actions/pi/probe.ts'"
);
/// Text that appears only in a watch's report.
pub const REPORT: &str = "automatic report from a GitHub Actions watch";

pub struct PiUser {
    pub model: MockModel,
    user: GitHubUser,
}

/// The prompt that makes the mock model call the tool named `github_actions_watch` plus `suffix`.
pub fn call(suffix: &str, arguments: Value) -> String {
    format!("TOOL: github_actions_watch{suffix} {arguments}")
}

impl PiUser {
    pub fn install(user: GitHubUser) -> Self {
        let model = MockModel::start(&user, 0);
        RealAgent::Pi.set_up(&user, &model);
        user.run("PI_OFFLINE=1 PI_TELEMETRY=0 pi install \"$SUPPORT/../../packaging/pi\"");
        Self { model, user }
    }

    fn json_lines(&self, files: &str) -> Vec<Value> {
        let text = self.try_run(&format!("cat {files}")).out;
        text.lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }

    /// The package's `settled` events, as `probe.ts` has recorded them.
    pub fn events(&self) -> Vec<Value> {
        self.json_lines("~/events")
    }

    /// The package's final cards and hidden messages, in all saved sessions.
    pub fn entries(&self) -> Vec<Value> {
        let mut entries = self.json_lines("~/.pi/agent/sessions/*/*.jsonl");
        assert!(!entries.is_empty());
        entries.retain(|entry| entry["customType"].is_string());
        entries
    }

    /// The hidden messages that have reached the model.
    pub fn reports(&self) -> Vec<Value> {
        self.model.requests_with(REPORT)
    }

    #[track_caller]
    pub fn await_starts(&self, count: usize) -> Vec<Value> {
        eventually(|| {
            Some(self.json_lines("~/starts"))
                .filter(|starts| starts.len() >= count)
                .ok_or("too few session starts")
        })
    }

    /// Checks that a cancelled watch left no process, event, session entry or report.
    #[track_caller]
    pub fn assert_nothing_reported(&self) {
        assert_eq!(self.watchers(), [""; 0]);
        assert_eq!(
            (self.events(), self.entries(), self.reports()),
            (vec![], vec![], vec![])
        );
    }
}

impl Deref for PiUser {
    type Target = GitHubUser;

    fn deref(&self) -> &GitHubUser {
        &self.user
    }
}
