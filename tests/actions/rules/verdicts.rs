//! When a watch settles, and with what outcome.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use stib::sources::github::actions::report;

use crate::actions::virtual_time::{on_main, on_run, run_watch, run_watch_with_restart};
use crate::support::mocks::github::{ends, run, runs, with};
use crate::support::shell::assert_has;

#[test]
fn with_no_workflows_a_watch_ends_after_one_more_poll() {
    let result = run_watch(on_main(), json!({"workflows": []}));
    assert_eq!(
        (
            result.end(),
            result.world.github.request_times("/workflows")
        ),
        (("no_runs", 3), vec![0])
    );
    assert!(!result.record.is_success());
    assert_has(&result.report, "has no workflows");
}

#[test]
fn with_workflows_or_no_readable_inventory_a_run_has_ninety_seconds() {
    let unreadable =
        json!({"workflows": [], "faults": [{"kind": "error", "status": 403, "path": "workflows"}]});
    for scenario in [json!({"workflows": ["CI"]}), unreadable] {
        let result = run_watch(on_main(), scenario);
        assert_eq!(result.end(), ("no_runs", 90));
        assert_has(&result.report, "path filter");
    }
    assert_eq!(
        run_watch(on_main(), runs([run(101, "CI", json!({"89": "success"}))])).outcome(),
        "success"
    );
}

#[test]
fn the_report_gives_the_likely_cause_of_no_runs() {
    let scenario = runs([run(101, "CI", json!("success"))]);
    let unpushed = json!({"repo": "acme/widgets", "commit": "b".repeat(40)});
    assert_has(
        &run_watch(unpushed, scenario.clone()).report,
        "does not have this commit. Push it",
    );
    assert_has(
        &run_watch(with(on_main(), "workflow", "CJ".into()), scenario).report,
        "matches --workflow CJ",
    );
}

#[test]
fn a_run_that_drops_out_of_the_list_is_still_waited_for() {
    let unlisted = with(
        run(102, "Shy", ends(30, "failure")),
        "listed",
        json!({"0": "yes", "2": "no"}),
    );
    assert_eq!(
        run_watch(
            on_main(),
            runs([run(101, "CI", ends(5, "success")), unlisted])
        )
        .end(),
        ("failure", 35)
    );
}

#[test]
fn a_failed_job_shows_at_once_but_ends_nothing() {
    let jobs = json!([{"name": "unit", "state": ends(5, "failure")}, {"name": "e2e", "state": ends(50, "success")}]);
    let result = run_watch(
        on_run(),
        runs([json!({"id": 101, "state": ends(50, "failure"), "jobs": jobs})]),
    );
    let shown =
        result.world.shown.iter().find(|(_, shown)| {
            report::progress_summary(&shown.details) == "1 job running, 1 failed"
        });
    assert_eq!((shown.unwrap().0, result.end()), (6, ("failure", 56)));
}

#[test]
fn a_commits_success_needs_one_more_poll_with_the_same_runs() {
    let first = run(101, "CI", ends(5, "success"));
    assert_eq!(
        run_watch(on_main(), runs([first.clone()])).end(),
        ("success", 9)
    );
    let quick = run(102, "Chained", json!({"8": "success"}));
    assert_eq!(
        run_watch(on_main(), runs([first.clone(), quick])).end(),
        ("success", 12)
    );
    let failing = run(102, "Chained", json!({"8": "in_progress", "20": "failure"}));
    assert_eq!(
        run_watch(on_main(), runs([first, failing])).outcome(),
        "failure"
    );
}

#[test]
fn after_a_failure_a_watch_waits_five_seconds_and_polls_once_more_before_the_logs() {
    let late = json!([{"name": "late", "state": ends(10, "failure")}]);
    let result = run_watch(
        on_run(),
        runs([with(run(101, "CI", ends(5, "failure")), "jobs", late)]),
    );
    let github = &result.world.github;
    assert_eq!(
        (
            github.request_times("/runs/101"),
            github.request_times("/logs")
        ),
        (vec![0, 0, 3, 6, 11], vec![11])
    );
}

