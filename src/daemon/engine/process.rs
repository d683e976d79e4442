//! Processing one batch: the inputs, then the work that is due, then the commit.

use std::time::Duration;

use super::calls::outcome::CallError;
use super::inputs::{CallId, Input, Output, Peer};
use super::state::Engine;
use crate::api::calls::Call;
use crate::model::ids::Uid;
use crate::model::text::count;
use crate::model::time::{DAY, Moment, Now};
use crate::model::wait::event::EMIT_MEMORY;
use crate::store::StoreError;

/// Due cards are taken a few at a time, so that calls are answered in between.
const DUE_CARDS_PER_BATCH: usize = 16;
/// The wall clock and the steady clock are not read at the same instant, so a smaller shift between
/// them does not count as the wall clock being set.
const MIN_CLOCK_STEP: Duration = Duration::from_secs(1);

impl Engine {
    /// When [`Input::Tick`] is next needed. A tick is also needed whenever the wall clock is set.
    pub fn deadline(&self) -> Option<Moment> {
        let timers = [
            self.unresumed.first().map(|_| self.now.steady),
            self.next_due,
            self.next_clock_time.map(|time| self.now.steady_at(time)),
            self.schedule.deadline(),
            self.watchers.deadline(),
            self.one_shot_tasks.deadline(),
            self.listeners.deadline(),
            self.disk.deadline(),
        ];
        let timers = self.resume_at.or(timers.into_iter().flatten().min());
        timers.into_iter().chain(self.held_calls.deadline()).min()
    }

    pub fn process(&mut self, inputs: Vec<Input>, now: Now) -> Vec<Output> {
        let was_set_back = now.steady_at(self.now.wall) - self.now.steady > MIN_CLOCK_STEP;
        self.now = now;
        let sent_once = self.inputs_sent_once(&inputs);
        if let Err(error) = self.transact(inputs, was_set_back) {
            self.recover_from_failed_batch(sent_once, &error);
        }
        self.publish();
        std::mem::take(&mut self.batch).outputs.0
    }

    fn transact(&mut self, inputs: Vec<Input>, was_clock_set_back: bool) -> Result<(), StoreError> {
        let (counters, now) = (self.ids.stored.clone(), self.now.steady);
        self.store.begin()?;
        self.batch.slot_freed |= self.disk.has_room_again(&self.store, now);
        let resumes = self.resume_at.take_if(|at| *at <= now).is_some();
        if resumes {
            self.resume()?;
        }
        if self.resume_at.is_none() {
            self.resume_more()?;
        }
        if resumes || was_clock_set_back {
            self.refresh_cards(self.store.cards_with_cron_set_after(self.now.wall)?)?;
        }
        for input in inputs {
            self.handle_input(input)?;
            self.apply_cross_card_effects()?;
        }
        if self.resume_at.is_none() {
            self.run_due_work()?;
        }
        self.answer_overdue()?;
        if self.ids.stored != counters {
            self.store.save_counters(&self.ids.stored)?;
        }
        if resumes || !self.batch.saved.is_empty() {
            self.next_due = self.store.next_due()?;
            self.next_clock_time = self.store.next_clock_time()?;
            self.disk.update_waits_marker(&self.store)?;
            self.is_summary_stale = true;
        }
        self.store.commit()
    }

    fn handle_input(&mut self, input: Input) -> Result<(), StoreError> {
        match input {
            Input::Call(id, peer, call) => self.handle_call(id, &peer, call)?,
            Input::Hangup(id) => {
                self.held_calls.forget(id);
                self.feed.forget(id);
            }
            Input::Account(id, uid, observation) => {
                let generation = self.observe_account(uid, &observation)?;
                self.batch.outputs.answer(id, generation);
            }
            Input::Connected {
                worker,
                process,
                nonce_hash,
            } => self.worker_connected(worker, process, nonce_hash)?,
            Input::Message(worker, message) => self.handle_worker_message(worker, message)?,
            Input::Gone(worker, worker_exit) => self.worker_gone(worker, worker_exit)?,
            Input::Tick => {}
        }
        Ok(())
    }

