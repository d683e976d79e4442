//! The random calls that simulated people and agents make to the daemon.

use std::time::Duration;

use serde_json::{Value, json};
use stib::api::calls::Call;
use stib::model::ids::{CardId, Uid, WaitId};

use crate::ledger::{Kind, ONE_NOTICE};
use crate::machine::Machine;

pub const PERSON: Uid = Uid(1000);
pub const CRON_LINE: &str = "*/2 * * * *";
pub const CRON_PERIOD: Duration = Duration::from_secs(120);
const MAX_CARDS: usize = 4;

pub fn call(method: &str, parameters: Value) -> Call {
    serde_json::from_value(json!({"method": method, "parameters": parameters})).unwrap()
}

pub fn ask(machine: &mut Machine, method: &str, parameters: Value) -> Option<Value> {
    machine.call(PERSON, vec![call(method, parameters)]).pop()?
}

pub fn send(machine: &mut Machine, card: CardId) {
    let text = machine.ledger.name("message");
    machine.ledger.forget_wakes(Some(card));
    ask(
        machine,
        "Send",
        json!({"card": card.to_string(), "text": text}),
    );
}

pub fn answer(machine: &mut Machine, card: CardId) {
    machine.ledger.may_exceed_slots(card);
    ask(
        machine,
        "Answer",
        json!({"card": card.to_string(), "words": ["allow"]}),
    );
}

pub fn act(machine: &mut Machine) {
    let present = machine
        .ledger
        .cards
        .iter()
        .filter(|(_, account)| !account.is_deleted);
    let cards: Vec<CardId> = present.map(|(card, _)| *card).collect();
    if machine.random.usize(..MAX_CARDS) >= cards.len() {
        return run(machine);
    }
    let [card, other] = [(); 2].map(|()| *machine.random.choice(&cards).unwrap());
    let name = card.to_string();
    machine.maybe_fail_next_commit();
    match machine.random.u8(..100) {
        0..52 => arm(machine, card, other),
        52..66 => send(machine, card),
        66..75 => answer(machine, card),
        75..82 => cancel(machine, card),
        82..85 => drop(halt(machine, card, "Stop")),
        85..88 => {
            let method = ["ArchiveCard", "TrashCard", "DeleteCard"][machine.random.usize(..3)];
            if halt(machine, card, method) {
                end_waits(machine, card);
                machine.ledger.of(card).is_deleted = method == "DeleteCard";
            }
        }
        88..92 => drop(ask(machine, "RestoreCard", json!({"card": name}))),
        92..98 => {
            let column = ["Doing", "Doing", "Review", "Done"][machine.random.usize(..4)];
            machine.ledger.forget_wakes(Some(card));
            change_board(
                machine,
                call("MoveCard", json!({"card": name, "column": column})),
            );
        }
        _ => {
            let settings = json!({"active": machine.random.bool()});
            let column = json!({"project": "APP", "column": "Review", "settings": settings});
            change_board(machine, call("SetColumn", column));
        }
    }
}

fn run(machine: &mut Machine) {
    let is_first = machine.ledger.cards.is_empty();
    let later = jiff::Timestamp::from_millisecond(1_800_000_060_000).unwrap();
    let run = json!({
        "prompt": machine.ledger.name("message"),
        "agent": {"name": "claude", "kind": "claude", "program": "claude"},
        "place": {"directory": "/app"},
        "at": (machine.random.u8(..8) == 0).then_some(later),
        "automation": machine.random.bool(),
    });
    // The call is refused while the daemon recovers from a failed commit.
    let Some(started) = ask(machine, "Run", run) else {
        return;
    };
    machine
        .ledger
        .of(CardId(started["card"]["id"].as_i64().unwrap()));
    if is_first {
        let review = json!({"name": "Review", "prompt": "Review it"});
        ask(
            machine,
            "AddColumn",
            json!({"project": "APP", "settings": review}),
        )
        .unwrap();
        let settings = json!({"handOff": machine.random.bool()});
        let column = json!({"project": "APP", "column": "Doing", "settings": settings});
        ask(machine, "SetColumn", column).unwrap();
    }
}

