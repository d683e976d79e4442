//! Watches on a card, which the daemon keeps and a poller serves.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::actions::user::{GitHubUser, POLLER, usual_scenario};
use crate::support::agents::real::RealAgent;
use crate::support::mocks::github::{GhVersion, SHA, ends, run};
use crate::support::mocks::model::MockModel;
use crate::support::shell::{assert_has, eventually, notices, quote};

fn arm(user: &GitHubUser, card: i64, options: &str) -> String {
    user.stib(&format!("actions watch --card {card} {options}"))["watchId"]
        .as_str()
        .unwrap()
        .into()
}

#[track_caller]
fn await_summary(user: &GitHubUser, card: i64, summary: &str) -> Value {
    user.until_stib(&format!("actions status --card {card}"), |status| {
        status["active"][0]["summary"] == summary
    })["active"][0]
        .clone()
}

#[test]
#[ignore = "needs real Claude Code and gh; run tests/real-system.sh"]
fn claude_is_resumed_once_with_the_failure_although_the_daemon_was_killed() {
    let mut user = GitHubUser::usual();
    let model = MockModel::start(&user, 0);
    RealAgent::Claude.set_up(&user, &model);
    let prompt = quote("Remember the word apricot.\nRUN: stib actions watch");
    let card = user.stib(&format!("run {prompt} --agent claude"))["id"]
        .as_i64()
        .unwrap();
    let waiting = user.until_quiet(card);
    assert_has(&user.run(&format!("stib logs {card}")), "End your turn now");
    let watch = await_summary(&user, card, "3 jobs running");

    user.daemon.end_daemon(Signal::KILL);
    user.await_no_watchers();
    user.github.set_clock(20.0);
    user.daemon.start_daemon();
    assert_eq!(
        await_summary(&user, card, "1 job running, 2 passed")["watchId"],
        watch["watchId"]
    );
    user.github.set_clock(60.0);

    let request = model.await_request("CI / unit failed in step \"Run tests\"");
    let text = request["text"].as_str().unwrap();
    assert_has(
        text,
        "|     gear 30 slipped\n|     Error: Process completed with exit code 1.",
    );
    assert_has(
        request["everything"].as_str().unwrap(),
        "Remember the word apricot",
    );
    let log = text
        .lines()
        .find_map(|line| line.strip_prefix("| Whole log: "))
        .unwrap();
    assert!(
        log.starts_with(user.daemon.home.join(".local/state/stib").to_str().unwrap()),
        "{log}"
    );
    assert_eq!(
        user.run(&format!(
            "stat -c %a {log} $(dirname {log}); grep -c 'gear 01' {log}"
        )),
        "600\n700\n1"
    );
    assert_eq!(
        user.wait(card, "done")["conversation"],
        waiting["conversation"]
    );
    assert_eq!(model.requests_with("<stib-follow-up").len(), 1);
    user.await_no_watchers();
}

#[test]
#[ignore = "needs real gh; run tests/real-system.sh"]
fn cards_on_one_commit_share_their_requests_and_each_gets_its_own_tail() {
    let cost = |cards: usize| {
        let user = GitHubUser::usual();
        let cards: Vec<i64> = (0..cards).map(|_| user.idle_card()).collect();
        for (card, tail) in cards.iter().zip(2..) {
            arm(&user, *card, &format!("--tail {tail}"));
            await_summary(&user, *card, "3 jobs running");
        }
        user.github.set_clock(60.0);
        for (card, tail) in cards.iter().zip(2..) {
            assert_eq!(
                user.await_follow_ups(*card, 1)[0]
                    .matches(" slipped")
                    .count(),
                tail - 1
            );
        }
        user.github.quota_used()
    };
    assert_eq!(cost(4), cost(1));
}

#[test]
#[ignore = "needs real gh; run tests/real-system.sh"]
fn a_watch_takes_a_description_and_an_expiry() {
    let user = GitHubUser::usual();
    let card = user.idle_card();
    arm(
        &user,
        card,
        "--description 'the release build' --expires 2s",
    );
    let follow_up = &user.await_follow_ups(card, 1)[0];
    assert_has(follow_up, "\"the release build\"");
    assert_eq!(
        notices(follow_up),
        ["expired after 2s, and is no longer armed"]
    );
    user.await_no_watchers();
}

