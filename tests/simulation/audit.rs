//! Holds the daemon's account against the ledger: now and then, and for good once all is calm.

use std::collections::{BTreeMap, BTreeSet};
use stib::api::waits::WaitPage;

use serde_json::json;
use stib::api::replies::{CardView, Why};
use stib::model::card::{State, Until};
use stib::model::delivery::history::DeliveryOutcome;
use stib::model::ids::{CardId, WaitId};
use stib::model::time::HOUR;

use crate::arming;
use crate::ledger::{CardLedger, Kind, Ledger, notice_of};
use crate::machine::Machine;
use crate::people::{self, ask, call};
use crate::watchers::lines_of;

const MAX_DRAIN_ROUNDS: usize = 400;

/// Checks what must hold at any moment, and returns the daemon's `Why` reply for each card.
pub fn check_invariants(machine: &mut Machine) -> BTreeMap<CardId, Why> {
    let present = machine
        .ledger
        .cards
        .iter()
        .filter(|(_, account)| !account.is_deleted);
    let calls = present.map(|(card, _)| call("Why", json!({"card": card.to_string()})));
    let calls = calls.chain([call("GetWaits", json!({}))]).collect();
    let mut replies = machine.call(people::PERSON, calls).into_iter();
    let page = replies.next_back().unwrap();
    let whys = replies.map(|why| serde_json::from_value::<Why>(why.unwrap()).unwrap());
    let whys: BTreeMap<CardId, Why> = whys.map(|why| (why.card.id, why)).collect();

    let armed = serde_json::from_value::<WaitPage>(page.unwrap())
        .unwrap()
        .waits;
    assert_eq!(
        armed.len(),
        whys.values().map(|why| why.card.waits).sum::<usize>()
    );
    for cron in armed
        .iter()
        .filter(|wait| wait.condition.contains(arming::CRON_LINE))
    {
        let latest = machine.now().wall.checked_add(arming::CRON_PERIOD).unwrap();
        assert!(
            cron.next_at.unwrap() <= latest || machine.is_recovering(),
            "{cron:?} ignores the clock"
        );
    }
    let mut places = 0;
    for (card, why) in &whys {
        let account = machine.ledger.of(*card);
        note_drops(account, why);
        for (wait, kind) in &account.waits {
            let is_listed = armed.iter().any(|armed| armed.id == *wait);
            let should_be = !account.ended.contains(wait);
            assert!(should_be || !is_listed, "wait {wait} has come back");
            assert!(
                *kind != Kind::Endless || is_listed == should_be,
                "wait {wait} is lost"
            );
        }
        for watch in why
            .armed
            .watches
            .iter()
            .filter(|watch| watch.fires_at.is_none())
        {
            let target = whys.get(&watch.target).map(|why| &why.card);
            let may_wait = target.is_some_and(|target| !has_reached(target, watch.until));
            assert!(may_wait, "watch {} should fire: {target:?}", watch.id);
        }
        let is_at_work = why.card.state == State::Running;
        places += usize::from(is_at_work && !account.may_exceed_slots);
    }
    assert!(
        places <= machine.limits.agents.total,
        "too many agents are at work"
    );
    whys
}

fn has_reached(card: &CardView, until: Until) -> bool {
    let has_come_that_far = match until {
        Until::Stopped => card.state.is_stopped(),
        Until::Settled => card.settled,
        Until::Done => card.done,
    };
    card.shelf.is_some()
        || card.parked.is_some()
        || (has_come_that_far && card.queued_messages == 0)
}

fn note_drops(account: &mut CardLedger, why: &Why) {
    let mut alike = BTreeMap::new();
    for record in &why.history {
        if let DeliveryOutcome::Dropped { wait, events, .. } = record.outcome {
            assert!(account.ended.contains(&wait), "nobody ended wait {wait}");
            let nth = alike.entry((wait, record.at, events)).or_insert(0);
            *nth += 1;
            account.drops.insert((wait, record.at, *nth, events));
        }
    }
}

