//! What is particular to a session of Claude Code.

use serde_json::json;

use crate::desk::{ARM, text};
use crate::real_agents::RealAgent::Claude;
use crate::room::Room;
use crate::shell::{assert_has, data_lines};

#[test]
#[ignore = "needs Claude Code and tmux; run tests/real-system.sh"]
fn its_questions_background_work_errors_and_escapes_show_on_the_card() {
    let room = Room::new(Claude);
    let terminal = room.session();
    terminal.arm(1);
    assert_has(text(&room.card(1)["title"]), "RUN: stib monitor add");

    terminal.enter("RUN: mkdir deeper && cd deeper");
    let asking = room.until_card(1, |card| card["state"] == "waiting_input");
    assert_has(text(&asking["request"]["text"]), "mkdir deeper");
    assert_has(
        &room.refused("answer 1 allow", "ANSWER_INVALID"),
        "Answer there",
    );
    // It arrives whole, also after the shell has changed its directory.
    room.monitor(1, "seq -f %0250g 100", "--once");
    terminal.approve();
    let request = room.await_turn("0100\n");
    assert_eq!(data_lines(text(&request["text"])).len(), 100);
    assert_has(text(&request["text"]), "NOT USER INPUT");
    room.until_idle(1);

    terminal.approved("BACKGROUND: sh -c 'until test -e ~/over; do sleep 0.1; done'");
    let working = room.until_card(1, |card| card["state"] == "success");
    assert_eq!(
        (&working["background"]["tasks"], &working["settled"]),
        (&1.into(), &false.into())
    );
    room.run("touch ~/over");
    room.until_idle(1);

    room.stib("send 1 'from afar'");
    room.await_turn("from afar");
    assert_eq!(room.until_idle(1)["state"], "success");

    room.run("touch ~/hold");
    room.raise(1, "unwanted");
    room.await_follow_up("unwanted");
    terminal.press("Escape");
    assert_eq!(room.until_idle(1)["state"], "idle");
    room.run("rm ~/hold");

    terminal.say("FAIL: bad_request");
    let failed = room.until_card(1, |card| card["state"] == "error");
    assert_has(text(&failed["error"]), "Scripted failure");

    // The card keeps the old conversation.
    terminal.enter("/clear");
    room.until_quiet(1);
    assert_has(&terminal.arm(2), "this session is card 2");
}

#[test]
#[ignore = "needs Claude Code and tmux; run tests/real-system.sh"]
fn it_is_resumed_in_its_last_mode_and_with_its_limits() {
    let room = Room::new(Claude);
    let terminal = room.start("claude --disallowedTools Write");
    terminal.arm(1);
    terminal.press("BTab");
    terminal.await_text("accept edits on");
    terminal.hang_up();
    room.until_quiet(1);

    assert_eq!(room.say(1, "RUN: touch made")["state"], "success");
    room.run("test -e made");
    let can_write = |prompt| {
        room.await_turn(prompt)["tools"]
            .to_string()
            .contains("\"Write\"")
    };
    room.begin("unlimited", "");
    assert_eq!(
        (can_write("RUN: touch made"), can_write("unlimited")),
        (false, true)
    );
}

#[test]
#[ignore = "needs Claude Code, bubblewrap and tmux; run tests/real-system.sh"]
fn in_its_sandbox_it_lists_and_watches_unasked_and_needs_approval_to_arm() {
    let room = Room::before_setup(Claude);
    let settings = json!({
        "permissions": {"defaultMode": "default"},
        "sandbox": {"enabled": true, "failIfUnavailable": true},
    });
    room.write("~/.claude/settings.json", &settings.to_string());
    room.run("stib setup claude");
    let target = room.desk.start("until test -e ~/over; do sleep 0.1; done");
    let terminal = room.session();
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
    let call = json!({"command": ARM, "dangerouslyDisableSandbox": true});
    assert_has(
        &terminal.approved(&format!("TOOL: Bash {call}")),
        "first run: success",
    );
    room.run("touch ~/over");
    room.await_turn("stopped: success");
}

#[test]
#[ignore = "needs Claude Code, Pi and tmux; run tests/real-system.sh"]
fn open_needs_no_setup() {
    for agent in [Claude, crate::real_agents::RealAgent::Pi] {
        let room = Room::before_setup(agent);
        room.until_quiet(room.begin("Remember marmalade.", ""));
        let terminal = room.start("stib open 1");
        room.raise(1, "no setup");
        terminal.await_text("| no setup");
        room.until_idle(1);
        room.launch("stib open 1")
            .await_text("is open in another terminal");
    }
}
