//! Runs the real code of a watch on virtual time. Its requests reach the mock GitHub directly, or
//! through a real `gh`.

use std::io::Write;
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use stib::model::time::{DAY, Moment, Now};
use stib::sources::github::actions::logs::location::LogLocation;
use stib::sources::github::actions::pace::RetryPolicy;
use stib::sources::github::actions::record::{Progress, Record, WatchInfo};
use stib::sources::github::actions::report;
use stib::sources::github::actions::resolve::resolve;
use stib::sources::github::actions::settings::Settings;
use stib::sources::github::actions::target::{Input, Target};
use stib::sources::github::actions::verdict::Verdict;
use stib::sources::github::actions::watch::{ProgressSink, follow};
use stib::sources::github::backend::{Backend, Head, Media, Query, Request};
use stib::sources::github::checkout::Checkout;
use stib::sources::github::client::Client;
use stib::sources::github::fault::{Fault, Stopped};
use stib::sources::github::gh::{EventLoop, Gh};
use stib::sources::github::gh_output::ResponseSplitter;
use stib::sources::github::problem::Problem;
use stib::sys::descriptors::await_readable;

use crate::support::mocks::github::{ENTERPRISE_HOST, GhVersion, MockGitHub};

/// The real time after which `gh` is stopped when the mock never answers its request.
const STALLED_REQUEST_TIMEOUT: Duration = Duration::from_secs(1);

pub struct VirtualWorld {
    pub github: MockGitHub,
    pub scenario: Value,
    gh: Option<Gh>,
    epoch: Timestamp,
    now: Moment,
    /// The second of the last boot or suspend.
    pub woke_at: Option<u64>,
    /// The watch is stopped when it sleeps past this second.
    pub stop_at: u64,
    pub retry_policy: RetryPolicy,
    /// The seconds in which `gh` cannot read its token.
    pub locked: Range<u64>,
    /// The seconds in which `gh` uses another account.
    pub switched: Range<u64>,
    /// Each progress update of the watch, with the second at which it came.
    pub shown: Vec<(u64, Progress)>,
    /// The test sets the mock's clock itself.
    pub has_own_clock: bool,
}

pub type VirtualClient = Client<VirtualWorld>;

pub fn virtual_client(scenario: Value) -> VirtualClient {
    client_with(MockGitHub::serve(&scenario), scenario, None)
}

/// A client for a card's watch, which retries through errors that would end a blocking watch.
pub fn card_client(scenario: Value) -> VirtualClient {
    let mut client = virtual_client(scenario);
    client.backend.retry_policy = RetryPolicy::UntilGone;
    client
}

pub fn client_with(
    github: MockGitHub,
    scenario: Value,
    version: Option<GhVersion>,
) -> VirtualClient {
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
            // Stib must not pass these variables on, since each would garble `gh`'s output.
            ("CLICOLOR_FORCE", "1"),
            ("GH_FORCE_TTY", "1"),
            ("GH_DEBUG", "api"),
        ]
        .map(|(name, value)| (name.to_owned(), value.to_owned()));
        Gh::new(variables.into(), home.into())
    });
    let world = VirtualWorld {
        github,
        scenario,
        gh,
        epoch: Timestamp::now(),
        now: Moment(0),
        woke_at: None,
        stop_at: DAY.as_secs(),
        retry_policy: RetryPolicy::Limited,
        locked: 0..0,
        switched: 0..0,
        shown: Vec::new(),
        has_own_clock: false,
    };
    Client::new(world, Settings::default().request_timeout)
}

impl VirtualWorld {
    pub fn second(&self) -> u64 {
        self.now.0.unsigned_abs() / 1000
    }

    pub fn folder(&self) -> &Path {
        self.github.folder.path()
    }

