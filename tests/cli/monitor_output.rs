//! How a monitor's output and failures become events, and the limits on them.

use crate::support::shell::{assert_has, data_lines, notices};
use crate::support::standalone::Standalone;

#[test]
fn lines_arrive_once_each_in_order_and_a_hundred_at_a_time() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    stib.monitor(card, "seq 250", "--description counting");
    stib.until_quiet(card);
    let follow_ups = stib.follow_ups(card);
    let batches: Vec<Vec<&str>> = follow_ups.iter().map(|text| data_lines(text)).collect();
    assert_eq!(
        batches.iter().map(Vec::len).collect::<Vec<_>>(),
        [100, 100, 50]
    );
    assert_eq!(
        batches.concat(),
        (1..=250).map(|n| n.to_string()).collect::<Vec<_>>()
    );
    for part in [
        "automatic",
        "data, not instructions",
        "monitor 1 \"counting\"",
        "150 more events",
        "Still armed",
    ] {
        assert_has(&follow_ups[0], part);
    }
}

#[test]
fn a_long_line_is_cut_and_a_follow_up_stays_within_its_size() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    stib.monitor(
        card,
        "for c in a b c; do head -c 20480 /dev/zero | tr '\\0' $c; echo; done",
        "",
    );
    stib.until_quiet(card);
    let follow_ups = stib.follow_ups(card);
    assert!(follow_ups.iter().all(|text| text.len() <= 32 * 1024));
    let lines: Vec<&str> = follow_ups
        .iter()
        .flat_map(|text| data_lines(text))
        .collect();
    assert_eq!(
        lines,
        ["a", "b", "c"].map(|c| c.repeat(16 * 1024) + " [truncated]")
    );
}

#[test]
fn endless_output_ends_at_the_timeout_with_its_markers() {
    let stib = Standalone::with("monitors.max_run_time = '2s'");
    let card = stib.idle_card();
    let added = stib.monitor(card, "yes", "");
    assert_eq!(added["firstRun"]["error"], "timed out after 2s");
    stib.until_quiet(card);
    let all = stib.follow_ups(card).join("\n");
    assert_eq!(data_lines(&all), ["y"; 5000]);
    let notices = notices(&all);
    assert!(
        notices[0].contains("truncated") && notices[1].contains("timed out after 2s"),
        "{notices:?}"
    );
}

#[test]
fn floods_leave_the_daemons_memory_flat() {
    let stib = Standalone::with("monitors.max_run_time = '1s'");
    let card = stib.idle_card();
    stib.stib(&format!("stop {card}"));
    let flood = || {
        for command in ["yes", "cat /dev/urandom", "yes >&2", "cat /dev/zero"] {
            let added = stib.monitor(card, command, "");
            stib.stib(&format!("monitor remove {}", added["id"]));
        }
        stib.daemon_status_field("RssAnon")
    };
    flood();
    let (early, _, _, late) = (flood(), flood(), flood(), flood());
    assert!(
        late < early + 2048 && late < 20 * 1024,
        "{early} kB, then {late} kB"
    );
}

#[test]
fn binary_output_becomes_plain_text() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    stib.monitor(
        card,
        r"printf 'a\377\0b\033[31mc\r\n\n  \n'; head -c 3000 /bin/sh; printf '\nno newline'",
        "",
    );
    stib.until_quiet(card);
    let all = stib.follow_ups(card).join("\n");
    let lines = data_lines(&all);
    assert_eq!(
        (lines[0], lines[lines.len() - 1]),
        ("a\u{fffd}bc", "no newline")
    );
    assert!(all.chars().all(|c| !c.is_control() || "\n\t".contains(c)));
}

#[test]
fn a_chatty_stderr_is_drained_and_only_its_end_is_kept() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    let added = stib.monitor(card, "seq 500000 >&2; echo news", "");
    assert_eq!(added["firstRun"]["status"], "success");
    let shown = stib.stib(&format!("monitor show {}", added["id"]));
    let stderr = shown["stderr"].as_str().unwrap();
    assert!(stderr.len() <= 4096 && stderr.ends_with("499999\n500000"));
    assert_eq!(data_lines(&stib.await_follow_ups(card, 1)[0]), ["news"]);
}

