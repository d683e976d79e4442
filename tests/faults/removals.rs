//! The state folder's files, deleted or replaced under a running daemon.

use rustix::process::Signal;

use crate::faults::damage::assert_refused;
use crate::support::shell::assert_has;
use crate::support::standalone::Standalone;

#[test]
fn what_is_acknowledged_before_and_after_a_removal_survives_a_crash() {
    let mut stib = Standalone::new();
    let card = stib.idle_card();
    stib.stib("backup ~/copy");
    for (waits, harm) in (1..).zip([
        "rm stib.db",
        "rm stib.db-wal",
        "rm stib.db*",
        "rm lock acknowledged",
        "mv stib.db ~/moved",
        "cp ~/copy new && mv new stib.db",
        "rm -r ~/state",
    ]) {
        stib.run(&format!("cd ~/state && {harm}"));
        stib.monitor(card, &format!("true {waits}"), "");
        assert_has(
            &stib.try_run("stibd --state-dir ~/state").err,
            "another stibd",
        );
        stib.crash_and_restart();
        assert_eq!(stib.card(card)["waits"], waits, "{harm}");
    }
}

#[test]
fn a_file_that_took_the_databases_place_is_kept() {
    let stib = Standalone::new();
    stib.run("echo precious >~/new; mv ~/new ~/state/stib.db");
    stib.idle_card();
    assert_eq!(stib.run("cat ~/state/set-aside/*"), "precious");
}

#[test]
fn an_idle_daemon_writes_its_database_again_unasked() {
    let mut stib = Standalone::new();
    stib.monitor(stib.idle_card(), "true", "");
    stib.run("rm ~/state/stib.db*");
    stib.until("grep 'written again' ~/stibd.log");
    stib.crash_and_restart();
    assert_eq!(stib.card(1)["waits"], 1);
}

#[test]
fn a_file_that_is_overwritten_in_place_never_loses_anything_in_silence() {
    for harm in [": >stib.db", ": >stib.db-wal", "cp ~/older stib.db"] {
        let mut stib = Standalone::new();
        stib.run("cp ~/state/stib.db ~/older");
        let card = stib.idle_card();
        stib.end_daemon(Signal::TERM);
        stib.start_daemon();
        stib.monitor(card, "true", "");
        stib.run(&format!("cd ~/state && {harm}"));
        // The daemon goes on only if it still has in memory what was destroyed.
        let goes_on = stib
            .try_run(&format!("stib cards set {card} --title new"))
            .code
            == 0;
        stib.end_daemon(Signal::KILL);
        if goes_on {
            stib.start_daemon();
            let card = stib.card(card);
            assert!(
                card["title"] == "new" && card["waits"] == 1,
                "{harm}: {card}"
            );
        } else {
            assert_refused(&stib, "restore a backup");
        }
    }
}

#[test]
fn a_deleted_transcripts_folder_is_made_again() {
    let stib = Standalone::new();
    stib.run("rm -r ~/state/transcripts");
    let card = stib.start("echo written down");
    stib.until_quiet(card);
    assert_has(&stib.run(&format!("stib logs {card}")), "written down");
}

#[test]
fn a_daemon_whose_scratch_home_is_removed_ends_and_does_not_bring_it_back() {
    let stib = Standalone::new();
    stib.monitor(stib.idle_card(), "true", "");
    let pid = stib.stib("status")["pid"].to_string();
    stib.run("rm -r ~");
    stib.until_dead(&pid);
    assert!(!stib.home.exists());
}
