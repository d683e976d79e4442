//! Starting with state files that are missing or cut short, although the rest is a valid database.

use rusqlite::{Connection, OpenFlags};
use rustix::process::Signal;

use crate::faults::damage::assert_refused;
use crate::support::shell::{assert_has, eventually};
use crate::support::standalone::Standalone;

/// A daemon that was killed with two cards, of which the second is only in the write-ahead log.
/// `~/older` is the database from before the first card, and `~/whole` a copy of the state folder.
fn crashed() -> Standalone {
    let mut stib = Standalone::new();
    for step in ["cp ~/state/stib.db ~/older", "true"] {
        stib.end_daemon(Signal::TERM);
        stib.run(step);
        stib.start_daemon();
        stib.until_quiet(stib.start("echo an earlier secret"));
    }
    await_last_commit(&stib);
    stib.end_daemon(Signal::KILL);
    stib.run("cp -a ~/state ~/whole");
    stib
}

/// Waits until the turns' notifications are dealt with, which takes a commit. A kill in the middle
/// of a commit leaves an end of the log that was never acknowledged, and whose loss is none.
fn await_last_commit(stib: &Standalone) {
    let file = stib.home.join("state/stib.db");
    let database = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap();
    eventually(|| {
        let left = database.query_row("SELECT count(*) FROM notifications", [], |row| row.get(0));
        (left == Ok(0)).then_some(()).ok_or(left)
    });
    // The daemon answers only once that commit is behind it.
    stib.stib("status");
}

fn count_cards(stib: &Standalone) -> usize {
    stib.stib("cards list").as_array().unwrap().len()
}

#[test]
fn after_a_clean_stop_the_database_file_holds_everything() {
    let mut stib = Standalone::new();
    stib.monitor(stib.idle_card(), "true", "");
    stib.end_daemon(Signal::TERM);
    assert_eq!(stib.run("cd ~/state; ls stib.db*"), "stib.db");
    stib.run("mv ~/state/stib.db ~; rm -r ~/state; mkdir ~/state; mv ~/stib.db ~/state");
    stib.start_daemon();
    assert_eq!(stib.card(1)["waits"], 1);
}

#[test]
fn each_loss_is_refused_and_the_whole_files_open_again() {
    let mut stib = crashed();
    let spoil = |at: &str| format!("printf XXXX | dd of=stib.db-wal conv=notrunc bs=1 seek={at}");
    for (harm, cause) in [
        ("rm stib.db-wal", "stib.db-wal is gone"),
        (": >stib.db-wal", "damaged or cut"),
        ("truncate -s -1 stib.db-wal", "its last 1 commit:"),
        (&spoil("16"), "damaged or cut"),
        (
            &spoil("$(($(stat -c %s stib.db-wal) / 2))"),
            "damaged or cut",
        ),
        (": >stib.db", "stib.db is empty"),
        ("rm stib.db", "stib.db is gone"),
        ("rm -r stib.db* transcripts", "stib.db is gone"),
        ("rm stib.db* acknowledged", "stib.db is gone"),
        ("cp ~/older stib.db", "stib.db is an older copy"),
        (
            "rm stib.db*; cp ~/older stib.db",
            "stib.db is an older copy",
        ),
        ("rm stib.db-wal acknowledged", "card 2 has a transcript"),
    ] {
        stib.run(&format!("cd ~/state && {harm}"));
        assert_refused(&stib, cause);
        stib.run("rm -r ~/state; cp -a ~/whole ~/state");
    }
    stib.start_daemon();
    assert_eq!(count_cards(&stib), 2);
}

#[test]
fn a_stale_or_damaged_acknowledged_file_after_a_power_cut_does_not_stop_the_start() {
    let mut stib = Standalone::new();
    stib.run("cp ~/state/acknowledged ~/earlier");
    for (cards, mark) in (1..).zip(["cat ~/earlier", "true", "head -c 512 /dev/zero"]) {
        stib.until_quiet(stib.start("true"));
        stib.end_daemon(Signal::KILL);
        stib.run(&format!("{mark} >~/state/acknowledged"));
        stib.start_daemon();
        assert_eq!(count_cards(&stib), cards);
    }
}

#[test]
fn accepting_a_loss_starts_the_daemon_and_covers_no_later_loss() {
    let mut stib = crashed();
    stib.run("truncate -s 100 ~/state/stib.db-wal");
    let said = stib.try_run("stibd --state-dir ~/state").err;
    stib.run(said.split('`').nth(1).unwrap());
    stib.start_daemon();
    assert_eq!(count_cards(&stib), 1);
    assert_eq!(stib.run("stat -c %s ~/state/set-aside/*-wal"), "100");
    assert_eq!(stib.idle_card(), 3);

    stib.end_daemon(Signal::KILL);
    stib.run("rm ~/state/stib.db-wal");
    assert_refused(&stib, "accept-loss");
}

#[test]
fn a_new_card_never_shows_the_transcript_of_a_lost_one() {
    let mut stib = crashed();
    stib.run("cd ~/state; rm stib.db* acknowledged; touch accept-loss");
    stib.start_daemon();
    assert_eq!(stib.start("echo new"), 1);
    stib.until_quiet(1);
    let log = stib.run("stib logs 1");
    assert!(log.contains("new") && !log.contains("secret"), "{log}");
    assert_has(&stib.run("cat ~/state/set-aside/*"), "an earlier secret");
}

#[test]
fn the_command_line_passes_on_why_its_daemon_does_not_start() {
    let stib = crashed();
    stib.run("rm ~/state/stib.db*; mkdir -p ~/.local/state/stib; mv ~/state/* ~/.local/state/stib");
    let ran = stib.try_run("unset STIB_SOCKET; stib cards list");
    assert_eq!(ran.code, 3, "{ran:?}");
    assert_has(&ran.err, "stib.db is gone");
    assert_has(&ran.err, "accept-loss");
}
