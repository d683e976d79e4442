//! `stib backup`, and restoring one.

use rustix::process::Signal;

use crate::support::shell::{assert_has, data_lines};
use crate::support::standalone::Standalone;

#[test]
fn a_backup_made_under_load_restores_cards_waits_events_and_logs() {
    let mut stib = Standalone::new();
    let card = stib.start("echo remember me");
    stib.until_quiet(card);
    stib.stib(&format!("stop {card}"));
    stib.monitor(card, "echo >>count; wc -l <count", "--interval 1s");
    stib.until_card(card, |card| card["queuedEvents"].as_u64() > Some(2));
    assert_eq!(stib.stib("backup ~/copy")["cards"], 1);
    assert_eq!(stib.run("stat -c %a ~/copy"), "600");

    stib.end_daemon(Signal::TERM);
    stib.run("rm -r ~/state; mkdir ~/state; cp ~/copy ~/state/stib.db");
    stib.start_daemon();
    assert_has(&stib.run(&format!("stib logs {card}")), "remember me");
    assert_eq!(stib.card(card)["waits"], 1);
    stib.stib(&format!("send {card} true"));
    let follow_up = &stib.await_follow_ups(card, 1)[0];
    assert_eq!(data_lines(follow_up)[..3], ["1", "2", "3"]);
}

#[test]
fn a_backup_is_restored_by_replacing_the_database_alone() {
    // A crash leaves SQLite's write-ahead log, which must not be applied to the backup.
    for signal in [Signal::TERM, Signal::KILL] {
        let mut stib = Standalone::new();
        stib.until_quiet(stib.start("echo remember me"));
        stib.stib("backup ~/copy");
        let later = stib.start("echo after the backup");
        stib.until_quiet(later);
        stib.end_daemon(signal);
        stib.run("cp ~/copy ~/state/stib.db");
        stib.start_daemon();
        stib.crash_and_restart();
        assert_has(&stib.run("stib logs 1"), "remember me");
        stib.refused(&format!("cards get {later}"), "CARD_NOT_FOUND");
        assert_eq!(stib.idle_card(), later + 1);
    }
}

#[test]
fn a_backup_replaces_a_file_only_with_force_and_an_agent_cannot_make_one() {
    let stib = Standalone::new();
    stib.write("~/copy", "precious");
    assert_has(&stib.refused("backup ~/copy", "ALREADY_EXISTS"), "--force");
    assert_has(&stib.refused("backup ~/no/copy", "IO_ERROR"), "no/copy");
    assert_eq!(stib.try_run("stib backup --force ~/state/stib.db").code, 2);
    assert_has(
        &stib.as_agent(stib.idle_card(), "stib backup --force ~/copy"),
        "only a person",
    );
    assert_eq!(stib.run("cat ~/copy"), "precious");
    stib.stib("backup --force ~/copy");
    assert_eq!(stib.run("head -c 6 ~/copy"), "SQLite");
}

#[test]
fn a_backup_goes_only_to_a_regular_file() {
    let stib = Standalone::new();
    let stib = stib.with_prelude("mkdir -p ~/out && cd ~/out");
    stib.run("mkfifo pipe && touch ../real && ln -s ../real link");
    for (file, cause) in [
        ("pipe", "regular file"),
        ("link", "regular file"),
        ("-", "stdout"),
    ] {
        let ran = stib.try_run(&format!("stib backup --force {file}"));
        assert_eq!(ran.code, 2, "{ran:?}");
        assert_has(&ran.err, cause);
    }
    assert_eq!(stib.run("ls -AF"), "link@\npipe|");
}
