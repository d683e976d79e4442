//! The rules for checks, mergeability, the merge queue and pushes.

use std::collections::BTreeSet;

use super::Context;
use super::memory::{Key, Memory, Once, Standing};
use super::news::{Event, News, Notice};
use crate::sources::github::actions::runs::State;
use crate::sources::github::pulls::checks::Check;
use crate::sources::github::pulls::snapshot::{MergeState, Snapshot};

/// The most failures of one head that are looked at. Twice as many are remembered.
pub const MAX_FAILURES: usize = 1000;
const MAX_MISSING: usize = 200;

pub struct HeadRules<'m, 'a> {
    memory: &'m mut Memory,
    snapshot: &'a Snapshot,
    context: &'m Context<'m>,
}

impl<'m, 'a> HeadRules<'m, 'a> {
    pub fn new(memory: &'m mut Memory, snapshot: &'a Snapshot, context: &'m Context<'m>) -> Self {
        Self {
            memory,
            snapshot,
            context,
        }
    }

    /// Remembers all that the status at arming shows.
    pub fn take_as_told(&mut self) {
        self.remember_failures(&self.untold_failures());
        self.conflict();
        let is_overdue = self.are_absent_checks_overdue();
        self.behind(is_overdue);
        if self.note_readiness(is_overdue).is_some() {
            self.memory.head.told.insert(Once::ReadyAtArming);
        }
    }

