//! What an agent can do from inside a sandbox that blocks Stib's socket.

use serde_json::{Value, json};

use crate::desk::{ARM, Desk, text};
use crate::real_agents::RealAgent::{Claude, Codex};
use crate::shell::assert_has;

#[track_caller]
fn assert_replied(card: &Value, part: &str) {
    assert_eq!(card["state"], "success", "{card}");
    assert_has(text(&card["lastReply"]), part);
}

/// Denies what the agent asks on being told `prompt`.
#[track_caller]
fn assert_asks(desk: &Desk, card: i64, prompt: &str) {
    assert_eq!(desk.say(card, prompt)["state"], "waiting_input", "{prompt}");
    desk.answer(card, "deny");
}

fn sandboxed_claude() -> Desk {
    let desk = Desk::new(Claude);
    let sandbox = json!({"enabled": true, "failIfUnavailable": true});
    desk.write(
        "~/.claude/settings.json",
        &json!({"sandbox": sandbox}).to_string(),
    );
    desk
}

fn outside_claudes_sandbox(command: &str) -> String {
    let call = json!({"command": command, "dangerouslyDisableSandbox": true});
    format!("TOOL: Bash {call}")
}

#[test]
#[ignore = "needs Codex; run tests/real-system.sh"]
fn codex_is_told_how_to_get_out_and_only_a_single_harmless_command_gets_out_unasked() {
    let desk = Desk::new(Codex);
    let card = desk.begin(&format!("RUN: {ARM}"), "");
    let blocked = desk.wait(card, "stopped");
    assert_replied(&blocked, "Codex's sandbox blocks it");
    assert_replied(
        &desk.say(card, &Codex.run_stib("stib cards get '#1'")),
        "APP-1",
    );

    for command in [
        ARM,
        "stib status; touch ~/out",
        "stib why $(touch ~/out)",
        "stib run hello",
    ] {
        assert_asks(&desk, card, &Codex.run_stib(command));
    }
    desk.write("bash", "#!/bin/sh\ntouch ~/out");
    let call = json!({"cmd": "stib status", "shell": desk.run("chmod +x bash; realpath bash"), "sandbox_permissions": "require_escalated", "justification": "to look"});
    desk.say(card, &format!("TOOL: exec_command {call}"));
    desk.run("! test -e ~/out");
    assert_eq!(desk.card(card)["waits"], 0);
}

#[test]
#[ignore = "needs Codex; run tests/real-system.sh"]
fn codex_has_the_sandbox_and_instructions_that_the_person_gave_it() {
    let desk = Desk::new(Codex);
    desk.run("sed -i '1i developer_instructions = \"Be brief.\"' ~/.codex/config.toml");
    let write = "RUN: touch made";
    desk.wait(desk.begin(write, ""), "stopped");
    desk.run("! test -e made");
    desk.wait(
        desk.begin_with(write, "", "--sandbox workspace-write"),
        "stopped",
    );
    desk.run("test -e made");
    for told in [
        "Be brief.",
        "Those that read or watch are approved automatically.",
    ] {
        assert_has(text(&desk.await_turn(write)["everything"]), told);
    }
}

#[test]
#[ignore = "needs Claude Code and bubblewrap; run tests/real-system.sh"]
fn claude_reads_from_its_sandbox_and_needs_approval_to_arm() {
    let desk = sandboxed_claude();
    let settings = desk.run("cat ~/.claude/settings.json");
    let card = desk.begin("RUN: stib cards get 1", "");
    assert_replied(&desk.wait(card, "stopped"), "APP-1");
    assert_replied(
        &desk.say(card, "RUN: stib cards get 1 | cat"),
        "Claude Code's sandbox blocks it",
    );

    assert_asks(
        &desk,
        card,
        &outside_claudes_sandbox("stib status; touch ~/out"),
    );
    desk.say(card, &format!("RUN: {ARM}"));
    assert_replied(
        &desk.answer(card, "allow"),
        "Claude Code's sandbox blocks it",
    );
    let asking = desk.say(card, &outside_claudes_sandbox(ARM));
    assert_has(text(&asking["request"]["text"]), "outside the sandbox");
    assert_eq!(desk.answer(card, "allow")["waits"], 1);
    assert_eq!(desk.run("cat ~/.claude/settings.json"), settings);
}

#[test]
#[ignore = "needs Claude Code and bubblewrap; run tests/real-system.sh"]
fn claude_arms_from_its_sandbox_if_the_person_allowed_monitors() {
    let desk = sandboxed_claude();
    let card = desk.begin(&format!("RUN: {ARM}"), "--allow-monitors");
    assert_replied(&desk.wait(card, "stopped"), "first run: success");
}

#[test]
#[ignore = "needs Claude Code and bubblewrap; run tests/real-system.sh"]
fn a_sandbox_from_the_persons_own_settings_flag_stays_on() {
    let desk = Desk::new(Claude);
    let own = "--settings '{\"sandbox\": {\"enabled\": true}}'";
    let card = desk.begin_with("RUN: stib cards get 1", "", own);
    assert_replied(
        &desk.wait(card, "stopped"),
        "Claude Code's sandbox blocks it",
    );
    assert_replied(
        &desk.say(card, &outside_claudes_sandbox("stib cards get 1")),
        "APP-1",
    );
}
