//! What each storage format's own release stored still opens, whole. `formats/make.sh` makes a fixture.

use std::path::{Path, PathBuf};
use std::process::Command;

use rusqlite::{Connection, OpenFlags};
use serde_json::{Value, json};
use stib::api::replies::Mode;
use stib::api::workers::Role;
use stib::daemon::engine::{CallId, Engine, Input, MachineInfo, Output, Peer};
use stib::model::ids::{CardId, Uid};
use stib::model::limits::Limits;
use stib::model::time::{HOUR, Moment, Now};
use stib::store::{FORMAT, Store, StoreError};
use tempfile::TempDir;

/// These live in the daemon's memory alone.
const PASSING: [&str; 3] = ["activity", "lastRun", "nextRunAt"];

/// Later releases may add fields.
fn assert_kept(then: &Value, now: &Value, place: &str) {
    match (then, now) {
        (Value::Object(fields), Value::Object(_)) => fields
            .iter()
            .filter(|(key, _)| !PASSING.contains(&key.as_str()))
            .for_each(|(key, value)| assert_kept(value, &now[key], &format!("{place}.{key}"))),
        (Value::Array(items), Value::Array(kept)) if items.len() == kept.len() => items
            .iter()
            .zip(kept)
            .for_each(|(item, kept)| assert_kept(item, kept, place)),
        _ => assert_eq!(then, now, "{place}"),
    }
}

fn at(moment: Moment) -> Now {
    Now {
        steady: moment,
        wall: jiff::Timestamp::from_millisecond(moment.0).unwrap(),
    }
}

fn ask(engine: &mut Engine, call: Value, now: Now) -> Value {
    let peer = Peer {
        uid: Uid::ROOT,
        ancestry: Some(Vec::new()),
        claim: Default::default(),
    };
    let input = Input::Call(CallId(1), peer, serde_json::from_value(call).unwrap());
    let mut outputs = engine.process(vec![input], now).into_iter();
    let reply = outputs.find_map(|output| match output {
        Output::Reply(_, reply) => Some(reply.unwrap()),
        _ => None,
    });
    reply.unwrap()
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

fn engine(folder: &TempDir, now: Now) -> Engine {
    let machine = MachineInfo {
        mode: Mode::System,
        user: Uid(900),
        boot: "another".into(),
        socket: "/run/stib/stibd.sock".into(),
        random: 1,
        name_of: |uid| if uid.0 == 1000 { "alice" } else { "bob" }.into(),
        uid_of: |_| None,
        can_run_as: Box::new(|_| Ok(())),
        time_zones: |_| jiff::tz::TimeZone::UTC,
        plan_source: stib::sources::plan,
    };
    let store = Store::open(folder.path()).unwrap();
    Engine::new(store, Limits::default(), machine, now).unwrap()
}

fn assert_opens_whole(folder: &TempDir, format: usize) {
    let recorded = std::fs::read(fixture(format, "json")).unwrap();
    let recorded: Value = serde_json::from_slice(&recorded).unwrap();
    let now = at(Moment(recorded["at"].as_i64().unwrap()));
    let mut engine = engine(folder, now);
    let mut started = engine.process(Vec::new(), now);
    for pair in recorded["answers"].as_array().unwrap() {
        let answer = ask(&mut engine, pair[0].clone(), now);
        assert_kept(&pair[1], &answer, &pair[0].to_string());
    }
    let on = |card, method| json!({"method": method, "parameters": {"card": card}});
    let cut_short = ask(&mut engine, on("1", "GetCard"), now);
    assert_eq!(cut_short["card"]["error"], "the machine was restarted");

    let later = at(now.steady + HOUR);
    started.extend(engine.process(vec![Input::Tick], later));
    for role in [Role::Runner, Role::Poller, Role::OneShot] {
        let is_it = |output: &Output| matches!(output, Output::Launch(it) if it.role == role);
        assert!(started.iter().any(is_it), "no {role:?} goes on");
    }
    let store = engine.into_store();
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

/// The fixture has rows of every kind.
#[test]
fn any_one_row_can_be_spoilt_and_all_calls_are_still_answered() {
    let tables =
        "meta projects cards waits actions_progress settled_actions events history notifications";
    // As SQL: cut short, of another shape, and not text.
    let bad_bodies = ["substr(body, 1, 9)", "'[[1], 2]'", "CAST(x'ff00' AS TEXT)"];
    let recorded: Value =
        serde_json::from_slice(&std::fs::read(fixture(1, "json")).unwrap()).unwrap();
    let now = at(Moment(recorded["at"].as_i64().unwrap()));
    let original =
        Connection::open_with_flags(fixture(1, "db"), OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap();
    let mut bad_bodies = bad_bodies.iter().cycle();
    for table in tables.split(' ') {
        let mut rows = original
            .prepare(&format!("SELECT rowid FROM {table} LIMIT 4"))
            .unwrap();
        let rows: Vec<i64> =
            Result::from_iter(rows.query_map([], |row| row.get(0)).unwrap()).unwrap();
        assert!(!rows.is_empty(), "{table}");
        for (row, body) in rows.into_iter().zip(&mut bad_bodies) {
            let folder = tempfile::tempdir().unwrap();
            let file = folder.path().join("stib.db");
            std::fs::copy(fixture(1, "db"), &file).unwrap();
            let sql = format!("UPDATE {table} SET body = {body} WHERE rowid = {row}");
            Connection::open(file).unwrap().execute_batch(&sql).unwrap();

            let mut engine = engine(&folder, now);
            engine.process(Vec::new(), now);
            for pair in recorded["answers"].as_array().unwrap() {
                ask(&mut engine, pair[0].clone(), now);
            }
            let later = at(now.steady + HOUR);
            let status = ask(
                &mut engine,
                json!({"method": "Status", "parameters": {}}),
                later,
            );
            assert_eq!(status["setAside"].as_array().unwrap().len(), 1, "{sql}");
        }
    }
}
