//! When follow-ups go out, and what becomes of one whose turn does not end well.

use serde_json::{Value, json};

use crate::support::shell::{assert_has, data_lines, notices};
use crate::support::standalone::Standalone;

const FAILING: &str =
    "stib monitor add --cmd 'echo oops >&2; exit 7' --interval 1h --allow-unsandboxed";

fn hold_reason(stib: &Standalone, card: i64) -> Value {
    stib.stib(&format!("why {card}"))["held"]["reason"].clone()
}

#[test]
fn events_of_all_waits_are_held_in_one_order_while_the_agent_works() {
    let stib = Standalone::with("delivery.window = '0s'");
    let card = stib.start("await go");
    stib.monitor(card, "echo one", "");
    stib.monitor(card, "echo two", "");
    assert_eq!(
        (hold_reason(&stib, card), &stib.card(card)["queuedEvents"]),
        (json!("running"), &json!(2))
    );
    assert!(stib.follow_ups(card).is_empty());
    stib.run("touch ~/go");
    stib.until_quiet(card);
    let follow_ups = stib.follow_ups(card);
    assert_eq!(
        (follow_ups.len(), data_lines(&follow_ups[0])),
        (1, vec!["one", "two"])
    );
    assert_has(
        &stib.run(&format!("stib why {card}")),
        "delivered follow-up 1: 2 events of wait 1, 2",
    );
}

#[test]
fn events_are_collected_for_the_window() {
    let stib = Standalone::with("delivery.window = '1h'");
    let card = stib.idle_card();
    stib.monitor(card, "echo one", "");
    assert_eq!(hold_reason(&stib, card), "collecting");
    assert_has(
        &stib.run(&format!("stib why {card}")),
        "more events are being collected (ends in ",
    );
    assert_eq!(stib.card(card)["state"], "idle");
}

#[test]
fn a_first_runs_failure_is_dropped_by_remove_in_the_same_turn() {
    let stib = Standalone::with("delivery.window = '0s'");
    let card = stib.idle_card();
    let said = stib.as_agent(
        card,
        &format!("{FAILING}; echo exit $?; stib monitor remove 1"),
    );
    for part in [
        "first run: failure: exit status 7",
        "stderr: oops",
        "exit 4",
        "dropped 1 undelivered event",
    ] {
        assert_has(&said, part);
    }
    assert_eq!(stib.until_quiet(card)["done"], true);
    assert!(stib.follow_ups(card).is_empty());
    assert_has(
        &stib.run(&format!("stib why {card}")),
        "dropped 1 event of wait 1: the monitor was removed",
    );
}

#[test]
fn a_first_runs_failure_is_delivered_if_the_monitor_stays() {
    let stib = Standalone::new();
    let card = stib.start(&format!("{FAILING}; true"));
    assert_has(
        notices(&stib.await_follow_ups(card, 1)[0])[0],
        "failed: exit status 7",
    );
    assert_eq!(stib.card(card)["waits"], 1);
}

#[test]
fn five_failed_turns_park_the_card_and_a_message_starts_it_again() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    stib.write(&format!("~/on-follow-up.{card}"), "echo broken >&2; exit 1");
    stib.monitor(card, "echo news", "--once");
    let parked = stib.wait(card, "done");
    assert_eq!(
        [&parked["reason"], &parked["parked"], &parked["state"]],
        ["parked", "failures", "error"]
    );
    assert_has(parked["error"].as_str().unwrap(), "broken");
    let follow_ups = stib.follow_ups(card);
    let repeats: Vec<bool> = follow_ups
        .iter()
        .map(|text| text.contains("This is a repeat"))
        .collect();
    assert_eq!(repeats, [false, true, true, true, true]);
    assert_has(
        &stib.run(&format!("stib logs {card}")),
        "parked after 5 failed follow-up turns",
    );

    stib.stib(&format!("send {card} 'rm ~/on-follow-up.{card}'"));
    assert_eq!(stib.wait(card, "done")["reason"], "done");
    assert_eq!(data_lines(&stib.follow_ups(card)[5]), ["news"]);
}

#[test]
fn stop_parks_a_card_so_that_no_event_starts_it() {
    let stib = Standalone::with("delivery.window = '0s'");
    let card = stib.start("~/tree.sh left hang");
    let tree = stib.await_process_tree("left");
    assert_eq!(stib.stib(&format!("stop {card}"))["parked"], "stopped");
    assert_eq!(stib.count_alive(&tree), 0);
    stib.monitor(card, "echo news", "");
    assert_eq!(
        (hold_reason(&stib, card), &stib.card(card)["state"]),
        (json!("parked"), &json!("idle"))
    );
    stib.stib(&format!("send {card} true"));
    assert_eq!(data_lines(&stib.await_follow_ups(card, 1)[0]), ["news"]);
}

