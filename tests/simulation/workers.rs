//! Simulated workers. They keep to the workers' protocol, but fail and delay as much as it allows.

use std::collections::VecDeque;

use fastrand::Rng;
use stib::api::workers::{Down, Role, Up};
use stib::launch::Label;
use stib::model::delivery::notification::Receipt;
use stib::model::wait::exit::Exit;
use stib::model::wait::run::RunReport;

use crate::agents::Agent;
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
        !self.orders.is_empty()
            || (self.watcher.has_work() && self.is_connected)
            || self.agent.goes_on(self.label.role)
            || (self.agent.has_unsent_snapshot && self.is_connected)
    }

    /// A worker that outlives the daemon repeats, to each that it calls, what is not acknowledged.
    pub fn connect(&mut self) {
        (self.is_connected, self.has_ever_connected) = (true, true);
        self.agent.has_unsent_snapshot = matches!(self.label.role, Role::Host | Role::Relay);
        self.watcher.reconnect();
    }

    /// Takes one step, and returns the worker's messages for the daemon.
    pub fn work(&mut self, random: &mut Rng, is_fault_free: bool, ledger: &mut Ledger) -> Vec<Up> {
        if matches!(self.label.role, Role::Watcher | Role::Poller | Role::Job) {
            for order in self.orders.drain(..) {
                self.watcher.handle_order(order, ledger);
            }
            let said = self.watcher.work(random, is_fault_free, ledger);
            return said.into_iter().filter(|_| self.is_connected).collect();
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
            None if self.label.role == Role::Relay => {
                self.agent.advance_in_terminal(dice(), self.label, ledger)
            }
            None => {}
        }
        match self.is_connected {
            true => self.agent.take_messages(),
            false => Vec::new(),
        }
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
