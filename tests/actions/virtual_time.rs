//! A world on virtual time for the real watch. Its requests reach the mock directly, or through a
//! real `gh`.

use std::io::Write;
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use stib::actions::checkout::Checkout;
use stib::actions::client::Client;
use stib::actions::gh::Gh;
use stib::actions::gh_output::Beheader;
use stib::actions::machine::{Attendant, await_readable};
use stib::actions::pace::Patience;
use stib::actions::record::{Progress, Record, Watcher};
use stib::actions::report;
use stib::actions::resolve::{Problem, resolve};
use stib::actions::settings::Settings;
use stib::actions::storage::LogHome;
use stib::actions::target::{Input, Target};
use stib::actions::verdict::Verdict;
use stib::actions::watch::follow;
use stib::actions::world::{Fault, Head, Request, Stopped, World};
use stib::model::time::{DAY, Moment, Now};

use crate::support::mocks::github::{ENTERPRISE_HOST, GhVersion, MockGitHub};

/// What a request that is never answered may take in real time.
const STALL: Duration = Duration::from_secs(1);

pub struct Simulation {
    pub github: MockGitHub,
    scenario: Value,
    gh: Option<Gh>,
    epoch: Timestamp,
    now: Moment,
    /// The second of the last boot or suspend.
    pub woke_at: Option<u64>,
    /// The watch is stopped when it sleeps past this second.
    pub stop_at: u64,
    pub patience: Patience,
    /// The seconds in which gh cannot read its token, and those in which it uses another account.
    pub locked: Range<u64>,
    pub switched: Range<u64>,
    /// With its second.
    pub shown: Vec<(u64, Progress)>,
}

pub type Stage = Client<Simulation>;

pub fn stage(scenario: Value) -> Stage {
    stage_with(MockGitHub::serve(&scenario), scenario, None)
}

/// For a watch that is kept as a card's is.
pub fn card_stage(scenario: Value) -> Stage {
    let mut stage = stage(scenario);
    stage.world.patience = Patience::Lasting;
    stage
}

pub fn stage_with(github: MockGitHub, scenario: Value, version: Option<GhVersion>) -> Stage {
    let home = github.folder.path();
    github.log_in(&home.join(".config/gh"));
    let gh = version.map(|version| {
        let variables = [
            ("HOME", home.to_str().unwrap()),
            (
                "PATH",
                version.program().parent().unwrap().to_str().unwrap(),
            ),
            ("GH_TELEMETRY", "false"),
            // Each of these would spoil gh's output, if it were passed on.
            ("CLICOLOR_FORCE", "1"),
            ("GH_FORCE_TTY", "1"),
            ("GH_DEBUG", "api"),
        ]
        .map(|(name, value)| (name.to_owned(), value.to_owned()));
        Gh::new(variables.into(), home.into())
    });
    let world = Simulation {
        github,
        scenario,
        gh,
        epoch: Timestamp::now(),
        now: Moment(0),
        woke_at: None,
        stop_at: DAY.as_secs(),
        patience: Patience::Limited,
        locked: 0..0,
        switched: 0..0,
        shown: Vec::new(),
    };
    Client::new(world, Settings::default())
}

impl Simulation {
    pub fn second(&self) -> u64 {
        self.now.0.unsigned_abs() / 1000
    }

    pub fn folder(&self) -> &Path {
        self.github.folder.path()
    }

    fn advance(&mut self, to: Moment) {
        self.now = self.now.max(to);
        self.github.set_clock(self.now.0 as f64 / 1000.0);
    }

    fn is_stalling(&self) -> bool {
        let second = Some(self.second());
        let mut faults = self.scenario["faults"].as_array().into_iter().flatten();
        faults.any(|fault| {
            fault["kind"] == "stall"
                && (fault["from"].as_u64()..fault["until"].as_u64()).contains(&second)
        })
    }

    fn fetch(
        &self,
        host: &str,
        path: &str,
        mut headers: Vec<String>,
        sink: &mut dyn Write,
    ) -> Result<Head, Fault> {
        headers.push(format!("Host: {host}"));
        if !self.locked.contains(&self.second()) {
            headers.push("Authorization: token dummy".into());
        }
        let mut body = Vec::new();
        let mut answer = Beheader::new(&mut body);
        answer.write_all(&self.github.send("GET", path, &headers))?;
        let head = answer.head().ok_or(Fault::Transport("dropped".into()))?;
        if let Some(location) = head.header("location") {
            let uri: http::Uri = location.parse().unwrap();
            return self.fetch(uri.host().unwrap(), uri.path(), Vec::new(), sink);
        }
        sink.write_all(&body)?;
        match head.header("content-length") {
            Some(length) if length != body.len().to_string() => {
                Err(Fault::Transport("cut short".into()))
            }
            _ => Ok(head),
        }
    }
}

struct NeverStops;

impl Attendant for NeverStops {
    fn idle(&mut self, sources: &[BorrowedFd], limit: Duration) -> Result<(), Stopped> {
        await_readable(sources, limit);
        Ok(())
    }

    fn show(&mut self, _: &Progress) {}
}

impl World for Simulation {
    fn now(&self) -> Now {
        Now {
            steady: self.now,
            wall: self.epoch + (self.now - Moment(0)),
        }
    }

