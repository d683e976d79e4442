//! A test user who runs `stib doctor`, and checks of its report.

use std::ops::Deref;

use serde_json::Value;

use crate::support::shell::Shell;
use crate::support::standalone::Standalone;

/// Runs `stib doctor` with only `~/bin` on PATH, so that it starts none of this machine's agents or
/// `gh`.
const DOCTOR: &str = "stib=$(command -v stib); PATH=~/bin \"$stib\" doctor";

#[derive(Debug)]
pub struct Report {
    pub exit: i32,
    pub checks: Vec<Value>,
}

impl Report {
    #[track_caller]
    pub fn of(person: &Shell) -> Self {
        let ran = person.try_run(&format!("{DOCTOR} --json"));
        let printed: Value = serde_json::from_str(&ran.out).unwrap_or_else(|_| panic!("{ran:?}"));
        assert_eq!(printed["data"]["healthy"], ran.code == 0, "{ran:?}");
        let checks = printed["data"]["checks"].as_array().unwrap().clone();
        for check in &checks {
            let needs_fix = check["status"] == "fault" || check["status"] == "warning";
            let has_fix = check["fix"].as_str().is_some_and(|fix| !fix.is_empty());
            assert_eq!(has_fix, needs_fix, "{check}");
        }
        Self {
            exit: ran.code,
            checks,
        }
    }

    /// Checks that the report has the status and name in `which`, such as `"fault gh"`, with
    /// `message` in its message and `fix` in its fix.
    #[track_caller]
    pub fn has(&self, which: &str, message: &str, fix: &str) -> &Self {
        let text = |check: &Value, key| check[key].as_str().unwrap_or_default().to_owned();
        let is_it = |check: &Value| {
            format!("{} {}", text(check, "status"), text(check, "name")) == which
                && text(check, "message").contains(message)
                && text(check, "fix").contains(fix)
        };
        assert!(self.checks.iter().any(is_it), "{which}: {self:#?}");
        assert!(!which.starts_with("fault") || self.exit != 0);
        self
    }

    #[track_caller]
    pub fn does_not_mention(&self, secret: &str) {
        assert!(!format!("{self:?}").contains(secret), "{self:#?}");
    }
}

pub struct DoctorUser(pub Standalone);

impl DoctorUser {
    pub fn new() -> Self {
        let daemon = Standalone::new();
        daemon.run("mkdir ~/bin");
        Self(daemon)
    }

    #[track_caller]
    pub fn report(&self) -> Report {
        Report::of(self)
    }

    pub fn text(&self) -> String {
        self.try_run(DOCTOR).out
    }

    pub fn write_env_file(&self, variables: &str) {
        self.write("~/.config/stib/env", variables);
        self.run("chmod 600 ~/.config/stib/env");
    }
}

impl Deref for DoctorUser {
    type Target = Shell;

    fn deref(&self) -> &Shell {
        &self.0
    }
}
