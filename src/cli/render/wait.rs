//! A card's waits, as text.

use super::layout::{duration, fields, lines, path, relative, table};
use super::output::{BOLD, NOTABLE, paint};
use crate::api::by_kind::{ActionsView, Activity, MonitorView, RunView, WaitsByKind, WatchView};
use crate::api::waits::{FailingView, WaitDetail, WaitView};
use crate::model::text::{clean, clean_line, count, shorten};
use crate::sources::github::actions::record::Details;

const NOTHING: &str = "nothing is armed";

/// One table for waits of any kind, and below it why any of them cannot look.
pub fn list_any(waits: &[WaitView]) -> String {
    let row = |wait: &WaitView| {
        [
            wait.id.to_string(),
            wait.card.to_string(),
            wait.kind.clone(),
            last_seen(wait, 40),
            next(wait),
            wait.description.clone(),
        ]
    };
    let heading = ["ID", "CARD", "KIND", "LAST SAW", "NEXT", "DESCRIPTION"];
    let table = (!waits.is_empty()).then(|| table(heading, waits.iter().map(row)));
    let failures = waits.iter().filter_map(|wait| {
        Some(failure(
            &format!("wait {}", wait.id),
            wait.failing.as_ref()?,
        ))
    });
    lines(
        [table.unwrap_or(NOTHING.into())]
            .into_iter()
            .chain(failures),
    )
}

pub fn details(
    WaitDetail {
        wait,
        options,
        directory,
    }: &WaitDetail,
) -> String {
    let failing = wait.failing.as_ref();
    let details = fields([
        ("card", wait.card.to_string()),
        ("wakes it", wait.condition.clone()),
        (
            "command",
            clean(options["command"].as_str().unwrap_or_default()),
        ),
        (
            "directory",
            directory.as_deref().map(path).unwrap_or_default(),
        ),
        ("armed", relative(wait.created_at)),
        ("last saw", wait.status.clone()),
        (
            "failing",
            failing
                .map(|failing| format!("since {}; {}", relative(failing.since), failing.trouble))
                .unwrap_or_default(),
        ),
        (
            "next",
            if wait.paused {
                "paused until its events are delivered".into()
            } else {
                wait.next_at.map(relative).unwrap_or_default()
            },
        ),
        ("expires", wait.expires_at.map(relative).unwrap_or_default()),
        ("queued", count(wait.queued_events, "event")),
    ]);
    let name = paint(BOLD, format!("{} wait {}", wait.kind, wait.id));
    format!("{name} {}\n{details}", wait.description)
}

pub fn last_seen(wait: &WaitView, chars: usize) -> String {
    match (&wait.failing, wait.status.is_empty()) {
        (Some(_), _) => paint(NOTABLE, "failing"),
        (None, true) => "-".into(),
        (None, false) => shorten(&wait.status, chars),
    }
}

fn next(wait: &WaitView) -> String {
    match (wait.next_at, wait.expires_at) {
        _ if wait.paused => "paused".into(),
        (next, Some(at)) if next.is_none_or(|next| at < next) => {
            format!("expires {}", relative(at))
        }
        (next, _) => next.map_or("-".into(), relative),
    }
}

fn failure(name: &str, failing: &FailingView) -> String {
    let state = format!("{name} is failing since {}", relative(failing.since));
    format!(
        "{}; {}",
        paint(NOTABLE, state),
        clean_line(&failing.trouble)
    )
}

/// The end of a sentence about a wait that was ended.
pub fn dropped(events: usize) -> String {
    match events {
        0 => String::new(),
        events => format!(", and dropped {}", count(events, "undelivered event")),
    }
}

/// A table for each kind of wait that the card has.
pub fn list(waits: &WaitsByKind) -> String {
    let tables = [
        table_if_any(
            [
                "MONITOR",
                "EVERY",
                "LAST RUN",
                "NEXT",
                "QUEUED",
                "DESCRIPTION",
            ],
            &waits.monitors,
            monitor_row,
        ),
        table_if_any(
            [
                "WATCH",
                "CARD",
                "IS",
                "UNTIL",
                "ARMED",
                "NEXT",
                "DESCRIPTION",
            ],
            &waits.watches,
            watch_row,
        ),
        table_if_any(
            ["ACTIONS", "ARMED", "LAST NEWS", "STANDING", "TARGET"],
            &waits.actions,
            actions_row,
        )
        .map(|table| {
            let failures = waits.actions.iter().filter_map(actions_failure);
            lines([table].into_iter().chain(failures))
        }),
        (!waits.others.is_empty()).then(|| list_any(&waits.others)),
    ];
    let tables: Vec<String> = tables.into_iter().flatten().collect();
    if tables.is_empty() {
        NOTHING.into()
    } else {
        tables.join("\n\n")
    }
}

fn table_if_any<T, const N: usize>(
    heading: [&str; N],
    waits: &[T],
    row: fn(&T) -> [String; N],
) -> Option<String> {
    (!waits.is_empty()).then(|| table(heading, waits.iter().map(row)))
}

fn monitor_row(monitor: &MonitorView) -> [String; 6] {
    let last = |run: &RunView| {
        format!(
            "{}, {}",
            shorten(&result(run), 40),
            relative(run.started_at)
        )
    };
    [
        monitor.id.to_string(),
        duration(monitor.interval_ms),
        monitor.last_run.as_ref().map_or("-".into(), last),
        next_run(monitor),
        monitor.queued_events.to_string(),
        monitor.description.clone(),
    ]
}

fn watch_row(watch: &WatchView) -> [String; 7] {
    [
        watch.id.to_string(),
        watch.target.to_string(),
        watch
            .target_state
            .map_or("deleted".into(), |state| state.to_string()),
        watch.until.to_string(),
        relative(watch.created_at),
        watch_next(watch),
        watch.description.clone(),
    ]
}

pub fn watch_next(watch: &WatchView) -> String {
    match (watch.fires_at, watch.expires_at) {
        (Some(at), _) => format!("fires {}", relative(at)),
        (None, Some(at)) => format!("expires {}", relative(at)),
        (None, None) => "-".into(),
    }
}

fn actions_row(watch: &ActionsView) -> [String; 5] {
    [
        watch.watch_id.clone(),
        relative(watch.started_at),
        watch.changed_at.map_or("-".into(), relative),
        shorten(&watch.summary, 50),
        watch.description.clone(),
    ]
}

/// The progress that the daemon has stored for an Actions watch.
pub fn actions_details(watch: &ActionsView) -> Details {
    Details {
        target: watch.description.clone(),
        ..serde_json::from_value(watch.details.clone()).unwrap_or_default()
    }
}

/// A warning, if an Actions watch cannot reach GitHub.
pub fn actions_failure(watch: &ActionsView) -> Option<String> {
    let failing = FailingView {
        since: watch.details["failingSince"].as_str()?.parse().ok()?,
        trouble: watch.details["trouble"].as_str()?.into(),
    };
    Some(failure(&watch.watch_id, &failing))
}

pub fn result(run: &RunView) -> String {
    run.error.clone().unwrap_or_else(|| run.status.to_string())
}

pub fn next_run(monitor: &MonitorView) -> String {
    match (monitor.activity, monitor.next_run_at) {
        (Activity::Sleeping, Some(at)) => relative(at),
        (activity, _) => activity.to_string(),
    }
}
