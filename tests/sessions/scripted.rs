//! The hooks and the relay, with a shell in the place of the agent.

use rustix::process::Signal;
use serde_json::json;

use crate::support::agents::scripted_session::Session;
use crate::support::mocks::webhook::Webhook;
use crate::support::shell::assert_has;
use crate::support::standalone::Standalone;
use crate::support::test_bed::TestBed;

const ARM_MONITOR: &str = "stib monitor add --cmd true --interval 24h --allow-unsandboxed";

#[test]
fn a_session_has_only_an_agents_rights_and_never_its_owners() {
    let stib = Standalone::new();
    stib.monitor(stib.idle_card(), "true", "");
    let session = Session::start(&stib, "startup");
    assert_has(&session.run("stib monitor list --json"), "\"monitors\":[]");
    assert_has(&session.run("stib cards list"), "APP-1");
    assert_has(
        &session.run("stib monitor remove 1"),
        "cannot change another card's",
    );
    assert_has(&session.run("stib monitor remove 1 --bus"), "which session");
    assert_has(&session.run("stib open 1"), "only a person");

    assert_has(&session.run(ARM_MONITOR), "this session is card 2");
    assert_has(&session.run("stib why"), "APP-2");
    let bare = "env -i STIB_SOCKET=$STIB_SOCKET HOME=/nowhere $(command -v stib)";
    assert_has(&session.run(&format!("{bare} send 1 hello")), "FORBIDDEN");
    assert_eq!(stib.card(1)["waits"], 1);
}

#[test]
fn a_turn_that_the_person_typed_is_told_to_the_webhook_alone() {
    let stib = Standalone::new();
    let (ntfy, webhook) = (Webhook::failing(0), Webhook::failing(0));
    stib.set_notification_channels(&format!(
        "ntfy = '{}/builds'\nwebhook = '{}/hook'",
        ntfy.address, webhook.address
    ));
    let session = Session::start(&stib, "startup");
    // The first turn is under way when the session gets its card. The agent starts the last itself.
    for (index, prompt) in ["first", "second", "<task-notification>"]
        .iter()
        .enumerate()
    {
        session.hook("UserPromptSubmit", json!({"prompt": prompt}));
        if index == 0 {
            session.run(ARM_MONITOR);
        }
        session.hook("Stop", json!({"last_assistant_message": prompt}));
        assert_eq!(webhook.await_posts(index + 1)[index].body["text"], *prompt);
    }
    assert_eq!(
        ntfy.await_posts(1)[0].body["message"],
        "<task-notification>"
    );
}

#[test]
fn a_follow_up_in_a_terminal_outlasts_the_daemon_and_is_not_repeated() {
    let mut stib = Standalone::new();
    let session = Session::start(&stib, "startup");
    session.run(ARM_MONITOR);
    stib.monitor(1, "echo precious", "--once");
    let prompt = session.take_follow_up();
    assert_has(&prompt, "\n| precious\n");
    session.hook("UserPromptSubmit", json!({"prompt": prompt}));
    stib.end_daemon(Signal::KILL);
    assert_eq!(
        session.hook("Stop", json!({"last_assistant_message": "seen"})),
        "exit 0"
    );
    stib.start_daemon();
    let card = stib.until_card(1, |card| {
        card["state"] == "success" && card["queuedEvents"] == 0
    });
    assert_eq!(
        (&card["lastReply"], &card["terminal"]),
        (&"seen".into(), &true.into())
    );

    drop(session);
    assert_eq!(stib.until_quiet(1)["terminal"], false);
    assert_eq!(stib.run("ls ~/.local/state/stib/sessions"), "");
}

#[test]
fn a_permission_mode_that_the_daemon_never_stored_is_told_to_the_next() {
    let mut stib = Standalone::new();
    stib.write("~/bin/claude", "#!/bin/sh\necho \"$@\" >~/resumed");
    let shell = stib.with_prelude("chmod +x ~/bin/claude; PATH=~/bin:$PATH");
    let session = Session::start(&shell, "startup");
    session.run(ARM_MONITOR);
    stib.until_card(1, |card| card["terminal"] == true);

    // The stopped daemon reads nothing, so what the relay sends is lost at the kill.
    let daemon = stib.stib("status")["pid"].clone();
    stib.run(&format!("kill -STOP {daemon}"));
    session.hook(
        "UserPromptSubmit",
        json!({"prompt": "Only plan", "permission_mode": "plan"}),
    );
    session.hook("Stop", json!({"permission_mode": "plan"}));
    stib.until("! grep -l 'Only plan' ~/.local/state/stib/sessions/*");
    stib.crash_and_restart();
    stib.until("stib logs 1 | grep 'Only plan'");

    drop(session);
    stib.until_quiet(1);
    stib.stib("send 1 'Go on'");
    assert_has(&stib.until("grep . ~/resumed"), "--permission-mode plan");
}

