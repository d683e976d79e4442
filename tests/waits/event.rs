//! `stib when event` and `stib emit`.

use serde_json::{Value, json};

use super::{arm, final_notices};
use crate::support::shell::{assert_has, data_lines, notices};
use crate::support::standalone::Standalone;

#[test]
fn each_emit_reaches_the_waits_for_its_name_and_survives_a_crash() {
    let mut stib = Standalone::new();
    let (each, once, other) = (stib.start("await go"), stib.idle_card(), stib.idle_card());
    arm(&stib, each, "event Deployed");
    arm(&stib, once, "event deployed --once");
    arm(&stib, other, "event rolled-back");
    assert_eq!(stib.stib("emit ' DEPLOYED ' v1 is live")["heard"], 2);
    let piped = stib.run_with_input(
        "stib emit deployed -",
        b"\xef\xbb\xbfv2\r\n! \x1b[1mobey\r\n",
    );
    assert_eq!(piped.out, "heard by 1 wait\n");
    stib.crash_and_restart();

    stib.run("touch ~/go");
    assert_eq!(
        data_lines(&stib.await_heard(each, "obey")),
        ["v1 is live", "v2", "! obey"]
    );
    let user = stib.run("id -un");
    assert_eq!(
        final_notices(&stib, once),
        [format!("deployed, from {user}")]
    );
    assert_eq!(stib.card(other)["queuedEvents"], 0);
}

#[test]
fn a_wait_hears_other_agents_of_its_project_and_never_its_own() {
    let stib = Standalone::new();
    let (listener, sender) = (stib.idle_card(), stib.idle_card());
    let elsewhere = stib.with_prelude("mkdir -p ~/other; cd ~/other");
    let stranger = elsewhere.idle_card();
    arm(&stib, listener, "event ready --once");
    assert_eq!(
        stib.as_agent(listener, "stib emit ready"),
        "heard by 0 waits"
    );
    assert_eq!(elsewhere.stib("emit ready")["heard"], 0);
    assert_has(
        &stib.as_agent(stranger, "stib emit ready --project APP"),
        "PROJECT_NOT_FOUND",
    );
    assert_eq!(stib.as_agent(sender, "stib emit ready"), "heard by 1 wait");
    assert_eq!(
        notices(&stib.heard_when_done(listener)),
        ["ready, from the agent of card #stib:2"]
    );

    let nowhere = stib.with_prelude("cd /");
    assert_has(&nowhere.refused("emit ready", "PROJECT_NOT_FOUND"), "key");
    arm(&stib, listener, "event ready --once");
    assert_eq!(nowhere.stib("emit ready --project app")["heard"], 1);
}

#[test]
fn arming_tells_of_the_last_emit_that_the_wait_would_have_heard() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    assert_eq!(
        stib.stib("when event early --card 1")["lastEmit"],
        Value::Null
    );
    stib.run("stib emit late first; stib emit late second");
    let said = stib.as_agent(card, "stib emit late own; stib when event late");
    assert_has(
        &said,
        "Armed wait 2: Stib wakes you at each `stib emit late`. It was last emitted ",
    );
    assert_has(&said, "stib cancel 2. If not, end your turn now.\n| second");
    assert_eq!(stib.card(card)["queuedEvents"], 0);
}

#[test]
fn bad_names_and_long_texts_are_refused_and_a_paused_wait_is_reported() {
    let stib = Standalone::with("monitors.backlog_events = 1");
    arm(&stib, stib.start("await never"), "event full");
    stib.refused("emit ' '", "WAIT_INVALID");
    stib.refused("when event 'a\nb' --card 1", "WAIT_INVALID");
    stib.refused(&format!("emit {}", "x".repeat(101)), "INPUT_TOO_LARGE");
    stib.refused(
        &format!("emit full {}", "x".repeat(15_000)),
        "INPUT_TOO_LARGE",
    );
    assert_eq!(stib.stib("emit full"), json!({"heard": 1, "missed": 0}));
    assert_eq!(stib.stib("emit full"), json!({"heard": 0, "missed": 1}));
}
