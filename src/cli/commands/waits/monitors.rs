//! `stib monitor`: its verbs, and adding, showing and removing command monitors.

use std::time::Duration;

use clap::{Args, Subcommand};

use super::arming::{ArmingClient, note_secrets_left_behind};
use super::watches::{self, WatchArguments};
use crate::api::by_kind::{
    MonitorAdded, MonitorDetail, MonitorRemoved, MonitorSpec, RunStatus, RunView, WaitsByKind,
};
use crate::api::calls::Call;
use crate::cli::arguments::{OnCard, WaitFlags, wait_id};
use crate::cli::caller::environment;

use crate::cli::folders;
use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::layout::{duration, fields, indent_rest, lines, path, relative};
use crate::cli::render::output::{BAD, BOLD, GOOD, NOTABLE, paint};
use crate::cli::render::wait::{self, next_run, result};
use crate::client::daemon::Daemon;
use crate::client::failure::FIRST_RUN_FAILED;

use crate::model::ids::WaitId;
use crate::model::text::{clean, count};
use crate::model::time::{millis, parse_duration};
use crate::model::wait::command::compile_pattern;

/// How many lines of a baseline are printed as text. Each line costs an agent tokens.
const BASELINE_LINES: usize = 100;
/// How many lines are printed from the stderr of a first run that did not fail.
const STDERR_LINES: usize = 5;
const UNTIL_SUCCESS_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum MonitorVerb {
    /// Run a command at an interval; each line that it prints wakes the card's agent
    Add(AddArguments),
    /// List a card's waits, with their last and next activity
    List {
        #[command(flatten)]
        on: OnCard,
    },
    /// Show a monitor's settings, its last runs and the end of its stderr
    Show {
        #[arg(value_parser = wait_id)]
        id: WaitId,
        #[command(flatten)]
        on: OnCard,
    },
    /// End a monitor, kill its command and drop its undelivered events; this wakes nobody
    Remove {
        #[arg(value_parser = wait_id)]
        id: WaitId,
        #[command(flatten)]
        on: OnCard,
    },
    /// Be woken once, when another card stops, settles or is done
    WatchCard(WatchArguments),
    /// End a card watch; this wakes nobody
    Unwatch {
        #[arg(value_parser = wait_id)]
        id: WaitId,
        #[command(flatten)]
        on: OnCard,
    },
}

#[derive(Debug, Args)]
#[command(after_help = "\
The command runs at once, and `add` waits for that run. If it fails, `add` exits 4 and the monitor
stays armed: remove it, and add a corrected one. Then end your turn. Do not wait or poll.

Examples:
  Wake once, when a check first succeeds:
    stib monitor add --cmd './healthcheck' --until-success \\
        --allow-unsandboxed
  Wake whenever a branch moves, for one day:
    stib monitor add --cmd 'git ls-remote origin main' --on-change --expires 24h \\
        --interval 2m --description 'main moved' --allow-unsandboxed
  Wake when a status has come to one of two words:
    stib monitor add --cmd './deploy-status' --match 'ready|failed' --once \\
        --interval 45s --allow-unsandboxed")]
pub struct AddArguments {
    /// Run by `sh -c` in the current directory, for at most the interval or 60s
    #[arg(long, value_name = "COMMAND")]
    cmd: String,
    /// The pause after each run, from 10s to 24h [with --until-success, default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, required_unless_present = "until_success")]
    interval: Option<Duration>,
    /// Required: says you know that the command runs outside any sandbox, with the owner's permissions
    #[arg(long)]
    allow_unsandboxed: bool,

    /// A run that fails means "not yet"; the first that succeeds is the one event, and ends the monitor
    #[arg(long, conflicts_with = "on_change")]
    until_success: bool,
    /// Only a run whose output differs from the one before; the first is the baseline
    #[arg(long)]
    on_change: bool,
    /// Only lines that match
    #[arg(long = "match", value_name = "REGEX", allow_hyphen_values = true)]
    pattern: Option<String>,
    /// End the monitor after the first run that prints an event
    #[arg(long)]
    once: bool,

    /// The exit statuses that are no failure, such as 0,1 for grep [default: 0]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = |status: &str| status.trim().parse::<u8>())]
    ok_exit: Vec<u8>,
    #[command(flatten)]
    flags: WaitFlags,
}

pub fn perform(verb: MonitorVerb) -> Outcome {
    match verb {
        MonitorVerb::Add(arguments) => add(arguments),
        MonitorVerb::List { on } => {
            let waits: WaitsByKind = Daemon::find()?.call(&Call::ListWaits { card: on.card })?;
            Ok(Printed::new(&waits, wait::list(&waits)))
        }
        MonitorVerb::Show { id, on } => Ok(show(
            Daemon::find()?.call(&Call::ShowMonitor { card: on.card, id })?,
        )),
        MonitorVerb::Remove { id, on } => remove(on.card, id),
        MonitorVerb::WatchCard(arguments) => watches::watch_card(arguments),
        MonitorVerb::Unwatch { id, on } => watches::unwatch(on.card, id),
    }
}

fn remove(card: Option<String>, id: WaitId) -> Outcome {
    let removed: MonitorRemoved = Daemon::find()?.call(&Call::RemoveMonitor { card, id })?;
    let dropped = wait::dropped(removed.dropped_events);
    Ok(Printed::new(
        removed,
        format!("removed monitor {id}{dropped}"),
    ))
}

