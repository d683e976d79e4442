//! A test user with a git checkout, a standalone daemon, and a real `gh` that is logged in to the
//! mock GitHub.

use std::ops::Deref;

use serde_json::{Value, json};

use crate::actions::virtual_time::{check_out, head};
use crate::support::mocks::github::{GhVersion, MockGitHub, failing_run};
use crate::support::mocks::model::tools;
use crate::support::shell::{Shell, eventually};
use crate::support::standalone::Standalone;
use crate::support::terminal::Terminal;

/// Text that identifies a poller's command line.
pub const POLLER: &str = "/stib-worker-full";

const SHORT_INTERVALS: &str = "
fast_interval = '200ms'
slow_interval = '200ms'
failure_grace = '100ms'
wake_grace = '0s'
";

pub struct GitHubUser {
    shell: Shell,
    pub daemon: Standalone,
    pub github: MockGitHub,
}

/// The checkout's commit has run 101, which fails at second 50. Runs 102 to 104, of another commit,
/// pass at second 100.
pub fn usual_scenario() -> Value {
    let passing = (102..=104).map(|id| {
        crate::support::mocks::github::run(
            id,
            "Nightly",
            crate::support::mocks::github::ends(100, "success"),
        )
    });
    json!({"runs": passing.chain([failing_run(&head())]).collect::<Vec<_>>()})
}

impl GitHubUser {
    pub fn usual() -> Self {
        Self::new(GhVersion::New, &usual_scenario())
    }

    pub fn new(version: GhVersion, scenario: &Value) -> Self {
        Self::with_mock(version, MockGitHub::serve(scenario))
    }

    pub fn with_mock(version: GhVersion, github: MockGitHub) -> Self {
        let daemon = Standalone::new();
        github.log_in(&daemon.home.join(".config/gh"));
        check_out(
            &daemon.home.join("app"),
            "main",
            &[("origin", "https://github.com/acme/widgets.git")],
        );
        daemon.run(&format!(
            "mkdir ~/bin ~/tmp && ln -s {} ~/bin/gh",
            version.program().display()
        ));
        daemon.write("~/.config/stib/actions.toml", SHORT_INTERVALS);
        daemon.write("~/.config/stib/env", "GH_TELEMETRY=false\n");
        let shell = daemon.with_prelude(&format!(
            "export PATH=~/bin:{}/bin:$PATH GH_TELEMETRY=false TMPDIR=~/tmp LANG=C.UTF-8",
            tools().display()
        ));
        Self {
            shell,
            daemon,
            github,
        }
    }

    /// The pid and command line of each of this user's processes that belong to a watch: `gh`,
    /// pollers and `stib actions`.
    pub fn watchers(&self) -> Vec<String> {
        let home = format!("HOME={}\0", self.daemon.home.display());
        let read = |pid: i32, file: &str| {
            String::from_utf8_lossy(
                &std::fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default(),
            )
            .into_owned()
        };
        stib::sys::process::all()
            .filter(|stat| read(stat.id.pid, "environ").contains(&home))
            .map(|stat| {
                format!(
                    "{} {}",
                    stat.id.pid,
                    read(stat.id.pid, "cmdline").replace('\0', " ")
                )
            })
            .filter(|line| {
                [
                    " gh api ",
                    "/stib-worker",
                    POLLER,
                    " stib --json actions ",
                    " stib actions ",
                ]
                .iter()
                .any(|sign| line.contains(sign))
            })
            .collect()
    }

    #[track_caller]
    pub fn await_watcher(&self, sign: &str) -> String {
        let found = eventually(|| {
            self.watchers()
                .into_iter()
                .find(|line| line.contains(sign))
                .ok_or_else(|| self.watchers())
        });
        found.split(' ').next().unwrap().into()
    }

    #[track_caller]
    pub fn await_no_watchers(&self) {
        eventually(|| {
            Some(self.watchers())
                .filter(|left| !left.is_empty())
                .map_or(Ok(()), Err)
        });
    }

    /// Waits until the mock has had a request that is never answered.
    pub fn await_stall(&self) {
        eventually(|| {
            self.github
                .requests()
                .iter()
                .any(|request| request["fault"] == "stall")
                .then_some(())
                .ok_or("no stall")
        });
    }

    pub fn terminal(&self, script: &str) -> Terminal {
        Terminal::open(&self.shell, (100, 70), script)
    }
}

impl Deref for GitHubUser {
    type Target = Shell;

    fn deref(&self) -> &Shell {
        &self.shell
    }
}
