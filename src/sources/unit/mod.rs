//! `stib when unit`: waiting for a unit of systemd to stop, to fail or to be active.

mod state;

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use super::source::{Source, Verb, Watcher, when_plan};
use super::systemd::bus::UnitProxy;
use super::systemd::journalctl::{last_entries, unit_option};
use super::systemd::unit_name::UnitName;
use super::tasks::{self, Task};
use crate::api::updates::Report;
use crate::model::limits::Limits;
use crate::model::refusal::Refusal;
use crate::model::text::{clean_line, cut};
use crate::model::wait::source::Plan;
use crate::sys::process;
use state::{Goal, History, UnitState};

const JOURNAL_LINES: usize = 10;
const JOURNAL_LINE_BYTES: usize = 400;
/// The journal may get a unit's last lines a moment after systemd tells of its end.
const JOURNAL_DELAY: Duration = Duration::from_millis(200);
/// systemd does not always signal the end of a unit's job, so one that has a job is read again this often.
const JOB_CHECK_INTERVAL: Duration = Duration::from_secs(5);

pub struct Unit;

#[derive(Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[command(after_help = "\
The event has the unit's result and its last journal lines. A crash that systemd restarts counts as
failed, and `systemctl restart` is no stop. A service with RemainAfterExit is active when it is
done.

Examples:
  stib when unit backup
  stib when unit my-app --user --until failed
  stib when unit postgresql --until active --expires 5m")]
pub struct UnitOptions {
    /// The unit; a name with no type is a service's
    name: String,
    /// A unit of your own systemd, as with `systemctl --user`
    #[arg(long)]
    user: bool,
    /// What to wait for; stopped takes in failed
    #[arg(long, value_enum, default_value = "stopped", ignore_case = true)]
    until: Goal,
}

impl Source for Unit {
    const VERB: Verb = Verb {
        kind: "unit",
        words: "when unit",
        about: "Be woken when a systemd unit has stopped, has failed or is active",
        briefing: "stib when unit NAME [--user] [--until stopped|failed|active]",
        needs_no_approval: false,
    };

    type Arguments = UnitOptions;
    type Options = UnitOptions;

    fn plan(options: UnitOptions, _: &Path, _: &Limits) -> Result<Plan, Refusal> {
        let unit = UnitName::new(&options.name, options.user)?;
        let condition = format!("when {unit} is {}", options.until);
        Ok(when_plan(
            condition,
            UnitOptions {
                name: unit.name,
                ..options
            },
        ))
    }

    fn watch(watcher: &mut dyn Watcher) -> io::Result<()> {
        tasks::watch(watcher, await_goal)
    }
}

async fn await_goal(task: Arc<Task>) -> io::Result<Report> {
    let UnitOptions { name, user, until } = UnitOptions::deserialize(&task.order.spec)?;
    let (unit, boot) = (
        UnitName {
            name,
            is_users: user,
        },
        process::boot_id()?,
    );
    let mut before = History::deserialize(&task.order.checkpoint).ok();
    let mut proxy = UnitProxy::open(&unit).await?;
    let mut state = UnitState::new(&proxy.properties, &boot);
    // A unit whose file was deleted runs on, and can be waited for.
    if before.is_none() && !proxy.exists() && state.is_at_rest() {
        return Ok(Report::impossible(unit.not_found()));
    }
    let (news, is_met) = loop {
        let missed = before
            .take()
            .and_then(|before| state.missed_news(until, &before));
        if let Some(news) = state.news(until).or(missed) {
            break (news, true);
        }
        if state.is_at_rest() && (!proxy.exists() || proxy.properties.get("Transient")) {
            break (
                format!("has stopped and is gone, so it will never be {until}"),
                false,
            );
        }
        task.report(Report::waiting(state.summary()).with_checkpoint(state.history()))
            .await;
        let changed = tokio::select! {
            changed = proxy.changed() => changed,
            () = sleep(JOB_CHECK_INTERVAL), if state.has_job => proxy.read().await,
        };
        changed.map_err(|error| {
            io::Error::other(format!("lost the connection to systemd: {error}"))
        })?;
        state = UnitState::new(&proxy.properties, &boot);
    };
    // Signals that nothing takes would hold up the connection, which other waits share.
    drop(proxy);
    let text = format!("{unit} {news}{}", last_lines(&unit, &task).await);
    Ok(if is_met {
        Report::happened(text)
    } else {
        Report::impossible(text)
    })
}

/// The unit's last journal lines that the person may read, each after a line break.
async fn last_lines(unit: &UnitName, task: &Task) -> String {
    sleep(JOURNAL_DELAY).await;
    let entries = last_entries(Some(&unit_option(unit)), JOURNAL_LINES, &task.variables).await;
    let line = |message: &[u8]| {
        cut(
            clean_line(&String::from_utf8_lossy(message)),
            JOURNAL_LINE_BYTES,
        )
    };
    entries
        .iter()
        .flatten()
        .map(|entry| format!("\n{}", line(entry.message())))
        .collect()
}
