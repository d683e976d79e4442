//! `stib when card`.

use serde_json::json;

use super::{arm, final_notices};
use crate::board::card_checkouts::repository;
use crate::support::shell::{assert_has, data_lines, notices};
use crate::support::standalone::Standalone;

const ASK: &str = r#"report '{"state": "waiting_input"}'"#;

#[test]
fn five_delegated_cards_cost_their_lead_one_wake() {
    let mut stib = repository("delivery.window = '1h'");
    let start =
        |n| format!("stib run 'await go{n}; echo result {n}' --title 'part {n}' --worktree");
    let script = format!(
        "{}; stib when card; {}",
        (1..5).map(start).collect::<Vec<_>>().join("; "),
        start(5)
    );
    let lead = stib.start_with(&script, "--can-delegate");
    stib.until_quiet(lead);
    stib.run("touch ~/go1 ~/go2 ~/go3 ~/go4");
    stib.until_stib("waits", |waits| waits[0]["status"] == "4 of 5 cards done");
    stib.crash_and_restart();
    stib.run("touch ~/go5");

    let heard = stib.heard_when_done(lead);
    assert_eq!(notices(&heard), ["all 5 cards are done"]);
    let branch = stib.card(6)["worktree"]["branch"]
        .as_str()
        .unwrap()
        .to_owned();
    assert_eq!(
        data_lines(&heard)[8..],
        [
            &format!("#stib:6 \"part 5\": success, on branch {branch}"),
            "  result 5"
        ]
    );

    assert_has(
        &stib.as_agent(lead, "stib when card"),
        "Not armed: all 5 cards are done, since 20",
    );
    let next = stib.as_agent(lead, "stib run 'await never'; stib when card");
    assert_has(&next, "Stib wakes you when card 7 is done.");
}

#[test]
fn trouble_fires_it_early_and_does_not_fire_the_next_one() {
    let stib = Standalone::new();
    let waiter = stib.idle_card();
    let [asking, stopped, deleted, _] = [
        &format!("await ask; {ASK}"),
        "await never",
        "await never",
        "await go",
    ]
    .map(|code| stib.start(code));
    let troubles = [
        (
            "touch ~/ask".into(),
            "card #stib:2 needs a person. Still to come: #stib:2, #stib:3, #stib:4, #stib:5.",
        ),
        (
            format!("stib stop {stopped}"),
            "card #stib:3 is parked. Still to come: #stib:2, #stib:3, #stib:4, #stib:5.",
        ),
        (
            format!("stib cards trash {deleted}"),
            "card #stib:4 is gone. Still to come: #stib:2, #stib:5.",
        ),
    ];
    for (index, (cause, notice)) in troubles.iter().enumerate() {
        arm(&stib, waiter, "card 2,3 '#4' APP-5");
        stib.run(cause);
        assert_has(&final_notices(&stib, waiter)[index], notice);
    }
    arm(&stib, waiter, "card 2 3 4 5");
    stib.run(&format!("touch ~/go; stib send {asking} 'echo answered'"));
    assert_eq!(final_notices(&stib, waiter)[3..], ["all 4 cards are done"]);
}

#[test]
fn a_card_that_is_already_there_counts_and_a_stop_counts_even_if_it_goes_on() {
    let stib = Standalone::new();
    let (waiter, finished) = (stib.idle_card(), stib.start("echo early"));
    stib.wait(finished, "done");
    let (brief, slow) = (stib.start("await go"), stib.start("await end"));
    let id = arm(&stib, waiter, "card 2 3 4 --until Stopped");
    let again = stib.stib("when card 4 3 2 2 --until stopped --card 1");
    assert_eq!(
        [&again["id"], &again["existing"], &again["kind"]],
        [&json!(id), &json!(true), &json!("card")]
    );

    stib.run("touch ~/go");
    stib.wait(brief, "done");
    stib.stib(&format!("send {brief} 'await never'"));
    stib.run("touch ~/end");
    stib.wait(slow, "done");
    assert_has(
        &stib.heard_when_done(waiter),
        "! all 3 cards are stopped\n| #stib:2 \"echo early\": success\n|   early\n",
    );
}

#[test]
fn a_cycle_through_groups_and_watches_is_refused() {
    let stib = Standalone::new();
    let [first, second, third] = [(); 3].map(|()| stib.start("await never"));
    arm(&stib, first, "card 2");
    stib.watch(second, third, "done");
    stib.refused("when card 1 --card 3", "CARD_WATCH_CYCLE");
    stib.refused(
        "monitor watch-card 1 --until done --card 3",
        "CARD_WATCH_CYCLE",
    );
    arm(&stib, third, "card 1 --until settled");
    stib.refused("when card 1 2 --card 1", "CARD_WATCH_SELF");
    stib.refused("when card 2 99 --card 1", "CARD_WATCH_TARGET_NOT_FOUND");
    assert_has(
        &stib.refused("when card --card 1", "WAIT_INVALID"),
        "has started no others",
    );
    stib.stib("cards delete 2");
    stib.until_card(first, |card| {
        card["waits"] == 0 && card["queuedEvents"] == 1
    });
}

#[test]
fn a_finished_card_that_is_given_more_work_is_waited_for_again() {
    let stib = Standalone::new();
    let lead = stib.start_with(
        "stib run 'await first'; stib when card; touch ~/first",
        "--can-delegate",
    );
    stib.heard_when_done(lead);
    let said = stib.as_agent(
        lead,
        "stib run 'await go'; stib when card; stib send 2 'await more; echo second'",
    );
    assert_has(&said, "when card 3 is done");
    stib.run("touch ~/go");
    stib.until_stib("waits", |waits| waits[0]["status"] == "1 of 2 cards done");
    stib.run("touch ~/more");
    assert_has(&stib.heard_when_done(lead), "|   second");
}

#[test]
fn news_whose_event_was_dropped_is_told_again() {
    let stib = Standalone::new();
    let [waiter, member] = [(); 2].map(|()| stib.start("await never"));
    arm(&stib, waiter, "card 2");
    stib.stib(&format!("stop {member}"));
    stib.stib("cancel --all --card 1");
    assert_has(
        &stib.run("stib when card 2 --card 1"),
        "Not armed: card #stib:2 is parked",
    );
}
