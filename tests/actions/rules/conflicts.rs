//! A pull request that conflicts with its base, for which GitHub starts no `pull_request` run.

use serde_json::{Value, json};

use crate::actions::virtual_time::{Played, finish, play, stage_with};
use crate::support::mocks::github::{GH_VERSIONS, MockGitHub, SHA, ends, run, with};
use crate::support::shell::assert_has;

const CANNOT_START: &str = "Pull request #7 conflicts with main, so its CI cannot start";

fn on_topic() -> Value {
    json!({"repo": "acme/widgets", "branch": "topic"})
}

fn of_event(id: u64, event: &str, state: Value) -> Value {
    let run = with(run(id, event, state), "event", json!(event));
    with(run, "branch", json!("topic"))
}

fn labeler() -> Value {
    of_event(101, "pull_request_target", ends(2, "success"))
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
fn assert_cannot_start(played: &Played) {
    assert_eq!(
        (played.outcome(), &played.json["details"]["conflict"]),
        ("no_runs", &json!({"pullRequest": 7, "base": "main"}))
    );
    assert_has(
        &played.record.summary,
        "no runs (pull request #7 has conflicts)",
    );
    assert_eq!(
        played.report.matches(CANNOT_START).count(),
        1,
        "{}",
        played.report
    );
}

#[test]
fn a_labeler_that_passes_is_no_success_while_ci_cannot_start() {
    let by_hash = json!({"repo": "acme/widgets", "commit": SHA});
    let skipped = of_event(102, "push", json!("skipped"));
    for input in [on_topic(), by_hash.clone()] {
        for runs in [&[labeler()][..], &[labeler(), skipped.clone()], &[]] {
            assert_cannot_start(&play(input.clone(), scenario(json!("no"), runs)));
        }
    }
    let mut forked = scenario(
        json!("no"),
        &[with(labeler(), "head_repo", json!("visitor/widgets"))],
    );
    forked["pulls"][0]["head_repo"] = json!("visitor/widgets");
    assert_cannot_start(&play(by_hash, forked));
}

#[test]
#[ignore = "needs real gh; run tests/real-system.sh"]
fn a_conflict_is_found_through_both_versions_of_gh() {
    for version in GH_VERSIONS {
        let scenario = scenario(json!("no"), &[labeler()]);
        let stage = stage_with(MockGitHub::serve(&scenario), scenario, Some(version));
        assert_cannot_start(&finish(stage, on_topic(), None));
    }
}

#[test]
fn it_waits_until_github_knows_and_then_for_the_runs_that_this_starts() {
    let until = |known: &str| json!({"0": "unknown", "20": known});
    assert_cannot_start(&play(on_topic(), scenario(until("no"), &[labeler()])));
    let late = of_event(102, "pull_request", json!({"23": "failure"}));
    let played = play(on_topic(), scenario(until("yes"), &[labeler(), late]));
    assert_eq!(played.outcome(), "failure");
    let blip = json!([{"kind": "html", "path": "/pulls", "until": 20}]);
    assert_cannot_start(&play(
        on_topic(),
        with(scenario(json!("no"), &[labeler()]), "faults", blip),
    ));
}

#[test]
fn if_github_will_not_say_the_report_has_the_doubt() {
    let refused = with(scenario(json!("no"), &[labeler()]), "pulls", Value::Null);
    for (scenario, at) in [
        (refused, 6),
        (scenario(json!("unknown"), &[labeler()]), 105),
    ] {
        let played = play(on_topic(), scenario);
        assert_eq!(played.end(), ("success", at));
        assert_has(&played.report, "If the pull request has conflicts");
    }
}

#[test]
fn tests_that_ran_keep_their_verdict() {
    let pushed = play(
        on_topic(),
        scenario(json!("no"), &[of_event(102, "push", json!("success"))]),
    );
    assert_eq!(pushed.outcome(), "success");
    assert_has(&pushed.report, CANNOT_START);

    let mut moved_on = scenario(json!("no"), &[labeler()]);
    moved_on["pulls"][0]["sha"] = "b".repeat(40).into();
    let tested = [labeler(), of_event(102, "pull_request", json!("success"))];
    let only_labeler = with(on_topic(), "event", json!("pull_request_target"));
    for (input, scenario, searches) in [
        (on_topic(), scenario(json!("yes"), &[labeler()]), 1),
        (on_topic(), moved_on, 1),
        (on_topic(), scenario(json!("no"), &tested), 0),
        (only_labeler, scenario(json!("no"), &[labeler()]), 0),
    ] {
        let played = play(input, scenario);
        assert_eq!(
            (
                played.outcome(),
                played.world.github.request_times("/pulls").len()
            ),
            ("success", searches)
        );
        assert!(!played.report.contains("conflict"), "{}", played.report);
    }
}
