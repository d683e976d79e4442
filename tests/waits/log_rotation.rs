//! `stib when log` on a file that is rotated, by hand and by the real `logrotate`.

use rustix::process::Signal;

use super::arm;
use crate::support::shell::{Shell, data_lines};
use crate::support::standalone::Standalone;

const RENAME: &str = "mv app.log.1 app.log.2 2>/dev/null; mv app.log app.log.1; : >app.log";
const COPY_AND_TRUNCATE: &str =
    "mv app.log.1 app.log.2 2>/dev/null; cp app.log app.log.1; : >app.log";

fn following() -> (Standalone, i64) {
    let stib = Standalone::with("delivery.wakes_per_hour = 10000\ndelivery.wakes_per_day = 10000");
    stib.run("echo line old >app.log.1; echo line before >app.log");
    let card = stib.idle_card();
    arm(&stib, card, "log app.log --match ^line");
    (stib, card)
}

/// Writes a last line, and returns the words of all lines that were told before it.
#[track_caller]
fn told(stib: &Shell, card: i64) -> Vec<String> {
    stib.run("echo line end >>app.log");
    let heard = stib.await_heard(card, "| line end\n");
    let words = data_lines(&heard)
        .into_iter()
        .map(|line| line["line ".len()..].to_owned());
    words.filter(|word| word != "end").collect()
}

#[test]
fn a_renamed_file_is_read_on_while_its_writer_has_it() {
    let (stib, card) = following();
    stib.run(&format!(
        "echo line a >>app.log; {RENAME}; echo line b >>app.log"
    ));
    stib.await_heard(card, "| line b");
    stib.run("echo line late >>app.log.1");
    stib.await_heard(card, "| line late");
    assert_eq!(told(&stib, card), ["a", "b", "late"]);
}

#[test]
fn two_rotations_while_the_daemon_is_down_lose_and_repeat_nothing() {
    for (rotate, first) in [RENAME, COPY_AND_TRUNCATE]
        .into_iter()
        .flat_map(|rotate| [(rotate, ""), (rotate, ": >app.log")])
    {
        let (mut stib, card) = following();
        stib.run(&format!("{first}\necho line a >>app.log"));
        stib.await_heard(card, "| line a");
        stib.end_daemon(Signal::KILL);
        stib.run(&format!("echo line b >>app.log; {rotate}; seq -f 'line %g' 3 >>app.log; {rotate}; echo line c >>app.log"));
        stib.start_daemon();
        assert_eq!(
            told(&stib, card),
            ["a", "b", "1", "2", "3", "c"],
            "{rotate}"
        );
    }
}

#[test]
fn a_copy_that_is_shorter_than_what_was_read_is_skipped_only_if_it_has_the_same_text() {
    for first_copy in [":", "gzip app.log.1"] {
        let (mut stib, card) = following();
        stib.run(
            "rm app.log.1; echo line a >>app.log; cp app.log app.log.1; echo line late >>app.log",
        );
        stib.await_heard(card, "| line late");
        stib.end_daemon(Signal::KILL);
        stib.run(&format!(
            "{first_copy}; echo line b >app.log; {COPY_AND_TRUNCATE}; echo line c >>app.log"
        ));
        stib.start_daemon();
        assert_eq!(told(&stib, card), ["a", "late", "b", "c"], "{first_copy}");
    }
}

#[test]
fn a_backup_beside_the_log_repeats_nothing() {
    for rotate in [RENAME, COPY_AND_TRUNCATE, "rm app.log"] {
        let (stib, card) = following();
        stib.run("seq 1000 >>app.log; echo line a >>app.log; cp app.log app.log.20270115; echo line b >>app.log");
        stib.await_heard(card, "| line b");
        stib.run(rotate);
        assert_eq!(told(&stib, card), ["a", "b"], "{rotate}");
    }
}

