//! Conversations that a person began without Stib, or whose folder is gone, resume like any other.

use stib::model::agent::Ending;

use crate::agents::real_turn::real_turn;
use crate::support::agents::real::RealAgent;
use crate::support::agents::user::{AgentUser, text};
use crate::support::shell::assert_has;

const UUID: &str = "[0-9a-f-]\\{36\\}";

/// `begin` is a script that has a conversation without Stib, and prints the conversation's id.
fn resumes(agent: RealAgent, begin: &str) {
    let user = AgentUser::new(agent);
    let conversation = user.run(&format!("set -a; . ~/.config/stib/env; {begin}"));
    let end = real_turn(&user, Some(&conversation), "What was it?");
    assert_eq!(end.ending, Ending::Success);
    let request = user.await_turn("What was it?");
    assert_has(text(&request["everything"]), "echo: Remember marmalade");
    // Claude Code keeps the system prompt with which a session began.
    if agent != RealAgent::Claude {
        assert_has(text(&request["everything"]), "You run under Stib");
    }
}

#[test]
#[ignore = "needs Claude Code; run tests/real-system.sh"]
fn a_claude_session() {
    let begin = format!(
        "claude -p 'Remember marmalade' >/dev/null; basename ~/.claude/projects/*/*.jsonl | grep -o '{UUID}'"
    );
    resumes(RealAgent::Claude, &begin);
}

#[test]
#[ignore = "needs Codex; run tests/real-system.sh"]
fn a_codex_thread() {
    let begin = format!(
        "codex exec --json --skip-git-repo-check 'Remember marmalade' >~/said; grep thread.started ~/said | grep -o '{UUID}'"
    );
    resumes(RealAgent::Codex, &begin);
}

#[test]
#[ignore = "needs Pi; run tests/real-system.sh"]
fn a_pi_session_file() {
    let begin = "pi -p 'Remember marmalade' >/dev/null; ls ~/.pi/agent/sessions/*/*.jsonl";
    resumes(RealAgent::Pi, begin);
}

#[test]
#[ignore = "needs Claude Code, Codex and Pi; run tests/real-system.sh"]
fn a_conversation_outlives_its_folder_whatever_that_is_called() {
    for agent in [RealAgent::Claude, RealAgent::Codex, RealAgent::Pi] {
        let user = AgentUser::new(agent);
        let folder = format!("'two  spaces {}'", "long".repeat(40));
        user.run(&format!("git init -q; mkdir {folder}"));
        let run = format!("run 'Remember marmalade' {}", agent.run_options());
        user.with_prelude(&format!("cd {folder}")).stib(&run);
        user.until_quiet(1);
        user.run(&format!("rmdir {folder}"));

        let resumed = user.say(1, "RUN: pwd");
        assert_has(&format!("{}\n", text(&resumed["lastReply"])), "/app\n");
        let request = user.await_turn("RUN: pwd");
        assert_has(text(&request["everything"]), "echo: Remember marmalade");
    }
}
