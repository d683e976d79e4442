//! A card's usage when turns do not simply end. Plain resumes are in the conformance tests.

use serde_json::json;

use crate::support::agents::real::RealAgent::{Claude, Codex, Pi};
use crate::support::agents::user::AgentUser;
use crate::support::shell::{assert_has, until_file};
use crate::support::standalone::Standalone;

#[test]
#[ignore = "needs Claude Code, Codex and Pi; run tests/real-system.sh"]
fn a_stopped_turn_counts_and_so_does_one_that_ends_while_the_daemon_is_away() {
    for (agent, flags) in [
        (Claude, "--allowedTools Bash"),
        (Codex, "--sandbox danger-full-access"),
        (Pi, ""),
    ] {
        let mut user = AgentUser::new(agent);
        // The model answers with a call, and its answer to the call's result is held.
        let card = user.start_agent_with("RUN: touch ../hold", "", flags);
        user.until("grep -q '\"tool_output\": \"' ~/model.log");
        user.stib(&format!("stop {card}"));
        user.until_card(card, |card| card["usage"] == agent.usage_of(1));

        user.stib(&format!("send {card} 'once more'"));
        user.await_turn("once more");
        user.daemon.end_daemon(rustix::process::Signal::KILL);
        user.run("rm ~/hold");
        user.daemon.start_daemon();
        assert_eq!(user.wait(card, "stopped")["usage"], agent.usage_of(2));
        user.daemon.crash_and_restart();
        user.assert_usage(card, 1);
    }
}

#[test]
#[ignore = "needs Claude Code; run tests/real-system.sh"]
fn claude_counts_a_subagent_a_compaction_and_turns_after_a_kill_or_a_clear() {
    let user = AgentUser::new(Claude);
    let task =
        json!({"description": "greet", "prompt": "hello", "subagent_type": "general-purpose"});
    let card = user.start_agent(&format!("TOOL: Agent {task}"), "");
    user.wait(card, "settled");
    user.assert_usage(card, 0);

    // A killed Claude Code saves no total, so the next one goes on from an older figure.
    user.run("touch ~/hold");
    user.stib(&format!("send {card} first"));
    user.await_turn("first");
    user.stib(&format!("send {card} 'AWAIT: never'"));
    user.run("rm ~/hold");
    user.await_turn("AWAIT: never");
    user.try_run(&format!("kill -KILL {}", user.agent_processes(card)));
    user.until_quiet(card);
    for message in ["again", "/compact", "/clear", "afresh"] {
        user.say(card, message);
        user.assert_usage(card, 1);
    }
}

#[test]
fn a_scripts_figures_replace_those_of_the_same_turn_and_add_to_earlier_turns() {
    let mut stib = Standalone::new();
    let report = |usage| format!("report '{}'", json!({"usage": usage}));
    let first = report(json!({"inputTokens": 100, "costUsd": 0.1}));
    let corrected = report(json!({"inputTokens": 70, "outputTokens": 5}));
    let go = until_file("go");
    let card = stib.start(&format!("{first}; {first}; {go}; {corrected}"));
    stib.until_card(card, |card| card["usage"]["inputTokens"] == 100);
    stib.crash_and_restart();
    stib.run("touch ~/go");
    let usage = json!({"inputTokens": 70, "outputTokens": 5, "cachedTokens": null, "costUsd": 0.1});
    assert_eq!(stib.wait(card, "stopped")["usage"], usage);

    stib.as_agent(
        card,
        &report(json!({"costUsd": 0.2, "outputTokens": u64::MAX})),
    );
    let usage = &stib.card(card)["usage"];
    assert_eq!(usage["costUsd"], 0.3);
    assert_eq!(usage["inputTokens"], 70);
    assert_eq!(usage["outputTokens"], (1_u64 << 53) - 1);

    for bad in [
        json!({"costUsd": -1}),
        json!({"inputTokens": 1.5}),
        json!({"tokens": 1}),
    ] {
        let refused =
            stib.run_with_input("stib report", json!({"usage": bad}).to_string().as_bytes());
        assert_has(&refused.err, "stdin is no report");
    }
}