    /// Handles a call inside a savepoint, so that a call that is refused half-way changes nothing.
    fn handle_call(&mut self, id: CallId, peer: &Peer, call: Call) -> Result<(), StoreError> {
        let writes = !call.only_reads();
        let counters = self.ids.stored.clone();
        let changes_before = self.feed.unpublished_count();
        self.batch.call_changed_card = false;
        self.batch.dismissed_by_call.clear();
        if writes {
            self.store.begin_call()?;
        }
        let outcome = self.call(id, peer, call);
        let is_refused = outcome.is_err();
        match outcome {
            Ok(Some(reply)) => self.batch.outputs.0.push(Output::Reply(id, Ok(reply))),
            Ok(None) => {}
            Err(CallError::Store(error)) => return Err(error),
            // No handler should refuse after it has changed a card. The engine's memory cannot be
            // rolled back to the savepoint, so the whole batch fails.
            Err(CallError::Refused(refusal)) if self.batch.call_changed_card => {
                return Err(StoreError::RefusedTooLate(refusal.code()));
            }
            Err(CallError::Refused(refusal)) => {
                self.ids.stored = counters;
                self.feed.truncate_unpublished(changes_before);
                self.batch.outputs.refuse(id, refusal);
            }
        }
        match writes {
            true => self.store.end_call(!is_refused),
            false => Ok(()),
        }
    }

    fn run_due_work(&mut self) -> Result<(), StoreError> {
        let Now { steady, wall } = self.now;
        if self.next_due.is_some_and(|due| due <= steady) {
            self.refresh_cards(self.store.cards_due(steady, DUE_CARDS_PER_BATCH)?)?;
        }
        if self.next_clock_time.is_some_and(|time| time <= wall) {
            self.refresh_cards(
                self.store
                    .cards_with_clock_time_by(wall, DUE_CARDS_PER_BATCH)?,
            )?;
        }
        self.start_runs()?;
        self.apply_cross_card_effects()?;
        self.start_deferred()?;
        let watchers = self.watchers.start_due(&mut self.ids, steady);
        for worker in watchers
            .into_iter()
            .chain(self.jobs.start_due(&mut self.ids))
        {
            self.workers.launch(worker, &mut self.batch.outputs);
        }
        self.reconcile_listeners()?;
        for task in self
            .one_shot_tasks
            .start_due(&self.store, &mut self.ids, steady)?
        {
            self.workers.launch(task, &mut self.batch.outputs);
        }
        self.prune()?;
        self.report_set_aside()
    }

    /// Writes the batch's transcripts, and answers the calls that wait for new transcript entries
    /// or for the change feed.
    fn publish(&mut self) {
        let mut touched = std::mem::take(&mut self.batch.saved);
        touched.append(&mut self.batch.transcripts_requested);
        touched.extend(self.transcripts.write(&self.store, self.now.wall));
        for card in touched {
            self.answer_followers(card);
        }
        self.feed.publish(&self.store, &mut self.batch.outputs);
    }

    /// Deletes old emits, jobs, history and transcripts. Runs at startup and then at most daily, and never wakes
    /// the daemon by itself.
    fn prune(&mut self) -> Result<(), StoreError> {
        if self.pruned_at.is_some_and(|at| at + DAY > self.now.steady) {
            return Ok(());
        }
        self.pruned_at = Some(self.now.steady);
        let wall = self.now.wall;
        let ago = |span: Option<Duration>| wall.checked_sub(span?).ok();
        if let Some(before) = ago(Some(EMIT_MEMORY)) {
            self.store.prune_emits(before)?;
        }
        if let Some(before) = ago(self.limits.jobs.keep_logs) {
            self.store.prune_ended_jobs(before)?;
        }
        let Some(before) = ago(self.limits.retention.logs) else {
            return Ok(());
        };
        for card in self.store.transcripts_older_than(before) {
            if self.store.is_done(card)? {
                self.transcripts.delete(card);
            }
        }
        self.store.prune_history(before)
    }

    /// A one-line status with no personal data. `None` if nothing has changed since the last call.
    pub fn take_summary(&mut self) -> Option<String> {
        if !(std::mem::take(&mut self.is_summary_stale) | self.disk.take_change()) {
            return None;
        }
        let agents = self.workers.hosts().count();
        let disk = if self.disk.is_full() {
            "; the disk is nearly full"
        } else {
            ""
        };
        let waits = self.store.count_waits().ok()?;
        let set_aside = match self.store.set_aside_files(Uid::ROOT).len() {
            0 => String::new(),
            files => format!("; {} set aside", count(files, "file")),
        };
        Some(format!(
            "{} armed, {}{disk}{set_aside}",
            count(waits, "wait"),
            count(agents, "live agent")
        ))
    }
}
