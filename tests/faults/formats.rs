//! What each storage format's own release stored still opens, whole. `formats/make.sh` makes a fixture.

use std::path::Path;

use serde_json::{Value, json};
use stib::api::replies::Mode;
use stib::api::workers::Role;
use stib::daemon::engine::{CallId, Engine, Input, Output, Peer, Surroundings};
use stib::model::ids::{CardId, Uid};
use stib::model::limits::Limits;
use stib::model::time::{HOUR, Moment, Now};
use stib::store::{FORMAT, Store};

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

#[test]
fn every_format_opens_with_all_that_it_held() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/faults/formats");
    for format in 1..=FORMAT {
        let folder = tempfile::tempdir().unwrap();
        let database = std::fs::read(fixtures.join(format!("{format}.db"))).unwrap();
        std::fs::write(folder.path().join("stib.db"), database).unwrap();
        let recorded = std::fs::read(fixtures.join(format!("{format}.json"))).unwrap();
        let recorded: Value = serde_json::from_slice(&recorded).unwrap();
        let now = at(Moment(recorded["at"].as_i64().unwrap()));
        let surroundings = Surroundings {
            mode: Mode::System,
            user: Uid(900),
            boot: "another".into(),
            socket: "/run/stib/stibd.sock".into(),
            random: 1,
            name_of: |uid| ["alice", "bob"][uid.0 as usize - 1000].into(),
            uid_of: |_| None,
            can_run_as: Box::new(|_| Ok(())),
        };
        let store = Store::open(folder.path()).unwrap();
        let mut engine = Engine::new(store, Limits::default(), surroundings, now).unwrap();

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
        for role in [Role::Runner, Role::Poller, Role::Errand] {
            let is_it = |output: &Output| matches!(output, Output::Launch(it) if it.role == role);
            assert!(started.iter().any(is_it), "no {role:?} goes on");
        }
        let events = engine.into_store().oldest_events(CardId(2));
        assert_eq!(events.unwrap()[0].text, "kept");
    }
}
