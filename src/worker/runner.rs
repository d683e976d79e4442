//! The runner: the worker that runs one monitor's command, bounds its output, and ends its
//! descendants after each run. It ends them all and exits as soon as the daemon goes away.

use std::collections::VecDeque;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open};
use signal_hook::consts::SIGTERM;

use super::link::Link;
use super::output::{RunOutput, Tail};
use super::pipes::NonblockingReader;
use super::scope_limits::ScopeLimits;
use super::{directory, environment};
use crate::api::workers::{Down, Pass, RunOrder, Up};
use crate::model::refusal::Refusal;
use crate::model::wait::command::compile_pattern;
use crate::model::wait::exit::Exit;
use crate::model::wait::run::RunReport;
use crate::sys::clock::time_suspended;
use crate::sys::{Context, command, descendants};

/// A runner that makes no progress for longer than this was suspended or frozen, not just slow.
const SUSPEND_THRESHOLD: Duration = Duration::from_secs(1);
/// How long a slow pattern may take for the output that the command left in its pipe.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);

struct Runner {
    link: Link,
    terminations: NonblockingReader,
    orders: VecDeque<RunOrder>,
    limits: ScopeLimits,
    is_exiting: bool,
}

pub fn serve(pass: &Pass) -> io::Result<()> {
    let mut runner = Runner {
        link: Link::default(),
        terminations: NonblockingReader::for_signals(&[SIGTERM])?,
        orders: VecDeque::new(),
        limits: ScopeLimits::for_own_scope(),
        is_exiting: false,
    };
    runner.link.connect(pass, String::new())?;
    while !runner.is_exiting {
        let Some(order) = runner.orders.pop_front() else {
            runner
                .link
                .poll_set()
                .read(runner.terminations.fd())
                .sleep(None)?;
            runner.handle_messages();
            continue;
        };
        let report = runner.run(&order, pass)?;
        if let Some(report) = report {
            runner.link.send(&Up::Ran(report))?;
        }
    }
    runner.link.leave()
}

fn cannot_start(error: io::Error) -> Exit {
    Exit::CannotStart(error.to_string())
}

fn output_for(order: &RunOrder) -> Result<RunOutput, Exit> {
    let pattern = order.pattern.as_deref().map(compile_pattern).transpose();
    let pattern = pattern.map_err(|refusal| match refusal {
        Refusal::PatternInvalid(why) => Exit::PatternInvalid(why),
        other => Exit::PatternInvalid(other.to_string()),
    })?;
    Ok(RunOutput::new(pattern, order.is_compared))
}

/// Starts the command. Also returns whether the command has had to leave its worktree.
fn start(order: &RunOrder, pass: &Pass) -> Result<(Child, bool), Exit> {
    let place = &order.directories;
    let (directory, has_lost_worktree) = directory::for_command(place).map_err(cannot_start)?;
    if !directory::is_inside(&directory, &place.roots) {
        return Err(Exit::OutsideCard);
    }
    let variables = environment::variables(&order.environment, pass).map_err(cannot_start)?;
    command::isolated("/bin/sh", &variables, &directory)
        .args(["-c", "--", &order.command])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .context(format_args!("sh in {}", directory.display()))
        .map(|child| (child, has_lost_worktree))
        .map_err(cannot_start)
}

impl Runner {
    fn handle_messages(&mut self) {
        for message in self.link.exchange() {
            match message {
                Down::Run(order) => self.orders.push_back(order),
                _ => self.is_exiting = true,
            }
        }
        self.is_exiting |= !self.link.is_connected() || self.terminations.read(|_| {});
    }

    /// Does one run. `None` if the runner has to exit before the run is over.
    fn run(&mut self, order: &RunOrder, pass: &Pass) -> io::Result<Option<RunReport>> {
        let started = output_for(order).and_then(|output| {
            Ok((
                self.limits.with_highest_oom_score(|| start(order, pass))?,
                output,
            ))
        });
        let ((child, has_lost_worktree), output) = match started {
            Ok(started) => started,
            Err(exit) => return Ok(Some(RunReport::without_output(exit))),
        };
        let report = self.follow(child, output, order.timeout_ms)?;
        Ok(report.map(|report| RunReport {
            has_lost_worktree,
            ..report
        }))
    }

    fn follow(
        &mut self,
        mut child: Child,
        mut output: RunOutput,
        timeout_ms: u64,
    ) -> io::Result<Option<RunReport>> {
        let deadline = Instant::now() + Duration::from_millis(timeout_ms);
        let timed_out = Exit::TimedOut {
            after_ms: timeout_ms,
        };
        let pid = Pid::from_child(&child);
        let end = pidfd_open(pid, PidfdFlags::empty())?;
        let mut stdout = NonblockingReader::new(child.stdout.take())?;
        let mut stderr = NonblockingReader::new(child.stderr.take())?;
        let (mut tail, suspended_before) = (Tail::default(), time_suspended());
        let mut overslept = Duration::ZERO;
        let mut exit = loop {
            if let Some(status) = child.try_wait()? {
                break Exit::from_status_or_signal(status.code(), status.signal());
            }
            if self.is_exiting || Instant::now() >= deadline {
                // Killing the group stops most process trees at once, however fast they fork.
                let _ = kill_process_group(pid, Signal::KILL);
                break timed_out.clone();
            }
            let mut poll_set = self.link.poll_set();
            poll_set
                .read(self.terminations.fd())
                .read(Some(end.as_fd()));
            poll_set
                .read(stdout.fd())
                .read(stderr.fd())
                .sleep(Some(deadline))?;
            // Waking late is the only sign of a paused virtual machine or a frozen scope. No clock
            // shows it.
            overslept = deadline.elapsed();
            stdout.read_chunk(|bytes| output.feed(bytes));
            stderr.read(|bytes| tail.feed(bytes));
            self.handle_messages();
        };
        let is_clear = descendants::clear();
        let drained_by = Instant::now() + DRAIN_TIMEOUT;
        while !self.is_exiting && stdout.read_chunk(|bytes| output.feed(bytes)) {
            if Instant::now() >= drained_by {
                exit = timed_out;
                break;
            }
            self.handle_messages();
        }
        stderr.read(|bytes| tail.feed(bytes));
        let exit = self.limits.take_exceeded().map_or(exit, Exit::OverLimit);
        let suspended = time_suspended().saturating_sub(suspended_before);
        let report = (!self.is_exiting).then(|| RunReport {
            stderr: tail.into_text(),
            was_suspended: suspended.max(overslept) > SUSPEND_THRESHOLD,
            ..output.into_report(exit)
        });
        // A process that this user cannot kill, such as a child of sudo, ends with the scope. So
        // the runner exits.
        self.is_exiting |= !is_clear;
        Ok(report)
    }
}
