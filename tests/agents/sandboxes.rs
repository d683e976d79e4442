//! Agents that call Stib from inside a sandbox that blocks its socket.

use serde_json::{Value, json};

use crate::support::agents::real::RealAgent::{Claude, Codex};
use crate::support::agents::user::{ARM_MONITOR, AgentUser, text};
use crate::support::shell::assert_has;

#[track_caller]
fn assert_replied(card: &Value, part: &str) {
    assert_eq!(card["state"], "success", "{card}");
    assert_has(text(&card["lastReply"]), part);
}

/// Sends `prompt`, checks that the agent asks for approval, and denies it.
#[track_caller]
fn assert_asks(user: &AgentUser, card: i64, prompt: &str) {
    assert_eq!(user.say(card, prompt)["state"], "waiting_input", "{prompt}");
    user.answer(card, "deny");
}

pub fn sandboxed_claude() -> AgentUser {
    let user = AgentUser::new(Claude);
    let sandbox = json!({"enabled": true, "failIfUnavailable": true});
    user.write(
        "~/.claude/settings.json",
        &json!({"sandbox": sandbox}).to_string(),
    );
    user
}

pub fn outside_claudes_sandbox(command: &str) -> String {
    let call = json!({"command": command, "dangerouslyDisableSandbox": true});
    format!("TOOL: Bash {call}")
}

#[test]
#[ignore = "needs Codex; run tests/real-system.sh"]
fn codex_is_told_how_to_get_out_and_only_a_single_harmless_command_gets_out_unasked() {
    let user = AgentUser::new(Codex);
    let card = user.start_agent(&format!("RUN: {ARM_MONITOR}"), "");
    let blocked = user.wait(card, "stopped");
    assert_replied(&blocked, "Codex's sandbox blocks it");
    assert_replied(
        &user.say(card, &Codex.run_stib("stib cards get '#1'")),
        "APP-1",
    );

    for command in [
        ARM_MONITOR,
        "stib status; touch ~/out",
        "stib why $(touch ~/out)",
        "stib run hello",
    ] {
        assert_asks(&user, card, &Codex.run_stib(command));
    }
    user.write("bash", "#!/bin/sh\ntouch ~/out");
    let call = json!({"cmd": "stib status", "shell": user.run("chmod +x bash; realpath bash"), "sandbox_permissions": "require_escalated", "justification": "to look"});
    user.say(card, &format!("TOOL: exec_command {call}"));
    user.run("! test -e ~/out");
    assert_eq!(user.card(card)["waits"], 0);
}

#[test]
#[ignore = "needs Codex; run tests/real-system.sh"]
fn codex_has_the_sandbox_and_instructions_that_the_person_gave_it() {
    let user = AgentUser::new(Codex);
    user.run("sed -i '1i developer_instructions = \"Be brief.\"' ~/.codex/config.toml");
    let write = "RUN: touch made";
    user.wait(user.start_agent(write, ""), "stopped");
    user.run("! test -e made");
    user.wait(
        user.start_agent_with(write, "", "--sandbox workspace-write"),
        "stopped",
    );
    user.run("test -e made");
    for told in [
        "Be brief.",
        "Those that read or watch are approved automatically.",
    ] {
        assert_has(text(&user.await_turn(write)["everything"]), told);
    }
}

#[test]
#[ignore = "needs Claude Code and bubblewrap; run tests/real-system.sh"]
fn claude_reads_from_its_sandbox_and_needs_approval_to_arm() {
    let user = sandboxed_claude();
    let settings = user.run("cat ~/.claude/settings.json");
    let card = user.start_agent("RUN: stib cards get 1", "");
    assert_replied(&user.wait(card, "stopped"), "APP-1");
    assert_replied(
        &user.say(card, "RUN: stib cards get 1 | cat"),
        "Claude Code's sandbox blocks it",
    );

    assert_asks(
        &user,
        card,
        &outside_claudes_sandbox("stib status; touch ~/out"),
    );
    user.say(card, &format!("RUN: {ARM_MONITOR}"));
    assert_replied(
        &user.answer(card, "allow"),
        "Claude Code's sandbox blocks it",
    );
    let asking = user.say(card, &outside_claudes_sandbox(ARM_MONITOR));
    assert_has(text(&asking["request"]["text"]), "outside the sandbox");
    assert_eq!(user.answer(card, "allow")["waits"], 1);
    assert_eq!(user.run("cat ~/.claude/settings.json"), settings);
}

#[test]
#[ignore = "needs Claude Code and bubblewrap; run tests/real-system.sh"]
fn claude_arms_from_its_sandbox_if_the_person_allowed_monitors() {
    let user = sandboxed_claude();
    let card = user.start_agent(&format!("RUN: {ARM_MONITOR}"), "--allow-monitors");
    assert_replied(&user.wait(card, "stopped"), "first run: success");
}

#[test]
#[ignore = "needs Claude Code and bubblewrap; run tests/real-system.sh"]
fn a_sandbox_from_the_persons_own_settings_flag_stays_on() {
    let user = AgentUser::new(Claude);
    let own = "--settings '{\"sandbox\": {\"enabled\": true}}'";
    let card = user.start_agent_with("RUN: stib cards get 1", "", own);
    assert_replied(
        &user.wait(card, "stopped"),
        "Claude Code's sandbox blocks it",
    );
    assert_replied(
        &user.say(card, &outside_claudes_sandbox("stib cards get 1")),
        "APP-1",
    );
}

#[test]
#[ignore = "needs Codex; run tests/real-system.sh"]
fn the_start_says_if_codex_cannot_commit_and_names_the_merge_that_does() {
    let user = AgentUser::new(Codex);
    user.run(
        "git config --global user.name test; git config --global user.email test@example.org
         git init -q; git commit -q --allow-empty -m first
         sed -i '1i sandbox_mode = \"danger-full-access\"' ~/.codex/config.toml",
    );
    for (card, arguments, can_commit) in [(1, "", true), (2, "-s workspace-write", false)] {
        let prompt = format!("RUN: echo {card} >{card}; git add . && git commit -m own");
        let start = format!("stib run '{prompt}' --worktree --agent codex -- {arguments}");
        let (notes, merge) = (
            user.try_run(&start).err,
            format!("stib merge {card} --commit"),
        );
        assert_eq!(notes.contains(&merge), !can_commit, "{notes}");
        user.wait(card, "done");
        assert_eq!(
            user.stib(&format!("diff {card}"))["hasUncommitted"],
            !can_commit
        );
        user.run(&format!("{merge} && test -s {card}"));
    }
}
