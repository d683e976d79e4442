//! One run of a monitor's command, and the events that it makes.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::command::{Monitor, MonitorOptions, StoredRun};
use super::exit::Exit;
use super::health::Trouble;
use super::source::EVENT_BYTES;
use super::{Trigger, Wait, WaitEnd};
use crate::model::card::Card;
use crate::model::delivery::event::{EventKind, Sender};
use crate::model::delivery::notification::NotificationKind;
use crate::model::delivery::outbox::Outbox;
use crate::model::digest::digest;
use crate::model::ids::WaitId;
use crate::model::limits::{LINE_BYTES, RUN_BYTES, RUN_LINES, STDERR_BYTES};
use crate::model::step::{Change, Step};
use crate::model::text::{clean, clean_line, cut};

/// A runner's report of one run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunReport {
    pub exit: Exit,
    /// The output. If the monitor has a pattern, only the matching lines.
    pub lines: Vec<String>,
    /// There was more output than a run may have.
    pub truncated: bool,
    /// For `--on-change`: the digest of the whole output, if a limit has cut `lines`.
    #[serde(default)]
    pub uncut_digest: Option<String>,
    pub stderr: String,
    /// The machine slept during the run, so a failure says nothing about the command.
    #[serde(default)]
    pub was_suspended: bool,
    /// The monitor's worktree is gone, so the command ran in the project's path.
    #[serde(default)]
    pub has_lost_worktree: bool,
}

impl RunReport {
    pub fn without_output(exit: Exit) -> Self {
        Self {
            exit,
            lines: Vec::new(),
            truncated: false,
            uncut_digest: None,
            stderr: String::new(),
            was_suspended: false,
            has_lost_worktree: false,
        }
    }

    /// The event, if this is the run that `--until-success` waits for. With `--match`, such a run must
    /// also have printed a matching line.
    pub fn success_event(&self, options: &MonitorOptions) -> Option<String> {
        let is_success = options.until_success
            && options.counts_as_success(&self.exit)
            && (options.pattern.is_none() || !self.lines.is_empty());
        is_success.then(|| {
            let text = format!("the command succeeded\n{}", self.lines.join("\n"));
            cut(text.trim_end().into(), EVENT_BYTES)
        })
    }

    /// Cleans and bounds all text. A runner runs as its user, so the daemon cannot trust it to.
    pub fn sanitized(mut self) -> Self {
        // Room for the markers that the runner adds to what it cut.
        const SLACK: usize = 32;
        let (reported, mut bytes) = (self.lines.len(), 0);
        self.lines.truncate(RUN_LINES);
        self.lines.retain(|line| {
            bytes += line.len();
            bytes <= RUN_BYTES
        });
        self.truncated |= self.lines.len() < reported;
        self.lines = (self.lines.iter())
            .map(|line| cut(clean_line(line), LINE_BYTES + SLACK))
            .filter(|line| !line.is_empty())
            .collect();
        self.stderr = cut(clean(&self.stderr), 3 * STDERR_BYTES);
        self.uncut_digest = self.uncut_digest.map(|reported| digest(&[reported]));
        if let Exit::CannotStart(why) | Exit::PatternInvalid(why) = &mut self.exit {
            *why = cut(clean_line(why), STDERR_BYTES);
        }
        self
    }
}

/// The result of recording a run.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RunOutcome {
    pub failure: Option<Exit>,
    /// Lines of output that became events, or were counted as a repeat.
    pub lines: usize,
    /// The lines that `--on-change` took as its first baseline.
    pub baseline: Option<Vec<String>>,
    /// With `--until-success`: the run did not end the monitor, and is no event.
    pub is_not_yet: bool,
}

impl Card {
    /// Turns a run into events. `follows_quiet_run` means that the previous run had no lines to
    /// report, so this run cannot be a repeat.
    pub fn record_run(
        &mut self,
        id: WaitId,
        report: RunReport,
        follows_quiet_run: bool,
        step: &mut Step,
    ) -> RunOutcome {
        let Some(wait) = self.waits.get_mut(id) else {
            return RunOutcome::default();
        };
        let trouble = (report.exit.is_failure_to_run())
            .then(|| Trouble::new(step.now.wall, &report.exit.to_string(), false));
        wait.set_trouble(trouble, step.now);
        let sender = wait.sender();
        let Trigger::Command(monitor) = &mut wait.trigger else {
            return RunOutcome::default();
        };
        let had_lost_worktree = std::mem::replace(
            &mut monitor.memory.has_lost_worktree,
            report.has_lost_worktree,
        );
        let alert = (report.has_lost_worktree && !had_lost_worktree).then(|| {
            format!(
                "the worktree of {} was deleted, so it runs in the project's repository. To end \
                 it: stib monitor remove {id}",
                sender.name
            )
        });
        let mut run = Run {
            sender,
            monitor,
            outbox: &mut self.outbox,
            step,
        };
        let (outcome, had_news) = match run.monitor.options.until_success {
            true => run.record_attempt(report),
            false => run.record(report, follows_quiet_run),
        };
        if had_news && (monitor.options.once || monitor.options.until_success) {
            self.waits.end(id, WaitEnd::Fired(Value::Null), step);
        }
        if let Some(text) = alert {
            self.alert(NotificationKind::WaitFailing, text, step);
        }
        outcome
    }

