//! Which watches are refused. A refusal changes nothing.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixListener;

use serde_json::{Value, json};

use crate::support::shell::{Shell, assert_has};
use crate::support::standalone::Standalone;

#[track_caller]
fn refused(stib: &Shell, watcher: i64, target: impl ToString, until: &str, code: &str) -> String {
    let list = format!("monitor list --card {watcher}");
    let (before, target) = (stib.stib(&list), target.to_string());
    let arguments = format!("monitor watch-card {target} --card {watcher} --until {until}");
    let message = stib.refused(&arguments, code);
    assert_eq!(stib.stib(&list), before);
    message
}

#[test]
fn a_target_must_be_another_card_of_the_same_project() {
    let stib = Standalone::new();
    let watcher = stib.idle_card();
    refused(&stib, watcher, watcher, "done", "CARD_WATCH_SELF");
    let elsewhere = stib.with_prelude("mkdir -p ~/other; cd ~/other");
    for target in [elsewhere.start("await never"), 99] {
        let code = "CARD_WATCH_TARGET_NOT_FOUND";
        assert_has(
            &refused(&stib, watcher, target, "stopped", code),
            "stib cards list",
        );
    }
}

#[test]
fn a_target_is_accepted_by_the_modes_that_still_have_something_to_tell() {
    let stib = Standalone::new();
    let with_waits = stib.start("true");
    stib.monitor(with_waits, "true", "");
    let asking = stib.start("report '{\"state\": \"waiting_input\"}'");
    let cases = [
        (stib.start("true"), "success", 3, "Nothing more is to come"),
        (stib.idle_card(), "idle", 3, "Nothing more is to come"),
        (stib.start("task never"), "success", 1, "--until settled"),
        (with_waits, "success", 2, "--until done"),
        (asking, "waiting_input", 2, "--until done"),
    ];
    for (target, state, refusing, advice) in cases {
        stib.until_card(target, |card| card["state"] == state);
        let modes = ["stopped", "settled", "done"];
        for until in &modes[..refusing] {
            let (watcher, code) = (stib.idle_card(), "CARD_WATCH_TARGET_NOT_RUNNING");
            let message = refused(&stib, watcher, target, until, code);
            assert_has(&message, state);
            assert_has(&message, advice);
        }
        for until in &modes[refusing..] {
            let watcher = stib.idle_card();
            stib.watch(watcher, target, until);
            assert_eq!(stib.card(watcher)["waits"], 1, "{state} {until}");
        }
    }
    let script = format!("stib --json monitor watch-card {asking} --card {with_waits}");
    let printed: Value = serde_json::from_str(&stib.try_run(&script).out).unwrap();
    assert_eq!(printed["error"]["state"], "waiting_input");
}

#[test]
fn a_target_has_one_watch_from_a_card_whatever_the_mode() {
    let stib = Standalone::new();
    let (watcher, target) = (stib.idle_card(), stib.start("await never"));
    let watch = stib.watch(watcher, target, "stopped");
    let message = refused(&stib, watcher, target, "done", "CARD_WATCH_ALREADY_ARMED");
    let unwatch = format!("monitor unwatch {watch}");
    assert_has(&message, &unwatch);
    stib.stib(&unwatch);
    assert_ne!(stib.watch(watcher, target, "done"), watch);
}

#[test]
fn a_thirty_third_watch_is_refused() {
    let stib = Standalone::new();
    let watcher = stib.idle_card();
    let later = || stib.start_with("true", "--at 2h");
    for _ in 0..32 {
        stib.watch(watcher, later(), "stopped");
    }
    let message = refused(&stib, watcher, later(), "done", "CARD_WATCH_LIMIT_REACHED");
    assert_has(&message, "stib monitor unwatch");
}

#[test]
fn a_card_outside_the_active_columns_arms_nothing() {
    let stib = Standalone::new();
    let target = stib.start("await never");
    for (verb, remedy) in [
        ("move CARD Backlog", "stib cards move"),
        ("archive CARD", "stib cards restore"),
    ] {
        let card = stib.idle_card();
        stib.stib(&format!(
            "cards {}",
            verb.replace("CARD", &card.to_string())
        ));
        let code = "CARD_WATCH_CARD_INACTIVE";
        assert_has(&refused(&stib, card, target, "stopped", code), remedy);
        let add = format!("monitor add --card {card} --cmd true --interval 1m --allow-unsandboxed");
        assert_has(&stib.refused(&add, "MONITOR_CARD_INACTIVE"), remedy);
    }
}

#[test]
fn done_watches_may_not_form_a_ring() {
    let stib = Standalone::new();
    let [first, second, third] = [(); 3].map(|()| stib.start("await never"));
    stib.watch(first, second, "done");
    stib.watch(second, third, "done");
    let message = refused(&stib, third, first, "done", "CARD_WATCH_CYCLE");
    assert_has(&message, "--until settled");
    stib.watch(third, first, "settled");
}

#[test]
fn an_id_of_the_other_kind_names_the_right_verb() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    let watch = stib.watch(card, stib.start("await never"), "stopped");
    let monitor = &stib.monitor(card, "true", "")["id"];
    assert_has(
        &stib.refused(&format!("monitor remove {watch}"), "MONITOR_NOT_FOUND"),
        &format!("stib monitor unwatch {watch}"),
    );
    assert_has(
        &stib.refused(
            &format!("monitor unwatch {monitor}"),
            "CARD_WATCH_NOT_FOUND",
        ),
        &format!("stib monitor remove {monitor}"),
    );
    assert_eq!(stib.card(card)["waits"], 2);
}

#[test]
fn a_daemon_without_card_watches_is_named_as_too_old_and_still_lists_its_monitors() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    stib.monitor(card, "true", "--description probe");
    let mut status = stib.stib("status");
    status["features"] = json!(["monitors"]);
    let waits = json!({"monitors": stib.stib(&format!("monitor list --card {card}"))["monitors"]});
    let listener = UnixListener::bind(stib.home.join("old.sock")).unwrap();
    std::thread::spawn(move || {
        for stream in listener.incoming().map(Result::unwrap) {
            for request in BufReader::new(&stream).split(0).map(Result::unwrap) {
                let asks_status = String::from_utf8(request).unwrap().contains(".Status\"");
                let parameters = if asks_status { &status } else { &waits };
                write!(&stream, "{}\0", json!({"parameters": parameters})).unwrap();
            }
        }
    });
    let old = stib.with_prelude("export STIB_SOCKET=~/old.sock");
    let message = old.refused("monitor watch-card 2 --card 1", "DAEMON_TOO_OLD");
    assert_has(&message, "Update Stib");
    assert_has(&old.run("stib monitor list --card 1"), "probe");
}
