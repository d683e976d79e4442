//! A job's worker: runs the command once, keeps its log, and ends all that it started. It outlives the
//! daemon, and writes the result down before it reports it.

mod output;
mod reporter;
mod start;

use std::io;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitOptions, wait};
use serde::Deserialize;

use super::scope_limits::ScopeLimits;
use crate::api::updates::Report;
use crate::api::workers::{JobOrder, Pass};
use crate::model::time::format_elapsed;
use crate::model::wait::exit::Exit;
use crate::sources::job::ending;
use crate::sources::job::log::{self, LogWriter};
use crate::sources::job::options::JobSpec;
use crate::sources::job::unsent::{Checkpoint, Unsent};
use crate::sys::{self, Context, descendants, process};
use output::Output;
use reporter::Reporter;

/// After the command has exited, a process such as `tee` gets this long to pass on the last output.
const LINGER: Duration = Duration::from_millis(200);
/// At a shutdown, the command may get its SIGTERM this much earlier than the worker.
const SHUTDOWN_MARGIN: Duration = Duration::from_millis(100);
/// How long the output that is left in the pipe may take, in case something unkillable keeps writing.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);
/// How long the daemon has to store the result, before the saved copy is synced.
const SYNC_DELAY: Duration = Duration::from_millis(100);

struct Job<'a, 'pass> {
    reporter: &'a mut Reporter<'pass>,
    spec: JobSpec,
    limits: ScopeLimits,
    command: Pid,
    started: Instant,
    /// How the command ended, and after how long.
    exit: Option<(Exit, Duration)>,
    has_processes: bool,
    output: Output,
    unsent: Unsent,
    /// The checkpoint of the latest report.
    checkpoint: Checkpoint,
}

pub fn serve(pass: &Pass) -> io::Result<()> {
    let mut reporter = Reporter::connect(pass)?;
    if let Some(order) = reporter.await_order()? {
        match Job::start(&order, pass, &mut reporter) {
            Ok(job) => job.run(order.timeout_ms)?,
            Err(error) => {
                reporter.report(Report::impossible(error.to_string()))?;
                while !reporter.must_leave() {
                    reporter.sleep(None, None)?;
                }
            }
        }
    }
    reporter.into_link().leave()
}

impl<'a, 'pass> Job<'a, 'pass> {
    fn start(order: &JobOrder, pass: &Pass, reporter: &'a mut Reporter<'pass>) -> io::Result<Self> {
        let spec = JobSpec::deserialize(&order.watch.spec)?;
        let patterns = spec.options.patterns().map_err(io::Error::other)?;
        let checkpoint = Checkpoint {
            log: log::location(&order.watch, spec.kept_bytes),
            boot: process::boot_id()?,
            events: 0,
        };
        let writer = LogWriter::create(&checkpoint.log).context("cannot make its log")?;
        let limits = ScopeLimits::for_own_scope();
        let started = limits.with_highest_oom_score(|| start::start(order, &spec.options, pass));
        let (child, source) =
            started.inspect_err(|_| drop(sys::remove_if_exists(checkpoint.log.log.as_ref())))?;
        Ok(Self {
            reporter,
            limits,
            command: Pid::from_child(&child),
            started: Instant::now(),
            exit: None,
            has_processes: true,
            output: Output::new(source, writer, patterns, spec.options.quiet_for())?,
            unsent: Unsent::default(),
            checkpoint,
            spec,
        })
    }

    fn run(mut self, timeout_ms: Option<u64>) -> io::Result<()> {
        self.reporter
            .report(self.unsent.report(&mut self.checkpoint))?;
        if let Some(age) = self.spec.keep_logs_ms {
            log::prune_beside(&self.checkpoint.log, Duration::from_millis(age));
        }
        let deadline = timeout_ms.map(|limit| self.started + Duration::from_millis(limit));
        self.serve_until(deadline, |job| {
            job.exit.is_some() || job.reporter.must_leave()
        })?;
        if self
            .exit
            .as_ref()
            .is_some_and(|(exit, _)| is_by_termination(exit))
        {
            self.serve_until(Some(Instant::now() + SHUTDOWN_MARGIN), |job| {
                job.reporter.must_leave()
            })?;
        }
        let ended = match self.exit.clone() {
            // A command may catch a shutdown's SIGTERM and exit with any status, which says nothing of its work.
            _ if self.reporter.is_terminated => None,
            Some(exit) => Some(exit),
            None if self.reporter.is_dismissed => None,
            None => Some((
                Exit::TimedOut {
                    after_ms: timeout_ms.unwrap_or_default(),
                },
                Duration::ZERO,
            )),
        };
        self.end_processes()?;
        log::finish(&self.checkpoint.log);
        if let Some((exit, took)) = ended {
            let text = self.ending(exit, took);
            self.unsent.end(text);
            self.reporter.announce_end()?;
        }
        self.hand_over()
    }

