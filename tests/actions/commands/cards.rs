//! Watches on a card, which the daemon keeps and a poller serves.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::desk::{Desk, POLLER, usual_scenario};
use crate::github::{GhVersion, SHA, ends, run};
use crate::model::Model;
use crate::real_agents::RealAgent;
use crate::shell::{assert_has, eventually, notices, quote};

fn arm(desk: &Desk, card: i64, options: &str) -> String {
    desk.stib(&format!("actions watch --card {card} {options}"))["watchId"]
        .as_str()
        .unwrap()
        .into()
}

#[track_caller]
fn await_summary(desk: &Desk, card: i64, summary: &str) -> Value {
    desk.until_stib(&format!("actions status --card {card}"), |status| {
        status["active"][0]["summary"] == summary
    })["active"][0]
        .clone()
}

#[test]
#[ignore = "needs real Claude Code and gh; run tests/real-system.sh"]
fn claude_is_resumed_once_with_the_failure_although_the_daemon_was_killed() {
    let mut desk = Desk::usual();
    let model = Model::start(&desk, 0);
    RealAgent::Claude.set_up(&desk, &model);
    let prompt = quote("Remember the word apricot.\nRUN: stib actions watch");
    let card = desk.stib(&format!("run {prompt} --agent claude"))["id"]
        .as_i64()
        .unwrap();
    let waiting = desk.until_quiet(card);
    assert_has(&desk.run(&format!("stib logs {card}")), "End your turn now");
    let watch = await_summary(&desk, card, "3 jobs running");

    desk.daemon.end_daemon(Signal::KILL);
    desk.await_no_watchers();
    desk.github.set_clock(20.0);
    desk.daemon.start_daemon();
    assert_eq!(
        await_summary(&desk, card, "1 job running, 2 passed")["watchId"],
        watch["watchId"]
    );
    desk.github.set_clock(60.0);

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
        log.starts_with(desk.daemon.home.join(".local/state/stib").to_str().unwrap()),
        "{log}"
    );
    assert_eq!(
        desk.run(&format!(
            "stat -c %a {log} $(dirname {log}); grep -c 'gear 01' {log}"
        )),
        "600\n700\n1"
    );
    assert_eq!(
        desk.wait(card, "done")["conversation"],
        waiting["conversation"]
    );
    assert_eq!(model.requests_with("<stib-follow-up").len(), 1);
    desk.await_no_watchers();
}

#[test]
#[ignore = "needs real gh; run tests/real-system.sh"]
fn cards_on_one_commit_share_their_requests_and_each_gets_its_own_tail() {
    let cost = |cards: usize| {
        let desk = Desk::usual();
        let cards: Vec<i64> = (0..cards).map(|_| desk.idle_card()).collect();
        for (card, tail) in cards.iter().zip(2..) {
            arm(&desk, *card, &format!("--tail {tail}"));
            await_summary(&desk, *card, "3 jobs running");
        }
        desk.github.set_clock(60.0);
        for (card, tail) in cards.iter().zip(2..) {
            assert_eq!(
                desk.await_follow_ups(*card, 1)[0]
                    .matches(" slipped")
                    .count(),
                tail - 1
            );
        }
        desk.github.counted()
    };
    assert_eq!(cost(4), cost(1));
}

#[test]
#[ignore = "needs real gh; run tests/real-system.sh"]
fn a_card_has_three_watches_and_stop_ends_gh_and_wakes_nobody() {
    let mut scenario = usual_scenario();
    scenario["faults"] = json!([{"kind": "stall", "path": "/jobs"}]);
    let desk = Desk::new(GhVersion::Old, &scenario);
    desk.write("~/.config/stib/actions.toml", "request_timeout = '1h'");
    let card = desk.idle_card();
    let ids = ["101", "102", "103"].map(|run| arm(&desk, card, &format!("--run {run}")));
    assert_eq!(
        arm(
            &desk,
            card,
            "--run https://github.com/Acme/widgets/actions/runs/102/attempts/1"
        ),
        ids[1]
    );
    desk.refused(
        &format!("actions watch --card {card} --run 104"),
        "ACTIONS_WATCH_LIMIT_REACHED",
    );
    desk.await_stall();

    assert_has(
        &desk.run(&format!("stib actions stop {} --card {card}", ids[0])),
        &ids[0],
    );
    let status = desk.run(&format!("stib actions status --card {card}"));
    assert_eq!(
        (
            status.matches('╭').count(),
            status.matches("actions-").count()
        ),
        (2, 3),
        "{status}"
    );
    let stopped = desk.stib(&format!("actions stop --all --card {card}"));
    assert_eq!(
        (
            &stopped["settled"][1]["terminalState"],
            &stopped["settled"][2]
        ),
        (&json!("cancelled"), &Value::Null)
    );
    desk.await_no_watchers();
    desk.until_quiet(card);
    assert_eq!(desk.follow_ups(card), [""; 0]);
}

