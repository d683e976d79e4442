//! What people and agents ask of the daemon, at random.

use serde_json::{Value, json};
use stib::api::calls::Call;
use stib::model::ids::{CardId, Uid, WaitId};
use stib::model::wait::source::parse_watch_id;

use crate::ledger::Kind;
use crate::machine::Machine;

const PERSON: Uid = Uid(1000);
const MOST_CARDS: usize = 4;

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
    machine.ledger.may_exceed_places(card);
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
    if machine.random.usize(..MOST_CARDS) >= cards.len() {
        return run(machine);
    }
    let [card, other] = [(); 2].map(|()| *machine.random.choice(&cards).unwrap());
    let name = card.to_string();
    match machine.random.u8(..100) {
        0..22 => add_monitor(machine, card),
        22..48 => watch(machine, card, other),
        48..52 => watch_actions(machine, card),
        52..66 => send(machine, card),
        66..75 => answer(machine, card),
        75..82 => remove_wait(machine, card),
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
    let card = ask(machine, "Run", run).unwrap()["card"]["id"]
        .as_i64()
        .unwrap();
    machine.ledger.of(CardId(card));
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

fn expiry(machine: &mut Machine) -> Option<u64> {
    (machine.random.u8(..6) == 0).then(|| machine.random.u64(1..200_000))
}

fn add_monitor(machine: &mut Machine, card: CardId) {
    let (command, once) = (machine.ledger.name("command"), machine.random.u8(..4) == 0);
    let (name, expires) = (card.to_string(), expiry(machine));
    let monitor = json!({
        "command": command,
        "intervalMs": machine.random.u64(10_000..100_000),
        "directory": "/app",
        "allowUnsandboxed": true,
        "once": once,
        "expiresMs": expires,
    });
    let calls = vec![
        call("AddMonitor", json!({"card": name, "monitor": monitor})),
        call("ListWaits", json!({"card": name})),
    ];
    if let [Some(_), Some(waits)] = &machine.call(PERSON, calls)[..] {
        let added = waits["monitors"].as_array().unwrap().last().unwrap();
        let kind = match once || expires.is_some() {
            true => Kind::PassingMonitor,
            false => Kind::LastingMonitor,
        };
        machine
            .ledger
            .of(card)
            .waits
            .insert(WaitId(added["id"].as_i64().unwrap()), kind);
    }
}

fn watch(machine: &mut Machine, card: CardId, target: CardId) {
    let until = ["stopped", "settled", "done"][machine.random.usize(..3)];
    let watch = json!({"until": until, "expiresMs": expiry(machine)});
    let parameters =
        json!({"card": card.to_string(), "target": target.to_string(), "watch": watch});
    if let Some(armed) = ask(machine, "WatchCard", parameters) {
        let id = WaitId(armed["watch"]["id"].as_i64().unwrap());
        machine.ledger.of(card).waits.insert(id, Kind::Watch);
    }
}

fn watch_actions(machine: &mut Machine, card: CardId) {
    let watch = json!({"targetKey": machine.random.u8(..2).to_string(), "directory": "/app"});
    if let Some(armed) = ask(
        machine,
        "WatchActions",
        json!({"card": card.to_string(), "watch": watch}),
    ) {
        let id = parse_watch_id(armed["watch"]["watchId"].as_str().unwrap()).unwrap();
        machine.ledger.of(card).waits.insert(id, Kind::Watch);
    }
}

fn remove_wait(machine: &mut Machine, card: CardId) {
    let Some((&id, &kind)) = machine.random.choice(&machine.ledger.cards[&card].waits) else {
        return;
    };
    let method = if kind == Kind::Watch {
        "Unwatch"
    } else {
        "RemoveMonitor"
    };
    if ask(machine, method, json!({"id": id})).is_some() {
        machine.ledger.of(card).ended.insert(id);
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
        panic!("the board cannot be read");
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
