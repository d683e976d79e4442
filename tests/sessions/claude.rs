//! Behaviour that only a terminal session of Claude Code has.

use serde_json::json;

use crate::sessions::user::SessionUser;
use crate::support::agents::real::RealAgent::Claude;
use crate::support::agents::user::{ARM_MONITOR, text};
use crate::support::shell::{assert_has, data_lines};

#[test]
#[ignore = "needs Claude Code and tmux; run tests/real-system.sh"]
fn questions_background_work_errors_and_escapes_show_on_the_card() {
    let user = SessionUser::new(Claude);
    let terminal = user.session();
    terminal.arm(1);
    assert_has(text(&user.card(1)["title"]), "RUN: stib monitor add");

    terminal.enter("RUN: mkdir deeper && cd deeper");
    let asking = user.until_card(1, |card| card["state"] == "waiting_input");
    assert_has(text(&asking["request"]["text"]), "mkdir deeper");
    assert_has(
        &user.refused("answer 1 allow", "ANSWER_INVALID"),
        "Answer there",
    );
    // A long follow-up arrives whole, even after the agent's shell has changed its directory.
    user.monitor(1, "seq -f %0250g 100", "--once");
    terminal.approve();
    let request = user.await_turn("0100\n");
    assert_eq!(data_lines(text(&request["text"])).len(), 100);
    assert_has(text(&request["text"]), "NOT USER INPUT");
    user.until_idle(1);

    terminal.approved("BACKGROUND: sh -c 'until test -e ~/over; do sleep 0.1; done'");
    let working = user.until_card(1, |card| card["state"] == "success");
    assert_eq!(
        (&working["background"]["tasks"], &working["settled"]),
        (&1.into(), &false.into())
    );
    user.run("touch ~/over");
    user.until_idle(1);

    user.stib("send 1 'from afar'");
    user.await_turn("from afar");
    assert_eq!(user.until_idle(1)["state"], "success");

    user.run("touch ~/hold");
    user.queue_event(1, "unwanted");
    user.await_follow_up("unwanted");
    terminal.press("Escape");
    assert_eq!(user.until_idle(1)["state"], "idle");
    user.run("rm ~/hold");

    terminal.say("FAIL: bad_request");
    let failed = user.until_card(1, |card| card["state"] == "error");
    assert_has(text(&failed["error"]), "Scripted failure");

    // After `/clear` card 1 keeps the old conversation, so the next wait makes a new card.
    terminal.enter("/clear");
    user.until_quiet(1);
    assert_has(&terminal.arm(2), "this session is card 2");
}

#[test]
#[ignore = "needs Claude Code and tmux; run tests/real-system.sh"]
fn a_session_is_resumed_in_its_last_mode_and_with_its_limits() {
    let user = SessionUser::new(Claude);
    let terminal = user.start("claude --disallowedTools Write");
    terminal.arm(1);
    terminal.press("BTab");
    terminal.await_text("accept edits on");
    terminal.hang_up();
    user.until_quiet(1);

    assert_eq!(user.say(1, "RUN: touch made")["state"], "success");
    user.run("test -e made");
    let can_write = |prompt| {
        user.await_turn(prompt)["tools"]
            .to_string()
            .contains("\"Write\"")
    };
    user.start_agent("unlimited", "");
    assert_eq!(
        (can_write("RUN: touch made"), can_write("unlimited")),
        (false, true)
    );
}

#[test]
#[ignore = "needs Claude Code, bubblewrap and tmux; run tests/real-system.sh"]
fn a_sandboxed_session_lists_and_watches_unasked_and_needs_approval_to_arm() {
    let user = SessionUser::before_setup(Claude);
    let settings = json!({
        "permissions": {"defaultMode": "default"},
        "sandbox": {"enabled": true, "failIfUnavailable": true},
    });
    user.write("~/.claude/settings.json", &settings.to_string());
    user.run("stib setup claude");
    let target = user
        .agent_user
        .start("until test -e ~/over; do sleep 0.1; done");
    let terminal = user.session();
    assert_has(
        &terminal.tool("RUN: stib monitor list --json"),
        "\"monitors\":[]",
    );
    assert_has(
        &terminal.tool(&format!("RUN: stib monitor watch-card {target}")),
        "watch 1 armed",
    );

    let blocked = terminal.tool("RUN: stib monitor list | cat");
    assert_has(&blocked, "Claude Code's sandbox blocks it");
    let call = json!({"command": ARM_MONITOR, "dangerouslyDisableSandbox": true});
    assert_has(
        &terminal.approved(&format!("TOOL: Bash {call}")),
        "first run: success",
    );
    user.run("touch ~/over");
    user.await_turn("stopped: success");
}

#[test]
#[ignore = "needs Claude Code, Pi and tmux; run tests/real-system.sh"]
fn open_needs_no_setup() {
    for agent in [Claude, crate::support::agents::real::RealAgent::Pi] {
        let user = SessionUser::before_setup(agent);
        user.until_quiet(user.start_agent("Remember marmalade.", ""));
        let terminal = user.start("stib open 1");
        user.queue_event(1, "no setup");
        terminal.await_text("| no setup");
        user.until_idle(1);
        user.launch("stib open 1")
            .await_text("is open in another terminal");
    }
}