    fn awake_for(&mut self) -> Duration {
        let woke_at = self.woke_at.filter(|woke_at| *woke_at <= self.second());
        woke_at.map_or(DAY, |woke_at| Duration::from_secs(self.second() - woke_at))
    }

    fn sleep(&mut self, until: Moment) -> Result<(), Stopped> {
        let stop = Moment(0) + Duration::from_secs(self.stop_at);
        self.advance(until.min(stop));
        if until > stop { Err(Stopped) } else { Ok(()) }
    }

    fn get(&mut self, request: &Request, body: &mut dyn Write) -> Result<Head, Fault> {
        let is_stalling = self.is_stalling();
        let answer = match &mut self.gh {
            Some(gh) if is_stalling => gh.get(
                &Request {
                    timeout: STALL,
                    ..*request
                },
                body,
                &mut NeverStops,
            ),
            Some(gh) => gh.get(request, body, &mut NeverStops),
            None if is_stalling => Err(Fault::Transport("no answer".into())),
            None => self.fetch(
                request.host,
                &format!("/{}", request.path),
                request.headers(),
                body,
            ),
        };
        if is_stalling {
            self.advance(self.now + request.timeout);
        }
        answer
    }

    fn knows_host(&mut self, host: &str) -> Result<bool, Fault> {
        match &self.gh {
            Some(gh) => gh.knows_host(host, DAY, &mut NeverStops),
            None => Ok(host == ENTERPRISE_HOST),
        }
    }

    fn account(&mut self, _: &str) -> Result<Option<String>, Fault> {
        let is_switched = self.switched.contains(&self.second());
        Ok(Some(if is_switched { "other" } else { "mock-user" }.into()))
    }

    fn show(&mut self, progress: &Progress) {
        self.shown.push((self.second(), progress.clone()));
    }
}

/// Runs git in the stage's folder, which is where targets are resolved.
pub fn git(folder: &Path, arguments: &[&str]) -> String {
    let output = Command::new("git")
        .args([
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.invalid",
        ])
        .args(arguments)
        .envs([
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ("GIT_AUTHOR_DATE", "1700000000 +0000"),
            ("GIT_COMMITTER_DATE", "1700000000 +0000"),
        ])
        .current_dir(folder)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().into()
}

/// Makes a checkout, and returns its HEAD, which is the same each time.
pub fn check_out(folder: &Path, branch: &str, remotes: &[(&str, &str)]) -> String {
    git(folder, &["init", "--quiet", "--initial-branch", branch]);
    git(
        folder,
        &["commit", "--quiet", "--allow-empty", "--message", "Start"],
    );
    for (name, url) in remotes {
        git(folder, &["remote", "add", name, url]);
    }
    git(folder, &["rev-parse", "HEAD"])
}

/// The HEAD that [`check_out`] makes.
pub fn head() -> String {
    check_out(tempfile::tempdir().unwrap().path(), "main", &[])
}

pub fn target(stage: &mut Stage, input: &Value) -> Result<Target, Problem> {
    let folder = stage.world.folder().to_owned();
    resolve(
        &serde_json::from_value(input.clone()).unwrap(),
        &Checkout(&folder),
        "github.com",
        stage,
    )
}

pub struct Played {
    pub world: Simulation,
    pub record: Record,
    pub json: Value,
    pub report: String,
    /// The second of the end.
    pub at: u64,
}

impl Played {
    /// `details.outcome`, or else the terminal state.
    pub fn outcome(&self) -> &str {
        self.json["details"]["outcome"]
            .as_str()
            .or(self.json["terminalState"].as_str())
            .unwrap()
    }

    pub fn end(&self) -> (&str, u64) {
        (self.outcome(), self.at)
    }
}

pub fn finish(mut stage: Stage, input: Value, checkpoint: Option<Verdict>) -> Played {
    let target = target(&mut stage, &input).unwrap();
    let input: Input = serde_json::from_value(input).unwrap();
    let watcher = Watcher {
        watch_id: "actions-1".into(),
        target_key: target.key(),
        input,
        started_at: stage.world.now().wall,
    };
    let logs = LogHome::Lasting {
        state: stage.world.folder().join("state"),
        keep: DAY,
    };
    let ending = follow(&target, checkpoint, stage.world.patience, &logs, &mut stage);
    let record = watcher.record(&ending, stage.world.now().wall);
    Played {
        at: stage.world.second(),
        json: json!(record),
        report: report::report(&record),
        record,
        world: stage.world,
    }
}

/// Plays until second `down`, and goes on from the stored checkpoint at second `up`.
pub fn play_with_restart(input: Value, scenario: Value, (down, up): (u64, u64)) -> [Played; 2] {
    let (mut before, mut after) = (card_stage(scenario.clone()), card_stage(scenario));
    after.world.epoch = before.world.epoch;
    before.world.stop_at = down;
    let stopped = finish(before, input.clone(), None);
    let stored = json!(stopped.world.shown.last().unwrap().1.checkpoint);
    after.world.advance(Moment(0) + Duration::from_secs(up));
    [
        stopped,
        finish(after, input, serde_json::from_value(stored).unwrap()),
    ]
}

pub fn on_run() -> Value {
    json!({"repo": "acme/widgets", "run": "101"})
}

pub fn on_main() -> Value {
    json!({"repo": "acme/widgets", "branch": "main"})
}

pub fn play(input: Value, scenario: Value) -> Played {
    finish(stage(scenario), input, None)
}
