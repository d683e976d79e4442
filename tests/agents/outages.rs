//! A provider's outage is waited out with each real agent, and nothing is lost.

use serde_json::{Value, json};

use crate::support::agents::real::RealAgent;
use crate::support::agents::user::{AgentUser, text};
use crate::support::shell::{assert_has, eventually};

/// Retry pauses that are long enough for a test to see the card waiting between two tries.
const RETRY_PAUSES: &str = "delivery.retry_pause = '300ms'\ndelivery.max_retry_pause = '500ms'";

#[track_caller]
fn until_waiting(user: &AgentUser, card: i64, cause: &str) -> Value {
    user.until_card(card, |card| {
        card["state"] == "waiting_quota" && card["cause"] == cause
    })
}

#[track_caller]
fn assert_recovers(user: &AgentUser, card: i64, wanted: &str) {
    let recovered = user.until_quiet(card);
    assert_eq!(recovered["state"], "success");
    assert_eq!(recovered["cause"], Value::Null);
    assert_has(text(&recovered["lastReply"]), wanted);
    assert_has(text(&user.await_turn(wanted)["everything"]), "marmalade");
}

/// Sets `max_failures` to `failures`, and checks that more failed tries than that do not park the
/// card when an outage is their cause.
fn waits_out_each_outage(agent: RealAgent, failures: usize) {
    let settings = format!("{RETRY_PAUSES}\ndelivery.max_failures = {failures}");
    let mut user = AgentUser::with(agent, &settings);
    user.write("~/outage", "auth");
    let card = user.start_agent("Remember marmalade.", "");
    assert_eq!(user.until_quiet(card)["state"], "error");
    user.run("rm ~/outage");
    assert_eq!(user.say(card, "Remember marmalade.")["state"], "success");

    user.write("~/outage", "overloaded");
    user.queue_event(card, "precious");
    until_waiting(&user, card, "overloaded");
    eventually(|| {
        let logs = user.run(&format!("stib logs {card}"));
        let tries = logs.matches("trying again at").count();
        (tries > failures).then_some(()).ok_or(logs)
    });
    user.run("rm ~/outage");
    assert_recovers(&user, card, "| precious");

    user.write("~/outage", "auth");
    user.stib(&format!("send {card} 'Paint the shed.'"));
    until_waiting(&user, card, "login");
    user.run("rm ~/outage");
    assert_recovers(&user, card, "Paint the shed.");

    // opencode is left out here: it retries a refused connection for a minute, whatever its
    // settings.
    if agent != RealAgent::Opencode {
        user.model.stop();
        user.queue_event(card, "while it is down");
        until_waiting(&user, card, "unreachable");
        user.model.restart();
        assert_recovers(&user, card, "| while it is down");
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
    let user = AgentUser::with(RealAgent::Claude, RETRY_PAUSES);
    let unanswered = user.start_agent("FAIL: overloaded", "");
    assert_eq!(user.until_quiet(unanswered)["state"], "error");

    let prompt = "RUN: sh -c 'echo server >~/outage'";
    let answered = user.start_agent_with(prompt, "", "--allowedTools Bash");
    until_waiting(&user, answered, "overloaded");
    user.run("rm ~/outage");
    assert_eq!(user.until_quiet(answered)["state"], "success");
}

#[test]
#[ignore = "needs Claude Code; run tests/real-system.sh"]
fn a_conversation_that_is_back_by_the_second_try_keeps_its_history() {
    let user = AgentUser::with(RealAgent::Claude, "delivery.retry_pause = '4s'");
    let card = user.start_agent("Remember marmalade.", "");
    let before = user.until_quiet(card);
    user.run("mv ~/.claude/projects ~/away");
    user.queue_event(card, "precious");
    user.until(&format!("stib logs {card} | grep 'looking for it again'"));
    user.run("cp -rT ~/away ~/.claude/projects");
    assert_recovers(&user, card, "| precious");
    assert_eq!(user.card(card)["conversation"], before["conversation"]);
}

#[test]
#[ignore = "needs Claude Code; run tests/real-system.sh"]
fn a_long_outage_does_not_fill_the_conversation_with_repeats() {
    let user = AgentUser::with(RealAgent::Claude, RETRY_PAUSES);
    let card = user.start_agent("Remember marmalade.", "");
    user.until_quiet(card);
    user.write("~/outage", "overloaded");
    user.monitor(card, "seq -f %0200.0f 90; echo precious", "--once");
    user.until(&format!(
        "test $(stib logs {card} | grep -c 'trying again at') -ge 5"
    ));
    user.run("rm ~/outage");
    let done = user.wait(card, "stopped");
    assert_eq!(
        [&done["state"], &done["queuedEvents"]],
        [&json!("success"), &json!(0)]
    );
    let last = user.await_follow_up("precious");
    assert_eq!(text(&last["everything"]).matches("| precious").count(), 3);
    let logs = user.run(&format!("stib logs {card}"));
    assert_eq!(logs.matches("turn ended").count(), 2);
}