#[test]
fn neither_a_killed_relay_nor_a_stop_takes_the_conversation_from_its_terminal() {
    let stib = Standalone::new();
    stib.write("~/bin/claude", "#!/bin/sh\ntouch ~/headless");
    let session = Session::start(
        &stib.with_prelude("chmod +x ~/bin/claude; PATH=~/bin:$PATH"),
        "startup",
    );
    session.run(ARM_MONITOR);
    stib.monitor(1, "echo precious", "--once");
    session.hook(
        "UserPromptSubmit",
        json!({"prompt": session.take_follow_up()}),
    );
    let daemon = stib.stib("status")["pid"].clone();
    stib.run(&format!(
        "for pid in $(cat /proc/{daemon}/task/*/children); do \
         ! grep -qz /stib-worker-full /proc/$pid/cmdline || {{ kill -KILL $pid && echo; }}; done | grep -q ''"
    ));
    stib.until("stib logs 1 | grep 'the terminal session was lost'");
    session.hook("Stop", json!({}));
    let repeat = session.take_follow_up();
    assert_has(&repeat, "This is a repeat");
    session.hook("UserPromptSubmit", json!({"prompt": repeat}));

    stib.stib("stop 1");
    session.hook("Stop", json!({}));
    stib.until_card(1, |card| {
        card["parked"] == "stopped" && card["settled"] == true
    });
    session.hook("UserPromptSubmit", json!({"prompt": "Go on"}));
    session.hook("Stop", json!({}));
    assert_has(&session.take_follow_up(), "\n| precious\n");
    stib.run("! test -e ~/headless");
}

#[test]
fn a_resume_by_hand_ends_the_headless_agent_even_without_the_daemon() {
    let mut stib = Standalone::new();
    stib.write(
        "~/bin/claude",
        "#!/bin/sh\necho $$ >~/headless; exec sleep 600",
    );
    let shell = stib.with_prelude("chmod +x ~/bin/claude; PATH=~/bin:$PATH");
    Session::start(&shell, "startup").run(ARM_MONITOR);
    stib.until_quiet(1);
    stib.monitor(1, "echo precious", "--once");
    let headless = stib.until("grep . ~/headless");

    stib.end_daemon(Signal::KILL);
    let session = Session::start(&shell, "resume");
    assert_eq!(stib.count_alive(&headless), 0);
    stib.start_daemon();
    assert_has(&session.take_follow_up(), "\n| precious\n");
    assert_eq!(stib.run("cat ~/headless"), headless);
}

#[test]
fn a_hook_never_blocks_a_prompt_and_open_says_why_it_cannot() {
    let stib = Standalone::new();
    for (input, code) in [
        ("not JSON", 1),
        ("[]", 0),
        (r#"{"hook_event_name": "Stop", "session_id": "unknown"}"#, 0),
    ] {
        let ran = stib.run_with_input("stib hook claude", input.as_bytes());
        assert_eq!((ran.code, ran.out.as_str()), (code, ""), "{ran:?}");
    }
    let card = stib.idle_card();
    assert_has(
        &stib.refused(&format!("open {card}"), "CARD_NOT_OPENABLE"),
        "no terminal UI",
    );
    Session::start(&stib, "startup").run(ARM_MONITOR);
    stib.until_quiet(2);
    assert_has(
        &stib.refused("open 2", "CARD_NOT_OPENABLE"),
        "needs a terminal",
    );
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn the_system_service_wakes_a_session_and_resumes_it_after_a_reboot() {
    let bed = TestBed::with_service("");
    let alice = bed.person("alice");
    alice.write(
        "~/bin/claude",
        "#!/bin/sh\necho \"$@\" >~/resumed; exec sleep 600",
    );
    let alice = alice.with_prelude("chmod +x ~/bin/claude; PATH=~/bin:$PATH");
    let session = Session::start(&alice, "startup");
    assert_has(&session.run(ARM_MONITOR), "this session is card 1");
    alice.monitor(1, "echo precious", "--once");
    let prompt = session.take_follow_up();
    session.hook("UserPromptSubmit", json!({"prompt": prompt}));

    bed.reboot();
    assert_has(&alice.until("grep . ~/resumed"), "--resume alice");
    assert_has(&alice.run("stib logs 1"), "This is a repeat");
    bed.assert_no_failed_unit();
}