#[test]
#[ignore = "needs real gh; run tests/real-system.sh"]
fn a_watch_is_listed_with_the_cards_waits_and_ends_with_them() {
    let desk = Desk::new(GhVersion::Old, &usual_scenario());
    let card = desk.idle_card();
    let endings = [
        (format!("move {card} Done"), format!("move {card} Doing")),
        (format!("archive {card}"), format!("restore {card}")),
    ];
    for (ending, undoing) in endings {
        let id = arm(&desk, card, "");
        await_summary(&desk, card, "3 jobs running");
        for verb in ["monitor list --card", "why"] {
            let shown = desk.run(&format!("stib {verb} {card}"));
            assert_has(&shown, &id);
            assert_has(&shown, "3 jobs running");
        }
        desk.stib(&format!("cards {ending}"));
        desk.await_no_watchers();
        desk.stib(&format!("cards {undoing}"));
        let status = desk.stib(&format!("actions status {id}"));
        assert_eq!(
            (&status["active"], &status["settled"][0]["terminalState"]),
            (&json!([]), &json!("cancelled"))
        );
    }
    arm(&desk, card, "");
    desk.await_watcher(POLLER);
    desk.stib(&format!("cards delete {card}"));
    desk.await_no_watchers();
    assert_eq!(desk.follow_ups(card), [""; 0]);
}

#[test]
#[ignore = "needs real gh; run tests/real-system.sh"]
fn a_gate_is_told_once_even_across_a_restart() {
    let mut desk = Desk::new(
        GhVersion::Old,
        &json!({"runs": [run(101, "CD", json!({"0": "waiting", "50": "success"}))]}),
    );
    let card = desk.idle_card();
    arm(&desk, card, "--run 101");
    assert_has(
        &desk.await_follow_ups(card, 1)[0],
        "Environment: production",
    );
    desk.until_quiet(card);
    desk.daemon.end_daemon(Signal::KILL);
    desk.await_no_watchers();
    let polls = desk.github.times_of("/jobs").len();
    desk.daemon.start_daemon();
    eventually(|| {
        (desk.github.times_of("/jobs").len() >= polls + 2)
            .then_some(())
            .ok_or("the new poller has not met the gate")
    });
    desk.github.set_clock(60.0);
    desk.wait(card, "done");
    let all = desk.follow_ups(card).concat();
    assert_eq!(
        (
            notices(&all).len(),
            all.matches("waits for approval").count()
        ),
        (2, 1),
        "{all}"
    );
}

/// The early card has seen run 101 fail, and the late one joins its poller during the retry.
fn joined_late() -> (Desk, i64, i64) {
    let attempts = [
        run(0, "", ends(10, "failure")),
        run(0, "", json!({"30": "in_progress", "50": "success"})),
    ];
    let desk = Desk::new(
        GhVersion::Old,
        &json!({"runs": [{"id": 101, "attempts": attempts}, run(102, "Slow", ends(50, "success"))]}),
    );
    let (early, late) = (desk.idle_card(), desk.idle_card());
    arm(&desk, early, "--branch main");
    await_summary(&desk, early, "2 jobs running");
    desk.github.set_clock(20.0);
    desk.until_stib(&format!("actions status --card {early}"), |status| {
        status["active"][0]["details"]["runs"][0]["conclusion"] == "failure"
    });
    desk.github.set_clock(40.0);
    arm(&desk, late, "--branch main");
    (desk, early, late)
}

#[test]
#[ignore = "needs real gh; run tests/real-system.sh"]
fn a_watch_that_joins_after_a_failure_follows_the_retry() {
    let (desk, early, late) = joined_late();
    desk.github.set_clock(60.0);
    assert_has(&desk.await_follow_ups(early, 1)[0], ": failure (");
    assert_has(&desk.await_follow_ups(late, 1)[0], ": success (");
}

#[test]
#[ignore = "needs real gh; run tests/real-system.sh"]
fn a_restart_gives_a_late_watch_no_failure_from_before_its_time() {
    for is_left_alone in [false, true] {
        let (mut desk, early, late) = joined_late();
        if is_left_alone {
            desk.stib(&format!("actions stop --all --card {early}"));
        }
        desk.daemon.crash_and_restart();
        desk.github.set_clock(60.0);
        assert_has(&desk.await_follow_ups(late, 1)[0], ": success (");
        if !is_left_alone {
            assert_has(&desk.await_follow_ups(early, 1)[0], ": failure (");
        }
    }
}

#[test]
#[ignore = "needs real gh; run tests/real-system.sh"]
fn watches_that_share_a_poller_each_keep_their_own_branchs_name() {
    let state = json!({"0": "in_progress", "10": "waiting", "50": "success"});
    let desk = Desk::new(
        GhVersion::Old,
        &json!({"refs": {"heads/main": SHA, "heads/topic": SHA}, "runs": [run(101, "CD", state)]}),
    );
    let (first, second) = (desk.idle_card(), desk.idle_card());
    arm(&desk, first, "--branch main");
    await_summary(&desk, first, "1 job running");
    arm(&desk, second, "--branch topic");
    for (clock, follow_ups) in [(0.0, 0), (20.0, 1), (60.0, 2)] {
        desk.github.set_clock(clock);
        let told = desk.await_follow_ups(second, follow_ups);
        let status = desk.stib(&format!("actions status --card {second}"));
        for text in told.into_iter().chain([status.to_string()]) {
            assert!(text.contains("topic@") && !text.contains("main@"), "{text}");
        }
    }
}
