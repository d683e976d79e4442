//! Command lines that people guess, and verbs with several references or none.

use serde_json::Value;

use crate::support::shell::assert_has;
use crate::support::standalone::Standalone;

fn each(cards: &Value, key: &str) -> Vec<Value> {
    let cards = cards.as_array().unwrap().iter();
    cards.map(|card| card[key].clone()).collect()
}

#[test]
fn other_tools_words_do_what_was_meant() {
    let stib = Standalone::new();
    let card = stib.start("echo hello");
    stib.wait(card, "done");
    stib.until_card(card, |card| card["live"] == false);
    for guess in ["list", "ls", "ps --all", "cards ls", "--json ls"] {
        let printed = stib.run(&format!("stib {guess} | grep -c 'echo hello'"));
        assert_eq!(printed, "1", "{guess}");
    }
    for guess in ["show 1", "cards show app-1"] {
        assert_eq!(stib.stib(guess), stib.card(card));
    }

    let log = stib.stib("logs 1");
    let last_two = log.as_array().unwrap().last_chunk::<2>().unwrap();
    assert_eq!(stib.stib("logs 1 --tail 2").as_array().unwrap(), last_two);
    let followed = stib.run("stib logs 1 -f -n 1");
    assert_eq!(followed.lines().count(), 2, "{followed}");
    assert_has(&followed, "turn ended: success\nthe card is done");

    let options = "--card 1 --interval 1h --allow-unsandboxed";
    let added = stib.stib(&format!("monitor add --description true 'true' {options}"));
    assert_eq!(added["firstRun"]["status"], "success");
    assert_has(&stib.try_run("stib monitor add 'true'").err, "--interval");
    assert_eq!(
        stib.try_run(&format!("stib monitor add echo hi {options}"))
            .code,
        2
    );
}

#[test]
fn approve_and_deny_answer() {
    let stib = Standalone::new();
    for (guess, heard) in [("approve 1", "allow"), ("deny 2 not now", "deny not now")] {
        let card = stib.start(r#"report '{"state": "waiting_input"}'"#);
        stib.until_card(card, |card| card["state"] == "waiting_input");
        stib.stib(guess);
        stib.until(&format!("grep -qzx '{heard}' ~/inbox.{card}"));
    }
}

#[test]
fn attach_and_resume_never_end_a_turn() {
    let stib = Standalone::new();
    let card = stib.start("echo begun; await go; echo finished");
    stib.until("stib logs 1 | grep -q 'agent *begun'");
    stib.run("stib attach 1 >~/followed 2>&1 &");
    stib.until("grep -q 'agent *begun' ~/followed");
    stib.run("touch ~/go");
    assert_eq!(stib.wait(card, "done")["state"], "success");
    stib.until("grep -q 'the card is done' ~/followed");
    stib.refused("attach 1", "CARD_NOT_OPENABLE");
    stib.refused("resume 1", "CARD_NOT_OPENABLE");

    stib.stib("stop 1");
    assert_eq!(stib.stib("resume 1")["parked"], Value::Null);
    stib.until("grep -qzx 'Go on.' ~/inbox.1");
    stib.stib("resume 1 echo again");
    stib.until_card(card, |card| card["lastReply"] == "again");
}

#[test]
fn a_verb_without_a_reference_lists_the_likely_cards() {
    let stib = Standalone::new();
    let finished = stib.start_with("true", "--title over");
    let asking = stib.start_with(r#"report '{"state": "waiting_input"}'"#, "--title asking");
    stib.wait(finished, "done");
    stib.until_card(asking, |card| card["state"] == "waiting_input");
    for (verb, expected) in [
        ("answer", [true, false]),
        ("cards archive", [false, true]),
        ("show", [true, true]),
        ("cards restore", [false, false]),
    ] {
        let ran = stib.try_run(&format!("stib {verb}"));
        assert_eq!(ran.code, 2);
        assert_has(&ran.err, "missing reference");
        let listed = [" asking", " over"].map(|title| ran.err.contains(title));
        assert_eq!(listed, expected, "{verb}: {}", ran.err);
    }
    // Without a terminal, a bare `stib` is still wrong usage.
    assert_eq!(stib.try_run("stib").code, 2);
}

#[test]
fn several_references_give_a_list_and_a_mistyped_one_changes_nothing() {
    let stib = Standalone::new();
    (0..3).for_each(|_| _ = stib.idle_card());
    stib.refused("cards archive 1 9", "CARD_NOT_FOUND");
    assert_eq!(stib.card(1)["shelf"], Value::Null);

    assert_eq!(each(&stib.stib("stop 1 app-1 2"), "parked"), ["stopped"; 2]);
    assert_eq!(
        each(&stib.stib("cards move 1 2 done"), "column"),
        ["Done"; 2]
    );
    assert_eq!(stib.stib("cards archive 1")["shelf"], "archived");
    let partly = stib.refused("move 1 3 done", "CARD_INACTIVE");
    assert_has(&partly, "card 1: card #stib:1 is archived");
    assert_has(&partly, "card 3 is in Done");
    assert_eq!(each(&stib.stib("trash 2 3"), "shelf"), ["trashed"; 2]);
    assert_eq!(
        each(&stib.stib("restore 2 3"), "shelf"),
        [Value::Null, Value::Null]
    );
    assert_eq!(each(&stib.stib("cards delete 1 3"), "id"), [1, 3]);
    assert_eq!(each(&stib.stib("ls --all"), "id"), [2]);
    assert_has(&stib.try_run("stib cards move 2").err, "a column");
}

#[test]
fn stop_tree_takes_in_the_unfinished_cards_that_a_lead_started() {
    let stib = Standalone::new();
    let code = "stib run 'await never'; stib run true; await never";
    let lead = stib.start_with(code, "--can-delegate");
    stib.until("stib wait 3 --until done");
    let other = stib.start("await never");
    assert_eq!(
        each(&stib.stib(&format!("stop {lead} --tree")), "id"),
        [1, 2]
    );
    let parked = [1, 2, 3, other].map(|card| stib.card(card)["parked"] == "stopped");
    assert_eq!(parked, [true, true, false, false]);
}
