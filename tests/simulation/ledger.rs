//! The simulation's record of the events that were stored and those that the agents received. It is
//! kept apart from the daemon's state, so that the two can be compared.

use std::collections::{BTreeMap, BTreeSet};
use stib::api::by_kind::WaitsByKind;
use stib::api::waits::WaitView;

use serde_json::Value;
use stib::api::by_kind::Activity;
use stib::api::workers::{Down, Role};
use stib::daemon::engine::{CallId, Output};
use stib::launch::Label;
use stib::model::agent::{Ending, HostOrder, TurnEnd};
use stib::model::delivery::event::EventKind;
use stib::model::ids::{CardId, WaitId, WorkerId};
use stib::model::limits::{FOLLOW_UP_BYTES, FOLLOW_UP_EVENTS, Limits};
use stib::model::time::{HOUR, Moment};
use stib::model::wait::source::Update;

use crate::workers::SimulatedWorker;

/// The description of each wait that has just one notice for its agent.
pub const ONE_NOTICE: &str = "one notice";

#[derive(Default)]
pub struct Ledger {
    /// How often each thing has happened, to show that the seeds try all of them.
    pub counts: BTreeMap<String, u64>,
    pub cards: BTreeMap<CardId, CardLedger>,
    /// The wait of each call that has armed one.
    pub armings: BTreeMap<CallId, (CardId, WaitId)>,
    started_jobs: BTreeSet<WaitId>,
    /// The jobs whose workers have written their results down, and those that were lost before.
    pub saved_jobs: BTreeSet<WaitId>,
    pub cut_jobs: BTreeSet<WaitId>,
    /// The lines of each update that a worker has sent, by its wait and its number.
    updates: BTreeMap<(WorkerId, WaitId, u64), Vec<(WaitId, String)>>,
    /// The hosts that the daemon has had a reason to end.
    dismissed: BTreeSet<WorkerId>,
    /// The card of each prompt that was typed in a terminal, until the daemon acknowledges it.
    pub typed_prompts: BTreeMap<(WorkerId, u64), CardId>,
    wakes_per_hour: usize,
    names: u64,
    ticks: (i64, usize),
}

/// One card's part of the ledger.
#[derive(Default)]
pub struct CardLedger {
    /// Stored lines, in their order.
    pub lines: Vec<(WaitId, String)>,
    /// The lines of runs that a failed commit held up. The daemon keeps them in memory alone for a while.
    pub held_up_lines: BTreeSet<String>,
    /// Each wait that was armed.
    pub waits: BTreeMap<WaitId, Kind>,
    /// The waits that a person has ended.
    pub ended: BTreeSet<WaitId>,
    /// The daemon's record of drops, with the time of each and its index among those just like it.
    pub drops: BTreeSet<(WaitId, jiff::Timestamp, u32, usize)>,
    pub is_deleted: bool,
    pub lead: Option<CardId>,
    /// A person is just now ending the card's turn.
    pub is_being_halted: bool,
    /// A terminal was opened, and gets a message again that a host was just then accepting.
    pub may_repeat_message: bool,
    /// An answered agent goes on whether or not a slot is free.
    pub may_exceed_slots: bool,
    /// The lines and watch events of turns that ended well.
    pub delivered: BTreeSet<String>,
    /// The follow-up in which each event first appeared.
    seen: BTreeMap<String, u64>,
    last_line: Option<usize>,
    latest: Option<SentFollowUp>,
    messages: BTreeSet<String>,
    holder: Option<WorkerId>,
    last_offered: u64,
    wakes: Vec<Moment>,
    /// The card's turns are retries in an outage, which the budget of wakes does not count.
    is_in_outage: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    /// A monitor, a cron line or a wait for events that never ends by itself.
    Endless,
    /// The same, with `--once` or `--expires`.
    SelfEnding,
    CardWatch,
    Group,
    Timer,
    Source {
        name: &'static str,
        expires: bool,
    },
}