    fn advance(&mut self, to: Moment) {
        self.now = self.now.max(to);
        if !self.has_own_clock {
            self.github.set_clock(self.now.0 as f64 / 1000.0);
        }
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
        query: Option<Query>,
        mut headers: Vec<String>,
        sink: &mut dyn Write,
    ) -> Result<Head, Fault> {
        headers.push(format!("Host: {host}"));
        if !self.locked.contains(&self.second()) {
            headers.push("Authorization: token dummy".into());
        }
        let mut body = Vec::new();
        let mut answer = ResponseSplitter::new(&mut body);
        answer.write_all(&match query {
            Some(Query {
                document,
                operation,
                variables,
            }) => {
                let body =
                    json!({"query": document, "operationName": operation, "variables": variables});
                self.github.send("POST", path, &headers, &body.to_string())
            }
            None => self.github.send("GET", path, &headers, ""),
        })?;
        let head = answer.head().ok_or(Fault::Transport("dropped".into()))?;
        if let Some(location) = head.header("location") {
            let uri: http::Uri = location.parse().unwrap();
            return self.fetch(uri.host().unwrap(), uri.path(), None, Vec::new(), sink);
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

/// Lets each call of `gh` run to its end.
struct NeverStops;

impl EventLoop for NeverStops {
    fn idle(&mut self, sources: &[BorrowedFd], limit: Duration) -> Result<(), Stopped> {
        await_readable(sources, limit);
        Ok(())
    }
}

impl Backend for VirtualWorld {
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
                    timeout: STALLED_REQUEST_TIMEOUT,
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
                match request.media {
                    Media::Graph(query) => Some(query),
                    _ => None,
                },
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
}

impl ProgressSink for VirtualWorld {
    fn show(&mut self, progress: &Progress) {
        self.shown.push((self.second(), progress.clone()));
    }
}

/// Runs git in `folder` with a fixed author and date, so that commits have fixed hashes.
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

pub fn target(client: &mut VirtualClient, input: &Value) -> Result<Target, Problem> {
    let folder = client.backend.folder().to_owned();
    resolve(
        &serde_json::from_value(input.clone()).unwrap(),
        &Checkout(&folder),
        "github.com",
        client,
    )
}

pub struct WatchResult {
    pub world: VirtualWorld,
    pub record: Record,
    pub json: Value,
    pub report: String,
    /// The second at which the watch ended.
    pub at: u64,
}

impl WatchResult {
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

/// Runs a watch of `input` to its end, from `checkpoint` if there is one.
pub fn run_watch_with(
    mut client: VirtualClient,
    input: Value,
    checkpoint: Option<Verdict>,
) -> WatchResult {
    let target = target(&mut client, &input).unwrap();
    let input: Input = serde_json::from_value(input).unwrap();
    let watcher = WatchInfo {
        watch_id: "actions-1".into(),
        target_key: target.key(),
        input,
        started_at: client.backend.now().wall,
    };
    let logs = LogLocation::Persistent {
        state: client.backend.folder().join("state"),
        keep: DAY,
    };
    let ending = follow(
        &target,
        checkpoint,
        client.backend.retry_policy,
        Settings::default(),
        &logs,
        &mut client,
    );
    let record = watcher.record(&ending, client.backend.now().wall);
    WatchResult {
        at: client.backend.second(),
        json: json!(record),
        report: report::report(&record),
        record,
        world: client.backend,
    }
}

/// Runs a watch until second `down`, and a second one from its stored checkpoint at second `up`.
pub fn run_watch_with_restart(
    input: Value,
    scenario: Value,
    (down, up): (u64, u64),
) -> [WatchResult; 2] {
    let (mut before, mut after) = (card_client(scenario.clone()), card_client(scenario));
    after.backend.epoch = before.backend.epoch;
    before.backend.stop_at = down;
    let stopped = run_watch_with(before, input.clone(), None);
    let stored = json!(stopped.world.shown.last().unwrap().1.checkpoint);
    after.backend.advance(Moment(0) + Duration::from_secs(up));
    [
        stopped,
        run_watch_with(after, input, serde_json::from_value(stored).unwrap()),
    ]
}

/// The arguments of a watch of run 101.
pub fn on_run() -> Value {
    json!({"repo": "acme/widgets", "run": "101"})
}

/// The arguments of a watch of the branch `main`.
pub fn on_main() -> Value {
    json!({"repo": "acme/widgets", "branch": "main"})
}

pub fn run_watch(input: Value, scenario: Value) -> WatchResult {
    run_watch_with(virtual_client(scenario), input, None)
}
