//! Arming a random wait of any kind, and emitting the events that some of them wait for.

use std::time::Duration;

use serde_json::{Value, json};
use stib::api::waits::WaitPage;
use stib::daemon::engine::CallId;
use stib::model::ids::{CardId, WaitId};

use crate::ledger::{Kind, ONE_NOTICE};
use crate::machine::Machine;
use crate::people::{PERSON, call};

pub const CRON_LINE: &str = "*/2 * * * *";
pub const CRON_PERIOD: Duration = Duration::from_secs(120);
const UNTIL: [&str; 3] = ["stopped", "settled", "done"];
/// Waits for the first of these names repeat, and those for the second end with their first event.
const EVENT_NAMES: [&str; 2] = ["each", "first"];

/// `other` is the target of a card watch, and one of a group's.
pub fn arm(machine: &mut Machine, card: CardId, other: CardId) {
    let expires = (machine.random.u8(..6) == 0).then(|| machine.random.u64(1..200_000));
    let once = machine.random.u8(..4) == 0;
    let repeating = |once| match once || expires.is_some() {
        true => Kind::SelfEnding,
        false => Kind::Endless,
    };
    let source = |name| Kind::Source {
        name,
        expires: expires.is_some(),
    };
    let (number, seconds) = (machine.random.usize(..3), machine.random.u64(10..100));
    let (name, options, kind) = match machine.random.u8(..100) {
        0..20 => {
            let command = machine.ledger.name("command");
            let options = json!({"command": command, "intervalMs": seconds * 1000, "allowUnsandboxed": true, "once": once});
            ("monitor", options, repeating(once))
        }
        20..42 => {
            let options = json!({"target": other.to_string(), "until": UNTIL[number]});
            ("card", options, Kind::CardWatch)
        }
        42..50 => {
            let others = machine.ledger.cards.keys().filter(|id| **id != card);
            let mut targets = machine.random.choose_multiple(others.copied(), number);
            targets.push(other);
            return arm_group(machine, card, targets);
        }
        50..58 => {
            let times = [&format!("{seconds}s"), "8:01", "2027-01-15 08:02"];
            ("time", json!({"time": times[number]}), Kind::Timer)
        }
        58..61 => ("time", json!({"cron": CRON_LINE}), repeating(false)),
        61..72 => {
            let name = EVENT_NAMES[usize::from(once)];
            // With another expiry it would be another wait, and the card would get each text twice.
            let wait = json!({"kind": "event", "options": {"name": name, "once": once}});
            let kind = if once {
                Kind::SelfEnding
            } else {
                Kind::Endless
            };
            return arm_wait(machine, card, wait, kind);
        }
        72..76 => (
            "actions",
            json!({"targetKey": number.to_string()}),
            source("actions"),
        ),
        76..81 => {
            let url = format!("https://github.com/acme/app/pull/{}", number + 1);
            ("pr", json!({"url": url}), source("pr"))
        }
        81..85 => ("file", json!({"path": number.to_string()}), source("file")),
        85..90 => (
            "log",
            json!({"path": number.to_string(), "match": "line"}),
            source("log"),
        ),
        _ => {
            let options = json!({"command": format!("make {number}"), "allowUnsandboxed": true});
            ("job", options, source("job"))
        }
    };
    let wait = json!({"kind": name, "options": options, "expiresMs": expires});
    arm_wait(machine, card, wait, kind);
}

/// With no `targets`, the group is the cards that this one has started.
pub fn arm_group(machine: &mut Machine, card: CardId, targets: Vec<CardId>) {
    let targets = Vec::from_iter(targets.iter().map(CardId::to_string));
    let options = json!({"targets": targets, "until": machine.random.choice(UNTIL)});
    arm_wait(
        machine,
        card,
        json!({"kind": "card", "options": options}),
        Kind::Group,
    );
}

fn arm_wait(machine: &mut Machine, card: CardId, mut wait: Value, kind: Kind) {
    if ![Kind::Endless, Kind::SelfEnding].contains(&kind) {
        wait["description"] = ONE_NOTICE.into();
    }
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
            // Calls are numbered in order, and the arming was the last but one.
            let arming = CallId(machine.last_call - 1);
            machine.ledger.armings.insert(arming, (card, WaitId(id)));
        }
    }
}

/// Once the emit is acknowledged, each wait that was listening owes its agent the text.
pub fn emit(machine: &mut Machine) {
    let name = machine.random.choice(EVENT_NAMES).unwrap();
    let text = machine.ledger.name("line");
    let emit = json!({"project": "APP", "name": name, "text": text});
    let calls = vec![call("GetWaits", json!({})), call("Emit", emit)];
    let [Some(page), Some(emitted)] = &machine.call(PERSON, calls)[..] else {
        return;
    };
    let mut waits = serde_json::from_value::<WaitPage>(page.clone())
        .unwrap()
        .waits;
    waits.retain(|wait| wait.condition.contains(&format!("stib emit {name}")) && !wait.paused);
    assert_eq!(emitted["heard"], waits.len());
    for wait in waits {
        machine
            .ledger
            .of(wait.card)
            .lines
            .push((wait.id, text.clone()));
        machine.ledger.count("emits heard");
    }
}
