//! Each file in `scenarios/` has a request under `watch`, and the right result under `expect`.

use std::fs;

use serde_json::{Value, json};
use stib::sources::github::actions::logs::failed_log::FailedLog;

use crate::actions::virtual_time::{WatchResult, check_out, client_with, head, run_watch_with};
use crate::support::mocks::github::{GhVersion, MockGitHub, SHA};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/actions/scenarios");
/// The scenarios whose result depends on how `gh` behaves. They also run through real `gh`.
const THROUGH_GH: [&str; 11] = [
    "api-down-for-good",
    "coloured-log",
    "error-above-cleanup",
    "fork-runs-upstream",
    "gateway-blips",
    "logs-missing",
    "primary-limit-spent",
    "quiet-run-304",
    "secondary-limit",
    "short-sha",
    "stalled-request",
];

fn check(name: &str, version: Option<GhVersion>) {
    let mut text = fs::read_to_string(format!("{FOLDER}/{name}.json")).unwrap();
    if text.contains("\"checkout\"") {
        // No real checkout can have the scenario's commit hash, so the scenario gets the
        // checkout's.
        let mut moved: Value = serde_json::from_str(&text.replace(SHA, &head())).unwrap();
        for run in moved["runs"].as_array_mut().unwrap() {
            run["sha"] = head().into();
        }
        text = moved.to_string();
    }
    // A lone surrogate is how a scenario gives the mock a byte that is not UTF-8.
    let scenario: Value = serde_json::from_str(&text.replace("\\udcff", "?")).unwrap();
    let client = client_with(MockGitHub::serve_text(&text), scenario.clone(), version);
    let mut input = scenario["watch"].clone();
    match input["checkout"]["remotes"].as_object() {
        Some(remotes) => {
            let remotes: Vec<_> = remotes
                .iter()
                .map(|(name, url)| (name.as_str(), url.as_str().unwrap()))
                .collect();
            check_out(
                client.backend.folder(),
                input["checkout"]["branch"].as_str().unwrap(),
                &remotes,
            );
        }
        None => input["repo"] = "acme/widgets".into(),
    }
    let result = run_watch_with(client, input, None);
    for (key, expected) in scenario["expect"].as_object().unwrap() {
        assert!(
            holds(&result, key, expected),
            "{name}: {key} is not {expected}. At {} s:\n{}",
            result.at,
            result.report
        );
    }
}

fn holds(result: &WatchResult, key: &str, expected: &Value) -> bool {
    let details = &result.record.details;
    let number = || expected.as_u64().unwrap();
    let has = |text: &Value| result.report.contains(text.as_str().unwrap());
    let jobs = |is_wanted: fn(&&FailedLog) -> bool| {
        json!(
            details
                .failed_logs
                .iter()
                .filter(is_wanted)
                .map(|log| &log.job)
                .collect::<Vec<_>>()
        )
    };
    let requests = result.world.github.requests();
    match key {
        "outcome" => result.outcome() == expected,
        "not_before" => result.at >= number(),
        "by" => result.at <= number(),
        "runs" => json!(details.runs.iter().map(|run| run.id).collect::<Vec<_>>()) == *expected,
        "attempt" => result.json["details"]["runs"][0]["attempt"] == *expected,
        "failed_jobs" => jobs(|_| true) == *expected,
        "logs_unavailable" => jobs(|log| !log.available) == *expected,
        "report_has" => expected.as_array().unwrap().iter().all(has),
        "report_lacks" => !expected.as_array().unwrap().iter().any(has),
        "notice_by" => result
            .world
            .shown
            .iter()
            .any(|(at, shown)| *at <= number() && !shown.details.gates.is_empty()),
        "max_counted_requests" => result.world.github.quota_used() as u64 <= number(),
        "max_refused_requests" => {
            requests
                .iter()
                .filter(|request| request["status"] == 403 || request["status"] == 429)
                .count() as u64
                <= number()
        }
        unknown => panic!("nothing checks {unknown}"),
    }
}

#[test]
fn every_scenario_gets_its_expected_result() {
    let files: Vec<_> = fs::read_dir(FOLDER)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert!(files.len() > THROUGH_GH.len());
    for file in files {
        check(file.file_stem().unwrap().to_str().unwrap(), None);
    }
}

#[test]
#[ignore = "needs real gh; run tests/real-system.sh"]
fn scenarios_hold_through_the_old_gh() {
    THROUGH_GH
        .iter()
        .for_each(|name| check(name, Some(GhVersion::Old)));
}

#[test]
#[ignore = "needs real gh; run tests/real-system.sh"]
fn scenarios_hold_through_the_new_gh() {
    THROUGH_GH
        .iter()
        .for_each(|name| check(name, Some(GhVersion::New)));
}
