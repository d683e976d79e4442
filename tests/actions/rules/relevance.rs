//! Which of a commit's runs count: not those that a newer one replaced, or that it did not start.

use serde_json::{Value, json};

use crate::actions::virtual_time::{on_main, run_watch};
use crate::support::mocks::github::{ends, run, runs, with};
use crate::support::shell::assert_has;

fn of_event(id: u64, event: &str, state: Value) -> Value {
    with(run(id, event, state), "event", json!(event))
}

fn old_failure() -> Value {
    run(101, "CI", json!({"-90": "in_progress", "-60": "failure"}))
}

#[test]
fn an_old_failure_gives_way_to_a_newer_run_that_does_its_work() {
    let result = run_watch(
        on_main(),
        runs([old_failure(), run(102, "CI", json!("success"))]),
    );
    assert_eq!(
        (result.end(), &result.json["details"]["failedLogs"]),
        (("success", 3), &json!([]))
    );
    assert_has(&result.report, "success (1 job passed)");
    assert_has(&result.report, "failure (replaced by run 102");

    for (newer, outcome, logs) in [
        (run(102, "CI", ends(30, "success")), "success", json!([])),
        (run(102, "CI", ends(30, "failure")), "failure", json!([102])),
        (run(102, "CI", json!("skipped")), "failure", json!([101])),
        (run(102, "CI", json!("cancelled")), "failure", json!([101])),
        (run(102, "Other", json!("success")), "failure", json!([101])),
        (
            with(
                run(102, "CI", json!("success")),
                "event",
                json!("pull_request"),
            ),
            "failure",
            json!([101]),
        ),
        (
            with(run(102, "CI", json!("success")), "branch", json!("v1.0")),
            "failure",
            json!([101]),
        ),
    ] {
        let result = run_watch(on_main(), runs([old_failure(), newer.clone()]));
        let failed = result
            .record
            .details
            .failed_logs
            .iter()
            .map(|log| log.run_id);
        assert_eq!(
            (result.outcome(), json!(failed.collect::<Vec<_>>())),
            (outcome, logs),
            "{newer}"
        );
    }
    let elsewhere = with(old_failure(), "branch", json!("topic"));
    let unapproved = run(101, "CI", json!("action_required"));
    for old in [elsewhere, unapproved] {
        let result = run_watch(on_main(), runs([old, run(102, "CI", json!("success"))]));
        assert_eq!(result.outcome(), "success");
    }
}

#[test]
fn the_newer_of_two_runs_is_the_one_that_started_last() {
    let again = |last: &str| {
        let attempts = [
            json!({"state": {"-90": "failure"}}),
            json!({"state": {"-10": last}}),
        ];
        json!({"id": 101, "attempts": attempts})
    };
    for (last, between) in [("failure", "success"), ("success", "failure")] {
        let scenario = runs([again(last), run(102, "CI", json!({"-50": between}))]);
        assert_eq!(run_watch(on_main(), scenario).outcome(), last);
    }
}

#[test]
fn a_failure_that_the_watch_saw_or_that_had_other_inputs_is_not_replaced() {
    let seen = [
        run(101, "CI", ends(5, "failure")),
        run(102, "CI", json!({"8": "success"})),
    ];
    assert_eq!(run_watch(on_main(), runs(seen)).outcome(), "failure");
    let deploy = |id, place: &str, state: &str| {
        with(
            of_event(id, "workflow_dispatch", json!(state)),
            "run_name",
            json!(place),
        )
    };
    for (place, outcome) in [("staging", "failure"), ("production", "success")] {
        let both = [
            deploy(101, "production", "failure"),
            deploy(102, place, "success"),
        ];
        assert_eq!(run_watch(on_main(), runs(both)).outcome(), outcome);
    }
}

#[test]
fn a_skipped_run_does_not_make_up_for_the_one_that_it_cancelled() {
    let both = [
        run(101, "CI", ends(5, "cancelled")),
        run(102, "CI", json!({"5": "skipped"})),
    ];
    assert_eq!(run_watch(on_main(), runs(both)).outcome(), "cancelled");
}

#[test]
fn runs_that_the_commit_did_not_start_are_listed_and_neither_decide_nor_delay_nor_cost() {
    let result = run_watch(
        on_main(),
        runs([
            run(101, "CI", ends(5, "success")),
            of_event(102, "schedule", json!("failure")),
            of_event(103, "dynamic", ends(2, "failure")),
            of_event(104, "issue_comment", json!({"8": "in_progress"})),
            of_event(105, "repository_dispatch", json!("waiting")),
            of_event(106, "pull_request_review", json!("action_required")),
        ]),
    );
    let details = &result.record.details;
    assert_eq!((result.end(), details.runs.len()), (("success", 9), 6));
    assert!(details.failed_logs.is_empty() && details.gates.is_empty());
    assert_has(&result.report, "success (1 job passed)");
    assert_has(
        &result.report,
        "(schedule): failure (not started by this commit, so it does not count)",
    );
    let github = &result.world.github;
    assert_eq!(
        github.request_times("/jobs"),
        github.request_times("/101/attempts/1/jobs")
    );
}

#[test]
fn what_a_push_or_a_person_starts_on_the_commit_counts() {
    let built_in = |name: &str, path: &str| {
        let run = with(
            of_event(102, "dynamic", json!("failure")),
            "path",
            json!(path),
        );
        with(run, "run_name", json!(name))
    };
    let scanning = "dynamic/github-code-scanning/codeql";
    for (other, outcome) in [
        (built_in("Push on main", scanning), "failure"),
        (built_in("Scheduled", scanning), "success"),
        (
            built_in("pages", "dynamic/pages/pages-build-deployment"),
            "failure",
        ),
        (
            built_in("npm in /.", "dynamic/dependabot/dependabot-updates"),
            "success",
        ),
        (
            of_event(102, "workflow_dispatch", json!("failure")),
            "failure",
        ),
        (of_event(102, "workflow_run", json!("failure")), "failure"),
        (of_event(102, "something_new", json!("failure")), "failure"),
    ] {
        let result = run_watch(
            on_main(),
            runs([run(101, "CI", json!("success")), other.clone()]),
        );
        assert_eq!(result.outcome(), outcome, "{other}");
    }
}

#[test]
fn a_scheduled_run_decides_if_it_is_asked_for_or_the_commit_gets_no_run_of_its_own() {
    let nightly = || {
        with(
            of_event(
                102,
                "schedule",
                json!({"-9": "in_progress", "-5": "failure"}),
            ),
            "name",
            json!("Nightly"),
        )
    };
    let both = runs([run(101, "CI", json!("success")), nightly()]);
    for input in [
        with(on_main(), "event", json!("schedule")),
        with(on_main(), "workflow", json!("Nightly")),
        json!({"repo": "acme/widgets", "run": "102"}),
    ] {
        assert_eq!(run_watch(input, both.clone()).end(), ("failure", 5));
    }
    let alone = run_watch(on_main(), runs([nightly()]));
    assert_eq!(alone.end(), ("failure", 90));
    assert_has(&alone.report, "belt slipped");
    assert_has(
        &alone.report,
        "The commit itself started none of these runs",
    );

    let late = run(103, "CI", json!({"40": "in_progress", "50": "success"}));
    assert_eq!(
        run_watch(on_main(), runs([nightly(), late])).end(),
        ("success", 54)
    );
}
