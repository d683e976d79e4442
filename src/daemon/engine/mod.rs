//! Applies the rules to what is stored. Inputs and the time go in; each batch is one transaction;
//! what is to be done comes out once that is committed. It has no socket, process or clock, so a
//! simulation can drive it as the daemon does.

mod callers;
mod calls;
mod changes;
mod consequences;
mod feed;
mod places;
mod recovery;
mod set_aside;
mod transcripts;
mod upkeep;
mod views;
mod waiters;
pub mod waits;
mod workers;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use crate::api::calls::Call;
use crate::api::replies::Mode;
use crate::api::varlink::Claim;
use crate::api::workers::{Down, Up};
use crate::launch::Label;
use crate::model::agent::Entry;
use crate::model::card::host::Departure;
use crate::model::ids::{CardId, Ids, ProcessId, Uid, WorkerId};
use crate::model::limits::Limits;
use crate::model::refusal::Refusal;
use crate::model::time::{Moment, Now};
use crate::model::wait::schedule::Schedule;
use crate::store::{Store, StoreError};
use crate::sys::accounts::identity::Observation;
use consequences::Consequence;
use feed::{Feed, Item};
use waiters::Waiters;
use waits::pollers::{Pollers, Target};
use workers::Workers;
use workers::errands::Errands;

/// How long to leave the disk alone after it was full, or failed.
const DISK_PAUSE: Duration = Duration::from_secs(5);
/// Due cards are taken a few at a time, so that calls are answered in between.
const DUE_AT_ONCE: usize = 16;

/// One call, until it is answered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallId(pub u64);

/// What the kernel says about a caller, and what it says of itself.
#[derive(Debug, Clone)]
pub struct Peer {
    pub uid: Uid,
    pub ancestry: Option<Vec<ProcessId>>,
    pub claim: Claim,
}

#[derive(Debug)]
pub enum Input {
    Call(CallId, Peer, Call),
    Hangup(CallId),
    /// What root sees of a uid. The reply is the uid's generation.
    Account(CallId, Uid, Box<Observation>),
    Connected {
        worker: WorkerId,
        process: ProcessId,
        nonce_hash: String,
    },
    Said(WorkerId, Up),
    /// The worker and all that it started are gone.
    Gone(WorkerId, Departure),
    /// The deadline has come.
    Tick,
}

#[derive(Debug)]
#[allow(
    clippy::large_enum_variant,
    reason = "a batch has few outputs, and none is kept"
)]
pub enum Output {
    Reply(CallId, Result<Value, Refusal>),
    Launch(Label),
    /// Watch a worker that is said to be running already, and have it call again.
    Adopt(Label, ProcessId),
    /// Lost if the worker is not connected; it is told again when it connects.
    Send(WorkerId, Down),
    Dismiss(WorkerId),
}

pub type AccountCheck = Box<dyn Fn(Uid) -> Result<(), String> + Send>;

/// What the engine is told about the machine.
pub struct Surroundings {
    pub mode: Mode,
    pub user: Uid,
    pub boot: String,
    pub socket: PathBuf,
    /// Worker ids count up from here.
    pub random: u64,
    pub name_of: fn(Uid) -> String,
    pub uid_of: fn(&str) -> Option<Uid>,
    /// Whether the launcher can run things as an account, or else why not.
    pub can_run_as: AccountCheck,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// What a batch has come to, beside its writes.
#[derive(Default)]
struct Pending {
    outputs: Vec<Output>,
    transcripts: BTreeMap<CardId, Vec<Entry>>,
    saved: BTreeSet<CardId>,
    asked_for_entries: BTreeSet<CardId>,
    /// The cards whose transcripts are to go.
    deleted: Vec<CardId>,
    consequences: VecDeque<Consequence>,
    changed_targets: BTreeSet<Target>,
    feed: Vec<Item>,
    place_freed: bool,
}

pub struct Engine {
    store: Store,
    limits: Arc<Limits>,
    surroundings: Surroundings,
    started_at: Timestamp,
    now: Now,
    ids: Ids,
    schedule: Schedule,
    workers: Workers,
    waiters: Waiters,
    pollers: Pollers,
    errands: Errands,
    feed: Feed,
    pruned_at: Option<Moment>,
    summary_is_stale: bool,
    names: RefCell<BTreeMap<Uid, String>>,
    pending: Pending,
    /// The cards whose transcripts lack entries, and do not say so yet.
    transcript_gaps: BTreeSet<CardId>,
    next_due: Option<Moment>,
    holds_waits: Option<bool>,
    /// When to take up what is stored: at the start, and a while after the store has failed.
    resume_at: Option<Moment>,
    /// Set while the disk is full: when to look again.
    room_check_at: Option<Moment>,
}

impl Engine {
    pub fn new(
        store: Store,
        limits: Limits,
        surroundings: Surroundings,
        now: Now,
    ) -> Result<Self, StoreError> {
        let mut engine = Self {
            ids: Ids {
                stored: store.counters()?,
                last_worker: surroundings.random,
            },
            store,
            limits: Arc::new(limits),
            surroundings,
            started_at: now.wall,
            now,
            schedule: Schedule::default(),
            workers: Workers::default(),
            waiters: Waiters::default(),
            pollers: Pollers::default(),
            errands: Errands::default(),
            feed: Feed::new(now.wall),
            pruned_at: None,
            summary_is_stale: true,
            names: RefCell::default(),
            pending: Pending::default(),
            transcript_gaps: BTreeSet::new(),
            next_due: None,
            holds_waits: None,
            resume_at: Some(now.steady),
            room_check_at: Some(now.steady),
        };
        engine.name_removed_accounts()?;
        engine.recall()?;
        Ok(engine)
    }

