//! Simulated workers. They keep to the workers' protocol, but fail and delay as much as it allows.

use std::collections::VecDeque;

use fastrand::Rng;
use stib::api::workers::{Down, Role, Up};
use stib::launch::Label;
use stib::model::agent::{Cause, Ending, HostOrder, Request, RequestKind, Snapshot, Task, TurnEnd};
use stib::model::delivery::notification::Receipt;
use stib::model::wait::exit::Exit;
use stib::model::wait::run::RunReport;

use crate::ledger::Ledger;
use crate::watchers::Watcher;

pub struct SimulatedWorker {
    pub label: Label,
    /// The present daemon has launched or adopted this worker.
    pub is_watched: bool,
    pub is_connected: bool,
    pub has_ever_connected: bool,
    pub is_dismissed: bool,
    pub orders: VecDeque<Down>,
    /// A runner's command, from its job until its report.
    pub command: Option<String>,
    pub agent: Agent,
    pub watcher: Watcher,
}

/// A host and its agent.
#[derive(Default)]
pub struct Agent {
    pub snapshot: Snapshot,
    /// The number of the current turn, if Stib started that turn.
    pub turn: Option<u64>,
    /// A turn that Stib sent while the agent was in a turn that it had started itself.
    next_turn: Option<u64>,
    serial: u64,
    /// The agent's background task never ends by itself.
    hangs: bool,
    pub has_unsent_snapshot: bool,
}

impl SimulatedWorker {
    pub fn new(label: Label) -> Self {
        Self {
            label,
            is_watched: true,
            is_connected: false,
            has_ever_connected: false,
            is_dismissed: false,
            orders: VecDeque::new(),
            command: None,
            agent: Agent::default(),
            watcher: Watcher::default(),
        }
    }

    pub fn has_work(&self) -> bool {
        let (agent, snapshot) = (&self.agent, &self.agent.snapshot);
        let has_task = !snapshot.background.is_empty() && !agent.hangs;
        let goes_on = snapshot.request.is_none() && (snapshot.busy || has_task);
        !self.orders.is_empty()
            || self.watcher.has_work()
            || goes_on
            || (agent.has_unsent_snapshot && self.is_connected)
    }

    /// Takes one step, and returns the worker's messages for the daemon.
    pub fn work(&mut self, random: &mut Rng, is_fault_free: bool, ledger: &mut Ledger) -> Vec<Up> {
        if matches!(self.label.role, Role::Watcher | Role::Poller) {
            self.orders
                .drain(..)
                .for_each(|order| self.watcher.handle_order(order));
            return self.watcher.work(random, is_fault_free);
        }
        let mut dice = || if is_fault_free { 99 } else { random.u8(..100) };
        match self.orders.pop_front() {
            Some(Down::Run(job)) => {
                self.command = Some(job.command);
                return vec![Up::Ran(run(dice(), dice(), ledger))];
            }

            Some(Down::OneShot(_)) => {
                let failure = (dice() < 20).then(|| "down".into());
                let reached = Default::default();
                return vec![Up::Notified(Receipt { reached, failure })];
            }
            Some(Down::Listen(order)) => {
                let button = order.appearance.asked.unwrap().brief.buttons.pop();
                return match dice() {
                    0..20 => vec![Up::Heard(button.map(|button| button.token))],
                    20..30 => vec![Up::Heard(Some("forged".into()))],
                    30..40 => vec![Up::Heard(None)],
                    _ => Vec::new(),
                };
            }
            Some(Down::Order(order)) => self.agent.handle_order(order, self.label, ledger),
            Some(_) => {}
            None if self.label.role == Role::Host => self.agent.advance(dice(), self.label, ledger),
            None => {}
        }
        let sends_snapshot =
            self.is_connected && std::mem::take(&mut self.agent.has_unsent_snapshot);
        Vec::from_iter(sends_snapshot.then(|| Up::Snapshot(self.agent.snapshot.clone())))
    }
}

fn run(outcome: u8, output: u8, ledger: &mut Ledger) -> RunReport {
    let lines = match output {
        0..2 => 130,
        2..50 => 1 + output % 3,
        _ => 0,
    };
    RunReport {
        lines: (0..lines).map(|_| ledger.name("line")).collect(),
        ..RunReport::without_output(Exit::Status(u8::from(outcome < 10)))
    }
}

impl Agent {
    fn handle_order(&mut self, order: HostOrder, host: Label, ledger: &mut Ledger) {
        let snapshot = &mut self.snapshot;
        match order {
            HostOrder::Turn { number, .. } if number <= snapshot.accepted => return,
            HostOrder::Turn { number, text, .. } => {
                assert_eq!(
                    self.turn.or(self.next_turn),
                    None,
                    "a busy agent got a turn"
                );
                ledger.turn_began(host, number, &text);
                match std::mem::replace(&mut snapshot.busy, true) {
                    true => self.next_turn = Some(number),
                    false => self.turn = Some(number),
                }
                snapshot.accepted = number;
                snapshot.conversation = Some(format!("talk {}", host.card));
            }
            HostOrder::Answer { request, .. } => {
                snapshot.request.take_if(|open| open.id == request);
            }
            HostOrder::Acknowledge { serial } => {
                return snapshot.ended.retain(|end| end.serial > serial);
            }
            HostOrder::AcknowledgeNews { .. } => return,
            HostOrder::Abandon { .. } => snapshot.background.tasks.clear(),
        }
        self.has_unsent_snapshot = true;
    }

    fn advance(&mut self, dice: u8, host: Label, ledger: &mut Ledger) {
        let snapshot = &mut self.snapshot;
        if snapshot.request.is_some() || (!snapshot.busy && self.hangs) {
            return;
        }
        if !snapshot.busy {
            // The background task is over, and the agent resumes by itself.
            snapshot.busy = snapshot.background.tasks.pop().is_some();
            self.has_unsent_snapshot |= snapshot.busy;
            return;
        }
        self.has_unsent_snapshot = true;
        let ending = match dice {
            0..8 => {
                snapshot.request = Some(Request {
                    id: ledger.name("request"),
                    kind: RequestKind::Approval,
                    text: "May I?".into(),
                    questions: Vec::new(),
                    always: None,
                });
                return ledger.may_exceed_slots(host.card);
            }
            8..22 => {
                self.hangs = dice < 11;
                let (id, description) = (ledger.name("task"), String::new());
                return snapshot.background.tasks = vec![Task { id, description }];
            }
            22..36 => Ending::Error("broken".into()),
            36..39 => Ending::Quota {
                reason: "spent".into(),
                resets_at: None,
            },
            39..42 => Ending::ContextFull("full".into()),
            42..47 => Ending::Outage {
                cause: [Cause::Overloaded, Cause::Login][usize::from(dice % 2)],
                reason: "down".into(),
            },
            _ => Ending::Success,
        };
        self.serial += 1;
        let end = TurnEnd {
            serial: self.serial,
            turn: std::mem::replace(&mut self.turn, self.next_turn.take()),
            ending,
            reply: "reply".into(),
        };
        ledger.turn_ended(host, &end);
        snapshot.ended.push(end);
        snapshot.busy = self.turn.is_some();
    }
}
