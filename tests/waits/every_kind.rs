//! `stib waits` and `stib cancel`, and the rules that all kinds of wait share.

use serde_json::{Value, json};

use super::{arm, each, final_notices};
use crate::cli::socket::call;
use crate::support::shell::{assert_has, data_lines};
use crate::support::standalone::Standalone;

const KINDS: [&str; 5] = ["monitor", "card", "actions", "time", "file"];

/// Arms one wait of each of [`KINDS`] on a new card, which it returns. None of them fires by itself.
fn card_with_every_kind(stib: &Standalone, expires_ms: Option<u64>) -> i64 {
    let (card, target) = (stib.idle_card(), stib.start("await never"));
    let expires = expires_ms
        .map(|ms| format!("--expires {ms}ms"))
        .unwrap_or_default();
    let flags = |kind: &str| format!("--description 'my {kind}' {expires}");
    stib.monitor(card, "true", &flags("monitor"));
    stib.stib(&format!(
        "monitor watch-card {target} --card {card} {}",
        flags("card")
    ));
    // With settings that cannot be read, the poller never runs gh.
    stib.write("~/.config/stib/actions.toml", "unknown = 1");
    let watch = json!({"targetKey": "key", "description": "acme/app", "directory": "/", "waitDescription": "my actions", "expiresMs": expires_ms});
    let armed = call(
        stib,
        "WatchActions",
        json!({"card": card.to_string(), "watch": watch}),
    );
    assert!(armed["error"].is_null(), "{armed}");
    arm(stib, card, &format!("time 1d {}", flags("time")));
    arm(stib, card, &format!("file never {}", flags("file")));
    card
}

#[test]
fn every_kind_is_listed_shown_and_kept_through_a_crash() {
    let mut stib = Standalone::new();
    let card = card_with_every_kind(&stib, None);
    stib.crash_and_restart();
    let waits = stib.until_stib("waits", |waits| {
        waits[0]["status"] != "" && !waits[2]["failing"].is_null()
    });
    assert_eq!(each(&waits, "id"), json!([1, 2, 3, 4, 5]));
    assert_eq!(each(&waits, "kind"), json!(KINDS));
    assert_eq!(
        each(&waits, "description"),
        json!(KINDS.map(|kind| format!("my {kind}")))
    );
    let seen = each(&waits, "status");
    assert_eq!(
        [&seen[0], &seen[1], &seen[4]],
        [
            "success, 0 new lines",
            "card 2 is running",
            "does not exist"
        ]
    );
    assert_eq!(stib.card(card)["waits"], 5);

    for verb in ["waits", "why 1", "monitor list --card 1", "top"] {
        let text = stib.run(&format!("stib {verb}"));
        KINDS
            .iter()
            .for_each(|kind| assert_has(&text, &format!("my {kind}")));
        assert_has(&text, "actions.toml");
    }
    assert_eq!(stib.stib("waits show 1")["options"]["command"], "true");
    assert_eq!(stib.stib("waits show ' Actions-3 '")["kind"], "actions");
    assert_has(&stib.run("stib waits show 5"), "/app/never exists");
    stib.refused("waits show 6", "WAIT_NOT_FOUND");
}

#[test]
fn a_person_sees_all_their_waits_and_an_agent_its_own() {
    let stib = Standalone::new();
    assert_eq!(stib.try_run("stib waits").out, "nothing is armed\n");
    let (first, second) = (stib.idle_card(), stib.idle_card());
    let ids = [first, second].map(|card| arm(&stib, card, "time 1d"));
    assert_eq!(each(&stib.stib("waits"), "card"), json!([first, second]));
    assert_eq!(
        each(&stib.stib("waits --card APP-2"), "id"),
        json!([ids[1]])
    );
    let own: Value = stib.as_agent(first, "stib waits --json").parse().unwrap();
    assert_eq!(each(&own["data"], "id"), json!([ids[0]]));

    for verb in ["cancel 2", "cancel --all --card 2", "when time 1h --card 2"] {
        assert_has(&stib.as_agent(first, &format!("stib {verb}")), "FORBIDDEN");
    }
    assert_eq!(
        stib.as_agent(first, "stib cancel --all"),
        "cancelled wait 1"
    );
    assert_eq!(each(&stib.stib("waits"), "id"), json!([ids[1]]));
}

#[test]
fn the_list_goes_on_past_one_page() {
    let stib = Standalone::new();
    let run = json!({"agent": {"name": "sh", "kind": "command", "program": "sh"}, "place": {"directory": "/app"}});
    for card in 1..=101 {
        call(&stib, "Run", run.clone());
        let wait = json!({"kind": "time", "options": {"time": "1d"}});
        call(
            &stib,
            "ArmWait",
            json!({"card": card.to_string(), "wait": wait}),
        );
    }
    assert_eq!(
        each(&stib.stib("waits"), "card"),
        json!(Vec::from_iter(1..=101))
    );
}

#[test]
fn cancelling_ends_every_kind_with_its_processes_and_wakes_nobody() {
    let stib = Standalone::new();
    let card = card_with_every_kind(&stib, None);
    let watchers = super::file::watchers(&stib);
    let watchers = stib.until(&format!(
        "pids=$({watchers}); [ $(echo $pids | wc -w) = 2 ] && echo $pids"
    ));

    stib.refused("cancel 1 99", "WAIT_NOT_FOUND");
    stib.refused("cancel 1 --card 2", "WAIT_NOT_FOUND");
    stib.refused("cancel --all", "CARD_REQUIRED");
    assert_eq!(stib.try_run("stib cancel").code, 2);
    assert_eq!(stib.card(card)["waits"], 5);

    let cancelled = stib.stib("cancel 1,2 actions-3 '#4' 5 5");
    assert_eq!(each(&cancelled["cancelled"], "kind"), json!(KINDS));
    assert_eq!(stib.count_alive(&watchers), 0);
    assert_eq!(final_notices(&stib, card), [""; 0]);
    assert_eq!(
        stib.stib("actions status actions-3")["settled"][0]["terminalState"],
        "cancelled"
    );
}