#[test]
fn past_the_wake_budget_events_wait_and_the_owner_is_told_once() {
    let stib = Standalone::with("delivery.wakes_per_hour = 2");
    let card = stib.idle_card();
    stib.monitor(card, "seq 350", "--once");
    assert_eq!(stib.wait(card, "done")["reason"], "out_of_wakes");
    stib.monitor(card, "echo more", "--once");
    assert_eq!(
        (stib.follow_ups(card).len(), hold_reason(&stib, card)),
        (2, json!("out_of_wakes"))
    );
    assert_eq!(stib.run("grep -c 'out of wakes' ~/stibd.log"), "1");
    stib.stib(&format!("send {card} true"));
    assert_eq!(stib.wait(card, "done")["reason"], "done");
    assert_eq!(data_lines(&stib.follow_ups(card).join("\n")).len(), 351);
}

#[test]
fn a_crash_of_the_daemon_interrupts_no_turn_and_repeats_nothing() {
    let mut stib = Standalone::new();
    let card = stib.idle_card();
    stib.write(
        &format!("~/on-follow-up.{card}"),
        "await go; stib cards get >/dev/null && echo finished",
    );
    stib.monitor(card, "echo news", "--once");
    stib.await_follow_ups(card, 1);
    stib.crash_and_restart();
    stib.run("touch ~/go");
    let done = stib.wait(card, "done");
    assert_eq!(
        [&done["state"], &done["lastReply"]],
        ["success", "finished"]
    );
    assert_eq!(stib.follow_ups(card).len(), 1);
}

#[test]
fn a_turn_that_ends_while_the_daemon_is_down_is_not_lost() {
    let mut stib = Standalone::new();
    let card = stib.start("echo $$ >~/pid; await go; echo finished");
    let pid = stib.until("grep . ~/pid");
    stib.end_daemon(rustix::process::Signal::TERM);
    stib.run("touch ~/go");
    stib.until_dead(&pid);
    stib.start_daemon();
    assert_eq!(stib.wait(card, "done")["lastReply"], "finished");
    assert_has(
        &stib.run(&format!("stib logs {card}")),
        "agent     finished",
    );
}

#[test]
fn a_follow_up_whose_host_dies_with_the_daemon_is_sent_again_as_a_repeat() {
    let mut stib = Standalone::new();
    let card = stib.idle_card();
    stib.write(
        &format!("~/on-follow-up.{card}"),
        "echo $PPID $$ >~/pids; await go",
    );
    stib.monitor(card, "echo news", "--once");
    let pids = stib.until("grep . ~/pids");
    stib.end_daemon(rustix::process::Signal::KILL);
    stib.run(&format!("kill -9 {pids}; touch ~/go"));
    stib.start_daemon();
    stib.wait(card, "done");
    let follow_ups = stib.follow_ups(card);
    assert_eq!(
        follow_ups
            .iter()
            .map(|text| data_lines(text))
            .collect::<Vec<_>>(),
        [["news"], ["news"]]
    );
    assert_has(&follow_ups[1], "<stib-follow-up id=\"1\"");
    assert_has(&follow_ups[1], "This is a repeat");
}

#[test]
fn lines_that_do_not_fit_while_the_daemon_is_down_leave_a_marker() {
    let mut stib = Standalone::new();
    let card = stib.start("touch ~/began; await go; seq -f %0999.0f 6000; touch ~/over");
    stib.until("test -e ~/began");
    stib.end_daemon(rustix::process::Signal::TERM);
    stib.run("touch ~/go");
    stib.until("test -e ~/over");
    stib.start_daemon();
    stib.wait(card, "done");
    let log = stib.run(&format!("stib logs {card}"));
    let (before, after) = log.split_once(" lines dropped here").unwrap();
    let dropped: usize = before.rsplit(' ').next().unwrap().parse().unwrap();
    let kept = after.lines().filter(|line| line.len() > 999).count();
    assert_eq!(dropped + kept, 6000);
}

#[test]
fn the_log_says_who_sent_each_message() {
    let stib = Standalone::new();
    let card = stib.start(": first");
    stib.stib(&format!("send {card} --automation ': second'"));
    stib.wait(card, "done");
    let entries = stib.stib(&format!("logs {card}"));
    let entries = entries.as_array().unwrap().iter();
    let messages = entries.filter(|entry| entry["kind"] == "message");
    let senders: Vec<&Value> = messages.map(|entry| &entry["from"]).collect();
    assert_eq!(senders, ["person", "automation"]);
    assert_has(
        &stib.run(&format!("stib logs {card}")),
        "automation : second",
    );
}

#[test]
fn lines_that_the_daemon_could_not_write_leave_a_marker() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    stib.run("ln -s /dev/full ~/state/transcripts/1.jsonl");
    stib.as_agent(card, "true");
    stib.until_quiet(card);
    stib.run("rm ~/state/transcripts/1.jsonl");
    stib.as_agent(card, "true");
    let first = &stib.stib(&format!("logs {card}"))[0];
    assert_has(first["text"].as_str().unwrap(), "lines are missing here");
}