/// Arms a wait of any kind. `other` is the target of a card watch.
fn arm(machine: &mut Machine, card: CardId, other: CardId) {
    let expires = (machine.random.u8(..6) == 0).then(|| machine.random.u64(1..200_000));
    let repeating = if expires.is_some() {
        Kind::SelfEnding
    } else {
        Kind::Endless
    };
    let source = Kind::Source {
        expires: expires.is_some(),
    };
    let (number, seconds) = (machine.random.usize(..3), machine.random.u64(10..100));
    let (name, options, kind) = match machine.random.u8(..100) {
        0..30 => {
            let (command, once) = (machine.ledger.name("command"), machine.random.u8(..4) == 0);
            let options = json!({"command": command, "intervalMs": seconds * 1000, "allowUnsandboxed": true, "once": once});
            (
                "monitor",
                options,
                if once { Kind::SelfEnding } else { repeating },
            )
        }
        30..65 => {
            let until = ["stopped", "settled", "done"][number];
            (
                "card",
                json!({"target": other.to_string(), "until": until}),
                Kind::CardWatch,
            )
        }
        65..75 => {
            let time = [
                format!("{seconds}s"),
                "8:01".into(),
                "2027-01-15 08:02".into(),
            ];
            ("time", json!({"time": time[number]}), Kind::Timer)
        }
        75..80 => ("time", json!({"cron": CRON_LINE}), repeating),
        80..88 => ("actions", json!({"targetKey": number.to_string()}), source),
        _ => ("file", json!({"path": number.to_string()}), source),
    };
    let description = (![Kind::Endless, Kind::SelfEnding].contains(&kind)).then_some(ONE_NOTICE);
    let wait =
        json!({"kind": name, "options": options, "expiresMs": expires, "description": description});
    let on_card = json!({"card": card.to_string()});
    // The reply to some kinds comes only after their first look, so the new id is read from a list.
    let calls = vec![
        call("GetWaits", on_card.clone()),
        call("ArmWait", json!({"card": card.to_string(), "wait": wait})),
        call("GetWaits", on_card),
    ];
    if let [Some(before), Some(reply), Some(after)] = &machine.call(PERSON, calls)[..] {
        let last_id = |page: &Value| page["waits"].as_array().unwrap().last()?["id"].as_i64();
        let id = reply["wait"]["id"].as_i64().or_else(|| last_id(after));
        if let Some(id) = id.filter(|id| Some(*id) > last_id(before)) {
            machine.ledger.of(card).waits.insert(WaitId(id), kind);
        }
    }
}

fn cancel(machine: &mut Machine, card: CardId) {
    let waits = machine.ledger.cards[&card].waits.keys().copied();
    let ids = machine.random.choose_multiple(waits.rev().take(4), 1);
    let parameters = match machine.random.u8(..8) {
        0 => json!({"card": card.to_string(), "all": true}),
        _ => json!({"ids": ids}),
    };
    let is_all = parameters["all"] == true;
    let calls = vec![
        call("CancelWaits", parameters),
        call("Why", json!({"card": card.to_string()})),
    ];
    if let [Some(_), Some(why)] = &machine.call(PERSON, calls)[..] {
        machine.ledger.cancels += 1;
        let account = machine.ledger.of(card);
        let ended = if is_all {
            account.waits.keys().copied().collect()
        } else {
            ids
        };
        // Only the follow-up that a turn is reading may keep a cancelled wait's events.
        let queued = why["queued"].as_array().unwrap().iter();
        let is_kept = queued
            .map(|queued| WaitId(queued["wait"].as_i64().unwrap()))
            .any(|wait| ended.contains(&wait));
        assert!(!is_kept || !why["followUp"].is_null(), "{why}");
        account.ended.extend(ended);
    }
}

fn halt(machine: &mut Machine, card: CardId, method: &str) -> bool {
    machine.ledger.of(card).is_being_halted = true;
    let reply = ask(machine, method, json!({"card": card.to_string()}));
    machine.ledger.of(card).is_being_halted = false;
    reply.is_some()
}

/// Makes a call that may leave cards in a passive column, where their waits end.
fn change_board(machine: &mut Machine, change: Call) {
    let calls = vec![
        change,
        call("ListProjects", json!({})),
        call("ListCards", json!({})),
    ];
    let [_, Some(projects), Some(cards)] = &machine.call(PERSON, calls)[..] else {
        return assert!(machine.is_recovering(), "the board cannot be read");
    };
    let columns = projects["projects"][0]["columns"].as_array().unwrap();
    for card in cards["cards"].as_array().unwrap() {
        if columns
            .iter()
            .any(|column| column["name"] == card["column"] && column["active"] == false)
        {
            end_waits(machine, CardId(card["id"].as_i64().unwrap()));
        }
    }
}

fn end_waits(machine: &mut Machine, card: CardId) {
    let account = machine.ledger.of(card);
    account.ended.extend(account.waits.keys());
    account.ended.insert(WaitId::NONE);
}