#[test]
fn a_log_that_has_moved_while_the_daemon_was_down_is_found() {
    for (before, after) in [
        ("mkdir old; mv app.log old/1; echo line b >app.log", ":"),
        (
            "mv app.log app.2.log; echo line b >app.1.log; : >app.log",
            ":",
        ),
        (
            "cp app.log app.log.2; rm app.log; echo line b >app.log",
            ":",
        ),
        // As a disk does that is mounted after the daemon has started.
        (
            "mv ~/app ~/away; mkdir ~/app",
            "rmdir ~/app; mv ~/away ~/app; echo line b >>~/app/app.log",
        ),
    ] {
        let (mut stib, card) = following();
        stib.end_daemon(Signal::KILL);
        stib.run(&format!("echo line a >>app.log; {before}"));
        stib.start_daemon();
        stib.until("test -e app.log || stib waits | grep 'does not exist'");
        stib.run(after);
        assert_eq!(told(&stib, card), ["a", "b"], "{before}");
    }
}

#[test]
fn a_file_that_is_rewritten_or_replaced_is_read_from_its_start() {
    let (stib, card) = following();
    let ways = [
        (
            "echo line longer-than-before >app.log",
            "longer-than-before",
        ),
        ("rm app.log; echo line removed >app.log", "removed"),
        (
            "mkdir new; echo line linked >new/a.log; ln -sf new/a.log app.log",
            "linked",
        ),
        (
            "mv new old; mkdir new; echo line folder >new/a.log",
            "folder",
        ),
        // A writer that does not append leaves a hole before its next line.
        (
            ": >app.log; truncate -s 50G app.log; echo line hole >>app.log",
            "hole",
        ),
    ];
    for (script, word) in ways {
        stib.run(script);
        stib.await_heard(card, &format!("| line {word}\n"));
    }
    assert_eq!(told(&stib, card), ways.map(|(_, word)| word));
}

/// Writes numbered lines until the file `stop` exists. It opens the log anew at a SIGUSR1.
const WRITER: &str = "trap 'exec >>app.log' USR1; exec >>app.log; echo $$ >writer.pid; n=0
until [ -e stop ]; do n=$((n + 1)); echo line $n; sleep 0.002; done; echo $n >written";

/// Rotates the log 20 times under a steady writer, with three crashes of the daemon. Returns the
/// numbers that were told, those that the files hold, and how many were written.
fn rotate_under_a_writer(mode: &str) -> (Vec<u32>, Vec<u32>, u32) {
    let (mut stib, card) = following();
    let app = stib.home.join("app").display().to_string();
    stib.write(
        "rotate.conf",
        &format!("{app}/app.log {{\nrotate 100\n{mode}\n}}\n").replace("APP", &app),
    );
    let mut writer = stib.command(WRITER).spawn().unwrap();
    for round in 0..20 {
        stib.until("test $(wc -l <app.log) -ge 10");
        stib.run("/usr/sbin/logrotate --force --state state rotate.conf");
        match round % 7 {
            2 => stib.end_daemon(Signal::KILL),
            4 => stib.start_daemon(),
            _ => {}
        }
    }
    stib.run("touch stop");
    writer.wait().unwrap();
    let sorted = |words: Vec<String>| {
        let mut numbers: Vec<u32> = words.iter().map(|word| word.parse().unwrap()).collect();
        numbers.sort_unstable();
        numbers
    };
    let kept = stib.run("cat app.log* | grep -o '[0-9]*$'");
    let kept = sorted(kept.lines().map(String::from).collect());
    (
        sorted(told(&stib, card)),
        kept,
        stib.run("cat written").parse().unwrap(),
    )
}

#[test]
#[ignore = "needs logrotate; run tests/real-system.sh"]
fn logrotate_in_create_mode_loses_and_repeats_no_line() {
    let (told, _, written) =
        rotate_under_a_writer("create\npostrotate\nkill -USR1 $(cat APP/writer.pid)\nendscript");
    assert_eq!(told, Vec::from_iter(1..=written));
}

/// logrotate itself destroys a line that is written between its copy and its truncation.
#[test]
#[ignore = "needs logrotate; run tests/real-system.sh"]
fn logrotate_in_copytruncate_mode_repeats_no_line_and_loses_none_that_it_kept() {
    let (told, kept, _) = rotate_under_a_writer("copytruncate");
    assert!(told.is_sorted_by(|a, b| a < b), "{told:?}");
    assert_eq!(
        Vec::from_iter(kept.iter().filter(|line| !told.contains(line))),
        [] as [&u32; 0]
    );
}