fn add(arguments: AddArguments) -> Outcome {
    arguments
        .pattern
        .as_deref()
        .map(compile_pattern)
        .transpose()?;
    let mut arming = ArmingClient::begin()?;
    let monitor = Box::new(MonitorSpec {
        command: arguments.cmd,
        interval_ms: millis(arguments.interval.unwrap_or(UNTIL_SUCCESS_INTERVAL)),
        until_success: arguments.until_success,
        directory: folders::current()?,
        description: arguments.flags.description,
        allow_unsandboxed: arguments.allow_unsandboxed,
        ok_exit: arguments.ok_exit,
        on_change: arguments.on_change,
        pattern: arguments.pattern,
        once: arguments.once,
        expires_ms: arguments.flags.expires_ms,
        environment: environment::for_storing(),
    });
    // The daemon itself bounds how long the first run may take.
    let added: MonitorAdded = arming.daemon.call_within(
        &Call::AddMonitor {
            card: arguments.flags.on.card,
            monitor,
        },
        None,
    )?;
    if added.armed {
        arming.warn_if_wait_may_pause(added.card);
    }
    note_secrets_left_behind();
    let has_failed = added.first_run.status == RunStatus::Failure;
    let text = describe_added(&added, &arming);
    Ok(Printed::new(added, text).exit_if(has_failed, FIRST_RUN_FAILED))
}

fn describe_added(added: &MonitorAdded, arming: &ArmingClient) -> String {
    if let Some(holds) = &added.holds {
        return format!("Not armed: {holds}");
    }
    let (id, run) = (added.id, &added.first_run);
    let state = if added.armed { "armed" } else { "already over" };
    let mut text = vec![format!(
        "{} {state}: {}",
        paint(BOLD, format!("monitor {id}")),
        added.description
    )];
    text.push(match run.status {
        RunStatus::Success => format!("first run: {}", paint(GOOD, "success")),
        RunStatus::Failure => format!(
            "first run: {}: {}",
            paint(BAD, "failure"),
            run.error.as_deref().unwrap_or_default()
        ),
        RunStatus::Pending if run.error.is_some() => {
            format!("first run: {}", run.error.as_deref().unwrap_or_default())
        }
        RunStatus::Pending => format!(
            "first run: {}: it is not over yet; see `stib monitor show {id}`",
            paint(NOTABLE, "pending")
        ),
    });
    // stderr is shown even on success: a command can exit 0 and be broken, as when `sh` does not
    // know the test inside an `if`.
    if !run.stderr.is_empty() {
        let mut stderr: Vec<&str> = run.stderr.lines().collect();
        if run.status != RunStatus::Failure {
            stderr.drain(..stderr.len().saturating_sub(STDERR_LINES));
        }
        text.push(format!("stderr: {}", indent_rest(&stderr.join("\n"), 8)));
    }
    if let Some(first) = added.same_as {
        let remedy = format!(" To end this one: stib monitor remove {id}");
        let remedy = if added.armed { remedy.as_str() } else { "" };
        text.push(format!(
            "It repeats monitor {first}, so each event comes twice.{remedy}"
        ));
    }
    if let Some(baseline) = &run.baseline {
        text.push(format!("baseline: {}", count(baseline.len(), "line")));
        text.extend(
            baseline
                .iter()
                .take(BASELINE_LINES)
                .map(|line| format!("| {line}")),
        );
        text.extend(
            baseline
                .get(BASELINE_LINES)
                .map(|_| "(--json has the rest)".into()),
        );
    }
    if run.lines > 0 {
        text.push(format!(
            "{} queued for the agent's next turn",
            count(run.lines, "event")
        ));
    }
    if run.status == RunStatus::Failure && added.armed {
        text.push(format!("It stays armed, and this failure will wake the agent. To drop both: stib monitor remove {id}"));
    } else {
        text.extend(arming.end_turn_advice("when there are events"));
    }
    lines(text)
}

fn show(detail: MonitorDetail) -> Printed {
    let monitor = &detail.monitor;
    let ok_exit: Vec<String> = monitor.ok_exit.iter().map(u8::to_string).collect();
    let options = [
        monitor.on_change.then(|| "--on-change".into()),
        monitor
            .pattern
            .as_ref()
            .map(|pattern| format!("--match '{}'", clean(pattern))),
        monitor.once.then(|| "--once".into()),
        monitor.until_success.then(|| "--until-success".into()),
        (monitor.ok_exit != [0]).then(|| format!("--ok-exit {}", ok_exit.join(","))),
    ];
    let run = |run: &RunView| {
        let (took, lines) = (duration(run.duration_ms), count(run.lines, "line"));
        format!(
            "{}: {}, {lines}, took {took}",
            relative(run.started_at),
            result(run)
        )
    };
    let details = fields([
        ("card", monitor.card.to_string()),
        ("command", clean(&monitor.command)),
        ("directory", path(&monitor.directory)),
        ("every", duration(monitor.interval_ms)),
        (
            "options",
            options.into_iter().flatten().collect::<Vec<_>>().join(" "),
        ),
        (
            "expires",
            monitor.expires_at.map(relative).unwrap_or_default(),
        ),
        ("next run", next_run(monitor)),
        ("queued", count(monitor.queued_events, "event")),
        ("runs", lines(detail.runs.iter().map(run))),
        ("stderr", detail.stderr.clone()),
    ]);
    let headline = paint(BOLD, format!("monitor {}", monitor.id));
    let text = format!("{headline} {}\n{details}", monitor.description);
    Printed::new(monitor, text)
        .with("runs", &detail.runs)
        .with("stderr", &detail.stderr)
}
