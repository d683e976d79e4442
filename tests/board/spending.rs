//! `--max-cost` and `--max-tokens`, and changing a card's agent.

use serde_json::{Value, json};

use crate::support::mocks::webhook::Webhook;
use crate::support::shell::{Shell, assert_has, eventually};
use crate::support::standalone::Standalone;

/// Code for the script agent, which reports that its turn has cost `dollars` and 1,000 tokens.
fn spend(dollars: f64) -> String {
    let usage =
        json!({"inputTokens": 700, "outputTokens": 100, "cachedTokens": 200, "costUsd": dollars});
    format!("report '{}'", json!({"usage": usage}))
}

fn until_parked(stib: &Shell, card: i64) -> Value {
    stib.until_card(card, |card| card["parked"] == "limit")
}

#[test]
fn a_card_past_its_limit_is_parked_with_its_events_until_the_limit_is_raised() {
    let stib = Standalone::new();
    let webhook = Webhook::of(&stib);
    stib.write("~/on-follow-up.1", &spend(0.5));
    let card = stib.start_with(&spend(0.5), "--max-cost '$1'");
    stib.wait(card, "done");
    let wake = |name: &str| {
        stib.run(&format!(
            "stib when event {name} --once --card 1 && stib emit {name}"
        ))
    };
    wake("one");
    let at_limit = stib.wait(card, "done");
    assert_eq!(
        (&at_limit["usage"]["costUsd"], &at_limit["parked"]),
        (&json!(1.0), &Value::Null)
    );

    wake("two");
    until_parked(&stib, card);
    let told =
        "card 1 has used $1.50, and the limit is $1.00. To go on: stib cards set 1 --max-cost";
    let parked = eventually(|| {
        let mut posts = webhook.posts().into_iter();
        posts
            .find(|post| post.body["kind"] == "parked")
            .ok_or("no post")
    });
    assert_has(&parked.body["text"].to_string(), told);
    assert_has(&stib.run("stib why 1"), told);
    wake("three");
    assert_has(
        &stib.run("stib send 1 --automation true"),
        "parked at a limit",
    );
    let held = stib.card(card);
    assert_eq!([&held["queuedEvents"], &held["queuedMessages"]], [1, 1]);

    assert_eq!(stib.stib("cards set 1 --max-cost 1.25")["parked"], "limit");
    stib.stib("cards set 1 --max-cost none --max-tokens 3.5k");
    let parked = stib.until_card(card, |card| {
        card["usage"]["costUsd"] == 2.0 && card["parked"] == "limit"
    });
    assert_eq!(
        parked["limits"],
        json!({"maxCost": null, "maxTokens": 3500})
    );

    // A person's message gets its turn, and no more.
    stib.stib("send 1 --automation echo kept");
    stib.stib("send 1 echo once");
    stib.until_card(card, |card| {
        card["lastReply"] == "once" && card["parked"] == "limit"
    });
}

#[test]
fn a_hand_off_waits_for_a_higher_limit() {
    let stib = Standalone::new();
    stib.idle_card();
    stib.run("stib columns add Review --prompt 'echo reviewed'; stib columns set Doing --hand-off");
    let card = stib.start_with(&spend(2.0), "--max-cost 1");
    assert_eq!(until_parked(&stib, card)["queuedMessages"], 1);
    stib.stib("cards set 2 --max-cost 3");
    assert_eq!(stib.wait(card, "done")["lastReply"], "reviewed");
}

#[test]
fn a_leads_limit_covers_the_cards_that_it_started_through_a_restart() {
    let mut stib = Standalone::new();
    stib.write("~/first.sh", &spend(0.75));
    stib.write(
        "~/second.sh",
        &format!("await go; {}; stib when event go --once", spend(0.5)),
    );
    let code = "stib run '. ~/first.sh'; stib run '. ~/second.sh'; stib when card";
    let lead = stib.start_with(code, "--can-delegate --max-cost 1");
    stib.until_card(lead, |card| {
        card["waits"] == 1 && card["state"] == "success"
    });
    stib.wait(2, "done");
    stib.crash_and_restart();
    stib.run("touch ~/go");
    until_parked(&stib, 3);
    assert_eq!(until_parked(&stib, lead)["delegatedUsage"]["costUsd"], 1.25);
    assert_has(
        &stib.run("stib why 1"),
        "the cards that it started have used $1.25",
    );
    assert_has(&stib.run("stib why 3"), "its lead is past a limit");

    stib.run("stib emit go");
    assert_eq!(stib.card(3)["queuedEvents"], 1);
    stib.stib("cards set 1 --max-cost 2");
    stib.await_follow_ups(3, 1);
    assert_eq!(stib.wait(lead, "done")["parked"], Value::Null);
}

#[test]
fn a_persons_defaults_hold_and_a_limit_without_a_figure_is_refused() {
    let stib = Standalone::new();
    stib.write(
        "~/.config/stib/config.toml",
        "max_cost = 0.25\nmax_tokens = '2M'\n",
    );
    let parked = until_parked(&stib, stib.start(&spend(0.5)));
    assert_eq!(
        parked["limits"],
        json!({"maxCost": 0.25, "maxTokens": 2_000_000})
    );

    let silent = stib.start_with("true", "--max-cost none");
    assert_eq!(stib.wait(silent, "done")["limits"]["maxCost"], Value::Null);
    assert_has(
        &stib.run("stib logs 2"),
        "reported no tokens, so --max-tokens",
    );
    stib.refused("cards set 2 --max-cost 5", "LIMIT_UNSUPPORTED");

    // These cards have no prompt, so nothing starts the program.
    stib.run("mkdir ~/bin; ln -s /bin/false ~/bin/codex");
    let stib = stib.with_prelude("cd ~/app; PATH=~/bin:$PATH");
    let refusal = stib.refused("run --agent codex --max-cost 5", "LIMIT_UNSUPPORTED");
    assert_has(&refusal, "codex reports no cost");
    assert_has(
        &stib.try_run("stib run --agent codex").err,
        "max_cost does not hold",
    );
    assert_eq!(
        stib.card(3)["limits"],
        json!({"maxCost": null, "maxTokens": 2_000_000})
    );
}

#[test]
fn the_agents_new_arguments_hold_from_its_next_start() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    let changed = stib.try_run("stib cards set 1 -- echo 'a  b'");
    assert_has(&changed.err, "the agent is: echo 'a  b'");
    stib.stib("send 1 hello");
    assert_eq!(stib.wait(card, "done")["lastReply"], "a  b");
    assert_has(
        &stib.try_run("stib cards set 1 -- --verbose").err,
        "They are now: echo",
    );
    assert_eq!(stib.try_run("stib cards set 1").code, 2);
}