/// Ends the faults, does the steps that need a person, and checks that all was delivered
/// and that nothing is left running.
pub fn drain_and_check(machine: &mut Machine) {
    machine.is_fault_free = true;
    for round in 0..MAX_DRAIN_ROUNDS {
        machine.start_daemon();
        // Work that came due in a suspend would otherwise happen just after the check.
        machine.commit(Vec::new());
        machine.time_out_updates();
        while machine.work() {}
        let whys = check_invariants(machine);
        let mut has_acted = false;
        for why in whys.values() {
            has_acted |= act_as_person(machine, why);
        }
        match machine.deadline() {
            _ if has_acted || machine.work() => {}
            // A frequent monitor would use up the rounds before a start that is days away.
            Some(deadline) if round > MAX_DRAIN_ROUNDS / 2 => machine.tick_at(deadline + 3 * HOUR),
            Some(deadline) => machine.tick_at(deadline),
            None => {
                for why in whys.values() {
                    assert!(why.card.done && !why.card.live, "stuck: {why:?}");
                }
                assert!(machine.workers.is_empty(), "a worker is left");
                assert!(machine.unanswered.is_empty(), "a call has no reply");
                let Ledger {
                    cards, saved_jobs, ..
                } = &machine.ledger;
                return cards
                    .values()
                    .for_each(|it| assert_nothing_lost(it, saved_jobs));
            }
        }
    }
    let mut whys = check_invariants(machine);
    whys.retain(|_, why| !why.card.done || why.card.live);
    panic!("the system does not go quiet: {whys:?}");
}

/// Answers the card's request, restarts it with a message, or cancels a repeating wait that has
/// nothing queued. Returns whether any of these was needed.
fn act_as_person(machine: &mut Machine, why: &Why) -> bool {
    let card = &why.card;
    let held = why.held.as_ref();
    let advised = held
        .filter(|held| ["parked", "out_of_wakes"].contains(&held.reason.as_str()))
        .map(|held| card_to_send_to(&held.message));
    let has_queued = card.queued_events + card.queued_messages > 0;
    let monitors = why
        .armed
        .monitors
        .iter()
        .map(|monitor| (monitor.id, monitor.queued_events));
    let repeating = (why.armed.others.iter())
        .filter(|wait| wait.kind == "event" || wait.condition.contains(arming::CRON_LINE));
    let drained = (monitors.chain(repeating.map(|wait| (wait.id, wait.queued_events))))
        .find(|(_, queued)| *queued == 0);
    if card.request.is_some() {
        // An answer that is refused must not keep time from passing.
        return people::answer(machine, card.id);
    } else if let Some(advised) = advised.filter(|_| has_queued) {
        // A lead may be off the board, and the refusal of a message then says to restore it.
        ask(machine, "RestoreCard", json!({"card": advised.to_string()}));
        people::send(machine, advised);
    } else if let Some((id, _)) = drained {
        // It does not count as ended, so an event that this drops is a lost one.
        ask(machine, "CancelWaits", json!({"ids": [id]}));
        machine.ledger.of(card.id).waits.remove(&id);
    } else {
        return false;
    }
    true
}

/// The person does as they are advised, so advice that does not help leaves the card stuck.
fn card_to_send_to(advice: &str) -> CardId {
    let (_, command) = advice.split_once("`stib send ").expect(advice);
    CardId(command.split(' ').next().unwrap().parse().unwrap())
}

/// Checks that each line was delivered or dropped on record, and that each wait that nobody ended
/// has delivered all of its events.
fn assert_nothing_lost(account: &CardLedger, saved_jobs: &BTreeSet<WaitId>) {
    let mut undelivered = BTreeMap::new();
    for (wait, line) in &account.lines {
        *undelivered.entry(*wait).or_insert(0) += usize::from(!account.delivered.contains(line));
    }
    for (wait, missing) in undelivered {
        let drops = account.drops.iter().filter(|(of, ..)| *of == wait);
        let dropped: usize = drops.map(|(.., events)| events).sum();
        assert!(
            missing <= dropped || account.is_deleted,
            "wait {wait} lost lines"
        );
    }
    for (wait, kind) in &account.waits {
        let owed = match kind {
            _ if account.ended.contains(wait) => continue,
            Kind::Endless | Kind::SelfEnding => continue,
            // A job whose worker was lost owes only the notice that says so.
            Kind::Source { name: "job", .. } if !saved_jobs.contains(wait) => Vec::new(),
            Kind::Source { expires: false, .. } => lines_of(*wait),
            Kind::CardWatch | Kind::Group | Kind::Timer | Kind::Source { .. } => Vec::new(),
        };
        for event in owed.into_iter().chain([notice_of(*wait)]) {
            assert!(account.delivered.contains(&event), "{event} never came");
        }
    }
}