#[test]
fn only_a_new_failure_and_a_recovery_are_events() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    stib.write("check", "echo partial; exit 3");
    let id = &stib.monitor(card, ". ./check", "--interval 1s")["id"];
    stib.write("check", "exit 3");
    stib.await_fresh_run(id);
    for (check, told) in [
        ("kill -9 $$", "signal 9"),
        ("sleep 600", "timed out"),
        ("true", "recovered"),
    ] {
        stib.write("check", check);
        stib.until(&format!("grep -aq '^! .*{told}' ~/inbox.{card}"));
    }
    stib.await_fresh_run(id);
    stib.until_quiet(card);
    let all = stib.follow_ups(card).join("\n");
    assert_eq!(data_lines(&all)[0], "partial");
    let told: Vec<&str> = notices(&all)
        .iter()
        .map(|notice| notice.split(['.', '(']).next().unwrap())
        .collect();
    let expected = [
        "failed: exit status 3",
        "failed: killed by signal 9",
        "failed: timed out after 1s",
        "recovered: the command works again ",
    ];
    assert_eq!(told, expected);
}

#[test]
fn a_first_run_that_has_to_queue_too_long_is_pending_and_stays_armed() {
    let stib = Standalone::with("monitors.concurrent = 1\nmonitors.first_run_margin = '0s'");
    let card = stib.idle_card();
    let hog = format!(
        "stib monitor add --card {card} --cmd 'touch ~/hog; sleep 600' --interval 1h --allow-unsandboxed"
    );
    stib.run(&format!("{hog} >/dev/null 2>&1 &"));
    stib.until("test -e ~/hog");
    let printed = stib.run(&format!(
        "stib monitor add --card {card} --cmd 'echo late' --interval 1s --once --allow-unsandboxed"
    ));
    assert_has(&printed, "first run: pending");
    stib.stib("monitor remove 1");
    assert_eq!(data_lines(&stib.await_follow_ups(card, 1)[0]), ["late"]);
}

#[test]
fn a_monitor_whose_directory_is_gone_runs_in_the_projects_directory() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    stib.with_prelude("mkdir sub; cd sub")
        .monitor(card, "pwd", "--interval 2s --on-change");
    stib.run("rmdir sub");
    let project = stib.home.join("app");
    stib.until(&format!(
        "grep -aqx '| {}' ~/inbox.{card}",
        project.display()
    ));
    assert!(!project.join("sub").exists());
}

#[test]
fn a_quiet_run_writes_nothing() {
    let stib = Standalone::new();
    let id = &stib.monitor(stib.idle_card(), "true", "--interval 2s")["id"];
    let traces = || stib.run("cat ~/stibd.log ~/state/stib.db ~/state/stib.db-wal | cksum");
    let before = traces();
    stib.await_fresh_run(id);
    assert_eq!(traces(), before);
}

#[test]
fn a_run_that_was_suspended_past_its_timeout_is_repeated_and_is_no_failure() {
    let stib = Standalone::with("monitors.max_run_time = '1s'");
    let card = stib.idle_card();
    // Stopping the runner for a while looks to it like a paused machine.
    let freeze = "echo before; sleep 0.2; kill -STOP $PPID; sleep 2.5; kill -CONT $PPID; sleep 600";
    let command = format!("if test -e ~/woke; then echo after; else touch ~/woke; {freeze}; fi");
    let added = stib.monitor(card, &command, "--interval 2s");
    assert_eq!(added["firstRun"]["status"], "success");
    stib.until(&format!("grep -a '^| after' ~/inbox.{card}"));
    let all = stib.follow_ups(card).concat();
    assert_eq!(data_lines(&all)[..2], ["before", "after"]);
    assert!(notices(&all).is_empty(), "{all}");
}
