//! Runs one monitor's command, bounds its output, and clears its descendants after each run. It
//! ends, with all of them, as soon as the daemon goes away.

use std::collections::VecDeque;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open};
use signal_hook::consts::SIGTERM;

use super::gauge::Gauge;
use super::link::Link;
use super::output::{RunOutput, Tail};
use super::pipes::Inlet;
use super::surroundings;
use crate::api::workers::{Down, Job, Pass, Up};
use crate::model::run::{Exit, RunReport};
use crate::sys::{Context, descendants};

struct Runner {
    link: Link,
    terminations: Inlet,
    jobs: VecDeque<Job>,
    gauge: Gauge,
    is_leaving: bool,
}

pub fn serve(pass: &Pass) -> io::Result<()> {
    let mut runner = Runner {
        link: Link::default(),
        terminations: Inlet::of_signals(&[SIGTERM])?,
        jobs: VecDeque::new(),
        gauge: Gauge::of_own_scope(),
        is_leaving: false,
    };
    runner.link.connect(pass, String::new())?;
    while !runner.is_leaving {
        let Some(job) = runner.jobs.pop_front() else {
            runner
                .link
                .interests()
                .read(runner.terminations.fd())
                .sleep(None)?;
            runner.listen();
            continue;
        };
        let report = match runner.gauge.as_first_victim(|| start(&job, pass)) {
            Ok(child) => runner.follow(child, job.timeout_ms)?,
            Err(exit) => Some(RunReport::without_output(exit)),
        };
        if let Some(report) = report {
            runner.link.send(&Up::Ran(report))?;
        }
    }
    runner.link.leave()
}

fn start(job: &Job, pass: &Pass) -> Result<Child, Exit> {
    let cannot_start = |error: io::Error| Exit::CannotStart(error.to_string());
    let place = &job.whereabouts;
    let directory =
        super::directory::resolve(&place.directory, &place.fallback).map_err(cannot_start)?;
    // A link may have been put in the way since the monitor was armed.
    let mut roots = place
        .roots
        .iter()
        .filter_map(|root| root.canonicalize().ok());
    if !roots.any(|root| directory.starts_with(root)) {
        return Err(Exit::OutsideCard);
    }
    let variables = surroundings::variables(&job.environment, pass).map_err(cannot_start)?;
    surroundings::command("/bin/sh", &variables, &directory)
        .args(["-c", "--", &job.command])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .context(format_args!("sh in {}", directory.display()))
        .map_err(cannot_start)
}

impl Runner {
    fn listen(&mut self) {
        for message in self.link.exchange() {
            match message {
                Down::Run(job) => self.jobs.push_back(job),
                _ => self.is_leaving = true,
            }
        }
        self.is_leaving |= !self.link.is_connected() || self.terminations.read(|_| {});
    }

    /// `None` if the runner has to leave before the run is over.
    fn follow(&mut self, mut child: Child, timeout_ms: u64) -> io::Result<Option<RunReport>> {
        let deadline = Instant::now() + Duration::from_millis(timeout_ms);
        let pid = Pid::from_child(&child);
        let end = pidfd_open(pid, PidfdFlags::empty())?;
        let (mut stdout, mut stderr) = (
            Inlet::new(child.stdout.take())?,
            Inlet::new(child.stderr.take())?,
        );
        let (mut output, mut tail) = (RunOutput::default(), Tail::default());
        let exit = loop {
            if let Some(status) = child.try_wait()? {
                break Exit::of(status.code(), status.signal());
            }
            if self.is_leaving || Instant::now() >= deadline {
                // Stops most trees at one stroke, however fast they fork.
                let _ = kill_process_group(pid, Signal::KILL);
                break Exit::TimedOut {
                    after_ms: timeout_ms,
                };
            }
            let mut interests = self.link.interests();
            interests
                .read(self.terminations.fd())
                .read(Some(end.as_fd()));
            interests
                .read(stdout.fd())
                .read(stderr.fd())
                .sleep(Some(deadline))?;
            stdout.read(|bytes| output.feed(bytes));
            stderr.read(|bytes| tail.feed(bytes));
            self.listen();
        };
        let is_clear = descendants::clear();
        stdout.read(|bytes| output.feed(bytes));
        stderr.read(|bytes| tail.feed(bytes));
        let exit = self.gauge.take_breach().map_or(exit, Exit::OverLimit);
        let (lines, truncated) = output.finish();
        let stderr = tail.into_text();
        let report = (!self.is_leaving).then_some(RunReport {
            exit,
            lines,
            truncated,
            stderr,
        });
        // What this user cannot kill, such as a child of sudo, goes with the scope.
        self.is_leaving |= !is_clear;
        Ok(report)
    }
}
