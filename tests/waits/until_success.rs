//! `stib monitor add --until-success`.

use serde_json::json;

use crate::support::shell::{assert_has, data_lines, notices};
use crate::support::standalone::Standalone;

const OFTEN: &str = "--until-success --interval 2s";

#[test]
fn a_failure_means_not_yet_and_the_first_success_is_the_one_event() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    let said = stib.run(&format!(
        "stib monitor add --card 1 --allow-unsandboxed {OFTEN} --cmd 'echo checking; cat result'"
    ));
    assert_has(&said, "first run: not yet (exit status 1)");
    assert_eq!(stib.stib("waits")[0]["status"], "not yet (exit status 1)");
    stib.await_fresh_run(&json!(1));
    stib.write("result", "healthy\n");
    let heard = stib.heard_when_done(card);
    assert_eq!(
        (notices(&heard), data_lines(&heard)),
        (vec!["the command succeeded"], vec!["checking", "healthy"])
    );
}

#[test]
fn a_success_at_once_arms_nothing_and_wakes_nobody() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    let said =
        stib.run("stib monitor add --card 1 --allow-unsandboxed --until-success --cmd 'echo up'");
    assert_eq!(said, "Not armed: the command succeeded\nup");
    let added = stib.monitor(card, "true", "--until-success");
    assert_eq!(
        [&added["armed"], &added["firstRun"]["status"]],
        [&json!(false), &json!("success")]
    );
    assert_eq!(stib.heard_when_done(card), "");
}

#[test]
fn a_command_that_cannot_start_is_still_a_failure() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    let added = stib.monitor(card, "./check", OFTEN);
    assert_eq!(
        [&added["firstRun"]["status"], &added["armed"]],
        [&json!("failure"), &json!(true)]
    );
    stib.await_heard(card, "! failed: exit status 127");
    stib.run("ln -s /bin/true check");
    assert_eq!(
        notices(&stib.heard_when_done(card))[1..],
        ["the command succeeded"]
    );
}

#[test]
fn with_match_a_success_must_also_print_a_matching_line() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    stib.write("state", "pending\n");
    let added = stib.monitor(card, "cat state", &format!("{OFTEN} --match ready"));
    assert_eq!(added["firstRun"]["error"], "not yet (no line matches)");
    stib.write("state", "noise\nready\n");
    assert_eq!(data_lines(&stib.heard_when_done(card)), ["ready"]);
}
