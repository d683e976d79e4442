//! Card watches and Stib's own waits, with Claude Code on every card.

use crate::claude_background::{ALLOW_BASH, TASK};
use crate::desk::{Desk, text};
use crate::real_agents::RealAgent::Claude;
use crate::shell::{assert_has, quote};
use crate::spent::subscriber;

/// Starts a card that watches `target` and exits.
fn watcher(desk: &Desk, target: i64, until: &str) -> i64 {
    let watch = format!("RUN: stib monitor watch-card {target} --until {until}");
    let card = desk.begin(&watch, "");
    assert_eq!(desk.wait(card, "stopped")["state"], "success");
    assert_eq!(desk.until_quiet(card)["waits"], 1);
    assert_eq!(desk.agent_processes(card), "");
    card
}

/// The follow-ups that reached the model for this card.
fn wakes(desk: &Desk, card: i64) -> Vec<String> {
    let turns = desk.turns_with(&format!("card=\"#stib:{card}\">"));
    turns
        .iter()
        .map(|turn| text(&turn["text"]).into())
        .collect()
}

#[test]
#[ignore = "needs Claude Code; run tests/real-system.sh"]
fn a_plain_watch_fires_at_the_turns_end_and_a_settled_one_after_the_target_has_resumed() {
    let desk = Desk::new(Claude);
    // A foreground command keeps the target running while the watches are armed.
    let command = "sh -c 'until [ -e ../armed ]; do sleep 0.05; done'";
    let target = desk.begin_with(&format!("RUN: {command}"), "", ALLOW_BASH);
    let (plain, settled) = (
        watcher(&desk, target, "stopped"),
        watcher(&desk, target, "settled"),
    );
    // A queued message is a hand-off, so the first turn's end fires nothing.
    desk.stib(&format!("send {target} {}", quote(TASK)));
    desk.run("touch ~/armed");

    desk.wait(plain, "done");
    let [woken] = &wakes(&desk, plain)[..] else {
        panic!("{:?}", wakes(&desk, plain));
    };
    assert_has(
        woken,
        "1 background task still running, the card will resume",
    );
    assert_eq!(desk.card(settled)["waits"], 1);

    desk.run("touch ~/go");
    desk.wait(settled, "done");
    let [woken] = &wakes(&desk, settled)[..] else {
        panic!("{:?}", wakes(&desk, settled));
    };
    // It quotes the reply of the turn that the target took by itself.
    assert_has(woken, "SYSTEM NOTIFICATION");
    assert_eq!(wakes(&desk, plain).len(), 1);
}

#[test]
#[ignore = "needs Claude Code; run tests/real-system.sh"]
fn a_task_past_the_ceiling_is_ended_and_no_turn_is_expected() {
    let desk = Desk::with(Claude, "watches.background_ceiling = '2s'");
    // The cron keeps the process, so it is not Claude's exit that ends the task.
    let cron = "TOOL: CronCreate {\"cron\": \"0 0 1 1 *\", \"prompt\": \"look\"}";
    let card = desk.begin_with(cron, "", ALLOW_BASH);
    desk.wait(card, "stopped");
    desk.say(card, TASK);
    desk.until_dead(&desk.until("grep . ~/task"));
    let after = desk.card(card);
    assert_eq!(after["background"]["tasks"], 0);
    assert_eq!(after["background"]["resumeExpected"], false);
    assert_eq!(after["live"], true);
}

#[test]
#[ignore = "needs Claude Code; run tests/real-system.sh"]
fn a_spent_quota_holds_the_card_and_its_events() {
    let desk = subscriber(Claude);
    let card = desk.begin("FAIL: quota", "");
    desk.until_card(card, |card| {
        card["state"] == "waiting_quota" && card["live"] == false
    });
    desk.raise(card, "meanwhile");
    let held = desk.card(card);
    assert_eq!(held["state"], "waiting_quota");
    assert_eq!(held["queuedEvents"], 1);
}

#[test]
#[ignore = "needs Claude Code; run tests/real-system.sh"]
fn a_full_context_goes_on_in_a_fresh_session_that_is_told_the_task() {
    let desk = Desk::new(Claude);
    let card = desk.begin("Paint the shed.", "");
    let full = desk.until_quiet(card);
    desk.stib(&format!("send {card} 'FAIL: context'"));
    let fresh = desk.wait(card, "done");
    assert_ne!(text(&fresh["conversation"]), text(&full["conversation"]));
    let request = desk.await_turn("Paint the shed.");
    assert_has(text(&request["text"]), "fresh session");
    assert!(!text(&request["everything"]).contains("\"role\": \"assistant\""));
}
