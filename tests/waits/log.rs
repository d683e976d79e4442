//! `stib when log` on a file.

use rustix::process::Signal;
use serde_json::json;

use super::arm;
use crate::support::shell::{assert_has, data_lines};
use crate::support::standalone::Standalone;

#[test]
fn only_new_whole_lines_that_match_are_events() {
    let stib = Standalone::new();
    stib.run("printf 'ERROR old\nfine\nERROR fin' >app.log");
    let card = stib.idle_card();
    let id = arm(&stib, card, "log app.log --match '^ERROR \\w+$'");
    let again = stib.stib("when log ./app.log --match '^ERROR \\w+$' --card 1");
    assert_eq!(
        [&again["id"], &again["existing"]],
        [&json!(id), &json!(true)]
    );

    stib.run(r"printf 'ished\nfine\nERROR crlf\r\n\033[31mERROR\033[0m red\nERROR ha' >>app.log");
    stib.await_heard(card, "| ERROR red");
    stib.run("echo lf >>app.log");
    let heard = stib.await_heard(card, "| ERROR half");
    assert_eq!(
        data_lines(&heard),
        ["ERROR finished", "ERROR crlf", "ERROR red", "ERROR half"]
    );
}

#[test]
fn a_log_need_not_exist_and_once_ends_with_its_first_line() {
    let stib = Standalone::with("delivery.window = '1h'");
    let card = stib.idle_card();
    arm(&stib, card, "log logs/new/app.log --match '^done' --once");
    let again = stib.run("stib when log logs/new/app.log --match ^done --once --card 1");
    assert_has(&again, "That file does not exist yet.");
    stib.write("logs/new/app.log", "\u{feff}done 1\ndone 2\n");
    assert_eq!(data_lines(&stib.heard_when_done(card)), ["done 1"]);
}

#[test]
fn no_line_is_lost_or_repeated_across_crashes() {
    let mut stib = Standalone::new();
    let card = stib.idle_card();
    arm(&stib, card, "log app.log --match '0$'");
    for round in 0..4 {
        stib.run(&format!(
            "seq {} {} >>app.log",
            round * 2000 + 1,
            round * 2000 + 1000
        ));
        stib.end_daemon(Signal::KILL);
        stib.run(&format!(
            "seq {} {} >>app.log",
            round * 2000 + 1001,
            round * 2000 + 2000
        ));
        stib.start_daemon();
    }
    let expected: Vec<String> = (10..=8000)
        .step_by(10)
        .map(|line| line.to_string())
        .collect();
    assert_eq!(data_lines(&stib.await_heard(card, "| 8000\n")), expected);
}

#[test]
fn a_wait_that_is_paused_loses_nothing_and_holds_up_no_other() {
    let stib = Standalone::with("monitors.backlog_events = 100");
    let (busy, other) = (stib.start("await go"), stib.idle_card());
    arm(&stib, busy, "log app.log --match .");
    arm(&stib, other, "log app.log --match ^2000$ --once");
    stib.run("seq 2000 >app.log");
    assert_eq!(data_lines(&stib.heard_when_done(other)), ["2000"]);
    stib.until_stib("waits", |waits| waits[0]["paused"] == true);
    stib.run("touch ~/go");
    assert_eq!(
        data_lines(&stib.await_heard(busy, "| 2000\n")).join("\n"),
        stib.run("seq 2000")
    );
}

#[test]
fn a_line_of_any_length_is_one_event() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    arm(&stib, card, "log app.log --match ERROR");
    stib.run("{ yes ERROR | head -n 200000 | tr '\\n' ' '; echo; echo ERROR next; } >app.log");
    let heard = stib.await_heard(card, "| ERROR next");
    let lines = data_lines(&heard);
    assert!(
        lines.len() == 2 && lines[0].ends_with("[truncated]"),
        "{}",
        lines.len()
    );
}

#[test]
fn what_is_no_log_or_no_pattern_is_refused_and_blocks_no_other_wait() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    arm(&stib, card, "log app.log --match . --once");
    stib.run("mkfifo pipe; ln -s loop loop");
    let long = "x".repeat(1025);
    for (arguments, code, cause) in [
        ("pipe --match .", "WAIT_INVALID", "is a FIFO"),
        ("/dev/zero --match .", "WAIT_INVALID", "is a device"),
        (". --match .", "WAIT_INVALID", "is a folder"),
        ("loop --match .", "WAIT_INVALID", "symbolic links"),
        (
            "app.log --match '['",
            "WAIT_INVALID",
            "--match is not a usable",
        ),
        (
            r"app.log --match '(\w{100}){100}'",
            "WAIT_INVALID",
            "size limit",
        ),
        (
            &format!("app.log --match {long}"),
            "INPUT_TOO_LARGE",
            "1024 bytes",
        ),
        (
            "--unit 'a*' --match .",
            "WAIT_INVALID",
            "not the name of a unit",
        ),
    ] {
        assert_has(
            &stib.refused(&format!("when log {arguments} --card 1"), code),
            cause,
        );
    }
    stib.run("echo fine >app.log");
    assert_eq!(data_lines(&stib.heard_when_done(card)), ["fine"]);
}

#[test]
fn a_log_that_becomes_a_fifo_is_failing_until_it_is_a_file_again() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    arm(&stib, card, "log app.log --match . --once");
    stib.run("mkfifo app.log");
    stib.until_stib("waits", |waits| {
        waits[0]["failing"].to_string().contains("FIFO")
    });
    stib.write("app.log", "back\n");
    assert_eq!(data_lines(&stib.heard_when_done(card)), ["back"]);
}

#[test]
fn a_log_that_is_made_larger_before_it_is_written_repeats_nothing() {
    let stib = Standalone::new();
    stib.run("echo old >app.log; truncate -s 1M app.log");
    let card = stib.idle_card();
    arm(&stib, card, "log app.log --match .");
    for (word, offset) in [("one", 4), ("two", 8)] {
        stib.run(&format!(
            "echo {word} | dd of=app.log bs=1 seek={offset} conv=notrunc status=none"
        ));
        stib.await_heard(card, &format!("| {word}"));
    }
    assert_eq!(data_lines(&stib.await_heard(card, "| two")), ["one", "two"]);
}

#[test]
fn a_link_that_is_there_at_arming_is_followed_and_a_new_one_cannot_lead_out() {
    let mut stib = Standalone::new();
    stib.run("mkdir ~/outside other; echo secret >~/outside/app.log; ln -s ~/outside/real.log linked.log");
    stib.run("mkdir logs; touch app.log logs/app.log; ln -s ~/outside/app.log other/app.log");
    let card = stib.idle_card();
    for path in ["app.log", "logs/app.log", "linked.log"] {
        arm(&stib, card, &format!("log {path} --match ."));
    }
    stib.run("ln -sf ~/outside/app.log app.log; rm -r logs; mv other logs");
    let are_failing = |waits: &serde_json::Value| {
        (0..2).all(|index| {
            waits[index]["failing"]
                .to_string()
                .contains("a link now leads it to")
        })
    };
    stib.until_stib("waits", are_failing);
    stib.crash_and_restart();
    stib.run("echo wanted >~/outside/real.log");
    assert_eq!(data_lines(&stib.await_heard(card, "| wanted")), ["wanted"]);
    assert!(are_failing(&stib.stib("waits")));
}
