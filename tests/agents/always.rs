//! Being asked less, by the answer `always` or by a changed flag, with each real agent that asks.

use serde_json::json;

use crate::support::agents::real::RealAgent::{self, Claude, ClaudeAcp, Codex, Opencode};
use crate::support::agents::user::{AgentUser, text};
use crate::support::shell::assert_has;

/// Prints every file in which an agent could save a rule.
const SETTINGS: &str = "cd; tail -v .claude/settings*.json app/.claude/* .codex/config.toml .codex/rules/* \
    .config/opencode/opencode.json app/opencode.json";

/// `like` is a later command that `rule`, the one for `git tag one`, covers.
fn always_holds_after_a_resume(agent: RealAgent, rule: &str, like: &str) -> (AgentUser, i64) {
    let user = AgentUser::new(agent);
    let card = user.start_agent(&agent.run_stib("git tag one"), "");
    let request = &user.wait(card, "stopped")["request"];
    assert_has(text(&request["text"]), ": git tag one");
    assert_eq!(request["always"], rule);
    let settings = user.try_run(SETTINGS).out;
    assert_eq!(user.answer(card, "Always")["state"], "success");
    user.until_quiet(card);
    assert_eq!(user.agent_processes(card), "");

    assert_eq!(user.say(card, &agent.run_stib(like))["state"], "success");
    let other = user.say(card, &agent.run_stib("git tag one && touch other"));
    assert_eq!(other["state"], "waiting_input");
    assert_eq!(user.try_run(SETTINGS).out, settings);
    let logs = user.run(&format!("stib logs {card}"));
    assert_has(&logs, &format!("| always (allows {rule})"));
    assert_has(&logs, &format!("always, for this card: {rule}"));
    (user, card)
}

fn another_card_is_asked(user: &AgentUser) {
    let card = user.start_agent(&user.agent.run_stib("git tag one"), "");
    assert_eq!(user.wait(card, "stopped")["state"], "waiting_input");
}

#[test]
#[ignore = "needs Claude Code; run tests/real-system.sh"]
fn claude_gets_its_rule_back() {
    let (user, card) = always_holds_after_a_resume(Claude, "Bash(git tag *)", "git tag two");
    another_card_is_asked(&user);
    user.answer(card, "deny");

    // The first has a rule that needs escaping, and no rule of Claude Code's covers the second's file.
    for command in [r#"python3 -c "print(1, (2), '\\')""#, "echo hi > out.txt"] {
        user.say(card, &format!("RUN: {command}"));
        user.answer(card, "always");
        user.until_quiet(card);
        let again = user.say(card, &format!("RUN: {command}"));
        assert_eq!(again["state"], "success");
    }
    let ruleless = user.say(card, "RUN: echo $(id) | sh");
    assert_eq!(ruleless["request"]["always"], json!(null));
    let refusal = user.refused(&format!("answer {card} always"), "ANSWER_INVALID");
    assert_has(&refusal, "no rule");
    assert_eq!(user.answer(card, "deny")["state"], "success");
}

#[test]
#[ignore = "needs Claude Code; run tests/real-system.sh"]
fn claude_shows_an_edit_as_a_diff_and_accepts_edits_as_long_as_a_rule_or_a_flag_says() {
    let user = AgentUser::new(Claude);
    let write = |content| {
        format!(
            "TOOL: Write {}",
            json!({"file_path": "note.txt", "content": content})
        )
    };
    let card = user.start_agent(&write("one\ntwo\n"), "");
    let request = &user.wait(card, "stopped")["request"];
    assert_has(text(&request["text"]), "@@ -0,0 +1,2 @@\n+one\n+two");
    user.answer(card, "allow");
    let request = &user.say(card, &write("one\n2\n"))["request"];
    assert_eq!(
        request["text"],
        "Edit note.txt\n--- note.txt\n+++ note.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+2"
    );
    user.answer(card, "always");
    user.until_quiet(card);
    assert_eq!(user.say(card, &write("three"))["state"], "success");
    assert_eq!(user.run("cat note.txt"), "three");
    assert_eq!(user.say(card, "RUN: git tag one")["state"], "waiting_input");

    // The agent that is running goes on reporting the rule.
    assert_has(&user.run("stib show 1"), "commands such as rm");
    user.stib("cards set 1 --forget-always");
    user.answer(card, "deny");
    assert_eq!(user.until_quiet(card)["alwaysAllowed"], json!([]));
    assert_eq!(user.say(card, "RUN: touch two")["state"], "waiting_input");
    user.stib("cards set 1 -- --permission-mode acceptEdits");
    user.answer(card, "deny");
    user.until_quiet(card);
    assert_eq!(user.say(card, "RUN: touch two")["state"], "success");
}

#[test]
#[ignore = "needs Codex; run tests/real-system.sh"]
fn codex_is_answered_by_the_prefix_that_it_proposed() {
    let (user, _) = always_holds_after_a_resume(Codex, "git tag one *", "git tag one HEAD");
    another_card_is_asked(&user);
}

#[test]
#[ignore = "needs claude-agent-acp; run tests/real-system.sh"]
fn an_acp_agent_is_answered_by_the_pattern_in_its_option() {
    always_holds_after_a_resume(ClaudeAcp, "git tag *", "git tag two");
}

#[test]
#[ignore = "needs opencode; run tests/real-system.sh"]
fn an_acp_agent_that_names_no_pattern_is_answered_for_the_same_request() {
    let (user, card) = always_holds_after_a_resume(Opencode, "this same request", "git tag one");
    user.answer(card, "deny");
    user.run("mkdir other");
    let elsewhere = json!({"command": "git tag one", "description": "tag", "workdir": "other"});
    let request = &user.say(card, &format!("TOOL: bash {elsewhere}"))["request"];
    assert_has(text(&request["text"]), "workdir: other");
}
