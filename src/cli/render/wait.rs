//! A card's waits, as text.

use super::layout::{duration, lines, relative, table};
use super::output::{NOTABLE, paint};
use crate::api::replies::{ActionsView, Activity, MonitorView, RunView, Waits, WatchView};
use crate::model::text::{clean_line, shorten};
use crate::sources::github::actions::record::Details;

/// A table for each kind of wait that the card has.
pub fn list(waits: &Waits) -> String {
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
    ];
    let tables: Vec<String> = tables.into_iter().flatten().collect();
    if tables.is_empty() {
        "nothing is armed".into()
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
    let failure = clean_line(watch.details["trouble"].as_str()?);
    let since = watch.details["failingSince"].as_str();
    let since = since.and_then(|time| time.parse().ok()).map(relative);
    let since = since
        .map(|since| format!(" since {since}"))
        .unwrap_or_default();
    let state = format!("{} is failing{since}", watch.watch_id);
    Some(format!("{}; {failure}", paint(NOTABLE, state)))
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
