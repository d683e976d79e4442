//! Real agents start a job, from their sandboxes if they have one, and are resumed with its failure.

use super::sandboxes::{outside_claudes_sandbox, sandboxed_claude};
use crate::support::agents::real::RealAgent::{Claude, Codex, Pi};
use crate::support::agents::user::{AgentUser, text};
use crate::support::shell::{assert_has, until_file};

const START: &str = "stib job start --allow-unsandboxed --cmd 'sh tests.sh'";

/// `start` is the prompt that makes the agent run [`START`]. With no `options` it needs an approval.
fn assert_resumed_with_failure(user: &AgentUser, start: &str, options: &str) {
    // No sandbox lets a command write to the home folder.
    let tests = format!(
        "{}; touch ~/outside; echo 'error: the sum is wrong'; seq 100; exit 1",
        until_file("go")
    );
    user.write("tests.sh", &tests);
    let card = user.start_agent(&format!("Remember the word apricot.\n{start}"), options);
    let mut stopped = user.wait(card, "stopped");
    if options.is_empty() {
        assert_eq!(
            (&stopped["state"], &stopped["waits"]),
            (&"waiting_input".into(), &0.into())
        );
        stopped = user.answer(card, "allow");
    }
    assert_has(text(&stopped["lastReply"]), "Started job 1");
    user.until_quiet(card);
    assert_eq!(user.agent_processes(card), "");

    user.run("touch ~/go");
    let woken = user.await_follow_up("error: the sum is wrong");
    assert_has(text(&woken["text"]), "! exit status 1 after ");
    for told in [
        "Remember the word apricot",
        "stib job start --allow-unsandboxed --cmd 'make test'",
    ] {
        assert_has(text(&woken["everything"]), told);
    }
    user.wait(card, "done");
    user.run("test -e ~/outside");
    let logs = user.say(card, &user.agent.run_stib("stib job logs 1 --tail 1"));
    assert_eq!(logs["state"], "success", "{logs}");
    assert_has(text(&logs["lastReply"]), "100");
}

#[test]
#[ignore = "needs Claude Code and bubblewrap; run tests/real-system.sh"]
fn claude_starts_a_job_from_its_sandbox() {
    assert_resumed_with_failure(&sandboxed_claude(), &outside_claudes_sandbox(START), "");
    assert_resumed_with_failure(
        &sandboxed_claude(),
        &Claude.run_stib(START),
        "--allow-monitors",
    );
}

#[test]
#[ignore = "needs Codex; run tests/real-system.sh"]
fn codex_starts_a_job_from_its_sandbox() {
    for options in ["", "--allow-monitors"] {
        assert_resumed_with_failure(&AgentUser::new(Codex), &Codex.run_stib(START), options);
    }
}

#[test]
#[ignore = "needs Pi; run tests/real-system.sh"]
fn pi_starts_a_job() {
    assert_resumed_with_failure(&AgentUser::new(Pi), &Pi.run_stib(START), "--allow-monitors");
}

#[test]
#[ignore = "needs Claude Code and Codex; run tests/real-system.sh"]
fn only_the_verbs_that_run_no_command_and_pass_on_no_text_run_unasked() {
    for user in [AgentUser::new(Claude), AgentUser::new(Codex)] {
        let card = user.start_agent(&user.agent.run_stib("stib when event deployed"), "");
        assert_eq!(user.wait(card, "stopped")["waits"], 1);
        for (verb, asks) in [
            ("when port 9", false),
            ("when exit 1", false),
            ("when card 99", false),
            ("when log app.log --match x", true),
            ("when unit app", true),
            ("emit deployed", true),
        ] {
            let state =
                user.say(card, &user.agent.run_stib(&format!("stib {verb}")))["state"].clone();
            assert_eq!(state == "waiting_input", asks, "{verb}");
            if asks {
                user.answer(card, "deny");
            }
        }
    }
}
