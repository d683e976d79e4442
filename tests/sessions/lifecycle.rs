//! What holds for a session of each agent, from its first wait to its last resume.

use jiff::Timestamp;
use rustix::process::Signal;

use crate::desk::text;
use crate::real_agents::RealAgent;
use crate::room::Room;
use crate::shell::{assert_has, eventually};

macro_rules! lives {
    ($($module:ident: $agent:ident $needs:literal;)*) => {$(
        mod $module {
            lives!(@tests $agent $needs
                it_is_woken_in_its_terminal_then_resumed_without_one_then_opened_again
                two_terminals_are_two_cards_and_a_killed_one_loses_nothing
                a_resume_by_hand_never_meets_a_second_process
                a_follow_up_outlasts_an_outage_and_a_spent_quota_in_its_terminal
            );
        }
    )*};
    (@tests $agent:ident $needs:literal $($test:ident)*) => {$(
        #[test]
        #[ignore = $needs]
        fn $test() {
            super::$test(super::Room::new(super::RealAgent::$agent));
        }
    )*};
}

lives! {
    claude: Claude "needs Claude Code and tmux; run tests/real-system.sh";
    codex: Codex "needs Codex and tmux; run tests/real-system.sh";
    pi: Pi "needs Pi and tmux; run tests/real-system.sh";
}

const DRAFT: &str = "half a thought";

fn it_is_woken_in_its_terminal_then_resumed_without_one_then_opened_again(room: Room) {
    let terminal = room.session();
    let said = terminal.arm(1);
    assert_has(&said, "this session is card 1");
    assert_has(&said, "End your turn now");
    assert_eq!(
        said.contains("stop for approvals"),
        room.agent != RealAgent::Pi,
        "{said}"
    );
    let armed = room.until_idle(1);
    assert_eq!(
        (&armed["waits"], &armed["agent"]),
        (&1.into(), &room.name().into())
    );
    assert_has(text(&armed["lastReply"]), "first run: success");

    room.write("private.txt", "the-file-was-attached");
    terminal.type_in(DRAFT);
    room.write("~/news", "while idle @private.txt\n");
    let request = room.await_follow_up("while idle @private.txt");
    room.until_idle(1);
    let everything = text(&request["everything"]);
    assert_has(everything, "Stib is set up for this session");
    assert!(!everything.contains(DRAFT) && !everything.contains("the-file-was-attached"));
    terminal.await_text("| while idle");
    terminal.press("Enter");
    room.await_turn(DRAFT);
    room.until_card(1, |card| text(&card["lastReply"]).contains(DRAFT));

    terminal.say("AWAIT: go");
    room.until_card(1, |card| card["state"] == "running");
    room.raise(1, "meanwhile");
    assert_eq!(room.card(1)["queuedEvents"], 1);
    assert!(!room.run("stib logs 1").contains("| meanwhile"));
    room.run("touch ~/go");
    assert_has(
        text(&room.await_follow_up("meanwhile")["everything"]),
        "echo: AWAIT: go",
    );
    room.until_idle(1);
    assert_eq!(room.agent_processes(1), "");

    terminal.quit();
    room.until_quiet(1);
    room.write("~/news", "once it is closed\n");
    let request = room.await_follow_up("once it is closed");
    assert_has(text(&request["everything"]), DRAFT);
    let resumed = room.until_quiet(1);
    assert_eq!(resumed["state"], "success");
    assert_eq!(resumed["conversation"], armed["conversation"]);

    let terminal = room.start("stib open 1");
    terminal.await_text("| once it is closed");
    assert_has(
        text(&terminal.say("back again")["everything"]),
        "| once it is closed",
    );
    room.raise(1, "in the new terminal");
    terminal.await_text("| in the new terminal");
    room.until_idle(1);
    for line in [
        "while idle",
        "meanwhile",
        "once it is closed",
        "in the new terminal",
    ] {
        assert_eq!(room.turns_with(&format!("\n| {line}")).len(), 1, "{line}");
    }
}

fn two_terminals_are_two_cards_and_a_killed_one_loses_nothing(room: Room) {
    let (first, second) = (room.session(), room.session());
    assert_has(&first.arm(1), "this session is card 1");
    assert_has(&second.arm(2), "this session is card 2");
    assert_eq!(room.card(1)["project"], room.card(2)["project"]);
    room.raise(1, "for the first");
    room.raise(2, "for the second");
    first.await_text("| for the first");
    second.await_text("| for the second");
    assert!(!first.screen().contains("for the second"));
    assert!(!second.screen().contains("for the first"));
    assert_has(&second.tool("RUN: stib monitor remove 1"), "FORBIDDEN");

    lose_in_a_follow_up(&room, 1, || first.kill());
    assert_eq!(room.card(2)["terminal"], true);
    lose_in_a_follow_up(&room, 2, || second.hang_up());
}

