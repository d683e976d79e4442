//! The options of `monitor add` that avoid needless turns, such as `--on-change`, `--match` and
//! `--once`.

use rustix::process::Signal;
use serde_json::json;

use crate::support::shell::{assert_has, data_lines, notices, quote};
use crate::support::standalone::Standalone;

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

#[test]
fn match_sees_what_lies_past_the_limits() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    stib.monitor(card, "seq 6000", "--match '^5999$' --once");
    stib.monitor(card, "printf '%050000d end' 0", "--match 'end$' --once");
    stib.until_quiet(card);
    let all = stib.follow_ups(card).concat();
    let long = "0".repeat(16 * 1024) + " [truncated]";
    assert_eq!(data_lines(&all), ["5999", &long]);
    assert!(notices(&all).is_empty(), "{all}");
}

#[test]
fn a_slow_pattern_costs_only_its_own_run() {
    let stib = Standalone::with("monitors.max_run_time = '1s'");
    let card = stib.idle_card();
    let lines = "touch ~/began; yes $(printf '%02000d' 0 | tr 0 a)";
    let add = format!(
        "--card {card} --interval 1h --allow-unsandboxed --match '[a-z][ -~]{{1000}}[^ -~]'"
    );
    stib.run(&format!(
        "stib monitor add {add} --cmd {} >~/added 2>&1 &",
        quote(lines)
    ));
    stib.until("test -e ~/began");
    assert_eq!(stib.wait(stib.start("true"), "done")["state"], "success");
    stib.until("grep 'timed out after 1s' ~/added");
}

#[test]
fn on_change_sees_what_lies_past_the_limits() {
    let stib = Standalone::new();
    for command in ["seq 5500; cat state", "printf '%020000d' 0; cat state"] {
        let card = stib.idle_card();
        stib.write("state", "queued");
        stib.monitor(card, command, "--on-change --once --interval 2s");
        stib.write("state", "passed");
        stib.wait(card, "done");
        let all = stib.follow_ups(card).concat();
        assert_has(
            &all,
            "! the output changed, in a part that is too long to show",
        );
        assert!(data_lines(&all).is_empty());
    }
}

#[test]
fn a_change_back_is_an_event_also_after_a_restart() {
    let mut stib = Standalone::new();
    let card = stib.idle_card();
    stib.stib(&format!("stop {card}"));
    stib.write("state", "");
    stib.monitor(card, "cat state", "--on-change --interval 1s");
    for (state, events) in [("A", 1), ("", 2)] {
        stib.write("state", state);
        stib.until_card(card, |card| card["queuedEvents"] == events);
    }
    stib.end_daemon(Signal::TERM);
    stib.write("state", "A");
    stib.start_daemon();
    stib.until_card(card, |card| card["queuedEvents"] == 3);
    stib.stib(&format!("send {card} true"));
    assert_eq!(data_lines(&stib.await_follow_ups(card, 1)[0]), ["A", "A"]);
}

#[test]
fn add_shows_a_first_runs_stderr_and_says_when_it_repeats_a_monitor() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    let command = "if no-such-test -e x; then echo hit; fi";
    assert_eq!(stib.monitor(card, command, "")["sameAs"], json!(null));
    assert_eq!(stib.monitor(card, command, "--once")["sameAs"], json!(null));
    assert_eq!(
        stib.monitor(card, command, "--description again")["sameAs"],
        1
    );
    let printed = stib.run(&format!(
        "stib monitor add --card {card} --cmd '{command}' --interval 24h --allow-unsandboxed"
    ));
    for part in [
        "first run: success\nstderr: ",
        "not found",
        "It repeats monitor 1",
    ] {
        assert_has(&printed, part);
    }
}