/// A follow-up, and the turn that carries it.
struct SentFollowUp {
    id: u64,
    turn: (WorkerId, u64),
    events: Vec<String>,
    /// The serial of its turn's end, if that was a success.
    success: Option<u64>,
    is_acknowledged: bool,
    /// Its turn failed, or its host was ended.
    may_repeat: bool,
}

impl Ledger {
    pub fn new(limits: &Limits) -> Self {
        Self {
            wakes_per_hour: limits.delivery.wakes_per_hour,
            ..Self::default()
        }
    }

    pub fn name(&mut self, kind: &str) -> String {
        self.names += 1;
        format!("{kind}-{}", self.names)
    }

    pub fn of(&mut self, card: CardId) -> &mut CardLedger {
        self.cards.entry(card).or_default()
    }

    pub fn count(&mut self, what: &str) {
        *self.counts.entry(what.into()).or_default() += 1;
    }

    /// The counts, with those of what was delivered.
    pub fn into_totals(mut self) -> BTreeMap<String, u64> {
        for account in std::mem::take(&mut self.cards).into_values() {
            for (wait, kind) in &account.waits {
                match kind {
                    _ if !account.delivered.contains(&notice_of(*wait)) => {}
                    Kind::Source { .. } if self.cut_jobs.contains(wait) => {
                        self.count("jobs cut short")
                    }
                    Kind::Source { name, .. } => self.count(&format!("{name} waits finished")),
                    Kind::CardWatch => self.count("card watches fired"),
                    Kind::Group => self.count("groups fired"),
                    Kind::Timer => self.count("timers fired"),
                    Kind::Endless | Kind::SelfEnding => {}
                }
            }
            let lines = account
                .delivered
                .iter()
                .filter(|event| event.starts_with("line"));
            *self.counts.entry("lines delivered".into()).or_default() += lines.count() as u64;
            account.lead.inspect(|_| self.count("delegated cards"));
        }
        self.counts
    }

    pub fn job_started(&mut self, wait: WaitId) {
        assert!(self.started_jobs.insert(wait), "job {wait} ran twice");
    }

    /// The caller was told that its job could not be started, so no event is expected.
    pub fn job_refused(&mut self, arming: CallId) {
        let (card, wait) = self.armings[&arming];
        assert!(!self.started_jobs.contains(&wait), "job {wait} has run");
        self.of(card).ended.insert(wait);
    }

    /// The daemon has told a caller that a wait's condition held already, so no event is expected.
    pub fn replied(&mut self, reply: &Value) {
        if reply["holds"].is_string() {
            let wait: WaitView = serde_json::from_value(reply["wait"].clone()).unwrap();
            self.of(wait.card).ended.insert(wait.id);
        }
    }

    pub fn may_exceed_slots(&mut self, card: CardId) {
        self.of(card).may_exceed_slots = true;
    }

    pub fn forget_wakes(&mut self, card: Option<CardId>) {
        let chosen = self
            .cards
            .iter_mut()
            .filter(|(id, _)| card.is_none_or(|card| card == **id));
        chosen.for_each(|(_, account)| account.wakes.clear());
    }

    pub fn count_tick(&mut self, now: i64) {
        self.ticks = (
            now,
            if self.ticks.0 == now {
                self.ticks.1 + 1
            } else {
                0
            },
        );
        assert!(self.ticks.1 < 20, "the daemon spins on a deadline");
    }

    /// A run's report was committed. `waits` are the card's just before.
    pub fn ran(&mut self, card: CardId, command: &str, waits: Value, lines: &[String]) {
        let waits: WaitsByKind = serde_json::from_value(waits).unwrap();
        let mut monitors = waits.monitors.iter();
        if let Some(monitor) = monitors.find(|monitor| monitor.command == command) {
            assert_eq!(monitor.activity, Activity::Running);
            let lines = lines.iter().map(|line| (monitor.id, line.clone()));
            self.of(card).lines.extend(lines);
        }
    }

