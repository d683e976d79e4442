//! Runs `mock_github.py` or `mock_pulls.py` with a clock that only the test moves, and builds parts of
//! their scenarios. Those scripts describe the format.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::support::mocks::model::tools;
use crate::support::shell::Shell;

pub const SHA: &str = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";
const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support");
pub const ENTERPRISE_HOST: &str = "git.corp.example";

/// The interpreter behind `python3`. The tests start hundreds of mocks, and a version manager's
/// wrapper would double the time of each start.
static PYTHON: LazyLock<String> = LazyLock::new(|| {
    let arguments = ["-c", "import sys; print(sys.executable, end='')"];
    let output = Command::new("python3").args(arguments).output().unwrap();
    String::from_utf8(output.stdout).unwrap()
});

#[derive(Debug, Clone, Copy)]
pub enum GhVersion {
    Old,
    New,
}

pub const GH_VERSIONS: [GhVersion; 2] = [GhVersion::Old, GhVersion::New];

impl GhVersion {
    pub fn program(self) -> PathBuf {
        tools().join(match self {
            Self::Old => "gh-old/usr/bin/gh",
            Self::New => "gh-new/bin/gh",
        })
    }
}

pub struct MockGitHub {
    server: Child,
    pub folder: tempfile::TempDir,
}

impl MockGitHub {
    pub fn serve(scenario: &Value) -> Self {
        Self::serve_text(&scenario.to_string())
    }

    pub fn serve_text(scenario: &str) -> Self {
        Self::serve_in(&std::env::temp_dir(), scenario)
    }

    /// Starts the mock with its socket in a new folder under `parent`.
    pub fn serve_in(parent: &Path, scenario: &str) -> Self {
        let mut command = Command::new(&*PYTHON);
        command.arg(format!("{SCRIPTS}/mock_github.py"));
        Self::start(command, parent, scenario)
    }

    /// As [`Self::serve_in`], for a scenario with a pull request.
    pub fn serve_pull(parent: &Path, scenario: &Value) -> Self {
        let mut command = Command::new(tools().join("graphql/bin/python"));
        command.args(["-B", &format!("{SCRIPTS}/mock_pulls.py"), "--schema"]);
        command.arg(tools().join("graphql/node_modules/@octokit/graphql-schema/schema.json"));
        Self::start(command, parent, &scenario.to_string())
    }

    fn start(mut command: Command, parent: &Path, scenario: &str) -> Self {
        let folder = tempfile::tempdir_in(parent).unwrap();
        fs::write(folder.path().join("scenario.json"), scenario).unwrap();
        let mut server = command
            .args([
                "scenario.json",
                "--socket",
                "socket",
                "--log",
                "requests",
                "--speed",
                "0",
            ])
            .current_dir(&folder)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut ready = String::new();
        BufReader::new(server.stdout.take().unwrap())
            .read_line(&mut ready)
            .unwrap();
        assert_eq!(ready, "ready\n");
        let github = Self { server, folder };
        github.set_clock(0.0);
        github
    }

    /// Writes to `folder` the configuration of a `gh` that is logged in to this mock.
    pub fn log_in(&self, folder: &Path) {
        fs::create_dir_all(folder).unwrap();
        let socket = self.folder.path().join("socket");
        fs::write(
            folder.join("config.yml"),
            format!("version: \"1\"\nhttp_unix_socket: {}\n", socket.display()),
        )
        .unwrap();
        let login = |host| format!("{host}:\n    user: mock-user\n    oauth_token: dummy\n");
        fs::write(
            folder.join("hosts.yml"),
            login("github.com") + &login(ENTERPRISE_HOST),
        )
        .unwrap();
    }

    /// Logs in the `gh` of a person in the test bed, which has `mounted` at `/mnt/host`. The mock runs
    /// outside the container, so that it survives a reboot.
    pub fn log_in_inside(&self, person: &Shell, mounted: &Path) {
        let folder = self.folder.path();
        self.log_in(folder);
        let opened = Command::new("chmod")
            .args(["-R", "a+rwX"])
            .arg(folder)
            .status();
        assert!(opened.unwrap().success());
        for file in ["config.yml", "hosts.yml"] {
            let text = fs::read_to_string(folder.join(file)).unwrap();
            let inside = text.replace(mounted.to_str().unwrap(), "/mnt/host");
            person.write(&format!("~/.config/gh/{file}"), &inside);
        }
    }