#[test]
#[ignore = "needs real gh; run tests/real-system.sh"]
fn each_of_forty_gates_is_told_once() {
    let gated = (1..=40).map(|id| {
        let jobs = json!([{"name": "deploy", "state": {"0": "waiting"}}]);
        json!({"id": id, "name": format!("Site {id}"), "state": {"0": "waiting"}, "jobs": jobs})
    });
    let user = GitHubUser::new(GhVersion::New, &json!({"runs": Vec::from_iter(gated)}));
    let card = user.idle_card();
    user.stib(&format!("stop {card}"));
    arm(&user, card, &format!("--commit {SHA}"));
    user.until_card(card, |card| card["queuedEvents"] == 40);
}

#[test]
#[ignore = "needs real gh; run tests/real-system.sh"]
fn a_card_has_three_watches_and_stop_ends_gh_and_wakes_nobody() {
    let mut scenario = usual_scenario();
    scenario["faults"] = json!([{"kind": "stall", "path": "/jobs"}]);
    let user = GitHubUser::new(GhVersion::Old, &scenario);
    user.write("~/.config/stib/actions.toml", "request_timeout = '1h'");
    let card = user.idle_card();
    let ids = ["101", "102", "103"].map(|run| arm(&user, card, &format!("--run {run}")));
    assert_eq!(
        arm(
            &user,
            card,
            "--run https://github.com/Acme/widgets/actions/runs/102/attempts/1"
        ),
        ids[1]
    );
    user.refused(
        &format!("actions watch --card {card} --run 104"),
        "ACTIONS_WATCH_LIMIT_REACHED",
    );
    user.await_stall();

    assert_has(
        &user.run(&format!("stib actions stop {} --card {card}", ids[0])),
        &ids[0],
    );
    let status = user.run(&format!("stib actions status --card {card}"));
    assert_eq!(
        (
            status.matches('╭').count(),
            status.matches("actions-").count()
        ),
        (2, 3),
        "{status}"
    );
    let stopped = user.stib(&format!("actions stop --all --card {card}"));
    assert_eq!(
        (
            &stopped["settled"][1]["terminalState"],
            &stopped["settled"][2]
        ),
        (&json!("cancelled"), &Value::Null)
    );
    user.await_no_watchers();
    user.until_quiet(card);
    assert_eq!(user.follow_ups(card), [""; 0]);
}

#[test]
#[ignore = "needs real gh; run tests/real-system.sh"]
fn a_watch_is_listed_with_the_cards_waits_and_ends_with_them() {
    let user = GitHubUser::new(GhVersion::Old, &usual_scenario());
    let card = user.idle_card();
    let endings = [
        (format!("move {card} Done"), format!("move {card} Doing")),
        (format!("archive {card}"), format!("restore {card}")),
    ];
    for (ending, undoing) in endings {
        let id = arm(&user, card, "");
        await_summary(&user, card, "3 jobs running");
        for verb in ["monitor list --card", "why"] {
            let shown = user.run(&format!("stib {verb} {card}"));
            assert_has(&shown, &id);
            assert_has(&shown, "3 jobs running");
        }
        user.stib(&format!("cards {ending}"));
        user.await_no_watchers();
        user.stib(&format!("cards {undoing}"));
        let status = user.stib(&format!("actions status {id}"));
        assert_eq!(
            (&status["active"], &status["settled"][0]["terminalState"]),
            (&json!([]), &json!("cancelled"))
        );
    }
    arm(&user, card, "");
    user.await_watcher(POLLER);
    user.stib(&format!("cards delete {card}"));
    user.await_no_watchers();
    assert_eq!(user.follow_ups(card), [""; 0]);
}

