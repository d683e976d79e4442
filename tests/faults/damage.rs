//! A database that the daemon must refuse, and leave as it is.

use rusqlite::Connection;
use rusqlite::config::DbConfig;
use rustix::process::Signal;

use crate::support::shell::assert_has;
use crate::support::standalone::Standalone;

const PAGE: usize = 4096;

/// A stopped daemon with one monitor, and the bytes of its database. A clean stop leaves no
/// write-ahead log.
fn stopped() -> (Standalone, Vec<u8>) {
    let mut stib = Standalone::new();
    stib.monitor(stib.idle_card(), "true", "");
    stib.end_daemon(Signal::TERM);
    let file = stib.home.join("state/stib.db");
    let bytes = std::fs::read(file).unwrap();
    (stib, bytes)
}

#[track_caller]
pub fn assert_refused(stib: &Standalone, words: &str) {
    let digests = "find ~/state -type f ! -name '*-shm' | sort | xargs sha256sum";
    let before = stib.run(digests);
    let ran = stib.try_run("timeout 60 stibd --state-dir ~/state");
    assert_eq!(ran.code, 78, "{ran:?}");
    assert_has(&ran.err, words);
    assert_eq!(stib.run(digests), before);
}

#[test]
fn damage_to_any_page_is_refused_and_the_whole_file_opens_again() {
    let (mut stib, whole) = stopped();
    let file = stib.home.join("state/stib.db");
    let overwritten = (0..whole.len()).step_by(PAGE).map(|start| {
        let mut bytes = whole.clone();
        bytes[start..start + PAGE].fill(7);
        bytes
    });
    for damaged in overwritten.chain([whole[..whole.len() / 2].to_vec()]) {
        std::fs::write(&file, damaged).unwrap();
        assert_refused(&stib, "restore a backup");
    }
    std::fs::write(&file, whole).unwrap();
    stib.start_daemon();
    assert_eq!(stib.card(1)["waits"], 1);
}

#[test]
fn a_newer_format_is_refused_also_while_it_is_only_in_the_log() {
    let (stib, _) = stopped();
    let database = Connection::open(stib.home.join("state/stib.db")).unwrap();
    database
        .set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)
        .unwrap();
    database.pragma_update(None, "user_version", 99).unwrap();
    drop(database);
    assert_refused(&stib, "(format 99). Install that release again");
}
