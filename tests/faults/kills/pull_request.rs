//! The part of the kills' load that is a pull request, which gets one comment after another.

use serde_json::{Value, json};

use crate::actions::user::GitHubUser;
use crate::support::load::{Load, SETTINGS};
use crate::support::mocks::github::{GhVersion, MockGitHub};
use crate::support::shell::Shell;
use crate::support::standalone::{Standalone, settings};

/// The mock is slow to serve more.
const COMMENTS: usize = 150;

pub struct PullRequestLoad {
    shell: Shell,
    github: MockGitHub,
    card: i64,
    comments: usize,
}

impl PullRequestLoad {
    /// Also returns the daemon of a user whose `gh` is logged in to the mock.
    pub fn start() -> (Standalone, Self) {
        let comment = |number: usize| {
            let body = json!({number.to_string(): format!("remark-{number}.")});
            json!({"id": 3000 + number, "author": "reviewer-1", "body": body})
        };
        let scenario = json!({
            "pull": {},
            "users": {"reviewer-1": {"permission": "write"}},
            "comments": Value::from_iter((1..=COMMENTS).map(comment)),
        });
        let github = MockGitHub::serve_pull(&std::env::temp_dir(), &scenario);
        let mut user = GitHubUser::with_mock(GhVersion::New, github);
        user.write("~/.config/stib/stibd.toml", &settings(SETTINGS));
        user.write(
            "~/.config/stib/pr.toml",
            "busy_interval = '300ms'\nidle_interval = '300ms'",
        );
        user.daemon.crash_and_restart();
        let (shell, card) = (Shell::clone(&user), user.idle_card());
        user.stib(&format!("pr watch 7 --card {card}"));
        let load = Self {
            shell,
            github: user.github,
            card,
            comments: 0,
        };
        (user.daemon, load)
    }

    /// Posts the next comment, unless that would be ahead of the run's `progress` from 0 to 1.
    pub fn step(&mut self, load: &mut Load, progress: f64) {
        if (self.comments as f64) < progress.min(1.0) * COMMENTS as f64 {
            self.comments += 1;
            self.github.set_clock(self.comments as f64);
            load.owed.insert(format!("remark-{}.", self.comments));
        }
    }

    pub fn follow_ups(&self) -> Vec<String> {
        self.shell.follow_ups(self.card)
    }

    pub fn close(self) {
        self.shell
            .stib(&format!("cancel --all --card {}", self.card));
    }
}