    pub fn checks_failed(&mut self) -> Option<Event<'a>> {
        self.forget_failures_run_again();
        let (checks, settings, untold) = (
            &self.snapshot.checks,
            self.context.settings,
            self.untold_failures(),
        );
        if untold.is_empty() && !checks.is_complete && checks.list.is_empty() {
            return None;
        }
        let lasted = self
            .memory
            .head
            .failing_since
            .note(!untold.is_empty(), self.context.now)?;
        // The run that has cancelled another can show up a moment after it.
        let may_be_replaced = untold.iter().all(|check| check.state == State::Cancelled)
            && lasted < settings.busy_interval;
        if may_be_replaced || (checks.are_running() && lasted < settings.gather_failures) {
            return None;
        }
        self.remember_failures(&untold);
        self.memory.head.failing_since = Default::default();
        Some(Event::ChecksFailed(untold))
    }

    /// Adds the events that come after feedback, in their order.
    pub fn after_feedback(&mut self, news: &mut News<'a>) {
        let conflict = self.conflict();
        let is_overdue = self.are_absent_checks_overdue();
        let events = [
            conflict,
            self.behind(is_overdue),
            self.check_missing(is_overdue),
            self.dequeued(),
            self.pushed(),
            self.ready(is_overdue),
        ];
        news.events.extend(events.into_iter().flatten());
        let gated = self.snapshot.checks.awaiting_approval().next();
        news.notices.extend(
            gated
                .filter(|_| self.is_first(Once::AwaitsApproval))
                .map(Notice::AwaitsApproval),
        );
    }

    fn is_first(&mut self, once: Once) -> bool {
        self.memory.head.told.insert(once)
    }

    fn untold_failures(&self) -> Vec<&'a Check> {
        let failures = self
            .snapshot
            .checks
            .failures()
            .into_iter()
            .take(MAX_FAILURES);
        failures
            .filter(|check| !self.memory.head.failures_told.contains(&failure_key(check)))
            .collect()
    }

    fn remember_failures(&mut self, failures: &[&Check]) {
        let told = &mut self.memory.head.failures_told;
        told.extend(failures.iter().map(|check| failure_key(check)));
        told.drain(..told.len().saturating_sub(2 * MAX_FAILURES));
    }

    /// A status that goes back to pending may fail again in the very same words.
    fn forget_failures_run_again(&mut self) {
        let list = self.snapshot.checks.list.iter();
        let pending = list.filter(|check| {
            check.run().is_none() && !matches!(check.state, State::Failed | State::Cancelled)
        });
        let identities: BTreeSet<Key> = pending.map(|check| Key::of(&check.identity())).collect();
        self.memory
            .head
            .failures_told
            .retain(|(identity, _)| !identities.contains(identity));
    }

    fn conflict(&mut self) -> Option<Event<'a>> {
        let has_conflict = self.snapshot.has_conflict?;
        let was_told = std::mem::replace(&mut self.memory.is_conflict_told, has_conflict);
        (has_conflict && !was_told).then_some(Event::Conflict)
    }

    /// Whether the checks that have reported have been over for so long that no others will come. That
    /// time does not run during a conflict, which keeps workflows from starting.
    fn are_absent_checks_overdue(&mut self) -> bool {
        let checks = &self.snapshot.checks;
        if !checks.is_complete || self.snapshot.is_trailing {
            return false;
        }
        let is_over = checks
            .list
            .iter()
            .all(|check| check.state.is_over() && check.state != State::NeedsApproval);
        let lasted = self
            .memory
            .head
            .checks_over_since
            .note(is_over && !self.memory.is_conflict_told, self.context.now);
        lasted.is_some_and(|lasted| lasted >= self.context.settings.missing_check_after)
    }

    /// Whether only GitHub's merge state can still stand in the way of a merge.
    fn has_passed_all(&self, is_overdue: bool) -> bool {
        let Snapshot {
            checks,
            missing_checks,
            ..
        } = self.snapshot;
        // Just after a push, a head has no checks and can read as clean.
        let expects_first_check = checks.list.is_empty()
            && (self.memory.has_had_checks || self.snapshot.has_checks_nearby);
        checks.have_passed()
            && (is_overdue || (missing_checks.is_empty() && !expects_first_check))
            && self.snapshot.is_reviewed()
            && !self.snapshot.is_draft
    }

    fn behind(&mut self, is_overdue: bool) -> Option<Event<'a>> {
        let Snapshot {
            merge_state,
            is_queued,
            missing_checks,
            ..
        } = self.snapshot;
        let is_only_behind = *merge_state == MergeState::Behind
            && !is_queued
            && missing_checks.is_empty()
            && self.has_passed_all(is_overdue);
        (is_only_behind && self.is_first(Once::Behind)).then_some(Event::Behind)
    }

    fn check_missing(&mut self, is_overdue: bool) -> Option<Event<'a>> {
        // A required status may be on GitHub's test merge commit, which is not read.
        if !is_overdue || self.snapshot.merge_state == MergeState::Clean {
            return None;
        }
        let told = &mut self.memory.head.missing_told;
        let names = self.snapshot.missing_checks.iter().map(String::as_str);
        let untold: Vec<&str> = names
            .filter(|name| told.len() < MAX_MISSING && told.insert(Key::of(name)))
            .collect();
        (!untold.is_empty()).then_some(Event::CheckMissing(untold))
    }

    fn dequeued(&mut self) -> Option<Event<'a>> {
        let Memory {
            seen,
            removal_since,
            ..
        } = self.memory;
        let untold = self.snapshot.removal.as_ref().filter(|removal| {
            seen.get(&removal.id).is_none()
                && !seen.is_old(removal.at)
                && !removal.reason.eq_ignore_ascii_case("merged")
        });
        let (lasted, removal) = removal_since
            .note(untold.is_some(), self.context.now)
            .zip(untold)?;
        // A merge may show a moment after the removal that it causes.
        if removal.may_be_the_merge() && lasted < self.context.settings.busy_interval {
            return None;
        }
        seen.insert(&removal.id, "", removal.at, Standing::Told);
        *removal_since = Default::default();
        Some(Event::Dequeued(removal))
    }

    fn pushed(&mut self) -> Option<Event<'a>> {
        let other = self
            .snapshot
            .pusher
            .as_ref()
            .filter(|pusher| !pusher.is_own)?;
        self.is_first(Once::Pushed).then_some(Event::Pushed(other))
    }

    /// For how long each poll has found the head ready, if this one does.
    fn note_readiness(&mut self, is_overdue: bool) -> Option<std::time::Duration> {
        let can_merge = match self.snapshot.merge_state {
            MergeState::Clean => true,
            MergeState::Unstable => self.snapshot.checks.has_replaced_failure,
            MergeState::Behind | MergeState::Dirty | MergeState::Blocked | MergeState::Unknown => {
                false
            }
        };
        let is_ready = can_merge
            && !self.snapshot.has_failed_in_queue()
            && self.snapshot.has_conflict == Some(false)
            && self.has_passed_all(is_overdue);
        self.memory
            .head
            .ready_since
            .note(is_ready, self.context.now)
    }

    fn ready(&mut self, is_overdue: bool) -> Option<Event<'a>> {
        let lasted = self.note_readiness(is_overdue);
        if self.snapshot.checks.are_running() {
            self.memory.head.told.remove(&Once::ReadyAtArming);
        }
        // Two polls count only if they are apart, which those before and after a restart need not be.
        lasted.filter(|lasted| *lasted >= self.context.settings.busy_interval)?;
        let was_shown = self.memory.head.told.remove(&Once::ReadyAtArming);
        (self.is_first(Once::Ready) && !was_shown).then_some(Event::Ready)
    }
}

fn failure_key(check: &Check) -> (Key, Key) {
    (Key::of(&check.identity()), Key::of(&check.result()))
}