    pub fn update_sent(&mut self, worker: WorkerId, update: &Update) {
        let lines = (update.events.iter()).filter(|(kind, _)| *kind == EventKind::Output);
        let lines = lines.map(|(_, line)| (update.wait, line.clone()));
        self.updates
            .insert((worker, update.wait, update.seq), lines.collect());
    }

    /// The daemon has committed to `output`, whether or not it lives to perform it.
    pub fn decided(
        &mut self,
        output: &Output,
        workers: &BTreeMap<WorkerId, SimulatedWorker>,
        now: Moment,
    ) {
        let (Output::Send(worker_id, _) | Output::Dismiss(worker_id)) = output else {
            return;
        };
        if let Output::Send(_, Down::Stored { wait, seq }) = output {
            // The worker may be gone by now.
            let lines = self
                .updates
                .remove(&(*worker_id, *wait, *seq))
                .unwrap_or_default();
            let mut accounts = self.cards.values_mut();
            let account = accounts.find(|card| card.waits.contains_key(wait)).unwrap();
            if lines
                .first()
                .is_some_and(|first| !account.lines.contains(first))
            {
                account.lines.extend(lines);
            }
            return;
        }
        if let Output::Send(_, Down::Order(HostOrder::AcknowledgeNews { serial })) = output
            && let Some(card) = self.typed_prompts.remove(&(*worker_id, *serial))
        {
            self.forget_wakes(Some(card));
        }
        let Some(worker) = workers.get(worker_id) else {
            return;
        };
        let allowed = self.wakes_per_hour;
        let is_full = |end: &TurnEnd| matches!(end.ending, Ending::ContextFull(_));
        let account = self.of(worker.label.card);
        match output {
            Output::Dismiss(_) => {
                let has_reason =
                    account.is_being_halted || worker.agent.snapshot.ended.iter().any(is_full);
                self.dismissed(worker.label, worker.agent.turn.filter(|_| !has_reason));
            }
            Output::Send(_, Down::Order(HostOrder::Acknowledge { serial })) => {
                if let Some(carried) = account
                    .latest
                    .as_mut()
                    .filter(|carried| carried.turn.0 == *worker_id)
                {
                    // Events that a full conversation received afterwards must be sent again to
                    // the fresh one.
                    let ends = worker.agent.snapshot.ended.iter();
                    let mut kept = ends.take_while(|end| !is_full(end) && end.serial <= *serial);
                    carried.is_acknowledged |= kept.any(|end| Some(end.serial) == carried.success);
                }
                let ends = worker.agent.snapshot.ended.iter();
                for end in ends.filter(|end| end.serial <= *serial) {
                    match end.ending {
                        Ending::Outage { .. } | Ending::Quota { .. } => account.is_in_outage = true,
                        Ending::Success if end.turn.is_some() => account.is_in_outage = false,
                        _ => {}
                    }
                }
            }
            Output::Send(_, Down::Order(HostOrder::Turn { number, text, .. }))
                if *number > account.last_offered && without_recap(text).starts_with("<stib-") =>
            {
                account.last_offered = *number;
                account.wakes.retain(|wake| *wake + HOUR > now);
                account.wakes.extend((!account.is_in_outage).then_some(now));
                // The first of these may have begun, and been counted, long before its host called.
                assert!(account.wakes.len() <= allowed + 1, "too many wakes");
            }
            _ => {}
        }
    }

    /// `turn` is the one that this cuts short for no reason of a person's.
    pub fn dismissed(&mut self, host: Label, turn: Option<u64>) {
        let is_new = self.dismissed.insert(host.worker);
        assert!(!is_new || turn.is_none(), "the daemon interrupted a turn");
    }

