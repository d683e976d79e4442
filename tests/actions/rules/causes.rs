//! The excerpt of a failed job in records, reports and cards, and in what an older release stored.

use serde_json::{Value, json};
use stib::model::wait::source::EVENT_BYTES;
use stib::sources::github::actions::record::Record;
use stib::sources::github::actions::report;
use stib::sources::github::actions::verdict::Verdict;
use stib::sources::github::actions::view::rows::{self, Logs};
use stib::sources::github::actions::view::symbols::UNICODE;

use crate::actions::virtual_time::{card_client, on_main, on_run, run_watch, run_watch_with};
use crate::support::mocks::github::{ends, run, runs, with};
use crate::support::shell::assert_has;

fn cause(part: &str) -> String {
    format!("error: the {part} is missing")
}

/// A job whose error is followed by `advice` lines.
fn job(part: &str, advice: usize) -> Value {
    let advice =
        (0..advice).map(|number| format!("see page {number} {}", "of the manual ".repeat(5)));
    let log: Vec<String> = [cause(part)].into_iter().chain(advice).collect();
    json!({"name": part, "state": ends(5, "failure"), "log": log})
}

fn failing(jobs: impl Into<Vec<Value>>) -> Value {
    json!({"id": 101, "state": ends(5, "failure"), "jobs": jobs.into()})
}

#[test]
fn the_excerpt_is_the_cause_and_then_the_tail_and_every_view_has_it() {
    for tail in [0, 4] {
        let result = run_watch(
            with(on_run(), "tail", json!(tail)),
            runs([failing([job("gear", 300)])]),
        );
        let log = &result.json["details"]["failedLogs"][0];
        let [last, excerpt] = ["tail", "excerpt"].map(|key| log[key].as_str().unwrap());
        assert_eq!(last.lines().count(), tail);
        assert!(excerpt.ends_with(last) && !last.contains("gear"), "{log}");
        let cards = [Logs::Collapsed, Logs::Expanded]
            .map(|logs| json!(rows::settled(&result.record, logs, &UNICODE)).to_string());
        for text in [excerpt, &result.report, &cards[0], &cards[1]] {
            assert_has(text, &cause("gear"));
        }
    }
}

#[test]
fn an_earlier_attempt_has_its_excerpt_too() {
    let state = json!({"-20": "in_progress", "-9": "failure"});
    let first = json!({"state": state, "jobs": [with(job("gear", 300), "state", state.clone())]});
    let attempts = json!([first, {"state": {"4": "success"}}]);
    let result = run_watch(on_run(), runs([json!({"id": 101, "attempts": attempts})]));
    let excerpt = result.json["details"]["earlierLogs"][0]["excerpt"].as_str();
    assert_has(excerpt.unwrap(), &cause("gear"));
}

#[test]
fn a_report_that_must_shrink_keeps_each_different_cause() {
    let matrix = with(
        with(job("gear", 100), "count", json!(40)),
        "name",
        json!("shard {n}"),
    );
    let jobs = [matrix, job("belt", 100), job("spring", 300)];
    let result = run_watch(with(on_run(), "tail", json!(200)), runs([failing(jobs)]));
    let stored: Record = serde_json::from_value(result.json.clone()).unwrap();
    assert_eq!(report::report(&stored), result.report);
    assert!(result.report.len() <= EVENT_BYTES && !result.report.contains("see page 60 "));
    for part in ["gear", "belt", "spring"] {
        assert_has(&result.report, &cause(part));
    }
}

fn first_release_run(status: &str, conclusion: Value) -> Value {
    json!({
        "id": 101, "attempt": 1, "repo": {"host": "github.com", "name": "acme/widgets"}, "name": "Nightly",
        "workflowId": 1, "event": "schedule", "status": status, "conclusion": conclusion, "url": "",
        "startedAt": null, "completedAt": null, "jobs": [],
    })
}

#[test]
fn a_record_from_before_there_were_excerpts_gives_its_tail() {
    let log = json!({
        "job": "unit", "workflow": "CI", "runId": 101, "attempt": 1, "conclusion": "failure", "step": null,
        "url": "", "available": true, "tail": "belt slipped\nexit 1", "path": null, "note": null,
    });
    let record = json!({
        "eventVersion": 1, "watchId": "actions-1", "targetKey": "", "terminalState": "completed", "summary": "",
        "input": {}, "startedAt": "2026-01-01T00:00:00Z", "settledAt": "2026-01-01T00:00:00Z",
        "details": {"outcome": "failure", "runs": [first_release_run("completed", json!("failure"))], "failedLogs": [log]},
    });
    let text = report::report(&serde_json::from_value(record).unwrap());
    assert!(text.ends_with("    belt slipped\n    exit 1"), "{text}");
}

#[test]
fn a_checkpoint_of_the_first_release_goes_on_under_the_present_rules() {
    let seen = json!({
        "run": first_release_run("completed", json!("failure")), "has_current_jobs": false, "failed_at": 0,
        "idle_since": null, "job_count": 1, "earlier": null,
    });
    let stored = json!({"started": 0, "inventory": null, "gates": [], "has_polled": true, "seen": [seen], "proposal": null});
    let checkpoint: Verdict = serde_json::from_value(stored).unwrap();
    let nightly = with(
        run(101, "Nightly", json!("failure")),
        "event",
        json!("schedule"),
    );
    let client = card_client(runs([nightly, run(102, "CI", ends(5, "success"))]));
    assert_eq!(
        run_watch_with(client, on_main(), Some(checkpoint)).outcome(),
        "success"
    );
}
