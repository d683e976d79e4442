//! A pull request that conflicts with its base, for which GitHub starts no `pull_request` run.

use serde_json::{Value, json};

use crate::actions::virtual_time::{WatchResult, client_with, run_watch, run_watch_with};
use crate::support::mocks::github::{GH_VERSIONS, MockGitHub, SHA, ends, run, with};
use crate::support::shell::assert_has;

const CANNOT_START: &str = "Pull request #7 conflicts with main, so its CI cannot start";

fn topic_branch_input() -> Value {
    json!({"repo": "acme/widgets", "branch": "topic"})
}

fn run_for_event(id: u64, event: &str, state: Value) -> Value {
    let run = with(run(id, event, state), "event", json!(event));
    with(run, "branch", json!("topic"))
}

/// A run that only labels the pull request. Its event fires even if there is a conflict.
fn labeler() -> Value {
    run_for_event(101, "pull_request_target", ends(2, "success"))
}

fn scenario(mergeable: Value, runs: &[Value]) -> Value {
    json!({
        "refs": {"heads/topic": SHA},
        "workflows": ["CI"],
        "pulls": [{"number": 7, "branch": "topic", "mergeable": mergeable}],
        "runs": runs,
    })
}

#[track_caller]
fn assert_cannot_start(result: &WatchResult) {
    assert_eq!(
        (result.outcome(), &result.json["details"]["conflict"]),
        ("no_runs", &json!({"pullRequest": 7, "base": "main"}))
    );
    assert_has(
        &result.record.summary,
        "no runs (pull request #7 has conflicts)",
    );
    assert_eq!(
        result.report.matches(CANNOT_START).count(),
        1,
        "{}",
        result.report
    );
}

#[test]
fn a_labeler_that_passes_is_no_success_while_ci_cannot_start() {
    let by_hash = json!({"repo": "acme/widgets", "commit": SHA});
    let skipped = run_for_event(102, "push", json!("skipped"));
    for input in [topic_branch_input(), by_hash.clone()] {
        for runs in [&[labeler()][..], &[labeler(), skipped.clone()], &[]] {
            assert_cannot_start(&run_watch(input.clone(), scenario(json!("no"), runs)));
        }
    }
    let mut forked = scenario(
        json!("no"),
        &[with(labeler(), "head_repo", json!("visitor/widgets"))],
    );
    forked["pulls"][0]["head_repo"] = json!("visitor/widgets");
    assert_cannot_start(&run_watch(by_hash, forked));
}

#[test]
#[ignore = "needs real gh; run tests/real-system.sh"]
fn a_conflict_is_found_through_both_versions_of_gh() {
    for version in GH_VERSIONS {
        let scenario = scenario(json!("no"), &[labeler()]);
        let client = client_with(MockGitHub::serve(&scenario), scenario, Some(version));
        assert_cannot_start(&run_watch_with(client, topic_branch_input(), None));
    }
}

#[test]
fn a_watch_waits_until_github_knows_of_a_conflict_and_then_for_the_runs_that_follow() {
    let until = |known: &str| json!({"0": "unknown", "20": known});
    assert_cannot_start(&run_watch(
        topic_branch_input(),
        scenario(until("no"), &[labeler()]),
    ));
    let late = run_for_event(102, "pull_request", json!({"23": "failure"}));
    let result = run_watch(
        topic_branch_input(),
        scenario(until("yes"), &[labeler(), late]),
    );
    assert_eq!(result.outcome(), "failure");
    let brief_outage = json!([{"kind": "html", "path": "/pulls", "until": 20}]);
    assert_cannot_start(&run_watch(
        topic_branch_input(),
        with(scenario(json!("no"), &[labeler()]), "faults", brief_outage),
    ));
}

#[test]
fn if_github_does_not_say_whether_there_is_a_conflict_the_report_warns_of_one() {
    let refused = with(scenario(json!("no"), &[labeler()]), "pulls", Value::Null);
    for (scenario, at) in [
        (refused, 6),
        (scenario(json!("unknown"), &[labeler()]), 105),
    ] {
        let result = run_watch(topic_branch_input(), scenario);
        assert_eq!(result.end(), ("success", at));
        assert_has(&result.report, "If the pull request has conflicts");
    }
}

#[test]
fn tests_that_ran_keep_their_verdict() {
    let pushed = run_watch(
        topic_branch_input(),
        scenario(json!("no"), &[run_for_event(102, "push", json!("success"))]),
    );
    assert_eq!(pushed.outcome(), "success");
    assert_has(&pushed.report, CANNOT_START);

    let mut moved_on = scenario(json!("no"), &[labeler()]);
    moved_on["pulls"][0]["sha"] = "b".repeat(40).into();
    let tested = [
        labeler(),
        run_for_event(102, "pull_request", json!("success")),
    ];
    let only_labeler = with(topic_branch_input(), "event", json!("pull_request_target"));
    for (input, scenario, searches) in [
        (
            topic_branch_input(),
            scenario(json!("yes"), &[labeler()]),
            1,
        ),
        (topic_branch_input(), moved_on, 1),
        (topic_branch_input(), scenario(json!("no"), &tested), 0),
        (only_labeler, scenario(json!("no"), &[labeler()]), 0),
    ] {
        let result = run_watch(input, scenario);
        assert_eq!(
            (
                result.outcome(),
                result.world.github.request_times("/pulls").len()
            ),
            ("success", searches)
        );
        assert!(!result.report.contains("conflict"), "{}", result.report);
    }
}

#[test]
fn the_report_points_to_pr_watch_only_if_its_runs_show_a_pull_request() {
    for (event, is_shown) in [("pull_request", true), ("push", false)] {
        let runs = [run_for_event(101, event, ends(2, "failure"))];
        let result = run_watch(topic_branch_input(), scenario(json!("yes"), &runs));
        assert_eq!(result.report.contains("`stib pr watch`"), is_shown);
        assert!(result.world.github.request_times("/pulls").is_empty());
    }
}
