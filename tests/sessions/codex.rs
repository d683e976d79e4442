//! Behaviour that only a terminal session of Codex has.

use crate::sessions::user::SessionUser;
use crate::support::agents::real::RealAgent::Codex;
use crate::support::agents::real::codex_patch;
use crate::support::agents::user::{ARM_MONITOR, text};
use crate::support::shell::{assert_has, eventually};

#[test]
#[ignore = "needs Codex and tmux; run tests/real-system.sh"]
fn a_sandboxed_session_lists_and_watches_unasked_and_needs_approval_to_arm() {
    let user = SessionUser::new(Codex);
    let target = user
        .agent_user
        .start("until test -e ~/over; do sleep 0.1; done");
    // Codex's commands get the variables of whichever terminal started its shared server, so these
    // can be stale.
    let terminal = user.start("env STIB_CARD=1 STIB_NONCE=stale codex");
    assert_has(
        &terminal.tool("RUN: stib monitor list --json"),
        "\"monitors\":[]",
    );
    assert_has(&terminal.tool("RUN: stib cards list"), "APP-1");
    assert_has(
        &terminal.tool(&format!("RUN: {ARM_MONITOR}")),
        "Codex's sandbox blocks it",
    );
    assert_eq!(user.stib("cards list").as_array().unwrap().len(), 1);
    assert_has(
        &terminal.tool(&format!("RUN: stib monitor watch-card {target}")),
        "watch 1 armed",
    );

    user.write("stib", "#!/bin/sh\ntouch ~/out");
    let namesake = user.run("chmod +x stib; realpath stib");
    assert_has(
        &terminal.tool(&format!("RUN: {namesake} status")),
        "Read-only file system",
    );

    terminal.enter(&Codex.run_stib(ARM_MONITOR));
    terminal.await_question();
    let asking = user.until_card(2, |card| card["state"] == "waiting_input");
    assert_eq!(asking["waits"], 1);
    terminal.press("Escape");
    assert_eq!(user.until_idle(2)["waits"], 1);
    // Codex does not take messages from its queue after Escape, and this event must still arrive.
    user.run("touch ~/over");
    user.await_turn("stopped: success");
    user.until_idle(2);

    let unnamed = Codex.run_stib("env -u CODEX_THREAD_ID stib cards archive 1");
    assert_has(
        &terminal.approved(&unnamed),
        "does not say from which thread",
    );
    terminal.say("FAIL: bad_request");
    assert_has(
        text(&user.until_card(2, |card| card["state"] == "error")["error"]),
        "Scripted failure",
    );

    // A resumed thread keeps the sandbox that it had in the terminal, which differs from a new
    // headless thread's.
    terminal.quit();
    user.until_quiet(2);
    user.say(2, "RUN: touch made ~/out");
    user.run("test -e made && ! test -e ~/out");
}

/// Codex lists a failing turn as interrupted for a moment. One turn would seldom hit that moment,
/// so this test runs fifteen.
#[test]
#[ignore = "needs Codex and tmux; run tests/real-system.sh"]
fn no_failed_turn_is_taken_for_an_interrupted_one() {
    let user = SessionUser::new(Codex);
    let terminal = user.session();
    terminal.arm(1);
    for failed in 1..=15 {
        user.stib("send 1 'FAIL: bad_request'");
        let ends = eventually(|| {
            let ends = user.run("stib logs 1 | grep 'stib  *turn '");
            match ends.lines().count() > failed {
                true => Ok(ends),
                false => Err(ends),
            }
        });
        assert_eq!(ends.matches("Scripted failure").count(), failed, "{ends}");
    }
}

#[test]
#[ignore = "needs Codex and tmux; run tests/real-system.sh"]
fn without_the_shared_server_a_session_is_woken_through_its_queue() {
    let user = SessionUser::new(Codex);
    let terminal = user.start("codex --no-daemon");
    assert_has(
        &terminal.approved(&Codex.run_stib(ARM_MONITOR)),
        "this session is card 1",
    );
    terminal.type_in("half a thought");
    user.queue_event(1, "slowly");
    terminal.await_text("| slowly");
    assert_has(text(&user.until_idle(1)["lastReply"]), "| slowly");
    assert_has(&terminal.screen(), "half a thought");
    terminal.kill();
    user.until_quiet(1);
    user.queue_event(1, "afterwards");
    assert_has(
        text(&user.await_follow_up("afterwards")["everything"]),
        "| slowly",
    );
}

#[test]
#[ignore = "needs Codex and tmux; run tests/real-system.sh"]
fn an_open_network_still_needs_approval_which_can_be_given_after_the_terminal_has_closed() {
    let user = SessionUser::new(Codex);
    user.run(
        "printf '[sandbox_workspace_write]\\nnetwork_access = true\\n' >>~/.codex/config.toml",
    );
    let terminal = user.session();
    assert_has(
        &terminal.tool(&format!("RUN: {ARM_MONITOR}")),
        "Codex's sandbox blocks",
    );
    terminal.arm(1);

    terminal.enter(&Codex.run_stib("touch ~/out"));
    let asking = user.until_card(1, |card| card["state"] == "waiting_input");
    assert_has(text(&asking["request"]["text"]), "touch ~/out");
    user.stib("answer 1 always");
    user.until("rm ~/out");
    user.until_idle(1);
    terminal.enter(&Codex.run_stib("touch ~/out"));
    user.until("test -e ~/out");
    user.until_idle(1);

    terminal.enter(&codex_patch("Add File: ../note.txt\n+marmalade"));
    let asking = user.until_card(1, |card| card["state"] == "waiting_input");
    assert_has(text(&asking["request"]["text"]), "@@\n+marmalade");
    terminal.hang_up();
    user.stib("answer 1 allow");
    assert_eq!(user.until_quiet(1)["state"], "success");
    user.run("test -e ~/note.txt");
}

#[test]
#[ignore = "needs Codex and tmux; run tests/real-system.sh"]
fn without_its_shared_server_escape_delivers_a_follow_up_and_quitting_does_not() {
    let user = SessionUser::new(Codex);
    let terminal = user.start("codex --no-daemon");
    terminal.approved(&Codex.run_stib(ARM_MONITOR));
    user.run("touch ~/hold");
    user.queue_event(1, "unwanted");
    user.await_follow_up("unwanted");
    terminal.await_text("esc to interrupt");
    terminal.press("Escape");
    assert_eq!(user.until_idle(1)["state"], "idle");

    // After Escape, Codex takes messages from its queue again only after a prompt.
    user.run("rm ~/hold");
    terminal.say("go on");
    terminal.await_text("echo: go on");
    user.run("touch ~/hold");
    user.queue_event(1, "precious");
    user.await_follow_up("precious");
    terminal.quit();
    user.run("rm ~/hold");
    assert_has(
        &user.await_turn("This is a repeat")["text"].to_string(),
        "| precious",
    );
}
