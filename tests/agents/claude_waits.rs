//! Card watches and Stib's own waits, with Claude Code on every card.

use crate::agents::claude_background::{ALLOW_BASH, TASK};
use crate::agents::quota_and_context::subscriber;
use crate::support::agents::real::RealAgent::Claude;
use crate::support::agents::user::{AgentUser, text};
use crate::support::shell::{assert_has, quote};

/// Starts a card whose agent arms a watch on `target` and exits.
fn watcher(user: &AgentUser, target: i64, until: &str) -> i64 {
    let watch = format!("RUN: stib monitor watch-card {target} --until {until}");
    let card = user.start_agent(&watch, "");
    assert_eq!(user.wait(card, "stopped")["state"], "success");
    assert_eq!(user.until_quiet(card)["waits"], 1);
    assert_eq!(user.agent_processes(card), "");
    card
}

/// The follow-ups that reached the model for this card.
fn wakes(user: &AgentUser, card: i64) -> Vec<String> {
    let turns = user.turns_with(&format!("card=\"#stib:{card}\">"));
    turns
        .iter()
        .map(|turn| text(&turn["text"]).into())
        .collect()
}

#[test]
#[ignore = "needs Claude Code; run tests/real-system.sh"]
fn a_plain_watch_fires_at_the_turns_end_and_a_settled_one_after_the_target_has_resumed() {
    let user = AgentUser::new(Claude);
    // A foreground command keeps the target running while the watches are armed.
    let command = "sh -c 'until [ -e ../armed ]; do sleep 0.05; done'";
    let target = user.start_agent_with(&format!("RUN: {command}"), "", ALLOW_BASH);
    let (plain, settled) = (
        watcher(&user, target, "stopped"),
        watcher(&user, target, "settled"),
    );
    // A queued message is a hand-off, so the first turn's end fires nothing.
    user.stib(&format!("send {target} {}", quote(TASK)));
    user.run("touch ~/armed");

    user.wait(plain, "done");
    let [woken] = &wakes(&user, plain)[..] else {
        panic!("{:?}", wakes(&user, plain));
    };
    assert_has(
        woken,
        "1 background task still running, the card will resume",
    );
    assert_eq!(user.card(settled)["waits"], 1);

    user.run("touch ~/go");
    user.wait(settled, "done");
    let [woken] = &wakes(&user, settled)[..] else {
        panic!("{:?}", wakes(&user, settled));
    };
    // The event quotes the reply of the turn that the target started by itself when its task ended.
    assert_has(woken, "SYSTEM NOTIFICATION");
    assert_eq!(wakes(&user, plain).len(), 1);
}

#[test]
#[ignore = "needs Claude Code; run tests/real-system.sh"]
fn a_task_past_the_ceiling_is_ended_and_no_turn_is_expected() {
    let user = AgentUser::with(Claude, "watches.background_ceiling = '2s'");
    // The cron keeps Claude Code running, so only Stib's ceiling can end the task.
    let cron = "TOOL: CronCreate {\"cron\": \"0 0 1 1 *\", \"prompt\": \"look\"}";
    let card = user.start_agent_with(cron, "", ALLOW_BASH);
    user.wait(card, "stopped");
    user.say(card, TASK);
    user.until_dead(&user.until("grep . ~/task"));
    let after = user.card(card);
    assert_eq!(after["background"]["tasks"], 0);
    assert_eq!(after["background"]["resumeExpected"], false);
    assert_eq!(after["live"], true);
}

#[test]
#[ignore = "needs Claude Code; run tests/real-system.sh"]
fn a_used_up_quota_holds_the_card_and_its_events() {
    let user = subscriber(Claude);
    let card = user.start_agent("FAIL: quota", "");
    user.until_card(card, |card| {
        card["state"] == "waiting_quota" && card["live"] == false
    });
    user.queue_event(card, "meanwhile");
    let held = user.card(card);
    assert_eq!(held["state"], "waiting_quota");
    assert_eq!(held["queuedEvents"], 1);
}

#[test]
#[ignore = "needs Claude Code; run tests/real-system.sh"]
fn a_full_context_goes_on_in_a_fresh_session_that_is_told_the_task() {
    let user = AgentUser::new(Claude);
    let card = user.start_agent("Paint the shed.", "");
    let full = user.until_quiet(card);
    user.stib(&format!("send {card} 'FAIL: context'"));
    let fresh = user.wait(card, "done");
    assert_ne!(text(&fresh["conversation"]), text(&full["conversation"]));
    let request = user.await_turn("Paint the shed.");
    assert_has(text(&request["text"]), "fresh session");
    assert!(!text(&request["everything"]).contains("\"role\": \"assistant\""));
}