fn lose_in_a_follow_up(room: &Room, card: i64, lose_terminal: impl FnOnce()) {
    let conversation = room.until_idle(card)["conversation"].clone();
    let line = format!("precious to {card}");
    room.run("touch ~/hold");
    room.raise(card, &line);
    room.await_follow_up(&line);
    lose_terminal();
    // Codex's turn goes on in its shared server.
    if room.agent != RealAgent::Codex {
        let repeat = eventually(|| room.turns_with(&line).get(1).cloned().ok_or("no repeat"));
        assert_has(text(&repeat["text"]), "This is a repeat");
        assert_has(text(&repeat["everything"]), "| for the ");
    }
    room.run("rm ~/hold");
    let card = room.until_quiet(card);
    assert_eq!(
        (&card["state"], &card["conversation"]),
        (&"success".into(), &conversation)
    );
    assert_has(text(&card["lastReply"]), &line);
}

fn a_resume_by_hand_never_meets_a_second_process(mut room: Room) {
    let card = room.begin("Remember marmalade.", "");
    room.until_quiet(card);
    let by_hand = room.by_hand(card);

    room.run("touch ~/hold");
    room.raise(card, "precious");
    room.await_follow_up("precious");
    let headless = room.agent_processes(card);
    assert_ne!(room.alive(&headless), 0);
    if room.agent == RealAgent::Codex {
        // Codex itself keeps a second writer out, so it takes `stib open` to end the first.
        room.launch(&by_hand).await_text("open in another");
        assert_ne!(room.alive(&headless), 0);
    }
    let terminal = room.start(if room.agent == RealAgent::Codex {
        "stib open 1"
    } else {
        &by_hand
    });
    room.await_turn("This is a repeat");
    assert_eq!(room.alive(&headless), 0);
    room.run("rm ~/hold");
    room.until_idle(card);
    terminal.await_text("This is a repeat");
    terminal.quit();
    room.until_quiet(card);

    // The daemon hears nothing of this terminal, and the agent works as it does without Stib.
    room.desk.daemon.end_daemon(Signal::TERM);
    let screen = {
        let terminal = room.start(&by_hand);
        assert_has(
            text(&terminal.say("all alone")["everything"]),
            "Remember marmalade.",
        );
        terminal.await_text("echo: all alone")
    };
    assert!(
        !screen.contains("error") && !screen.contains("Stib cannot"),
        "{screen}"
    );
    room.desk.daemon.start_daemon();
    room.run("touch ~/hold");
    room.raise(card, "found it");
    let request = room.await_follow_up("found it");
    assert_eq!(
        (room.agent_processes(card), &room.card(card)["terminal"]),
        (String::new(), &true.into())
    );
    assert!(!text(&request["text"]).contains("This is a repeat"));
    room.run("rm ~/hold");
    assert_eq!(room.until_idle(card)["state"], "success");
}

fn a_follow_up_outlasts_an_outage_and_a_spent_quota_in_its_terminal(room: Room) {
    // Claude Code reports a quota to a subscriber alone.
    room.run("sed -i s/^ANTHROPIC_API_KEY/CLAUDE_CODE_OAUTH_TOKEN/ ~/.config/stib/env");
    let terminal = room.session();
    terminal.arm(1);
    room.until_idle(1);
    room.write("~/outage", "overloaded");
    room.raise(1, "precious");
    room.until("stib logs 1 | grep 'provider is overloaded'");
    room.write("~/outage", "auth");
    room.until("stib logs 1 | grep 'login has expired'");

    room.write("~/outage", "quota");
    let spent = room.until_card(1, |card| card["cause"] == "quota");
    let reset: Timestamp = text(&spent["resumesAt"]).parse().unwrap();
    let minutes = Timestamp::now().duration_until(reset).as_mins();
    assert!((55..=61).contains(&minutes), "{spent}");

    room.run("rm ~/outage");
    room.stib("send 1 'It is back.'");
    let recovered = room.until_idle(1);
    assert_eq!(recovered["state"], "success");
    assert_has(text(&recovered["lastReply"]), "| precious");
}
