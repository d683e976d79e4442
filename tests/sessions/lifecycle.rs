//! Behaviour that a terminal session of every agent must have, from its first wait to its last
//! resume.

use jiff::Timestamp;
use rustix::process::Signal;

use crate::sessions::user::SessionUser;
use crate::support::agents::real::RealAgent;
use crate::support::agents::user::text;
use crate::support::shell::{assert_has, eventually, until_file};

macro_rules! for_each_agent {
    ($($module:ident: $agent:ident $needs:literal;)*) => {$(
        mod $module {
            for_each_agent!(@tests $agent $needs
                a_session_is_woken_in_its_terminal_then_resumed_without_one_then_opened_again
                two_terminals_are_two_cards_and_a_killed_one_loses_nothing
                a_sessions_job_outlives_its_terminal_and_resumes_it
                a_resume_by_hand_never_meets_a_second_process
                a_follow_up_outlasts_an_outage_and_a_used_up_quota_in_its_terminal
            );
        }
    )*};
    (@tests $agent:ident $needs:literal $($test:ident)*) => {$(
        #[test]
        #[ignore = $needs]
        fn $test() {
            super::$test(super::SessionUser::new(super::RealAgent::$agent));
        }
    )*};
}

for_each_agent! {
    claude: Claude "needs Claude Code and tmux; run tests/real-system.sh";
    codex: Codex "needs Codex and tmux; run tests/real-system.sh";
    pi: Pi "needs Pi and tmux; run tests/real-system.sh";
}

const DRAFT: &str = "half a thought";

fn a_session_is_woken_in_its_terminal_then_resumed_without_one_then_opened_again(
    user: SessionUser,
) {
    let terminal = user.session();
    let said = terminal.arm(1);
    assert_has(&said, "this session is card 1");
    assert_has(&said, "End your turn now");
    assert_eq!(
        said.contains("stop for approvals"),
        user.agent != RealAgent::Pi,
        "{said}"
    );
    let armed = user.until_idle(1);
    assert_eq!(
        (&armed["waits"], &armed["agent"]),
        (&1.into(), &user.name().into())
    );
    assert_has(text(&armed["lastReply"]), "first run: success");

    user.write("private.txt", "the-file-was-attached");
    terminal.type_in(DRAFT);
    user.write("~/news", "while idle @private.txt\n");
    let request = user.await_follow_up("while idle @private.txt");
    user.until_idle(1);
    let everything = text(&request["everything"]);
    assert_has(everything, "Stib is set up for this session");
    assert!(!everything.contains(DRAFT) && !everything.contains("the-file-was-attached"));
    terminal.await_text("| while idle");
    terminal.press("Enter");
    user.await_turn(DRAFT);
    user.until_card(1, |card| text(&card["lastReply"]).contains(DRAFT));

    terminal.say("AWAIT: go");
    user.until_card(1, |card| card["state"] == "running");
    user.queue_event(1, "meanwhile");
    assert_eq!(user.card(1)["queuedEvents"], 1);
    assert!(!user.run("stib logs 1").contains("| meanwhile"));
    user.run("touch ~/go");
    assert_has(
        text(&user.await_follow_up("meanwhile")["everything"]),
        "echo: AWAIT: go",
    );
    user.until_idle(1);
    assert_eq!(user.agent_processes(1), "");

    terminal.quit();
    user.until_quiet(1);
    user.write("~/news", "once it is closed\n");
    let request = user.await_follow_up("once it is closed");
    assert_has(text(&request["everything"]), DRAFT);
    let resumed = user.until_quiet(1);
    assert_eq!(resumed["state"], "success");
    assert_eq!(resumed["conversation"], armed["conversation"]);
    // An agent may leave out its own calls of the model, such as for a title.
    let answers = user.turns_with("").len()..=user.model.requests_with("").len();
    let mut possible = answers.map(|answers| user.agent.usage_of(answers));
    assert!(possible.any(|usage| usage == resumed["usage"]), "{resumed}");

    let terminal = user.start("stib open 1");
    terminal.await_text("| once it is closed");
    assert_has(
        text(&terminal.say("back again")["everything"]),
        "| once it is closed",
    );
    user.queue_event(1, "in the new terminal");
    terminal.await_text("| in the new terminal");
    user.until_idle(1);
    for line in [
        "while idle",
        "meanwhile",
        "once it is closed",
        "in the new terminal",
    ] {
        assert_eq!(user.turns_with(&format!("\n| {line}")).len(), 1, "{line}");
    }
}

fn two_terminals_are_two_cards_and_a_killed_one_loses_nothing(user: SessionUser) {
    let (first, second) = (user.session(), user.session());
    assert_has(&first.arm(1), "this session is card 1");
    assert_has(&second.arm(2), "this session is card 2");
    assert_eq!(user.card(1)["project"], user.card(2)["project"]);
    user.queue_event(1, "for the first");
    user.queue_event(2, "for the second");
    first.await_text("| for the first");
    second.await_text("| for the second");
    assert!(!first.screen().contains("for the second"));
    assert!(!second.screen().contains("for the first"));
    assert_has(&second.tool("RUN: stib monitor remove 1"), "FORBIDDEN");

    lose_in_a_follow_up(&user, 1, || first.kill());
    assert_eq!(user.card(2)["terminal"], true);
    lose_in_a_follow_up(&user, 2, || second.hang_up());
}

