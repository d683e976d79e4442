//! A database in each released storage format still opens, with nothing lost.
//! `formats/make.sh` makes a fixture.

use std::path::{Path, PathBuf};
use std::process::Command;

use rusqlite::types::FromSql;
use rusqlite::{Connection, OpenFlags};
use serde_json::{Value, json};
use stib::api::workers::Role;
use stib::daemon::engine::Output;
use stib::model::ids::{CardId, Uid};
use stib::store::{FORMAT, Store, StoreError};
use tempfile::TempDir;

use crate::support::engine::VirtualDaemon;

/// These live in the daemon's memory alone.
const PASSING: [&str; 3] = ["activity", "lastRun", "nextRunAt"];

/// Later releases may add fields.
fn assert_kept(then: &Value, now: &Value, place: &str) {
    match (then, now) {
        (Value::Object(fields), Value::Object(_)) => fields
            .iter()
            .filter(|(key, _)| !PASSING.contains(&key.as_str()))
            // So does a job's last line.
            .filter(|(key, _)| *key != "status" || then["kind"] != "job")
            .for_each(|(key, value)| assert_kept(value, &now[key], &format!("{place}.{key}"))),
        (Value::Array(items), Value::Array(kept)) if items.len() == kept.len() => items
            .iter()
            .zip(kept)
            .for_each(|(item, kept)| assert_kept(item, kept, place)),
        _ => assert_eq!(then, now, "{place}"),
    }
}

fn fixture(format: usize, ending: &str) -> PathBuf {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/faults/formats");
    fixtures.join(format!("{format}.{ending}"))
}

/// The state folder as the format's release left it at a clean stop.
fn released_folder(format: usize) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let mut tar = Command::new("tar");
    tar.args(["--no-same-owner", "-xzf"])
        .arg(fixture(format, "tar.gz"));
    assert!(tar.current_dir(&folder).status().unwrap().success());
    folder
}

/// Starts a daemon on the folder, at the time at which the format's fixture was made. Also returns
/// the calls that were made then, each with its reply.
fn start(folder: &TempDir, format: usize) -> (VirtualDaemon, Vec<Value>) {
    let recorded = std::fs::read(fixture(format, "json")).unwrap();
    let recorded: Value = serde_json::from_slice(&recorded).unwrap();
    let then = jiff::Timestamp::from_millisecond(recorded["at"].as_i64().unwrap()).unwrap();
    let daemon = VirtualDaemon::start(Store::open(folder.path()).unwrap(), then);
    (daemon, recorded["answers"].as_array().unwrap().clone())
}

fn repeat(daemon: &mut VirtualDaemon, call: &Value) -> Value {
    daemon.ask(call["method"].as_str().unwrap(), call["parameters"].clone())
}

fn assert_opens_whole(folder: &TempDir, format: usize) {
    let (mut daemon, answers) = start(folder, format);
    for pair in answers {
        assert_kept(
            &pair[1],
            &repeat(&mut daemon, &pair[0]),
            &pair[0].to_string(),
        );
    }
    let cut_short = daemon.ask("GetCard", json!({"card": "1"}));
    assert_eq!(cut_short["card"]["error"], "the machine was restarted");

    daemon.pass_seconds(3600);
    for role in [Role::Runner, Role::Poller, Role::OneShot] {
        let is_it = |output: &Output| matches!(output, Output::Launch(it) if it.role == role);
        assert!(daemon.outputs.iter().any(is_it), "no {role:?} goes on");
    }
    let store = daemon.into_store();
    assert_eq!(store.oldest_events(CardId(2)).unwrap()[0].text, "kept");
    assert_eq!(store.set_aside_files(Uid::ROOT), [] as [PathBuf; 0]);
}

#[test]
fn every_formats_backup_opens_with_all_that_it_held() {
    for format in 1..=FORMAT {
        let folder = tempfile::tempdir().unwrap();
        std::fs::copy(fixture(format, "db"), folder.path().join("stib.db")).unwrap();
        assert_opens_whole(&folder, format);
    }
}

#[test]
fn every_formats_state_folder_opens_with_all_that_it_held() {
    (1..=FORMAT).for_each(|format| assert_opens_whole(&released_folder(format), format));
}

/// The first release wrote no mark, and left its state in the log.
#[test]
fn a_loss_in_the_first_releases_folder_is_found_without_a_mark() {
    type Harm = fn(&mut Vec<u8>);
    let harms: [(&str, Harm); 5] = [
        ("stib.db", Vec::clear),
        ("stib.db-wal", Vec::clear),
        ("stib.db-wal", |log| log[20] ^= 1),
        ("stib.db-wal", |log| log.truncate(log.len() / 4)),
        ("stib.db-wal", |log| {
            *log.iter_mut().nth_back(9000).unwrap() ^= 1
        }),
    ];
    for (index, (name, harm)) in harms.into_iter().enumerate() {
        let folder = released_folder(1);
        let file = folder.path().join(name);
        let mut bytes = std::fs::read(&file).unwrap();
        harm(&mut bytes);
        std::fs::write(&file, &bytes).unwrap();
        let refusal = Store::open(folder.path()).err();
        assert!(
            matches!(refusal, Some(StoreError::Incomplete { .. })),
            "{index}: {refusal:?}"
        );
        assert!(std::fs::read(&file).unwrap() == bytes);
    }
}

/// Each fixture has rows of every kind.
#[test]
fn any_one_row_can_be_spoilt_and_all_calls_are_still_answered() {
    // As SQL: cut short, of another shape, and not text.
    let bad_bodies = ["substr(body, 1, 9)", "'[[1], 2]'", "CAST(x'ff00' AS TEXT)"];
    let mut bad_bodies = bad_bodies.iter().cycle();
    for format in 1..=FORMAT {
        let original =
            Connection::open_with_flags(fixture(format, "db"), OpenFlags::SQLITE_OPEN_READ_ONLY)
                .unwrap();
        let with_bodies =
            "SELECT t.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE c.name = 'body'";
        let tables: Vec<String> = first_column(&original, with_bodies);
        assert!(tables.len() >= 9, "{tables:?}");
        for table in tables {
            // The other rows of `meta` are notes on accounts, which are not set aside.
            let filter = if table == "meta" {
                "key = 'counters'"
            } else {
                "true"
            };
            let rows: Vec<i64> = first_column(
                &original,
                &format!("SELECT rowid FROM {table} WHERE {filter} LIMIT 4"),
            );
            assert!(!rows.is_empty(), "{table}");
            for (row, body) in rows.into_iter().zip(&mut bad_bodies) {
                assert_one_row_is_set_aside(
                    format,
                    &format!("UPDATE {table} SET body = {body} WHERE rowid = {row}"),
                );
            }
        }
    }
}

fn first_column<T: FromSql>(database: &Connection, sql: &str) -> Vec<T> {
    let mut query = database.prepare(sql).unwrap();
    Result::from_iter(query.query_map([], |row| row.get(0)).unwrap()).unwrap()
}

fn assert_one_row_is_set_aside(format: usize, sql: &str) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("stib.db");
    std::fs::copy(fixture(format, "db"), &file).unwrap();
    Connection::open(file).unwrap().execute_batch(sql).unwrap();

    let (mut daemon, answers) = start(&folder, format);
    for pair in answers {
        repeat(&mut daemon, &pair[0]);
    }
    daemon.pass_seconds(3600);
    let status = daemon.ask("Status", json!({}));
    assert_eq!(
        status["setAside"].as_array().unwrap().len(),
        1,
        "format {format}: {sql}"
    );
}
