//! When a card's waits and undelivered events end, and when they stay.

use serde_json::json;

use crate::support::shell::{assert_has, data_lines};
use crate::support::standalone::Standalone;

const HOLD_EVENTS: &str = "delivery.window = '1h'\nmonitors.first_run_margin = '0s'";

/// Gives a card a watch, a queued event and a running command, and returns that command's pids.
fn arm(stib: &Standalone, card: i64) -> String {
    let target = stib.start_with("true", "--at 2h");
    stib.watch(card, target, "done");
    stib.monitor(card, "echo news", "");
    let hanging = "sh ~/tree.sh pids hang";
    stib.run(&format!(
        "stib monitor add --card {card} --allow-unsandboxed --interval 1h --cmd '{hanging}' \
         >/dev/null 2>&1 &"
    ));
    let pids = stib.await_process_tree("pids");
    assert_eq!(waits_and_events(stib, card), json!([3, 1]));
    pids
}

fn waits_and_events(stib: &Standalone, card: i64) -> serde_json::Value {
    let card = stib.card(card);
    json!([card["waits"], card["queuedEvents"]])
}

#[test]
fn leaving_the_active_columns_ends_all_waits_and_events_for_good() {
    for (leave, come_back, reason) in [
        ("cards move 1 Done", "cards move 1 Doing", "moved to Done"),
        ("cards archive 1", "cards restore 1", "was archived"),
        ("cards trash 1", "cards restore 1", "was trashed"),
        (
            "columns set Doing --passive",
            "columns set Doing --active",
            "Doing was made passive",
        ),
    ] {
        let mut stib = Standalone::with(HOLD_EVENTS);
        let card = stib.idle_card();
        let pids = arm(&stib, card);
        stib.stib(leave);
        stib.until_dead(&pids);
        stib.stib(come_back);
        stib.crash_and_restart();
        assert_eq!(waits_and_events(&stib, card), json!([0, 0]), "{leave}");
        let why = stib.run("stib why 1");
        assert_has(&why, "dropped 1 event");
        assert_has(&why, reason);
    }
}

#[test]
fn deleting_a_card_leaves_no_process_wait_or_log() {
    let stib = Standalone::with(HOLD_EVENTS);
    let card = stib.start("echo hello");
    let pids = arm(&stib, card);
    stib.run("test -s ~/state/transcripts/1.jsonl");
    stib.stib("cards delete 1");
    assert_eq!(stib.count_alive(&pids), 0);
    assert_eq!(stib.stib("status")["monitors"], 0);
    stib.refused("cards get 1", "CARD_NOT_FOUND");
    stib.run("! test -e ~/state/transcripts/1.jsonl");
}

#[test]
fn a_move_between_active_columns_keeps_all_waits_and_events() {
    let stib = Standalone::with(HOLD_EVENTS);
    let card = stib.idle_card();
    let pids = arm(&stib, card);
    stib.stib("columns add Review");
    stib.stib("cards move 1 Review");
    assert_eq!(waits_and_events(&stib, card), json!([3, 1]));
    assert!(stib.count_alive(&pids) > 0);
}

fn project_agent(stib: &Standalone) -> i64 {
    let card = stib.stib("projects agent start --agent command -- sh \"$SUPPORT/agent.sh\"");
    assert_eq!(card["column"], "Backlog");
    card["id"].as_i64().unwrap()
}

#[test]
fn a_project_agent_is_woken_in_its_passive_column() {
    let stib = Standalone::new();
    let card = project_agent(&stib);
    stib.monitor(card, "echo news", "");
    assert_eq!(data_lines(&stib.await_follow_ups(card, 1)[0]), ["news"]);
    let second = "projects agent start --agent command -- sh";
    assert_has(&stib.refused(second, "ALREADY_EXISTS"), "stib send 1");
    stib.refused("cards move 1 Doing", "INVALID_ARGUMENT");
}

#[test]
fn a_project_agent_keeps_its_waits_until_it_is_reset_or_deleted() {
    for verb in ["reset", "delete"] {
        let stib = Standalone::with(HOLD_EVENTS);
        let card = project_agent(&stib);
        let pids = arm(&stib, card);
        stib.stib("cards move 1 Done");
        assert_eq!(waits_and_events(&stib, card), json!([3, 1]));
        stib.stib(&format!("projects agent {verb}"));
        assert_eq!(stib.count_alive(&pids), 0);
        match verb {
            "reset" => assert_eq!(waits_and_events(&stib, card), json!([0, 0])),
            _ => drop(stib.refused("projects agent get", "PROJECT_AGENT_NOT_FOUND")),
        }
    }
}