fn lose_in_a_follow_up(user: &SessionUser, card: i64, lose_terminal: impl FnOnce()) {
    let conversation = user.until_idle(card)["conversation"].clone();
    let line = format!("precious to {card}");
    user.run("touch ~/hold");
    user.queue_event(card, &line);
    user.await_follow_up(&line);
    lose_terminal();
    // Codex's turn goes on in its shared server.
    if user.agent != RealAgent::Codex {
        let repeat = eventually(|| user.turns_with(&line).get(1).cloned().ok_or("no repeat"));
        assert_has(text(&repeat["text"]), "This is a repeat");
        assert_has(text(&repeat["everything"]), "| for the ");
    }
    user.run("rm ~/hold");
    let card = user.until_quiet(card);
    assert_eq!(
        (&card["state"], &card["conversation"]),
        (&"success".into(), &conversation)
    );
    assert_has(text(&card["lastReply"]), &line);
}

fn a_resume_by_hand_never_meets_a_second_process(mut user: SessionUser) {
    let card = user.start_agent("Remember marmalade.", "");
    user.until_quiet(card);
    let by_hand = user.resume_command(card);

    user.run("touch ~/hold");
    user.queue_event(card, "precious");
    user.await_follow_up("precious");
    let headless = user.agent_processes(card);
    assert_ne!(user.count_alive(&headless), 0);
    if user.agent == RealAgent::Codex {
        // Codex itself keeps a second writer out, so it takes `stib open` to end the first.
        user.launch(&by_hand).await_text("open in another");
        assert_ne!(user.count_alive(&headless), 0);
    }
    let terminal = user.start(if user.agent == RealAgent::Codex {
        "stib open 1"
    } else {
        &by_hand
    });
    user.await_turn("This is a repeat");
    assert_eq!(user.count_alive(&headless), 0);
    user.run("rm ~/hold");
    user.until_idle(card);
    terminal.await_text("This is a repeat");
    terminal.quit();
    user.until_quiet(card);

    // With the daemon stopped, the agent works in this terminal as it does without Stib.
    user.agent_user.daemon.end_daemon(Signal::TERM);
    let screen = {
        let terminal = user.start(&by_hand);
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
    user.agent_user.daemon.start_daemon();
    user.run("touch ~/hold");
    user.queue_event(card, "found it");
    let request = user.await_follow_up("found it");
    assert_eq!(
        (user.agent_processes(card), &user.card(card)["terminal"]),
        (String::new(), &true.into())
    );
    assert!(!text(&request["text"]).contains("This is a repeat"));
    user.run("rm ~/hold");
    assert_eq!(user.until_idle(card)["state"], "success");
}

fn a_follow_up_outlasts_an_outage_and_a_used_up_quota_in_its_terminal(user: SessionUser) {
    // Log in as a subscriber, since Claude Code reports a quota only to those.
    user.run("sed -i s/^ANTHROPIC_API_KEY/CLAUDE_CODE_OAUTH_TOKEN/ ~/.config/stib/env");
    let terminal = user.session();
    terminal.arm(1);
    user.until_idle(1);
    user.write("~/outage", "overloaded");
    user.queue_event(1, "precious");
    user.until("stib logs 1 | grep 'provider is overloaded'");
    user.write("~/outage", "auth");
    user.until("stib logs 1 | grep 'login has expired'");

    user.write("~/outage", "quota");
    let out_of_quota = user.until_card(1, |card| card["cause"] == "quota");
    let reset: Timestamp = text(&out_of_quota["resumesAt"]).parse().unwrap();
    let minutes = Timestamp::now().duration_until(reset).as_mins();
    assert!((55..=61).contains(&minutes), "{out_of_quota}");

    user.run("rm ~/outage");
    user.stib("send 1 'It is back.'");
    let recovered = user.until_idle(1);
    assert_eq!(recovered["state"], "success");
    assert_has(text(&recovered["lastReply"]), "| precious");
}

fn a_sessions_job_outlives_its_terminal_and_resumes_it(user: SessionUser) {
    user.write(
        "tests.sh",
        &format!("{}; echo it broke; exit 1", until_file("go")),
    );
    let terminal = user.session();
    let said = terminal.approved(
        &user
            .agent
            .run_stib("stib job start --allow-unsandboxed -- sh tests.sh"),
    );
    assert_has(&said, "Started job 1");
    user.until_idle(1);
    terminal.quit();
    user.until_quiet(1);

    user.run("touch ~/go");
    let request = user.await_follow_up("it broke");
    assert_has(text(&request["everything"]), "--ready REGEX");
    user.wait(1, "done");
}