    /// Gives the store back, as a crash would leave it.
    pub fn into_store(self) -> Store {
        self.store
    }

    /// When [`Input::Tick`] is next needed.
    pub fn deadline(&self) -> Option<Moment> {
        let timers = [
            self.next_due,
            self.schedule.deadline(),
            self.pollers.deadline(),
            self.errands.due,
            self.room_check_at,
        ];
        let timers = self.resume_at.or(timers.into_iter().flatten().min());
        timers.into_iter().chain(self.waiters.deadline()).min()
    }

    pub fn process(&mut self, batch: Vec<Input>, now: Now) -> Vec<Output> {
        self.now = now;
        let calls = batch.iter().filter_map(|input| match input {
            Input::Call(id, ..) | Input::Account(id, ..) => Some(*id),
            _ => None,
        });
        let calls: Vec<CallId> = calls.collect();
        let runs = self.runs_to_store(&batch);
        let speakers = self.cards_with_entries(&batch);
        if let Err(error) = self.transact(batch) {
            self.transcript_gaps.extend(speakers);
            self.start_over(&calls, runs, &error);
        }
        self.publish();
        std::mem::take(&mut self.pending).outputs
    }

    fn transact(&mut self, batch: Vec<Input>) -> Result<(), StoreError> {
        let counters = self.ids.stored.clone();
        self.store.begin()?;
        self.look_for_room();
        if self
            .resume_at
            .take_if(|at| *at <= self.now.steady)
            .is_some()
        {
            self.resume()?;
        }
        for input in batch {
            self.take(input)?;
            self.draw_consequences()?;
        }
        self.answer_overdue()?;
        if self.resume_at.is_none() {
            if self.next_due.is_some_and(|due| due <= self.now.steady) {
                for card in self.store.cards_due(self.now.steady, DUE_AT_ONCE)? {
                    self.attend(card)?;
                    self.draw_consequences()?;
                }
            }
            self.start_runs()?;
            self.draw_consequences()?;
            while self.start_deferred()? {
                self.draw_consequences()?;
            }
            self.sync_pollers()?;
            self.dispatch_notifications()?;
            self.prune()?;
            self.report_set_aside()?;
        }
        if self.ids.stored != counters {
            self.store.save_counters(&self.ids.stored)?;
        }
        if !self.pending.saved.is_empty() {
            self.next_due = self.store.next_due()?;
            self.mark_holds_waits()?;
            self.summary_is_stale = true;
        }
        self.store.commit()
    }

    fn take(&mut self, input: Input) -> Result<(), StoreError> {
        match input {
            Input::Call(id, peer, call) => match self.call(id, &peer, call) {
                Ok(Some(reply)) => self.output(Output::Reply(id, Ok(reply))),
                Ok(None) => {}
                Err(Fault::Refused(refusal)) => self.output(Output::Reply(id, Err(refusal))),
                Err(Fault::Store(error)) => return Err(error),
            },
            Input::Hangup(id) => {
                self.waiters.forget(id);
                self.feed.forget(id);
            }
            Input::Account(id, uid, observation) => {
                let generation = self.observe_account(uid, &observation)?;
                self.output(Output::Reply(id, Ok(generation.into())));
            }
            Input::Connected {
                worker,
                process,
                nonce_hash,
            } => self.worker_connected(worker, process, nonce_hash)?,
            Input::Said(worker, message) => self.worker_said(worker, message)?,
            Input::Gone(worker, departure) => self.worker_gone(worker, departure)?,
            Input::Tick => {}
        }
        Ok(())
    }

    /// Writes the batch's transcripts, and tells those who follow them.
    fn publish(&mut self) {
        let mut touched = std::mem::take(&mut self.pending.saved);
        touched.append(&mut self.pending.asked_for_entries);
        touched.extend(self.pending.transcripts.keys());
        self.write_transcripts();
        touched
            .into_iter()
            .for_each(|card| self.answer_followers(card));
        self.publish_feed();
    }

    fn output(&mut self, output: Output) {
        self.pending.outputs.push(output);
    }
}
