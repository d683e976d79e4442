//! A machine: its clocks, the daemon's engine, and what carries inputs to it and outputs from it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use jiff::tz::TimeZone;
use rusqlite::Connection;
use serde_json::Value;
use stib::api::calls::Call;
use stib::api::replies::Mode;
use stib::api::workers::{Down, Role, Up};
use stib::daemon::engine::{CallId, Engine, Input, MachineInfo, Output, Peer};
use stib::model::card::progress::host::WorkerExit;
use stib::model::ids::{CardId, ProcessId, Uid, WorkerId};
use stib::model::limits::Limits;
use stib::model::time::{Moment, Now};
use stib::store::Store;

use crate::ledger::Ledger;
use crate::workers::SimulatedWorker;

const MINUTE: i64 = 60_000;
/// How long the engine leaves the store alone after a failed commit.
const RECOVERY_TIME: i64 = 5000;

/// While `faults` has a row, any change to a card or to a source's progress adds a row that breaks a
/// deferred constraint. So the transaction runs to its end, and its commit fails.
const FAULT_TABLES: &str = "
    CREATE TABLE faults (id INTEGER PRIMARY KEY);
    CREATE TABLE broken (card INTEGER REFERENCES cards DEFERRABLE INITIALLY DEFERRED);
    CREATE TRIGGER on_card AFTER UPDATE ON cards BEGIN INSERT INTO broken SELECT 0 FROM faults; END;
    CREATE TRIGGER on_progress AFTER INSERT ON source_progress BEGIN INSERT INTO broken SELECT 0 FROM faults; END;
";

pub struct Machine {
    pub random: Rng,
    pub ledger: Ledger,
    pub is_fault_free: bool,
    pub limits: Limits,
    pub workers: BTreeMap<WorkerId, SimulatedWorker>,
    pub unanswered: BTreeSet<CallId>,
    /// The engine, or else the store as the daemon left it.
    daemon: Option<Result<Engine, Store>>,
    /// The inputs that have reached the daemon, and are not yet committed.
    inbox: Vec<Input>,
    steady: i64,
    /// How far the wall clock has been stepped since the daemon started.
    stepped: i64,
    boots: u32,
    pub last_call: u64,
    is_traced: bool,
    /// A second connection to the store, for making commits fail.
    database: Connection,
    fails_next_commit: bool,
    failed_at: Option<i64>,
}

