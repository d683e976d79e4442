//! Each file in `scenarios/` has a request under `watch`, and the right result under `expect`.

use std::fs;

use serde_json::{Value, json};
use stib::actions::failed_log::FailedLog;

use crate::actions::virtual_time::{Played, check_out, finish, head, stage_with};
use crate::support::mocks::github::{GhVersion, MockGitHub, SHA};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/actions/scenarios");
/// Those whose result turns on how `gh` behaves.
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
        // No real checkout can be at the scenario's commit, so the scenario moves to the checkout's.
        let mut moved: Value = serde_json::from_str(&text.replace(SHA, &head())).unwrap();
        for run in moved["runs"].as_array_mut().unwrap() {
            run["sha"] = head().into();
        }
        text = moved.to_string();
    }
    // A lone surrogate is how a scenario gives the mock a byte that is not UTF-8.
    let scenario: Value = serde_json::from_str(&text.replace("\\udcff", "?")).unwrap();
    let stage = stage_with(MockGitHub::serve_text(&text), scenario.clone(), version);
    let mut input = scenario["watch"].clone();
    match input["checkout"]["remotes"].as_object() {
        Some(remotes) => {
            let remotes: Vec<_> = remotes
                .iter()
                .map(|(name, url)| (name.as_str(), url.as_str().unwrap()))
                .collect();
            check_out(
                stage.world.folder(),
                input["checkout"]["branch"].as_str().unwrap(),
                &remotes,
            );
        }
        None => input["repo"] = "acme/widgets".into(),
    }
    let played = finish(stage, input, None);
    for (key, expected) in scenario["expect"].as_object().unwrap() {
        assert!(
            holds(&played, key, expected),
            "{name}: {key} is not {expected}. At {} s:\n{}",
            played.at,
            played.report
        );
    }
}

fn holds(played: &Played, key: &str, expected: &Value) -> bool {
    let details = &played.record.details;
    let number = || expected.as_u64().unwrap();
    let has = |text: &Value| played.report.contains(text.as_str().unwrap());
    let jobs = |is_meant: fn(&&FailedLog) -> bool| {
        json!(
            details
                .failed_logs
                .iter()
                .filter(is_meant)
                .map(|log| &log.job)
                .collect::<Vec<_>>()
        )
    };
    let requests = played.world.github.requests();
    match key {
        "outcome" => played.outcome() == expected,
        "not_before" => played.at >= number(),
        "by" => played.at <= number(),
        "runs" => json!(details.runs.iter().map(|run| run.id).collect::<Vec<_>>()) == *expected,
        "attempt" => played.json["details"]["runs"][0]["attempt"] == *expected,
        "failed_jobs" => jobs(|_| true) == *expected,
        "logs_unavailable" => jobs(|log| !log.available) == *expected,
        "report_has" => expected.as_array().unwrap().iter().all(has),
        "report_lacks" => !expected.as_array().unwrap().iter().any(has),
        "notice_by" => played
            .world
            .shown
            .iter()
            .any(|(at, shown)| *at <= number() && !shown.details.gates.is_empty()),
        "max_counted_requests" => played.world.github.quota_used() as u64 <= number(),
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
