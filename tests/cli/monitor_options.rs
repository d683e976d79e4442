//! The options that save turns.

use serde_json::json;

use crate::shell::{assert_has, data_lines, notices};
use crate::standalone::Standalone;

#[test]
fn on_change_keeps_its_baseline_through_a_crash() {
    let mut stib = Standalone::new();
    let card = stib.idle_card();
    stib.write("state", "queued\n");
    let printed = stib.run(&format!("stib monitor add --card {card} --cmd 'cat state' --on-change --interval 1s --allow-unsandboxed"));
    assert_has(&printed, "first run: success\nbaseline: 1 line\n| queued");
    stib.crash_and_restart();
    stib.await_fresh_run(&json!(1));
    stib.write("state", "passed\n");
    stib.await_follow_ups(card, 1);
    stib.await_fresh_run(&json!(1));
    stib.until_quiet(card);
    assert_eq!(data_lines(&stib.follow_ups(card).concat()), ["passed"]);
}

#[test]
fn once_ends_with_the_first_line_that_matches() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    stib.write("log", "starting\n");
    let added = stib.monitor(
        card,
        "cat log",
        "--interval 1s --match 'ready|failed' --once",
    );
    assert_eq!(
        (&added["armed"], &added["firstRun"]["lines"]),
        (&json!(true), &json!(0))
    );
    stib.write("log", "starting\nready now\n");
    assert_eq!(stib.wait(card, "done")["reason"], "done");
    let follow_ups = stib.follow_ups(card);
    assert_eq!(data_lines(&follow_ups.concat()), ["ready now"]);
    assert_has(&follow_ups[0], "Nothing is armed");
}

#[test]
fn an_expiry_is_one_event_also_after_a_crash() {
    let mut stib = Standalone::new();
    let card = stib.idle_card();
    stib.monitor(card, "true", "--expires 2s");
    stib.crash_and_restart();
    stib.wait(card, "done");
    assert_eq!(
        notices(&stib.follow_ups(card).concat()),
        ["expired after 2s, and is no longer armed"]
    );
}

#[test]
fn ok_exit_names_the_statuses_that_are_no_failure() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    let status =
        |command| stib.monitor(card, command, "--ok-exit '0, 1'")["firstRun"]["status"].clone();
    assert_eq!([status("exit 1"), status("exit 2")], ["success", "failure"]);
}

#[test]
fn a_repeated_run_is_counted_and_a_backlog_pauses_its_monitor() {
    let stib = Standalone::with("monitors.backlog_events = 3");
    let card = stib.start("await go");
    let same = &stib.monitor(card, "test -e enough || echo same", "--interval 1s")["id"];
    let fresh = &stib.monitor(card, "test -e enough || date +%N", "--interval 1s")["id"];
    let paused = stib.until_stib(&format!("monitor show {fresh}"), |shown| {
        shown["activity"] == "paused"
    });
    assert_eq!(paused["queuedEvents"], 3);
    stib.await_fresh_run(same);
    assert_eq!(
        stib.stib(&format!("monitor show {same}"))["queuedEvents"],
        1
    );

    stib.run("touch enough ~/go");
    assert_has(&stib.await_follow_ups(card, 1)[0], " printed the same");
    stib.await_fresh_run(fresh);
}

#[test]
fn list_and_show_describe_a_monitor_and_ids_are_not_reused() {
    let mut stib = Standalone::new();
    let card = stib.idle_card();
    stib.monitor(card, "true", "");
    stib.stib("monitor remove 1");
    stib.crash_and_restart();
    stib.monitor(card, "true  # a\n: comment", "--interval '1h 30m'");
    let waits = stib.stib(&format!("monitor list --card {card}"));
    assert_eq!(
        (&waits["watches"], &waits["actions"]),
        (&json!([]), &json!([]))
    );
    let monitor = &waits["monitors"][0];
    assert_eq!(
        (&monitor["id"], &monitor["description"]),
        (&json!(2), &json!("true # a : comment"))
    );
    let time = |value: &serde_json::Value| {
        value
            .as_str()
            .unwrap()
            .parse::<jiff::Timestamp>()
            .unwrap()
            .as_second()
    };
    assert!(
        (5400..5490)
            .contains(&(time(&monitor["nextRunAt"]) - time(&monitor["lastRun"]["startedAt"])))
    );
    assert_has(
        &stib.run(&format!("stib monitor list --card {card}")),
        "1h30m  success",
    );
    assert_has(&stib.run("stib monitor show 2"), "success, 0 lines");
}

#[test]
fn remove_drops_what_a_failed_first_run_left_after_it_used_up_once() {
    let stib = Standalone::new();
    let card = stib.start(
        "stib monitor add --cmd 'echo usage; exit 3' --once --interval 1h --allow-unsandboxed >/dev/null
         stib monitor remove 1",
    );
    let done = stib.wait(card, "done");
    assert_eq!(
        done["lastReply"],
        "removed monitor 1, and dropped 2 undelivered events"
    );
    assert!(stib.follow_ups(card).is_empty());
    stib.refused("monitor remove 1 --card 1", "MONITOR_NOT_FOUND");
}
