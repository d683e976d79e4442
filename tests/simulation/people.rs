//! The random calls that simulated people and agents make to the daemon.

use serde_json::{Value, json};
use stib::api::calls::Call;
use stib::api::workers::Role;
use stib::model::ids::{CardId, Uid, WaitId};

use crate::agents::conversation_of;
use crate::arming;
use crate::machine::Machine;

pub const PERSON: Uid = Uid(1000);
const MAX_CARDS: usize = 4;
/// Delegation and adoption make cards beyond [`MAX_CARDS`], up to this many.
const MAX_CARDS_IN_ALL: usize = 6;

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

/// Returns whether the answer was taken.
pub fn answer(machine: &mut Machine, card: CardId) -> bool {
    machine.ledger.may_exceed_slots(card);
    ask(
        machine,
        "Answer",
        json!({"card": card.to_string(), "words": ["allow"]}),
    )
    .is_some()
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
        0..44 => arming::arm(machine, card, other),
        44..52 => arming::emit(machine),
        52..57 if cards.len() < MAX_CARDS_IN_ALL => delegate(machine, card),
        57..58 if cards.len() < MAX_CARDS_IN_ALL => adopt(machine),
        52..61 => open_terminal(machine, card),
        61..70 => send(machine, card),
        70..75 => drop(answer(machine, card)),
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
        "agent": agent(),
        "canDelegate": true,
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

fn agent() -> Value {
    json!({"name": "claude", "kind": "claude", "program": "claude"})
}

/// An agent that is in a turn starts another card, and may wait for all that it has started.
/// If none is, `card` gets a message.
fn delegate(machine: &mut Machine, card: CardId) {
    let Some((lead, agent)) = machine.busy_agent() else {
        return send(machine, card);
    };
    let run = json!({"prompt": machine.ledger.name("message"), "place": {"directory": "/app"}});
    let reply = machine.call_as(agent, vec![call("Run", run)]).pop();
    if let Some(Some(started)) = reply {
        let card = CardId(started["card"]["id"].as_i64().unwrap());
        machine.ledger.of(card).lead = Some(lead);
        if machine.random.bool() {
            arming::arm_group(machine, lead, Vec::new());
        }
    }
}

/// A session in the person's terminal becomes a card.
fn adopt(machine: &mut Machine) {
    let run = json!({"agent": agent(), "place": {"directory": "/app"}});
    let session = json!({"conversation": machine.ledger.name("session"), "adopt": run});
    let calls = vec![call("OpenSession", session), call("ListCards", json!({}))];
    if let [Some(_), Some(page)] = &machine.call(PERSON, calls)[..] {
        for card in page["cards"].as_array().unwrap() {
            machine.ledger.of(CardId(card["id"].as_i64().unwrap()));
        }
    }
}

fn open_terminal(machine: &mut Machine, card: CardId) {
    let session = json!({"conversation": conversation_of(card)});
    machine.ledger.of(card).is_being_halted = true;
    let mut labels = machine.workers.values().map(|worker| worker.label);
    let has_host = labels.any(|label| (label.card, label.role) == (card, Role::Host));
    machine.ledger.of(card).may_repeat_message |= has_host;
    ask(machine, "OpenSession", session);
    machine.ledger.of(card).is_being_halted = false;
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
        machine.ledger.count("cancels");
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