#[test]
#[ignore = "needs real gh; run tests/real-system.sh"]
fn a_deployment_gate_is_reported_once_even_across_a_restart() {
    let mut user = GitHubUser::new(
        GhVersion::Old,
        &json!({"runs": [run(101, "CD", json!({"0": "waiting", "50": "success"}))]}),
    );
    let card = user.idle_card();
    arm(&user, card, "--run 101");
    assert_has(
        &user.await_follow_ups(card, 1)[0],
        "Environment: production",
    );
    user.until_quiet(card);
    user.daemon.end_daemon(Signal::KILL);
    user.await_no_watchers();
    let polls = user.github.request_times("/jobs").len();
    user.daemon.start_daemon();
    eventually(|| {
        (user.github.request_times("/jobs").len() >= polls + 2)
            .then_some(())
            .ok_or("the new poller has not met the gate")
    });
    user.github.set_clock(60.0);
    user.wait(card, "done");
    let all = user.follow_ups(card).concat();
    assert_eq!(
        (
            notices(&all).len(),
            all.matches("waits for approval").count()
        ),
        (2, 1),
        "{all}"
    );
}

/// Two cards that watch `main`. The early one has seen run 101 fail, and the late one joins the
/// same poller during the run's retry.
fn early_and_late_watch() -> (GitHubUser, i64, i64) {
    let attempts = [
        run(0, "", ends(10, "failure")),
        run(0, "", json!({"30": "in_progress", "50": "success"})),
    ];
    let user = GitHubUser::new(
        GhVersion::Old,
        &json!({"runs": [{"id": 101, "attempts": attempts}, run(102, "Slow", ends(50, "success"))]}),
    );
    let (early, late) = (user.idle_card(), user.idle_card());
    arm(&user, early, "--branch main");
    await_summary(&user, early, "2 jobs running");
    user.github.set_clock(20.0);
    user.until_stib(&format!("actions status --card {early}"), |status| {
        status["active"][0]["details"]["runs"][0]["conclusion"] == "failure"
    });
    user.github.set_clock(40.0);
    arm(&user, late, "--branch main");
    (user, early, late)
}

#[test]
#[ignore = "needs real gh; run tests/real-system.sh"]
fn a_watch_that_joins_after_a_failure_follows_the_retry() {
    let (user, early, late) = early_and_late_watch();
    user.github.set_clock(60.0);
    assert_has(&user.await_follow_ups(early, 1)[0], ": failure (");
    assert_has(&user.await_follow_ups(late, 1)[0], ": success (");
}

#[test]
#[ignore = "needs real gh; run tests/real-system.sh"]
fn a_restart_gives_a_late_watch_no_failure_from_before_it_was_armed() {
    for is_early_watch_stopped in [false, true] {
        let (mut user, early, late) = early_and_late_watch();
        if is_early_watch_stopped {
            user.stib(&format!("actions stop --all --card {early}"));
        }
        user.daemon.crash_and_restart();
        user.github.set_clock(60.0);
        assert_has(&user.await_follow_ups(late, 1)[0], ": success (");
        if !is_early_watch_stopped {
            assert_has(&user.await_follow_ups(early, 1)[0], ": failure (");
        }
    }
}

#[test]
#[ignore = "needs real gh; run tests/real-system.sh"]
fn watches_that_share_a_poller_each_keep_their_own_branchs_name() {
    let state = json!({"0": "in_progress", "10": "waiting", "50": "success"});
    let user = GitHubUser::new(
        GhVersion::Old,
        &json!({"refs": {"heads/main": SHA, "heads/topic": SHA}, "runs": [run(101, "CD", state)]}),
    );
    let (first, second) = (user.idle_card(), user.idle_card());
    arm(&user, first, "--branch main");
    await_summary(&user, first, "1 job running");
    arm(&user, second, "--branch topic");
    for (clock, follow_ups) in [(0.0, 0), (20.0, 1), (60.0, 2)] {
        user.github.set_clock(clock);
        let told = user.await_follow_ups(second, follow_ups);
        let status = user.stib(&format!("actions status --card {second}"));
        for text in told.into_iter().chain([status.to_string()]) {
            assert!(text.contains("topic@") && !text.contains("main@"), "{text}");
        }
    }
}
