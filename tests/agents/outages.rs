//! A provider's outage is waited out with each real agent, and nothing is lost.

use serde_json::{Value, json};

use crate::desk::{Desk, text};
use crate::real_agents::RealAgent;
use crate::shell::{assert_has, eventually};

/// Long enough for a test to see the card between two tries.
const PAUSES: &str = "delivery.retry_pause = '300ms'\ndelivery.max_retry_pause = '500ms'";

#[track_caller]
fn until_waiting(desk: &Desk, card: i64, cause: &str) -> Value {
    desk.until_card(card, |card| {
        card["state"] == "waiting_quota" && card["cause"] == cause
    })
}

#[track_caller]
fn assert_recovers(desk: &Desk, card: i64, wanted: &str) {
    let recovered = desk.until_quiet(card);
    assert_eq!(recovered["state"], "success");
    assert_eq!(recovered["cause"], Value::Null);
    assert_has(text(&recovered["lastReply"]), wanted);
    assert_has(text(&desk.await_turn(wanted)["everything"]), "marmalade");
}

/// `failures` would park the card if they were of another kind.
fn waits_out_each_outage(agent: RealAgent, failures: usize) {
    let settings = format!("{PAUSES}\ndelivery.max_failures = {failures}");
    let mut desk = Desk::with(agent, &settings);
    desk.write("~/outage", "auth");
    let card = desk.begin("Remember marmalade.", "");
    assert_eq!(desk.until_quiet(card)["state"], "error");
    desk.run("rm ~/outage");
    assert_eq!(desk.say(card, "Remember marmalade.")["state"], "success");

    desk.write("~/outage", "overloaded");
    desk.raise(card, "precious");
    until_waiting(&desk, card, "overloaded");
    eventually(|| {
        let logs = desk.run(&format!("stib logs {card}"));
        let tries = logs.matches("trying again at").count();
        (tries > failures).then_some(()).ok_or(logs)
    });
    desk.run("rm ~/outage");
    assert_recovers(&desk, card, "| precious");

    desk.write("~/outage", "auth");
    desk.stib(&format!("send {card} 'Paint the shed.'"));
    until_waiting(&desk, card, "login");
    desk.run("rm ~/outage");
    assert_recovers(&desk, card, "Paint the shed.");

    // opencode tries a refused connection for a minute by itself, whatever its settings.
    if agent != RealAgent::Opencode {
        desk.model.stop();
        desk.raise(card, "while it is down");
        until_waiting(&desk, card, "unreachable");
        desk.model.restart();
        assert_recovers(&desk, card, "| while it is down");
    }
}

#[test]
#[ignore = "needs Claude Code; run tests/real-system.sh"]
fn claude() {
    waits_out_each_outage(RealAgent::Claude, 5);
}

#[test]
#[ignore = "needs Codex; run tests/real-system.sh"]
fn codex() {
    waits_out_each_outage(RealAgent::Codex, 5);
}

#[test]
#[ignore = "needs Pi; run tests/real-system.sh"]
fn pi() {
    waits_out_each_outage(RealAgent::Pi, 1);
}

#[test]
#[ignore = "needs opencode; run tests/real-system.sh"]
fn opencode() {
    waits_out_each_outage(RealAgent::Opencode, 1);
}

#[test]
#[ignore = "needs claude-agent-acp; run tests/real-system.sh"]
fn claude_acp() {
    waits_out_each_outage(RealAgent::ClaudeAcp, 1);
}

#[test]
#[ignore = "needs Claude Code; run tests/real-system.sh"]
fn claudes_own_error_message_is_no_answer_and_a_tool_call_is_one() {
    let desk = Desk::with(RealAgent::Claude, PAUSES);
    let unanswered = desk.begin("FAIL: overloaded", "");
    assert_eq!(desk.until_quiet(unanswered)["state"], "error");

    let prompt = "RUN: sh -c 'echo server >~/outage'";
    let answered = desk.begin_with(prompt, "", "--allowedTools Bash");
    until_waiting(&desk, answered, "overloaded");
    desk.run("rm ~/outage");
    assert_eq!(desk.until_quiet(answered)["state"], "success");
}

#[test]
#[ignore = "needs Claude Code; run tests/real-system.sh"]
fn a_conversation_that_is_back_by_the_second_try_keeps_its_history() {
    let desk = Desk::with(RealAgent::Claude, "delivery.retry_pause = '4s'");
    let card = desk.begin("Remember marmalade.", "");
    let before = desk.until_quiet(card);
    desk.run("mv ~/.claude/projects ~/away");
    desk.raise(card, "precious");
    desk.until(&format!("stib logs {card} | grep 'looking for it again'"));
    desk.run("cp -rT ~/away ~/.claude/projects");
    assert_recovers(&desk, card, "| precious");
    assert_eq!(desk.card(card)["conversation"], before["conversation"]);
}

#[test]
#[ignore = "needs Claude Code; run tests/real-system.sh"]
fn a_long_outage_does_not_fill_the_conversation_with_repeats() {
    let desk = Desk::with(RealAgent::Claude, PAUSES);
    let card = desk.begin("Remember marmalade.", "");
    desk.until_quiet(card);
    desk.write("~/outage", "overloaded");
    desk.monitor(card, "seq -f %0200.0f 90; echo precious", "--once");
    desk.until(&format!(
        "test $(stib logs {card} | grep -c 'trying again at') -ge 5"
    ));
    desk.run("rm ~/outage");
    let done = desk.wait(card, "stopped");
    assert_eq!(
        [&done["state"], &done["queuedEvents"]],
        [&json!("success"), &json!(0)]
    );
    let last = desk.await_follow_up("precious");
    assert_eq!(text(&last["everything"]).matches("| precious").count(), 3);
    let logs = desk.run(&format!("stib logs {card}"));
    assert_eq!(logs.matches("turn ended").count(), 2);
}