    /// Removes the tokens from the logins in `folder`, as `gh` sees them when its keyring is
    /// locked.
    pub fn lock_keyring(folder: &Path) {
        let file = folder.join("hosts.yml");
        let hosts = fs::read_to_string(&file).unwrap();
        fs::write(file, hosts.replace("    oauth_token: dummy\n", "")).unwrap();
    }

    /// Sends a request, and returns the raw response. `headers` must have a `Host`.
    pub fn send(&self, method: &str, path: &str, headers: &[String], body: &str) -> Vec<u8> {
        let mut stream = UnixStream::connect(self.folder.path().join("socket")).unwrap();
        let request = format!(
            "{method} {path} HTTP/1.1\r\n{}\r\nContent-Length: {}\r\n\r\n{body}",
            headers.join("\r\n"),
            body.len()
        );
        stream.write_all(request.as_bytes()).unwrap();
        let mut answer = Vec::new();
        stream.read_to_end(&mut answer).unwrap();
        answer
    }

    pub fn set_clock(&self, second: f64) {
        self.send(
            "PUT",
            &format!("/_mock/clock?t={second}"),
            &["Host: mock".into()],
            "",
        );
    }

    /// Starts a pull request's mock over, at second 0 and with an empty log.
    pub fn replace_scenario(&self, scenario: &Value) {
        self.send(
            "PUT",
            "/_mock/scenario",
            &["Host: mock".into()],
            &scenario.to_string(),
        );
    }

    /// How many GraphQL requests there have been.
    pub fn queries(&self) -> usize {
        self.request_times("/graphql").len()
    }

    pub fn requests(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.folder.path().join("requests")).unwrap();
        log.lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }

    /// The scenario seconds of the requests whose path ends with `ending`.
    pub fn request_times(&self, ending: &str) -> Vec<u64> {
        let requests = self.requests().into_iter();
        let asked = requests.filter(|request| request["path"].as_str().unwrap().ends_with(ending));
        asked
            .map(|request| request["t"].as_f64().unwrap() as u64)
            .collect()
    }

    /// How many requests have cost quota.
    pub fn quota_used(&self) -> usize {
        self.requests()
            .iter()
            .filter(|request| request["counted"] == true)
            .count()
    }
}

impl Drop for MockGitHub {
    fn drop(&mut self) {
        self.server.kill().unwrap();
        self.server.wait().unwrap();
    }
}

/// A timeline that is in progress until `second`, and then has `conclusion`.
pub fn ends(second: u32, conclusion: &str) -> Value {
    json!({"0": "in_progress", second.to_string(): conclusion})
}

/// A run with one job, `unit`, that has the same timeline as the run.
pub fn run(id: u64, name: &str, state: Value) -> Value {
    json!({"id": id, "name": name, "state": state, "jobs": [{"name": "unit", "state": state, "log": ["belt slipped"]}]})
}

/// A scenario that has only these runs.
pub fn runs(runs: impl Into<Vec<Value>>) -> Value {
    json!({"runs": runs.into()})
}

pub fn with(mut object: Value, key: &str, value: Value) -> Value {
    object[key] = value;
    object
}

/// Run 101 of the commit `sha`. It ends at second 50, when its job `unit` fails with 30 lines of
/// log.
pub fn failing_run(sha: &str) -> Value {
    let log: Vec<String> = (1..=30)
        .map(|number| format!("\x1b[31mgear {number:02}\x1b[0m slipped"))
        .collect();
    json!({"id": 101, "sha": sha, "state": ends(50, "failure"), "jobs": [
        {"name": "lint", "state": ends(10, "success")},
        {"name": "docs", "state": ends(10, "success")},
        {"name": "unit", "state": ends(50, "failure"), "log": log},
    ]})
}