    /// Passes output and events on, until `is_over` or the deadline.
    fn serve_until(
        &mut self,
        deadline: Option<Instant>,
        is_over: impl Fn(&Self) -> bool,
    ) -> io::Result<()> {
        while !is_over(self) && deadline.is_none_or(|at| Instant::now() < at) {
            let times = [
                deadline,
                self.output.deadline(),
                self.reporter.last_line_due(),
            ];
            self.reporter
                .sleep(self.output.fd(), times.into_iter().flatten().min())?;
            self.reap();
            self.reporter.has_new_line |= self.output.read(&mut self.unsent);
            self.report()?;
            self.reporter.show(|| self.output.last_line())?;
        }
        Ok(())
    }

    /// Collects the processes that have ended, which include the orphans that this worker has adopted.
    fn reap(&mut self) {
        self.has_processes = loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.command => {
                    let exit = Exit::from_status_or_signal(
                        status.exit_status(),
                        status.terminating_signal(),
                    );
                    self.exit = Some((exit, self.started.elapsed()));
                }
                Ok(Some(_)) => {}
                Ok(None) => break true,
                Err(_) => break false,
            }
        };
    }

    /// Reports the next events, once the daemon has stored those before them.
    fn report(&mut self) -> io::Result<()> {
        if self.reporter.is_up_to_date() {
            self.unsent.acknowledge(self.checkpoint.events);
            if !self.unsent.is_empty() {
                self.reporter
                    .report(self.unsent.report(&mut self.checkpoint))?;
            }
        }
        Ok(())
    }

    fn end_processes(&mut self) -> io::Result<()> {
        self.output.stop_noting_silence();
        if self.exit.is_some() {
            self.serve_until(Some(Instant::now() + LINGER), |job| {
                !job.has_processes || job.output.has_ended()
            })?;
        }
        if self.has_processes {
            // A stopped process acts on SIGTERM only once it goes on.
            descendants::signal(&[Signal::TERM, Signal::CONT]);
            let killed_at = Instant::now() + Duration::from_millis(self.spec.stop_timeout_ms);
            self.serve_until(Some(killed_at), |job| !job.has_processes)?;
            descendants::clear();
        }
        let drained_by = Instant::now() + DRAIN_TIMEOUT;
        while self.output.read(&mut self.unsent) && Instant::now() < drained_by {}
        self.output.finish(&mut self.unsent);
        Ok(())
    }

    fn ending(&mut self, exit: Exit, took: Duration) -> String {
        let has_failed = exit != Exit::Status(0);
        let mut headline = match exit {
            Exit::TimedOut { .. } => exit.to_string(),
            _ => format!("{exit} after {}", format_elapsed(took)),
        };
        if let Some(cause) = self.limits.cause_of_failure().filter(|_| has_failed) {
            headline += &format!("; {cause}");
        }
        let has_pipe = |command: &String| command.contains(" | ") && !command.contains("pipefail");
        if !has_failed && self.spec.options.command.as_ref().is_some_and(has_pipe) {
            headline += "; a pipe's status is that of its last command";
        }
        if self.spec.options.ready.is_some() && !self.unsent.is_server {
            headline += "; no line matched --ready";
        }
        if let Some(error) = &self.output.log_error {
            headline += &format!("; its log lacks some output: {error}");
        }
        ending::event(
            &headline,
            has_failed,
            &self.checkpoint.log,
            self.spec.tail_lines,
            self.output.unwritten.bytes(),
        )
    }

    /// Stays until the daemon has the job's end, or until that is safely on disk and no daemon is near.
    fn hand_over(&mut self) -> io::Result<()> {
        self.output.log.unlock();
        let saved = self.unsent.save(&self.checkpoint.log);
        self.report()?;
        // A sync here would only slow the daemon's own, which usually makes it needless.
        self.serve_until(Some(Instant::now() + SYNC_DELAY), |job| {
            job.reporter.must_leave()
        })?;
        let is_saved =
            saved.is_ok_and(|file| self.reporter.is_dismissed || file.sync_all().is_ok());
        self.serve_until(None, |job| {
            job.reporter.must_leave() || (is_saved && job.reporter.is_daemon_long_gone())
        })?;
        if self.reporter.is_dismissed {
            Unsent::delete(&self.checkpoint.log);
        }
        Ok(())
    }
}

/// Whether the command was ended by SIGTERM, or its shell says that its own command was.
fn is_by_termination(exit: &Exit) -> bool {
    let signal = Signal::TERM.as_raw();
    matches!(exit, Exit::Signal(own) if *own == signal)
        || matches!(exit, Exit::Status(status) if i32::from(*status) == 128 + signal)
}
