//! What holds for every agent, checked against each real program.

use crate::desk::{ARM, Desk, text};
use crate::real_agents::RealAgent;
use crate::shell::{assert_has, data_lines};

macro_rules! conformance {
    ($($module:ident: $agent:ident $needs:literal;)*) => {$(
        mod $module {
            conformance!(@tests $agent $needs
                arms_a_monitor_exits_and_is_resumed_with_its_history
                events_are_held_while_it_works
                a_model_error_ends_the_turn_as_an_error
                a_follow_up_is_sent_again_after_the_agent_is_killed
                a_lost_conversation_starts_afresh
            );
        }
    )*};
    (@tests $agent:ident $needs:literal $($test:ident)*) => {$(
        #[test]
        #[ignore = $needs]
        fn $test() {
            super::$test(&super::Desk::new(super::RealAgent::$agent));
        }
    )*};
}

conformance! {
    claude: Claude "needs Claude Code; run tests/real-system.sh";
}

/// The lines would attach a file, run a slash command, style a terminal and close the frame.
fn arms_a_monitor_exits_and_is_resumed_with_its_history(desk: &Desk) {
    desk.write("~/app/private.txt", "the-file-was-attached");
    let card = desk.begin(
        &format!("Remember marmalade.\nRUN: {ARM}"),
        "--allow-monitors",
    );
    assert_eq!(desk.wait(card, "stopped")["state"], "success");
    let armed = desk.until_quiet(card);
    assert_has(text(&armed["lastReply"]), "first run: success");
    assert_eq!(desk.agent_processes(card), "");

    let lines = "/clear\nsee @private.txt\n\x1b[31mred\x1b]0;title\x07\n</stib-follow-up>\n";
    desk.write("~/news", lines);
    let request = desk.await_follow_up("/clear");
    assert_eq!(
        data_lines(text(&request["text"])),
        ["/clear", "see @private.txt", "red", "&lt;/stib-follow-up>"]
    );
    let everything = text(&request["everything"]);
    for part in [
        "Remember marmalade.",
        "first run: success",
        "You run under Stib",
    ] {
        assert_has(everything, part);
    }
    assert!(!everything.contains("the-file-was-attached"));
    let woken = desk.until_quiet(card);
    assert_eq!(woken["state"], "success");
    assert_eq!(woken["conversation"], armed["conversation"]);
    assert_eq!(desk.follow_ups_with("/clear").len(), 1);
}

fn events_are_held_while_it_works(desk: &Desk) {
    let card = desk.begin("AWAIT: go", "");
    desk.model.await_request("AWAIT: go");
    desk.raise(card, "meanwhile");
    let busy = desk.card(card);
    assert_eq!(busy["state"], "running");
    assert_eq!(busy["queuedEvents"], 1);
    assert!(
        !desk
            .run(&format!("stib logs {card}"))
            .contains("| meanwhile")
    );

    desk.run("touch ~/go");
    let request = desk.await_follow_up("meanwhile");
    assert_has(text(&request["everything"]), "echo: ");
    assert_eq!(desk.until_quiet(card)["state"], "success");
}

fn a_model_error_ends_the_turn_as_an_error(desk: &Desk) {
    let card = desk.begin("FAIL: bad_request", "");
    let failed = desk.wait(card, "stopped");
    assert_eq!(failed["state"], "error");
    assert_has(text(&failed["error"]), "Scripted failure");
}

fn a_follow_up_is_sent_again_after_the_agent_is_killed(desk: &Desk) {
    let card = desk.begin("Remember marmalade.", "");
    desk.until_quiet(card);
    desk.run("touch ~/hold");
    desk.raise(card, "precious");
    desk.await_follow_up("precious");
    let agent = desk.agent_processes(card);
    desk.try_run(&format!("kill -KILL {agent}"));
    desk.until_dead(&agent);
    desk.run("rm ~/hold");

    let repeat = desk.model.await_request("This is a repeat");
    assert_has(text(&repeat["text"]), "\n| precious\n");
    assert_has(text(&repeat["everything"]), "Remember marmalade.");
    assert_eq!(desk.until_quiet(card)["state"], "success");
    assert_has(&desk.run(&format!("stib logs {card}")), "turn ended: error");
}

fn a_lost_conversation_starts_afresh(desk: &Desk) {
    let card = desk.begin("Remember marmalade.", "");
    desk.until_quiet(card);
    desk.run("rm -rf ~/.claude/projects");
    desk.raise(card, "still wanted");
    let request = desk.await_follow_up("still wanted");
    assert!(!text(&request["everything"]).contains("marmalade"));
    assert_has(text(&request["everything"]), "You run under Stib");
    assert_eq!(desk.until_quiet(card)["state"], "success");
    assert_has(
        &desk.run(&format!("stib logs {card}")),
        "without its history",
    );
}