impl Machine {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut limits = Limits::default();
        limits.monitors.concurrent = 2;
        limits.monitors.warm_runners = random.usize(..4);
        limits.monitors.backlog_events = 150;
        limits.watches.background_ceiling = Some(Duration::from_secs(120));
        limits.delivery.window = Duration::from_secs(random.u64(..=10));
        limits.delivery.retry_pause = Duration::from_secs(2);
        limits.delivery.max_failures = random.usize(1..=3);
        limits.delivery.wakes_per_hour = [2, 4, 60][random.usize(..3)];
        limits.agents.total = random.usize(1..=4);
        limits.agents.quota_pause = Duration::from_secs(30);
        // Two tests may run the same seed at once.
        let address = format!(
            "file:{seed}-{:?}?mode=memory&cache=shared",
            std::thread::current().id()
        );
        let [own, database] = [(); 2].map(|()| Connection::open(&address).unwrap());
        let store = Store::on_connection(own).unwrap();
        database.execute_batch(FAULT_TABLES).unwrap();
        let mut machine = Self {
            database,
            fails_next_commit: false,
            failed_at: None,
            random,
            ledger: Ledger::new(&limits),
            is_fault_free: false,
            limits,
            workers: BTreeMap::new(),
            unanswered: BTreeSet::new(),
            daemon: Some(Err(store)),
            inbox: Vec::new(),
            steady: 1_800_000_000_000,
            stepped: 0,
            boots: 0,
            last_call: 0,
            is_traced: std::env::var_os("TRACE").is_some(),
        };
        machine.start_daemon();
        machine
    }

    pub fn now(&self) -> Now {
        Now {
            steady: Moment(self.steady),
            wall: jiff::Timestamp::from_millisecond(self.steady + self.stepped).unwrap(),
        }
    }

    pub fn deadline(&self) -> Option<Moment> {
        self.daemon.as_ref()?.as_ref().ok()?.deadline()
    }

    fn is_up(&self) -> bool {
        matches!(self.daemon, Some(Ok(_)))
    }

    pub fn is_recovering(&self) -> bool {
        self.failed_at
            .is_some_and(|at| self.steady < at + RECOVERY_TIME)
    }

    pub fn maybe_fail_next_commit(&mut self) {
        self.fails_next_commit = !self.is_fault_free && self.is_up() && self.random.u8(..20) == 0;
    }

    pub fn time_out_updates(&mut self) {
        self.workers
            .values_mut()
            .for_each(|worker| worker.watcher.time_out());
    }

    fn reload(&mut self) {
        self.limits.monitors.warm_runners = self.random.usize(..4);
        self.limits.monitors.backlog_events = self.random.usize(100..200);
        self.limits.delivery.window = Duration::from_secs(self.random.u64(..=10));
        self.limits.delivery.outage_notice = Duration::from_secs(self.random.u64(..=900));
        if let Some(Ok(engine)) = &mut self.daemon {
            engine.reload(self.limits.clone(), Box::new(|_| Ok(())));
            self.commit(vec![Input::Tick]);
        }
    }

    pub fn start_daemon(&mut self) {
        let Some(Err(store)) = self.daemon.take_if(|daemon| daemon.is_err()) else {
            return;
        };
        if self.stepped != 0 {
            self.steady += std::mem::take(&mut self.stepped);
            self.ledger.forget_wakes(None);
        }
        let machine = MachineInfo {
            mode: Mode::System,
            user: Uid(900),
            boot: self.boots.to_string(),
            socket: "/run/stib/stibd.sock".into(),
            random: self.random.u64(..),
            name_of: |uid| uid.to_string(),
            uid_of: |_| None,
            can_run_as: Box::new(|_| Ok(())),
            time_zones: |_| TimeZone::UTC,
            plan_source: stib::sources::plan,
        };
        let engine = Engine::new(store, self.limits.clone(), machine, self.now());
        self.daemon = Some(Ok(engine.unwrap()));
        self.commit(Vec::new());
    }

    fn crash(&mut self) {
        self.trace("crash");
        if let Some(Ok(engine)) = self.daemon.take_if(|daemon| daemon.is_ok()) {
            self.daemon = Some(Err(engine.into_store()));
        }
        self.inbox.clear();
        self.unanswered.clear();
        self.workers
            .retain(|_, worker| worker.label.role.outlives_daemon());
        for worker in self.workers.values_mut() {
            (worker.is_watched, worker.is_connected) = (false, false);
            worker.orders.truncate(self.random.usize(..3));
        }
    }

    /// Causes a random crash, reboot, suspend, clock step, reload, worker exit or disconnection.
    pub fn inject_fault(&mut self) {
        let victim = self.random.choice(self.workers.keys()).copied();
        match (self.random.u8(..12), victim) {
            (0..3, _) => self.crash(),
            (3, _) => {
                self.crash();
                self.boots += 1;
                for worker_id in std::mem::take(&mut self.workers).into_keys() {
                    self.ledger.host_gone(worker_id);
                }
            }
            // A suspend: nothing runs meanwhile.
            (4, _) => self.steady += self.random.i64(0..3 * 24 * 60) * MINUTE,
            (5, _) => {
                self.stepped += self.random.i64(-1500..=1500) * MINUTE;
                self.commit(vec![Input::Tick]);
            }
            (10.., _) => self.reload(),
            (6..8, Some(victim)) => self.end_worker(victim),
            (_, Some(victim)) => {
                let worker = self.workers.get_mut(&victim).unwrap();
                if worker.label.role.outlives_daemon() {
                    worker.is_connected = false;
                    worker.orders.clear();
                }
            }
            (_, None) => {}
        }
    }

    fn end_worker(&mut self, worker_id: WorkerId) {
        self.trace(("gone", worker_id));
        let worker = self.workers.remove(&worker_id).unwrap();
        self.ledger.host_gone(worker_id);
        let worker_exit = match worker.has_ever_connected {
            true => WorkerExit::Exited,
            false => WorkerExit::NeverStarted("killed".into()),
        };
        self.inbox.extend(
            worker
                .is_watched
                .then_some(Input::Gone(worker_id, worker_exit)),
        );
    }

    /// Lets time pass, with a tick at each deadline. Workers are slow meanwhile.
    pub fn advance_time(&mut self, span: i64) {
        let end = self.steady + span;
        while let Some(deadline) = self.deadline().filter(|deadline| deadline.0 <= end) {
            self.tick_at(deadline);
        }
        self.steady = end;
        self.time_out_updates();
        self.start_daemon();
    }

    pub fn tick_at(&mut self, deadline: Moment) {
        self.steady = self.steady.max(deadline.0);
        self.maybe_fail_next_commit();
        self.commit(vec![Input::Tick]);
        self.ledger.count_tick(self.steady);
    }

    /// Runs one step of a random worker. Returns whether there was anything to do.
    pub fn work(&mut self) -> bool {
        let is_up = self.is_up();
        let can_act = |worker: &&SimulatedWorker| {
            worker.has_work() || worker.is_dismissed || (is_up && !worker.is_connected)
        };
        let able: Vec<WorkerId> = self
            .workers
            .values()
            .filter(can_act)
            .map(|worker| worker.label.worker)
            .collect();
        let chosen = self.random.choice(able);
        chosen.inspect(|worker_id| self.step(*worker_id));
        let has_input = !self.inbox.is_empty();
        if has_input && (self.is_fault_free || self.random.u8(..4) > 0) {
            self.maybe_fail_next_commit();
            self.commit(Vec::new());
        }
        chosen.is_some() || has_input
    }

    fn step(&mut self, worker_id: WorkerId) {
        let is_up = self.is_up();
        let worker = self.workers.get_mut(&worker_id).unwrap();
        if worker.is_dismissed && (!worker.has_work() || self.random.bool()) {
            return self.end_worker(worker_id);
        }
        if is_up && !worker.is_connected && !worker.is_dismissed {
            if !worker.is_watched {
                self.ledger.dismissed(worker.label, worker.agent.turn);
                return self.end_worker(worker_id);
            }
            worker.connect();
            return self.inbox.push(Input::Connected {
                worker: worker_id,
                process: process_of(worker_id),
                nonce_hash: String::new(),
            });
        }
        let (card, is_dismissed) = (worker.label.card, worker.is_dismissed);
        let said = worker.work(&mut self.random, self.is_fault_free, &mut self.ledger);
        let command = worker.command.take();
        for message in said {
            if let Up::Update(update) = &message {
                self.ledger.update_sent(worker_id, update);
            }
            let copies = match self.random.u8(..20) {
                _ if self.is_fault_free => 1,
                0 if matches!(message, Up::Ran(_) | Up::Update(_)) => 0,
                1 => 2,
                _ => 1,
            };
            let inputs = (0..copies).map(|_| Input::Message(worker_id, message.clone()));
            let Up::Ran(report) = &message else {
                self.inbox.extend(inputs);
                continue;
            };
            if copies == 0 {
                continue;
            }
            // A look just before, in the same transaction, shows whether its lines are taken.
            let card_name = Some(card.to_string());
            let (look, call) = self.input(person(Uid::ROOT), Call::ListWaits { card: card_name });
            self.maybe_fail_next_commit();
            let waits = self
                .commit([call].into_iter().chain(inputs).collect())
                .remove(&look);
            if waits == Some(None) {
                self.ledger
                    .of(card)
                    .held_up_lines
                    .extend(report.lines.clone());
            }
            if let Some(Some(waits)) = waits.filter(|_| !is_dismissed) {
                self.ledger
                    .ran(card, command.as_deref().unwrap(), waits, &report.lines);
            }
        }
    }

    fn input(&mut self, peer: Peer, call: Call) -> (CallId, Input) {
        self.last_call += 1;
        let id = CallId(self.last_call);
        self.unanswered.insert(id);
        (id, Input::Call(id, peer, call))
    }

    /// A card whose agent is in a turn, and that agent as a caller.
    pub fn busy_agent(&mut self) -> Option<(CardId, Peer)> {
        let is_busy = |worker: &&SimulatedWorker| {
            worker.label.role == Role::Host && worker.is_connected && worker.agent.snapshot.busy
        };
        let busy = self.workers.values().filter(is_busy);
        let host = self.random.choice(Vec::from_iter(busy))?.label;
        let ancestry = Some(vec![process_of(host.worker)]);
        Some((
            host.card,
            Peer {
                ancestry,
                ..person(host.owner)
            },
        ))
    }

    pub fn call(&mut self, uid: Uid, calls: Vec<Call>) -> Vec<Option<Value>> {
        self.call_as(person(uid), calls)
    }

    /// Makes calls in one batch. Each gives `None` if it is refused, and null if its reply is to come.
    pub fn call_as(&mut self, peer: Peer, calls: Vec<Call>) -> Vec<Option<Value>> {
        while !self.is_up() {
            self.start_daemon();
        }
        let (ids, inputs): (Vec<_>, Vec<_>) = calls
            .into_iter()
            .map(|call| self.input(peer.clone(), call))
            .unzip();
        let mut replies = self.commit(inputs);
        ids.iter()
            .map(|id| replies.remove(id).unwrap_or(Some(Value::Null)))
            .collect()
    }

    /// Commits a batch, and performs its outputs, unless the daemon dies among them.
    pub fn commit(&mut self, more: Vec<Input>) -> BTreeMap<CallId, Option<Value>> {
        let (now, mut replies) = (self.now(), BTreeMap::new());
        let mut batch = std::mem::take(&mut self.inbox);
        batch.extend(more);
        let may_fail = std::mem::take(&mut self.fails_next_commit);
        self.trace((now.steady, may_fail, &batch));
        let Some(Ok(engine)) = &mut self.daemon else {
            return replies;
        };
        if may_fail {
            self.database
                .execute_batch("INSERT INTO faults VALUES (1)")
                .unwrap();
        }
        let outputs = engine.process(batch, now);
        if may_fail {
            self.database.execute_batch("DELETE FROM faults").unwrap();
            if engine.deadline() == Some(Moment(self.steady + RECOVERY_TIME)) {
                self.ledger.count("failed commits");
            }
            self.failed_at = Some(self.steady);
        }
        self.trace(&outputs);
        let dies = !self.is_fault_free && !outputs.is_empty() && self.random.u8(..60) == 0;
        let performed = if dies {
            self.random.usize(..outputs.len())
        } else {
            outputs.len()
        };
        for (index, output) in outputs.into_iter().enumerate() {
            self.ledger.decided(&output, &self.workers, now.steady);
            match output {
                Output::Reply(call, reply) => {
                    self.unanswered.remove(&call);
                    let code = reply.as_ref().err().map(|refusal| refusal.code());
                    assert!(
                        code != Some("STORAGE_FAILED") || self.is_recovering(),
                        "{reply:?}"
                    );
                    reply.iter().for_each(|reply| self.ledger.replied(reply));
                    if code == Some("JOB_START_FAILED") {
                        self.ledger.job_refused(call);
                    }
                    replies.insert(call, reply.ok());
                }
                output if index < performed => self.perform(output),
                _ => {}
            }
        }
        let is_running = |worker: &&SimulatedWorker| {
            !worker.is_dismissed && matches!(worker.orders.front(), Some(Down::Run(_)))
        };
        let running = self.workers.values().filter(is_running);
        let owners: Vec<Uid> = running.map(|worker| worker.label.owner).collect();
        let commands_of = |person| owners.iter().filter(|owner| *owner == person).count();
        assert!(
            owners.iter().map(commands_of).max() <= Some(self.limits.monitors.concurrent),
            "too many commands run"
        );
        if dies {
            self.crash();
        }
        replies
    }

    fn perform(&mut self, output: Output) {
        match output {
            Output::Launch(label) => drop(
                self.workers
                    .insert(label.worker, SimulatedWorker::new(label)),
            ),
            Output::Adopt(label, _) => match self.workers.get_mut(&label.worker) {
                // A host that is connected has to call again, and so repeats where it stands.
                Some(worker) => (worker.is_watched, worker.is_connected) = (true, false),
                None => self
                    .inbox
                    .push(Input::Gone(label.worker, WorkerExit::Vanished)),
            },
            Output::Send(worker_id, message) => {
                if let Some(worker) = self
                    .workers
                    .get_mut(&worker_id)
                    .filter(|worker| worker.is_connected)
                {
                    worker.orders.push_back(message);
                }
            }
            Output::Dismiss(worker_id) => {
                if let Some(worker) = self.workers.get_mut(&worker_id) {
                    worker.is_dismissed = true;
                }
            }
            Output::Reply(..) => {}
        }
    }

    fn trace(&self, what: impl std::fmt::Debug) {
        if self.is_traced {
            println!("{what:?}");
        }
    }
}

fn person(uid: Uid) -> Peer {
    Peer {
        uid,
        ancestry: Some(Vec::new()),
        claim: Default::default(),
    }
}

fn process_of(worker_id: WorkerId) -> ProcessId {
    ProcessId {
        pid: 2,
        start_ticks: worker_id.0,
    }
}
