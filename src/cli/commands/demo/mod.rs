//! `stib demo`: the real daemon and a script agent, in a temporary folder.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::api::calls::{Call, Place, Run};
use crate::api::replies::{CardView, LogPage, OneCard};
use crate::api::waits::{CancelledWaits, WaitPage, WaitView};
use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::output::{BOLD, Output, paint};
use crate::cli::render::{log, wait};
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;
use crate::client::standalone;
use crate::model::agent::{AgentKind, AgentSpec};
use crate::model::card::State;
use crate::sys::paths;

const AGENT: &str = include_str!("agent.sh");
const TESTS: &str = include_str!("tests.sh");
const TIME_LIMIT: Duration = Duration::from_secs(25);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub fn demo(output: Output) -> Outcome {
    // Ctrl-C must not skip the clean-up.
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&interrupted))?;
    }
    let folder = tempfile::Builder::new().prefix("stib-demo-").tempdir()?;
    let home = folder.path().canonicalize()?;
    // An empty file keeps the person's own settings out.
    fs::write(home.join("stibd.toml"), "")?;
    fs::write(home.join("tests.sh"), TESTS)?;
    fs::write(home.join("agent.sh"), AGENT)?;
    let mut demo = Demo {
        output,
        interrupted,
        deadline: Instant::now() + TIME_LIMIT,
        steps: Vec::new(),
        cursor: None,
        daemon: Stibd::start(&home)?,
        home,
    };
    let card = demo.run_steps().inspect_err(|_| demo.cancel_job())?;
    let data = json!({"steps": demo.steps, "reply": card.last_reply});
    drop(demo);
    folder.close()?;
    Ok(Printed::new(data, "\nThat is Stib. The daemon and the folder are gone. Next, in a repository: stib run --help".into()))
}

/// A daemon that ends with the demo.
struct Stibd {
    process: Child,
    connection: Daemon,
}

impl Stibd {
    fn start(home: &Path) -> io::Result<Self> {
        let socket = home.join(paths::SOCKET_FILE);
        let mut command = Command::new(paths::sibling("stibd")?);
        command
            .arg("--config")
            .arg(home.join("stibd.toml"))
            .env("HOME", home);
        let process = standalone::spawn(&mut command, home, &socket)?;
        Ok(Self {
            process,
            connection: Daemon::anonymous(&socket)?,
        })
    }

    fn end(&mut self, signal: Signal) {
        if matches!(self.process.try_wait(), Ok(None))
            && kill_process(Pid::from_child(&self.process), signal).is_ok()
        {
            let _ = self.process.wait();
        }
    }
}

impl Drop for Stibd {
    fn drop(&mut self) {
        self.end(Signal::TERM);
    }
}

struct Demo {
    output: Output,
    interrupted: Arc<AtomicBool>,
    deadline: Instant,
    steps: Vec<String>,
    cursor: Option<u64>,
    daemon: Stibd,
    home: PathBuf,
}

impl Demo {
    fn run_steps(&mut self) -> Result<CardView, Failure> {
        self.step(format!("A daemon runs in {}.", self.home.display()));
        self.step(
            "An agent is asked to run the tests. It starts them as a job, and ends its turn."
                .into(),
        );
        let run = Call::Run(Box::new(self.first_run()?));
        let OneCard { card } = self.daemon.connection.call(&run)?;
        let card = card.id.to_string();
        self.show_until(&card, |card| card.waits == 1 && !card.live)?;

        self.step(
            "The agent's process has exited. The job runs on, and waiting costs no tokens.".into(),
        );
        self.show_job()?;
        self.step(
            "The daemon is killed with SIGKILL, and started again. The job has not noticed.".into(),
        );
        self.daemon.end(Signal::KILL);
        self.daemon = Stibd::start(&self.home)?;
        self.show_job()?;

        self.step("The tests fail. Stib wakes the agent with the lines that say why.".into());
        fs::write(self.home.join("finish"), "")?;
        self.show_until(&card, |card| card.done && !card.live)
    }

    fn first_run(&self) -> io::Result<Run> {
        let programs = paths::sibling("")?;
        Ok(Run {
            prompt: Some("Run the tests, and fix what fails.".into()),
            agent: Some(AgentSpec {
                name: AgentKind::Command.name().into(),
                kind: AgentKind::Command,
                program: "/bin/sh".into(),
                args: vec!["agent.sh".into()],
            }),
            place: Place {
                directory: self.home.clone(),
                ..Place::default()
            },
            environment: [(
                "PATH".into(),
                format!("{}:/usr/bin:/bin", programs.display()),
            )]
            .into(),
            allow_monitors: true,
            automation: true,
            ..Run::default()
        })
    }

    fn step(&mut self, text: String) {
        let gap = if self.steps.is_empty() { "" } else { "\n" };
        self.output.print_text(&format!(
            "{gap}{}",
            paint(BOLD, format!("{}. {text}", self.steps.len() + 1))
        ));
        self.steps.push(text);
    }

    fn waits(&mut self) -> Result<Vec<WaitView>, Failure> {
        let page: WaitPage = self.daemon.connection.call(&Call::GetWaits {
            card: None,
            after: None,
        })?;
        Ok(page.waits)
    }

    /// Shows the job, once its worker has told this daemon of its last line.
    fn show_job(&mut self) -> Result<(), Failure> {
        loop {
            let waits = self.waits()?;
            if waits.iter().any(|wait| wait.status.ends_with("tests")) {
                self.output.print_text(&wait::list_any(&waits));
                return Ok(());
            }
            self.pause()?;
        }
    }

    /// A job would outlive the demo's daemon.
    fn cancel_job(&mut self) {
        let ids = self
            .waits()
            .into_iter()
            .flatten()
            .map(|wait| wait.id)
            .collect();
        // The demo has failed already, and the job also ends by itself when its folder goes.
        let _ = self
            .daemon
            .connection
            .call::<CancelledWaits>(&Call::CancelWaits {
                card: None,
                ids,
                all: None,
            });
    }

    /// Sleeps for a moment, or fails if the demo has to end.
    fn pause(&self) -> Result<(), Failure> {
        if self.interrupted.load(Ordering::Relaxed) {
            return Err(failure("it was interrupted"));
        }
        if Instant::now() > self.deadline {
            return Err(failure("it took too long; the machine may be overloaded"));
        }
        std::thread::sleep(POLL_INTERVAL);
        Ok(())
    }

    fn show_until(
        &mut self,
        card: &str,
        is_over: impl Fn(&CardView) -> bool,
    ) -> Result<CardView, Failure> {
        let card = Some(card.to_owned());
        loop {
            let view = self.daemon.connection.card(card.clone())?;
            let page: LogPage = self.daemon.connection.call(&Call::Logs {
                card: card.clone(),
                cursor: self.cursor,
                follow: None,
            })?;
            page.entries
                .iter()
                .for_each(|entry| self.output.print_text(&log::entry(entry)));
            self.cursor = Some(page.cursor);
            match view.state {
                State::Error => return Err(failure("its agent failed, as shown above")),
                _ if is_over(&view) => return Ok(view),
                _ => self.pause()?,
            }
        }
    }
}

fn failure(reason: &str) -> Failure {
    Failure::new("DEMO_FAILED", format!("the demo did not finish: {reason}"))
}
