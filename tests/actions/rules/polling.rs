//! How often a watch polls, how much quota it uses, and how it reacts to errors.

use serde_json::{Value, json};

use crate::actions::virtual_time::{
    WatchResult, on_main, on_run, run_watch, run_watch_with, run_watch_with_restart, virtual_client,
};
use crate::support::mocks::github::{ends, run};
use crate::support::shell::assert_has;

fn with_faults(end: u32, faults: Value) -> Value {
    json!({"runs": [run(101, "CI", ends(end, "success"))], "faults": faults})
}

/// The seconds at which run 101 was polled, without the first request, which checks the target.
fn polls(result: &WatchResult) -> Vec<u64> {
    result.world.github.request_times("/runs/101")[1..].to_vec()
}

#[test]
fn a_watch_polls_every_three_seconds_for_a_minute_and_then_every_fifteen() {
    let result = run_watch(on_run(), with_faults(100, json!([])));
    let expected: Vec<u64> = (0..=60).step_by(3).chain([75, 90, 105]).collect();
    assert_eq!(polls(&result), expected);
}

#[test]
fn a_poll_with_no_news_costs_no_quota_and_shows_nothing() {
    let mut client = virtual_client(json!({"runs": [run(101, "CI", json!("queued"))]}));
    client.backend.stop_at = 600;
    let result = run_watch_with(client, on_run(), None);
    assert!(polls(&result).len() > 50);
    assert_eq!(
        (result.world.github.quota_used(), result.world.shown.len()),
        (2, 1)
    );
}

#[test]
fn a_change_on_a_later_page_of_jobs_is_seen_at_once() {
    let jobs = json!([{"name": "shard {n}", "count": 230, "state": "queued"}, {"name": "last", "state": ends(6, "failure")}]);
    let mut client =
        virtual_client(json!({"runs": [{"id": 101, "state": "in_progress", "jobs": jobs}]}));
    client.backend.stop_at = 7;
    let result = run_watch_with(client, on_run(), None);
    let jobs = &result.json["details"]["runs"][0]["jobs"];
    assert_eq!(
        (jobs.as_array().unwrap().len(), &jobs[230]["conclusion"]),
        (231, &json!("failure"))
    );
}

#[test]
fn all_pages_of_runs_are_read_and_a_finished_runs_jobs_only_once() {
    let mut runs: Vec<Value> = (102..=205)
        .map(|id| json!({"id": id, "name": format!("W{id}"), "state": "success"}))
        .collect();
    runs.push(run(101, "Oldest", ends(5, "failure")));
    let result = run_watch(on_main(), json!({"runs": runs}));
    assert_eq!(
        (result.outcome(), result.record.details.runs.len()),
        ("failure", 105)
    );
    assert_eq!(
        result.world.github.request_times("/102/attempts/1/jobs"),
        [0]
    );
}

#[test]
fn an_error_slows_the_polling_down_and_an_answer_speeds_it_up_again() {
    let result = run_watch(
        on_run(),
        with_faults(23, json!([{"kind": "html", "from": 2, "until": 5}])),
    );
    assert_eq!(polls(&result), [0, 3, 18, 21, 24]);
    let troubles: Vec<_> = result
        .world
        .shown
        .iter()
        .filter_map(|(at, shown)| Some((*at, shown.details.trouble.as_deref()?)))
        .collect();
    assert_eq!(
        troubles,
        [(3, "will try again: GitHub answered 502: Bad Gateway")]
    );
}

#[test]
fn five_errors_in_a_row_end_a_watch_and_twice_four_do_not() {
    let result = run_watch(
        on_run(),
        with_faults(900, json!([{"kind": "drop", "from": 2}])),
    );
    assert_eq!(
        (result.end(), polls(&result)),
        (("error", 63), vec![0, 3, 18, 33, 48, 63])
    );
    assert_has(
        result.json["error"].as_str().unwrap(),
        "no usable answer from GitHub",
    );
    assert_has(&result.report, "says nothing about the runs");

    let faults = json!([{"kind": "drop", "from": 2, "until": 50}, {"kind": "drop", "from": 70, "until": 130}]);
    assert_eq!(
        run_watch(on_run(), with_faults(130, faults)).end(),
        ("success", 138)
    );
}

#[test]
fn a_rate_limit_is_waited_out_and_one_with_no_end_gets_a_minute_and_then_more() {
    let limit = json!({"kind": "secondary", "from": 2, "until": 1000, "retry_after": 100});
    let result = run_watch(on_run(), with_faults(5, json!([limit])));
    assert_eq!(
        (result.outcome(), &polls(&result)[..4]),
        ("success", &[0, 3, 104, 205][..])
    );

    let result = run_watch(
        on_run(),
        with_faults(5, json!([{"kind": "secondary", "from": 2}])),
    );
    assert_eq!(
        (result.outcome(), polls(&result)),
        ("error", vec![0, 3, 63, 183, 423, 903])
    );
    assert_has(&result.report, "rate limit");

    let side =
        json!({"kind": "secondary", "status": 429, "path": "/jobs$", "from": 2, "until": 100});
    let twice = json!({"kind": "secondary", "from": 400, "until": 420});
    let asked = polls(&run_watch(on_run(), with_faults(450, json!([side, twice]))));
    assert_eq!(asked[..5], [0, 3, 63, 183, 198]);
    assert!(asked.ends_with(&[408, 468]), "{asked:?}");
}

#[test]
fn a_rate_limit_on_a_side_request_also_holds_back_the_next_poll() {
    let limit =
        json!({"kind": "secondary", "path": "/jobs$", "from": 2, "until": 5, "retry_after": 40});
    assert_eq!(
        polls(&run_watch(on_run(), with_faults(5, json!([limit])))),
        [0, 3, 44]
    );
}

#[test]
fn errors_in_the_first_two_minutes_after_waking_are_not_counted() {
    let mut client = virtual_client(with_faults(900, json!([{"kind": "drop", "from": 2}])));
    client.backend.woke_at = Some(0);
    assert_eq!(
        run_watch_with(client, on_run(), None).end(),
        ("error", 123 + 4 * 15)
    );
}

#[test]
fn a_watch_goes_on_from_its_checkpoint() {
    let attempts = json!([
        {"state": ends(5, "failure"), "jobs": [{"name": "unit", "state": ends(5, "failure"), "log": ["belt slipped"]}]},
        {"state": {"20": "success"}},
    ]);
    let scenario = json!({"runs": [{"id": 101, "attempts": attempts}, run(102, "Slow", ends(100, "success"))]});
    let [stopped, result] = run_watch_with_restart(on_main(), scenario, (10, 80));
    assert_eq!(
        (stopped.end(), &stopped.json["artifactPath"]),
        (("cancelled", 10), &Value::Null)
    );
    assert_eq!(
        result.world.github.request_times("/actions/runs"),
        [80, 95, 110, 115]
    );
    assert_eq!(result.outcome(), "failure");
    assert_has(&result.report, "belt slipped");
}
