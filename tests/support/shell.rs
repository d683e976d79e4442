//! Runs shell scripts as one user, on this machine or in the test bed, with helpers for Stib's
//! verbs. Tests drive the real programs through a [`Shell`].

use std::fmt::Debug;
use std::io::Write;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::Value;

/// How long [`eventually`] polls before it fails the test. A passing test never waits this long.
pub const WAIT_TIMEOUT: Duration = Duration::from_secs(90);

/// The bounds of the pause between two polls. Most probes start processes, so the pause grows with
/// the time waited, and a long wait leaves the cores to the other tests.
const SHORTEST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// Polls until `probe` gives `Ok`.
#[track_caller]
pub fn eventually<T, E: Debug>(mut probe: impl FnMut() -> Result<T, E>) -> T {
    let started = Instant::now();
    loop {
        match probe() {
            Ok(found) => return found,
            Err(last) if started.elapsed() > WAIT_TIMEOUT => {
                panic!("it never happened; last seen: {last:?}")
            }
            Err(_) => sleep((started.elapsed() / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)),
        }
    }
}

pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Shell code that holds a command until the test makes the file `~/NAME`.
pub fn until_file(name: &str) -> String {
    format!("until [ -e ~/{name} ]; do sleep 0.02; done")
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

/// The lines of output in a follow-up.
pub fn data_lines(follow_up: &str) -> Vec<&str> {
    follow_up
        .lines()
        .filter_map(|line| line.strip_prefix("| "))
        .collect()
}

/// Stib's own notices in a follow-up.
pub fn notices(follow_up: &str) -> Vec<&str> {
    follow_up
        .lines()
        .filter_map(|line| line.strip_prefix("! "))
        .collect()
}

#[derive(Debug)]
pub struct RunResult {
    pub code: i32,
    pub out: String,
    pub err: String,
}

#[derive(Debug, Clone)]
pub struct Shell {
    /// The command line that takes a script as its last argument.
    pub prefix: Vec<String>,
    /// Shell code to run before each script.
    pub prelude: String,
}

impl Shell {
    pub fn command(&self, script: &str) -> Command {
        let mut command = Command::new(&self.prefix[0]);
        command
            .args(&self.prefix[1..])
            .arg(format!("{}\n{script}", self.prelude));
        command
    }

    /// A copy of this shell that also runs `prelude` before each script.
    pub fn with_prelude(&self, prelude: &str) -> Self {
        let prelude = format!("{}\n{prelude}", self.prelude);
        Self {
            prelude,
            ..self.clone()
        }
    }

    pub fn run_with_input(&self, script: &str, input: &[u8]) -> RunResult {
        let mut command = self.command(script);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let _ = child.stdin.take().unwrap().write_all(input);
        let output = child.wait_with_output().unwrap();
        RunResult {
            code: output.status.code().unwrap_or(-1),
            out: String::from_utf8_lossy(&output.stdout).into(),
            err: String::from_utf8_lossy(&output.stderr).into(),
        }
    }

    pub fn try_run(&self, script: &str) -> RunResult {
        self.run_with_input(script, b"")
    }

    /// Runs `script`, checks that it succeeds, and returns its stdout without trailing whitespace.
    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        let ran = self.try_run(script);
        assert_eq!(ran.code, 0, "{script}\n{}{}", ran.out, ran.err);
        ran.out.trim_end().into()
    }

    /// Replaces a file atomically, so that no reader sees half of it.
    #[track_caller]
    pub fn write(&self, path: &str, text: &str) {
        let script =
            format!("mkdir -p \"$(dirname {path})\" && cat >{path}.new && mv {path}.new {path}");
        let ran = self.run_with_input(&script, text.as_bytes());
        assert_eq!(ran.code, 0, "{ran:?}");
    }

    /// Waits until `script` succeeds.
    #[track_caller]
    pub fn until(&self, script: &str) -> String {
        eventually(|| match self.try_run(script) {
            RunResult { code: 0, out, .. } => Ok(out.trim_end().to_owned()),
            failed => Err((script, failed)),
        })
    }

    /// Runs `stib --json` with `arguments`, checks that it succeeds, and returns the reply's
    /// `data`.
    #[track_caller]
    pub fn stib(&self, arguments: &str) -> Value {
        let printed: Value =
            serde_json::from_str(&self.run(&format!("stib --json {arguments}"))).unwrap();
        printed["data"].clone()
    }

    /// Checks that a verb exits 1 with this code, and returns its message.
    #[track_caller]
    pub fn refused(&self, arguments: &str, code: &str) -> String {
        let ran = self.try_run(&format!("stib --json {arguments}"));
        let printed: Value = serde_json::from_str(&ran.out).unwrap_or_default();
        assert_eq!(
            (ran.code, printed["error"]["code"].as_str()),
            (1, Some(code)),
            "{arguments}: {ran:?}"
        );
        printed["error"]["message"].as_str().unwrap().into()
    }

    /// Repeats a verb until `holds` accepts its `data`, and returns that.
    #[track_caller]
    pub fn until_stib(&self, arguments: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(|| match self.stib(arguments) {
            data if holds(&data) => Ok(data),
            data => Err(data.to_string()),
        })
    }

    /// Starts a card whose script agent (`agent.sh`) runs the shell code `code`, and returns its
    /// id. `options` go to `stib run`.
    #[track_caller]
    pub fn start_with(&self, code: &str, options: &str) -> i64 {
        let arguments = format!(
            "run {} {options} --agent command -- sh \"$SUPPORT/agent.sh\"",
            quote(code)
        );
        self.stib(&arguments)["id"].as_i64().unwrap()
    }

    #[track_caller]
    pub fn start(&self, code: &str) -> i64 {
        self.start_with(code, "")
    }

    /// Makes a card with the script agent and no first turn, and returns its id.
    #[track_caller]
    pub fn idle_card(&self) -> i64 {
        self.stib("run --agent command -- sh \"$SUPPORT/agent.sh\"")["id"]
            .as_i64()
            .unwrap()
    }

    #[track_caller]
    pub fn card(&self, card: i64) -> Value {
        self.stib(&format!("cards get {card}"))
    }

    #[track_caller]
    pub fn until_card(&self, card: i64, holds: impl Fn(&Value) -> bool) -> Value {
        self.until_stib(&format!("cards get {card}"), holds)
    }

    /// Waits until the card has nothing queued and no process.
    #[track_caller]
    pub fn until_quiet(&self, card: i64) -> Value {
        self.until_card(card, |card| {
            card["settled"] == true && card["live"] == false && card["queuedEvents"] == 0
        })
    }

    #[track_caller]
    pub fn wait(&self, card: i64, until: &str) -> Value {
        self.stib(&format!("wait {card} --until {until} --timeout 90s"))
    }

    /// Makes the card's script agent run `code` in a turn of its own, and returns what `code`
    /// printed.
    #[track_caller]
    pub fn as_agent(&self, card: i64, code: &str) -> String {
        self.stib(&format!(
            "send {card} {}",
            quote(&format!("{{ {code}\n}} >~/said.{card} 2>&1; true"))
        ));
        self.wait(card, "stopped");
        self.run(&format!("cat ~/said.{card}"))
    }

    /// Arms a monitor as a person, whether or not its first run succeeds, and returns the reply's
    /// `data`. The interval is 24 hours unless `options` give another.
    #[track_caller]
    pub fn monitor(&self, card: i64, command: &str, options: &str) -> Value {
        let interval = if options.contains("--interval") {
            ""
        } else {
            "--interval 24h"
        };
        let script = format!(
            "stib --json monitor add --card {card} --allow-unsandboxed --cmd {} {interval} {options}",
            quote(command)
        );
        let ran = self.try_run(&script);
        assert!([0, 4].contains(&ran.code), "{ran:?}");
        serde_json::from_str::<Value>(&ran.out).unwrap()["data"].clone()
    }

    /// Starts a job as a person, and returns its id.
    #[track_caller]
    pub fn job(&self, card: i64, command: &str, options: &str) -> i64 {
        let started = self.stib(&format!(
            "job start --card {card} --allow-unsandboxed --cmd {} {options}",
            quote(command)
        ));
        assert_eq!(started["armed"], true, "{started}");
        started["id"].as_i64().unwrap()
    }

    /// Waits until the card is done, and returns all of its follow-ups.
    #[track_caller]
    pub fn heard_when_done(&self, card: i64) -> String {
        assert_eq!(self.wait(card, "done")["done"], true);
        self.follow_ups(card).concat()
    }

    /// Waits until the card's follow-ups have `text`, and returns all of them.
    #[track_caller]
    pub fn await_heard(&self, card: i64, text: &str) -> String {
        eventually(|| match self.follow_ups(card).concat() {
            heard if heard.contains(text) => Ok(heard),
            heard => Err((heard, self.try_run(&format!("stib why {card}")).out)),
        })
    }

    /// Arms a card watch as a person, and returns its id.
    #[track_caller]
    pub fn watch(&self, watcher: i64, target: i64, until: &str) -> i64 {
        let arguments = format!("monitor watch-card {target} --card {watcher} --until {until}");
        self.stib(&arguments)["id"].as_i64().unwrap()
    }

    /// Sets this person's notification channels.
    pub fn set_notification_channels(&self, channels: &str) {
        let settings = format!("[notifications]\n{channels}\n");
        self.write("~/.config/stib/config.toml", &settings);
    }

    /// Waits until a monitor has both started and ended a run after this call.
    #[track_caller]
    pub fn await_fresh_run(&self, monitor: &Value) {
        let (show, now) = (format!("monitor show {monitor}"), jiff::Timestamp::now());
        let started = |shown: &Value| {
            shown["lastRun"]["startedAt"]
                .as_str()
                .map(|at| at.parse().unwrap())
        };
        self.until_stib(&show, |shown| started(shown) > Some(now));
    }

    /// The follow-ups that the card's script agent has been given.
    pub fn follow_ups(&self, card: i64) -> Vec<String> {
        let inbox = self.try_run(&format!("cat ~/inbox.{card}")).out;
        let whole = inbox
            .split_inclusive('\0')
            .filter_map(|message| message.strip_suffix('\0'));
        whole
            .filter(|message| message.starts_with("<stib-follow-up"))
            .map(String::from)
            .collect()
    }

    #[track_caller]
    pub fn await_follow_ups(&self, card: i64, count: usize) -> Vec<String> {
        eventually(|| match self.follow_ups(card) {
            enough if enough.len() >= count => Ok(enough),
            few => Err((few, self.try_run(&format!("stib why {card}")).out)),
        })
    }

    /// Waits until `tree.sh` has listed its processes under `name`, and returns their pids.
    #[track_caller]
    pub fn await_process_tree(&self, name: &str) -> String {
        self.until(&format!("cat ~/{name}")).replace('\n', " ")
    }

    /// Counts the processes in `pids` that still run. Zombies do not count.
    pub fn count_alive(&self, pids: &str) -> usize {
        let states = self
            .try_run(&format!("for pid in {pids}; do cat /proc/$pid/stat; done"))
            .out;
        states.lines().filter(|stat| !stat.contains(") Z ")).count()
    }

    #[track_caller]
    pub fn until_dead(&self, pids: &str) {
        eventually(|| (self.count_alive(pids) == 0).then_some(()).ok_or(pids));
    }
}