#[test]
fn a_failure_that_was_seen_to_happen_stands_and_an_older_one_gives_way_to_a_retry() {
    let retried = |first: Value, second: Value| {
        runs([json!({"id": 101, "attempts": [run(0, "", first), run(0, "", second)]})])
    };
    let stands = run_watch(
        on_main(),
        retried(ends(5, "failure"), json!({"8": "success"})),
    );
    assert_eq!(
        (stands.end(), stands.record.details.runs[0].attempt),
        (("failure", 11), 1)
    );
    assert_has(&stands.report, "since run again, as attempt 2");

    let old = json!({"-20": "in_progress", "-9": "failure"});
    let followed = run_watch(
        on_run(),
        retried(old.clone(), json!({"4": "in_progress", "30": "success"})),
    );
    assert_eq!(
        (followed.outcome(), &followed.json["details"]["failedLogs"]),
        ("success", &json!([]))
    );
    assert_has(&followed.report, "Earlier, in attempt 1: CI / unit failed");
    assert_eq!(
        run_watch(on_run(), retried(old, json!({"6": "success"}))).end(),
        ("failure", 5)
    );
}

#[test]
fn the_runs_conclusion_decides_and_an_unknown_one_is_no_pass() {
    for (conclusion, outcome) in [
        ("neutral", "success"),
        ("skipped", "success"),
        ("timed_out", "failure"),
        ("startup_failure", "failure"),
        ("something_new", "failure"),
        ("stale", "cancelled"),
        ("action_required", "needs_approval"),
    ] {
        let result = run_watch(on_run(), runs([json!({"id": 101, "state": conclusion})]));
        assert_eq!(
            (result.outcome(), &result.json["terminalState"]),
            (outcome, &json!("completed"))
        );
        assert_has(&result.report, conclusion);
    }
    let tolerated = with(
        run(101, "CI", ends(5, "failure")),
        "state",
        ends(5, "success"),
    );
    assert_eq!(run_watch(on_run(), runs([tolerated])).outcome(), "success");
    let jobs_passed = with(
        run(101, "CI", ends(5, "success")),
        "state",
        ends(5, "failure"),
    );
    assert_has(
        &run_watch(on_run(), runs([jobs_passed])).report,
        "failure (with no failed job",
    );
}

#[test]
fn a_failure_outweighs_the_other_outcomes_of_a_commit() {
    let all = ["success", "cancelled", "action_required", "failure"];
    let outcomes = (2..=4).map(|count| {
        let some: Vec<_> = all[..count]
            .iter()
            .zip(101..)
            .map(|(state, id)| run(id, state, json!(state)))
            .collect();
        run_watch(on_main(), runs(some)).outcome().to_owned()
    });
    assert_eq!(
        outcomes.collect::<Vec<_>>(),
        ["cancelled", "needs_approval", "failure"]
    );
}

#[test]
fn a_run_is_stalled_ten_minutes_after_its_last_job() {
    let jobs = json!([{"name": "one", "state": ends(5, "success")}, {"name": "two", "state": {"300": "in_progress", "330": "success"}}]);
    let result = run_watch(
        on_run(),
        runs([json!({"id": 101, "state": "in_progress", "jobs": jobs})]),
    );
    assert_eq!(result.end(), ("stalled", 930));
    let no_jobs_yet = json!({"id": 101, "state": {"0": "queued", "700": "success"}});
    let held = with(
        run(101, "CI", ends(5, "success")),
        "state",
        json!({"0": "waiting", "700": "success"}),
    );
    for run in [no_jobs_yet, held] {
        assert_eq!(run_watch(on_run(), runs([run])).end(), ("success", 705));
    }
}

#[test]
fn two_gaps_between_jobs_are_no_stall_but_one_gap_lasts_through_a_restart() {
    let jobs = json!([
        {"name": "one", "state": ends(9, "success")},
        {"name": "two", "state": {"13": "in_progress", "800": "success"}},
        {"name": "three", "state": {"803": "in_progress", "899": "success"}},
    ]);
    let end = |state, outage| {
        let scenario = runs([json!({"id": 101, "state": state, "jobs": jobs})]);
        let [_, result] = run_watch_with_restart(on_run(), scenario, outage);
        (result.outcome().to_owned(), result.at)
    };
    assert_eq!(
        end(ends(900, "success"), (11, 801)),
        ("success".into(), 906)
    );
    assert_eq!(
        end(json!("in_progress"), (910, 1600)),
        ("stalled".into(), 1600)
    );
}

#[test]
fn a_cancelled_run_is_excused_only_by_a_newer_one_of_its_workflow_and_event() {
    let (cancelled, newer) = (
        run(102, "CI", ends(5, "cancelled")),
        run(103, "CI", json!({"8": "success"})),
    );
    let result = run_watch(on_main(), runs([cancelled.clone(), newer.clone()]));
    assert_eq!(result.outcome(), "success");
    assert_has(
        &result.report,
        "cancelled (replaced by run 103, so it does not count)",
    );
    for (key, value) in [
        ("id", json!(101)),
        ("name", json!("Other")),
        ("event", json!("schedule")),
    ] {
        assert_eq!(
            run_watch(
                on_main(),
                runs([cancelled.clone(), with(newer.clone(), key, value)])
            )
            .outcome(),
            "cancelled"
        );
    }
}