    /// Records the output of a run that a suspend interrupted. With `--on-change` it is dropped,
    /// since partial output would look like a change, and with `--until-success` it is no success.
    pub fn record_interrupted_run(&mut self, id: WaitId, report: RunReport, step: &mut Step) {
        let monitor = self.waits.get(id).and_then(Wait::monitor);
        let monitor = monitor.filter(|monitor| {
            !monitor.options.on_change && !monitor.options.until_success && !report.lines.is_empty()
        });
        // Reuse the previous exit, so that the run counts as neither a new failure nor a recovery.
        let unchanged = monitor.map(|monitor| {
            let success = Exit::Status(monitor.options.ok_exit.first().copied().unwrap_or(0));
            monitor.memory.failure.clone().unwrap_or(success)
        });
        if let Some(exit) = unchanged {
            self.record_run(id, RunReport { exit, ..report }, false, step);
        }
    }
}

struct Run<'a, 'step> {
    monitor: &'a mut Monitor,
    sender: Sender,
    outbox: &'a mut Outbox,
    step: &'a mut Step<'step>,
}

impl Run<'_, '_> {
    /// As [`Self::record`], for `--until-success`. The flag says whether this run is the success.
    fn record_attempt(&mut self, report: RunReport) -> (RunOutcome, bool) {
        let options = &self.monitor.options;
        if let Some(text) = report.success_event(options) {
            self.notice(text);
            return (
                RunOutcome {
                    lines: 1,
                    ..RunOutcome::default()
                },
                true,
            );
        }
        let failure = Some(report.exit.clone()).filter(|exit| !options.counts_as_success(exit));
        if failure
            .as_ref()
            .is_some_and(|exit| !options.means_not_yet(exit))
        {
            return self.record(RunReport::without_output(report.exit), true);
        }
        self.monitor.memory.failure = None;
        (
            RunOutcome {
                failure,
                is_not_yet: true,
                ..RunOutcome::default()
            },
            false,
        )
    }

    /// Queues the run's events. The flag says whether the output made an event.
    fn record(&mut self, report: RunReport, follows_quiet_run: bool) -> (RunOutcome, bool) {
        let succeeded = self.monitor.options.counts_as_success(&report.exit);
        let failure = (!succeeded).then_some(report.exit);
        let mut lines = report.lines;

        let earlier_failure = std::mem::replace(&mut self.monitor.memory.failure, failure.clone());
        let status_changed = earlier_failure != failure;
        if let (Some(earlier), None) = (earlier_failure, &failure) {
            self.notice(format!(
                "recovered: the command works again (before: {earlier})"
            ));
        }

        let mut outcome = RunOutcome {
            failure,
            ..RunOutcome::default()
        };
        let mut change = None;
        if self.monitor.options.on_change {
            match self.compare(&lines, report.uncut_digest, succeeded) {
                Comparison::First => outcome.baseline = Some(std::mem::take(&mut lines)),
                Comparison::Same => lines.clear(),
                Comparison::Different => change = lines.is_empty().then_some(": it is now empty"),
                Comparison::DifferentPastLimit => {
                    lines.clear();
                    change =
                        Some(", in a part that is too long to show. Run the command to see it");
                }
            }
        }
        if let Some(change) = change {
            self.notice(format!("the output changed{change}"));
        }
        outcome.lines = lines.len();
        // A change is never a repeat, even a change back to lines that are still undelivered.
        let may_repeat = !follows_quiet_run && !status_changed && !self.monitor.options.on_change;
        let stored = self.store_or_count(lines, may_repeat);

        let was_truncated = std::mem::replace(&mut self.monitor.memory.truncated, report.truncated);
        if report.truncated && (stored || !was_truncated) {
            self.notice("output truncated: a run keeps its first 5,000 lines or 1 MiB".into());
        }
        if let Some(failure) = outcome.failure.as_ref().filter(|_| status_changed) {
            let id = self.sender.wait;
            self.notice(format!(
                "failed: {failure}. Its stderr: stib monitor show {id}"
            ));
        }
        (outcome, stored || change.is_some())
    }

    fn compare(&mut self, lines: &[String], uncut: Option<String>, succeeded: bool) -> Comparison {
        let memory = &mut self.monitor.memory;
        // A run that failed without output says nothing about what is being watched.
        if memory.baseline.is_some() && !succeeded && lines.is_empty() {
            return Comparison::Same;
        }
        // A failed run stops at an arbitrary point, so its output past the limit is not compared.
        let is_different_uncut = succeeded
            && std::mem::replace(&mut memory.uncut_baseline, uncut.clone())
                .is_some_and(|before| Some(before) != uncut);
        match memory.baseline.replace(digest(lines)) {
            None => Comparison::First,
            before if before != memory.baseline => Comparison::Different,
            Some(_) if is_different_uncut => Comparison::DifferentPastLimit,
            Some(_) => Comparison::Same,
        }
    }

    /// Stores `lines` as events and returns true. Returns false if there are none, or if they
    /// repeat a run whose events are still unsent, in which case the repeat is counted.
    fn store_or_count(&mut self, lines: Vec<String>, may_repeat: bool) -> bool {
        if lines.is_empty() {
            return false;
        }
        let digest = digest(&lines);
        if let Some(before) = &self.monitor.memory.last_stored
            && may_repeat
            && before.digest == digest
            && self.outbox.is_unsent(before.first)
        {
            self.step.changes.push(Change::CountRepeat {
                sequence: before.last,
            });
            return false;
        }
        let sequences: Vec<i64> = lines
            .into_iter()
            .map(|line| self.push(EventKind::Output, line))
            .collect();
        let (first, last) = (sequences[0], sequences[sequences.len() - 1]);
        self.monitor.memory.last_stored = Some(StoredRun {
            digest,
            first,
            last,
        });
        true
    }

    fn notice(&mut self, text: String) {
        self.push(EventKind::Notice, text);
    }

    fn push(&mut self, kind: EventKind, text: String) -> i64 {
        self.outbox.push(&self.sender, kind, text, self.step)
    }
}

enum Comparison {
    First,
    Same,
    Different,
    DifferentPastLimit,
}