    pub fn host_gone(&mut self, worker_id: WorkerId) {
        for account in self.cards.values_mut() {
            account.holder.take_if(|holder| *holder == worker_id);
            if let Some(carried) = account
                .latest
                .as_mut()
                .filter(|carried| carried.turn.0 == worker_id)
            {
                carried.may_repeat = true;
            }
        }
    }

    pub fn turn_began(&mut self, host: Label, number: u64, text: &str) {
        let account = self.cards.entry(host.card).or_default();
        let holder = *account.holder.get_or_insert(host.worker);
        assert_eq!(holder, host.worker, "a conversation has two processes");
        let text = without_recap(text);
        if text.starts_with("message") {
            let is_new = account.messages.insert(text.into());
            assert!(
                is_new || std::mem::take(&mut account.may_repeat_message),
                "{text} came twice"
            );
        }
        let Some((id, events)) = read_follow_up(text) else {
            return;
        };
        let is_marked = text.contains("This is a repeat");
        if let Some(before) = &account.latest {
            assert!(before.id <= id, "follow-up {id} came after {}", before.id);
            let may_repeat = before.may_repeat && !before.is_acknowledged && is_marked;
            assert!(before.id < id || may_repeat, "follow-up {id} came again");
        }
        for event in &events {
            let is_new = !account.seen.contains_key(event);
            let first = *account.seen.entry(event.clone()).or_insert(id);
            assert_eq!(first, id, "{event} came in two follow-ups");
            if is_new && event.starts_with("line") && !account.held_up_lines.contains(event) {
                let place = account.lines.iter().position(|(_, line)| line == event);
                assert!(place > account.last_line, "{event} is out of order");
                account.last_line = place;
            }
        }
        account.latest = Some(SentFollowUp {
            id,
            turn: (host.worker, number),
            events,
            success: None,
            is_acknowledged: false,
            may_repeat: false,
        });
        if is_marked {
            self.count("repeats");
        }
        if host.role == Role::Relay {
            self.count("follow-ups in terminals");
        }
    }

    pub fn turn_ended(&mut self, host: Label, end: &TurnEnd) {
        let account = self.of(host.card);
        let is_its_turn = |carried: &&mut SentFollowUp| {
            Some(carried.turn) == end.turn.map(|turn| (host.worker, turn))
        };
        match account.latest.as_mut().filter(is_its_turn) {
            Some(carried) if end.ending == Ending::Success => {
                carried.success = Some(end.serial);
                account.delivered.extend(carried.events.iter().cloned());
            }
            Some(carried) => carried.may_repeat = true,
            None => {}
        }
    }
}

pub fn notice_of(wait: WaitId) -> String {
    format!("notice {wait}")
}

/// A turn's own text. A fresh session that has not answered yet is told its task before it.
fn without_recap(text: &str) -> &str {
    text.split_once("</stib-resume>\n\n")
        .map_or(text, |(_, rest)| rest)
}

/// A follow-up's id, with its lines and its watch events.
fn read_follow_up(text: &str) -> Option<(u64, Vec<String>)> {
    let (id, body) = text
        .strip_prefix("<stib-follow-up id=\"")?
        .split_once('"')?;
    let (mut events, mut watch) = (Vec::new(), None);
    for line in body.lines() {
        if let Some(line) = line.strip_prefix("| line") {
            events.push(format!("line{line}"));
        } else if line.starts_with("! ") {
            events.extend(watch.map(notice_of));
        } else if line.ends_with(':') {
            let name = line.strip_suffix(&format!(" \"{ONE_NOTICE}\":"));
            let id = name.and_then(|name| name.rsplit(' ').next());
            watch = id.map(|id| WaitId(id.trim_start_matches("actions-").parse().unwrap()));
        }
    }
    assert!(events.len() <= FOLLOW_UP_EVENTS && text.len() <= FOLLOW_UP_BYTES);
    assert_eq!(BTreeSet::from_iter(&events).len(), events.len(), "{text}");
    Some((id.parse().unwrap(), events))
}