#[test]
fn each_deployment_gate_is_reported_once_and_the_watch_goes_on() {
    let jobs = json!([
        {"name": "staging", "state": {"12": "waiting", "100": "success"}},
        {"name": "production", "state": {"100": "waiting", "200": "success"}},
    ]);
    let state = json!({"0": "in_progress", "8": "waiting", "200": "success"});
    let result = run_watch(
        on_run(),
        runs([json!({"id": 101, "state": state, "jobs": jobs})]),
    );
    let gates = || {
        result.world.shown.iter().flat_map(|(_, shown)| {
            shown
                .details
                .gates
                .iter()
                .map(|gate| (&shown.details, gate))
        })
    };
    assert_eq!(
        gates()
            .map(|(_, gate)| &gate.key)
            .collect::<BTreeSet<_>>()
            .len(),
        2
    );
    assert_eq!(
        (
            result.outcome(),
            result.world.github.request_times("pending_deployments")
        ),
        ("success", vec![9, 105])
    );
    let (details, gate) = gates().next().unwrap();
    assert_has(
        &report::gate_notice(details, gate),
        "Environment: production",
    );
}

#[test]
fn a_gate_keeps_its_key_through_a_restart_although_one_of_its_jobs_has_gone_on() {
    let jobs = json!([
        {"name": "eu", "state": {"5": "waiting", "50": "success"}},
        {"name": "us", "state": {"5": "waiting", "20": "in_progress", "50": "success"}},
    ]);
    for faults in [
        json!([]),
        json!([{"kind": "error", "path": "/jobs$", "from": 30, "until": 32}]),
    ] {
        let scenario = json!({"runs": [{"id": 101, "state": ends(50, "success"), "jobs": jobs}], "faults": faults});
        let keys = run_watch_with_restart(on_run(), scenario, (25, 30)).map(|result| {
            let gates = result
                .world
                .shown
                .iter()
                .flat_map(|(_, shown)| &shown.details.gates);
            gates.map(|gate| gate.key.clone()).collect::<BTreeSet<_>>()
        });
        assert_eq!((keys[0].len(), &keys[0]), (1, &keys[1]));
    }
}

#[test]
fn no_error_on_a_side_request_spoils_the_verdict() {
    for (path, conclusion) in [
        ("/jobs$", "success"),
        ("/jobs$", "failure"),
        ("/logs$|annotations", "failure"),
    ] {
        let faults = json!([{"kind": "error", "path": path}]);
        let result = run_watch(
            on_run(),
            json!({"runs": [run(101, "CI", ends(100, conclusion))], "faults": faults}),
        );
        assert_eq!(result.outcome(), conclusion);
    }
}

#[test]
fn jobs_that_could_not_be_fetched_are_not_said_to_have_passed() {
    let report = |from, until| {
        let faults = json!([{"kind": "error", "path": "/jobs$", "from": from, "until": until}]);
        run_watch(
            on_run(),
            json!({"runs": [run(101, "CI", ends(5, "failure"))], "faults": faults}),
        )
        .report
    };
    for from in [0, 5] {
        let report = report(from, 100);
        assert_has(&report, "failure (its jobs could not be fetched)");
        assert_has(&report, "logs may be missing");
    }
    assert!(!report(5, 8).contains("could not be fetched"));
}

#[test]
fn the_settled_record_has_its_fields() {
    let record = run_watch(on_run(), runs([run(101, "CI", ends(5, "failure"))])).json;
    let keys: Vec<_> = record
        .as_object()
        .unwrap()
        .keys()
        .map(String::as_str)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect();
    assert_eq!(
        keys.join(" "),
        "artifactPath details eventVersion input settledAt startedAt summary targetKey terminalState watchId"
    );
    assert_eq!(
        (&record["eventVersion"], &record["input"]),
        (&json!(1), &on_run())
    );
    assert_eq!(
        record["summary"],
        "acme/widgets run 101: failure (1 job failed)"
    );
    let (run, log) = (
        &record["details"]["runs"][0],
        &record["details"]["failedLogs"][0],
    );
    let job = &run["jobs"][0];
    assert_eq!(
        json!([
            run["id"],
            run["attempt"],
            job["name"],
            job["status"],
            job["conclusion"],
            log["job"],
            log["available"]
        ]),
        json!([101, 1, "unit", "completed", "failure", "unit", true])
    );
    assert!(
        log["tail"]
            .as_str()
            .unwrap()
            .ends_with("belt slipped\nError: Process completed with exit code 1.")
    );
}
