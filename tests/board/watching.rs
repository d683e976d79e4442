//! Watches through restarts, and the bounds that keep them from waiting or waking for ever.

use rustix::process::Signal;
use serde_json::json;

use crate::support::mocks::webhook::Webhook;
use crate::support::shell::{assert_has, data_lines, notices};
use crate::support::standalone::Standalone;

#[test]
fn a_target_that_finishes_while_the_daemon_is_stopped_wakes_its_watcher_after_the_restart() {
    let mut stib = Standalone::new();
    let target = stib.start("echo $$ >~/pid; await go; echo merged");
    let watcher = stib.start(&format!("stib monitor watch-card {target} --until done"));
    assert_has(
        stib.until_quiet(watcher)["lastReply"].as_str().unwrap(),
        "End your turn",
    );
    let pid = stib.until("grep . ~/pid");
    stib.end_daemon(Signal::TERM);
    stib.run("touch ~/go");
    stib.until_dead(&pid);
    stib.start_daemon();
    stib.wait(watcher, "done");
    assert_eq!(data_lines(&stib.follow_ups(watcher).concat()), ["merged"]);
}

#[test]
fn a_watch_that_is_within_its_grace_at_a_crash_fires_once() {
    let mut stib = Standalone::with("watches.handoff_grace = '1h'");
    let (watcher, target) = (stib.idle_card(), stib.start("await go"));
    stib.watch(watcher, target, "stopped");
    stib.run("touch ~/go");
    stib.until_quiet(target);
    stib.run("sed -i s/1h/1ms/ ~/.config/stib/stibd.toml");
    stib.crash_and_restart();
    stib.wait(watcher, "done");
    stib.crash_and_restart();
    stib.wait(watcher, "done");
    assert_eq!(notices(&stib.follow_ups(watcher).concat()).len(), 1);
}

#[test]
fn a_task_past_the_ceiling_is_abandoned_and_the_watch_fires() {
    let stib = Standalone::with("watches.background_ceiling = '300ms'");
    let (watcher, target) = (stib.idle_card(), stib.start("await go; task never"));
    stib.watch(watcher, target, "settled");
    stib.run("touch ~/go");
    assert_has(
        &stib.await_follow_ups(watcher, 1)[0],
        "settled: success — 1 event queued, the card will resume",
    );
    let log = stib.run(&format!("stib logs {target}"));
    assert_has(&log, "abandoned task t1 after 300ms");
    stib.until_quiet(target);
}

#[test]
fn reported_background_work_shows_on_the_card_and_a_key_replaces_only_its_own_value() {
    let stib = Standalone::new();
    let background = json!({
        "tasks": [{"id": "t1", "description": "build"}],
        "subagents": 2,
        "wakeupAt": "2099-01-01T00:00:00Z",
        "resumeExpected": true,
    });
    let card = stib.start(&format!(
        "report '{}'; report '{{\"state\": \"waiting_plan\"}}'",
        json!({"background": background})
    ));
    assert_eq!(stib.wait(card, "done")["reason"], "needs_person");
    let mut counted = background.clone();
    counted["tasks"] = json!(1);
    let listed = &stib.stib("cards list")[0];
    assert_eq!(listed["background"], counted);
    assert_eq!(listed["settled"], false);
    assert_eq!(
        stib.stib(&format!("cards tasks {card}")),
        background["tasks"]
    );
}

#[test]
fn a_watch_expires_with_one_event() {
    let stib = Standalone::new();
    let (watcher, target) = (stib.idle_card(), stib.start("await never"));
    stib.stib(&format!(
        "monitor watch-card {target} --card {watcher} --expires 50ms"
    ));
    stib.wait(watcher, "done");
    assert_eq!(
        notices(&stib.follow_ups(watcher).concat()),
        ["expired after 50ms, and is no longer armed"]
    );
}

#[test]
fn two_agents_that_keep_waking_each_other_are_stopped_with_one_notification() {
    // With the longer window, as with the default one, both watches fire before either card runs
    // out of wakes.
    for window in ["20ms", "500ms"] {
        wake_each_other_until_out_of_wakes(&format!(
            "delivery.wakes_per_hour = 3\ndelivery.window = '{window}'"
        ));
    }
}

fn wake_each_other_until_out_of_wakes(settings: &str) {
    let stib = Standalone::with(settings);
    let webhook = Webhook::of(&stib);
    // Each agent ends its turn once the two cards watch each other.
    for (card, other) in [(1, 2), (2, 1)] {
        let watch_the_other = format!(
            "until stib monitor watch-card {other}; do sleep 0.02; done
             until stib --json cards get {other} | grep -q '\"waits\":1'; do sleep 0.02; done"
        );
        stib.write(&format!("~/on-follow-up.{card}"), &watch_the_other);
        assert_eq!(stib.start_with(&watch_the_other, "--automation"), card);
    }
    for card in [1, 2] {
        let why = format!("why {card}");
        stib.until_stib(&why, |why| {
            why["held"]["reason"] == "out_of_wakes" && why["card"]["queuedEvents"] == 1
        });
        assert_eq!(stib.follow_ups(card).len(), 2);
    }
    let kinds: Vec<String> = webhook
        .notified(&stib)
        .into_iter()
        .map(|(_, kind)| kind)
        .collect();
    assert_eq!(kinds, ["out_of_wakes"]);
}

#[test]
fn a_report_that_is_made_while_the_daemon_is_away_is_not_lost() {
    let mut stib = Standalone::new();
    let card =
        stib.start(r#"touch ~/began; await go; report '{"state": "waiting_input"}' 2>~/said"#);
    stib.until("test -e ~/began");
    stib.end_daemon(Signal::KILL);
    stib.run("touch ~/go");
    stib.until("grep . ~/said");
    stib.start_daemon();
    assert_eq!(stib.wait(card, "stopped")["state"], "waiting_input");
}