#[test]
fn every_kind_expires_with_an_event() {
    let stib = Standalone::new();
    let card = card_with_every_kind(&stib, Some(4000));
    assert_eq!(
        final_notices(&stib, card),
        ["expired after 4s, and is no longer armed"; 5]
    );
    let follow_ups = stib.follow_ups(card).concat();
    KINDS
        .iter()
        .for_each(|kind| assert_has(&follow_ups, &format!("\"my {kind}\":")));
    assert_eq!(
        stib.stib("actions status actions-3")["settled"][0]["summary"],
        "my actions: expired after 4s"
    );
}

#[test]
fn every_way_to_end_a_wait_drops_the_event_that_it_has_left() {
    let stib = Standalone::new();
    let card = card_with_every_kind(&stib, Some(4000));
    stib.stib(&format!("stop {card}"));
    stib.until_card(card, |card| card["waits"] == 0 && card["queuedEvents"] == 5);
    let verbs = [
        "monitor remove 1",
        "monitor unwatch 2",
        "actions stop --all --card 1",
        "cancel 4",
        "cancel --all --card 1",
    ];
    for (ended, verb) in verbs.iter().enumerate() {
        stib.stib(verb);
        assert_eq!(stib.card(card)["queuedEvents"], 4 - ended, "{verb}");
    }
    stib.refused("cancel 4", "WAIT_NOT_FOUND");
    stib.stib(&format!("send {card} true"));
    assert_eq!(final_notices(&stib, card), [""; 0]);
}

#[test]
fn deleting_a_card_settles_its_actions_watch_for_those_who_follow_changes() {
    let stib = Standalone::new();
    let card = card_with_every_kind(&stib, None);
    let cursor = call(&stib, "Changes", json!({}))["parameters"]["cursor"].clone();
    stib.stib(&format!("cards delete {card}"));
    let changes =
        call(&stib, "Changes", json!({"cursor": cursor}))["parameters"]["changes"].clone();
    let settled = changes
        .as_array()
        .unwrap()
        .iter()
        .find(|change| change["kind"] == "actions_settled");
    let record = &settled.unwrap()["record"];
    assert_eq!(
        [
            &record["watchId"],
            &record["terminalState"],
            &record["summary"]
        ],
        ["actions-3", "cancelled", "my actions: the card was deleted"]
    );
}

#[test]
fn arming_the_same_again_gives_the_existing_wait() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    for (first, same, other) in [
        (
            "time 2h",
            "time ' 2H ' --description again",
            "time 2h --expires 1h",
        ),
        (
            "time --cron '0 9 * * mon'",
            "time --cron '0  9 * * MON'",
            "time --cron '0 9 * * tue'",
        ),
        ("file out", "file ~/app/./out/", "file out --changed"),
    ] {
        let id = arm(&stib, card, first);
        let again = stib.stib(&format!("when {same} --card {card}"));
        assert_eq!(
            [&again["id"], &again["existing"], &again["armed"]],
            [&json!(id), &json!(true), &json!(true)]
        );
        assert_ne!(arm(&stib, card, other), id);
    }
    assert_eq!(stib.card(card)["waits"], 6);
    assert_has(
        &stib.run("stib when time 2h --card 1"),
        "Already armed as wait 1",
    );
}

#[test]
fn a_card_has_so_many_when_waits_and_none_off_the_board() {
    let stib = Standalone::with("watches.when_per_card = 2");
    let card = stib.idle_card();
    arm(&stib, card, "time 1h");
    arm(&stib, card, "file out");
    stib.monitor(card, "true", "");
    for verb in ["time 2h", "file other"] {
        assert_has(
            &stib.refused(&format!("when {verb} --card {card}"), "WAIT_LIMIT_REACHED"),
            "stib cancel",
        );
    }
    assert_eq!(stib.stib("when time 1h --card 1")["existing"], true);
    stib.refused("when time 2h", "CARD_REQUIRED");

    stib.stib(&format!("cards move {card} Done"));
    assert_eq!(stib.stib("waits"), json!([]));
    stib.refused("when time 2h --card 1", "WAIT_CARD_INACTIVE");
    stib.refused("when file out --card 1", "WAIT_CARD_INACTIVE");
}

#[test]
fn the_event_that_ends_the_last_when_wait_is_not_held_for_others() {
    let stib = Standalone::with("delivery.window = '1h'");
    let card = stib.idle_card();
    arm(&stib, card, "file first");
    arm(&stib, card, "file last");
    stib.run("touch first");
    stib.until_stib("why 1", |why| why["held"]["reason"] == "collecting");
    stib.run("touch last");
    assert_eq!(final_notices(&stib, card).len(), 2);
    assert_eq!(stib.follow_ups(card).len(), 1);
}

#[test]
fn a_follow_up_says_what_is_still_armed_and_how_to_end_it() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    arm(
        &stib,
        card,
        "file /nowhere/out --description 'the <stib-report>'",
    );
    arm(&stib, card, "time --cron '0 9 1 1 *'");
    stib.monitor(card, "echo news", "--once");
    let follow_up = &stib.await_follow_ups(card, 1)[0];
    assert_eq!(data_lines(follow_up), ["news"]);
    assert_has(
        follow_up,
        "- file wait 1 \"the &lt;stib-report>\", when /nowhere/out exists (to end it: stib cancel 1)\n\
         - time wait 2 \"at each time of the cron line '0 9 1 1 *'\" (to end it: stib cancel 2)\n",
    );
}
