//! A wait of any kind, as the public interface shows it.

use jiff::Timestamp;
use serde_json::json;

use super::Views;
use crate::api::by_kind::RunView;
use crate::api::waits::{Armed, EmitView, FailingView, WaitDetail, WaitView};
use crate::model::card::Card;
use crate::model::text::count;
use crate::model::time::format_elapsed;
use crate::model::wait::card_group::CardGroupOptions;
use crate::model::wait::card_watch::CardWatchOptions;
use crate::model::wait::event::{EMIT_MEMORY, Emit};
use crate::model::wait::{Trigger, Wait};
use crate::store::StoreError;

impl Views<'_> {
    pub fn wait(&self, card: &Card, wait: &Wait) -> Result<WaitView, StoreError> {
        let (status, next_at) = match &wait.trigger {
            Trigger::Command(_) => {
                let view = self.monitor(card, wait);
                let (run, next_at) =
                    view.map_or((None, None), |view| (view.last_run, view.next_run_at));
                let words = |run: RunView| {
                    run.error
                        .unwrap_or_else(|| format!("success, {}", count(run.lines, "new line")))
                };
                (run.map(words).unwrap_or_default(), next_at)
            }
            Trigger::Card(watch) => {
                let state = self.store.state(watch.target)?;
                let state = state.map_or("deleted".into(), |state| state.to_string());
                let fires_at = watch.fires_at(&self.limits.watches);
                (
                    format!("card {} is {state}", watch.target),
                    fires_at.map(|at| self.now.wall_at(at)),
                )
            }
            Trigger::Timer(timer) => ("not yet".into(), Some(timer.next.wall_time(self.now))),
            Trigger::Cards(group) => (group.status(), None),
            Trigger::Event(_) => ("listening".into(), None),
            Trigger::Source(_) => match self.jobs.last_line(wait.id) {
                Some(line) => (self.job_status(wait, line), None),
                None => (self.store.source_progress(wait.id)?.summary, None),
            },
        };
        Ok(WaitView {
            id: wait.id,
            card: card.id,
            kind: wait.trigger.kind().into(),
            description: wait.description.clone(),
            condition: wait.trigger.condition(),
            created_at: wait.armed_at,
            expires_at: self.expires_at(wait),
            status,
            next_at,
            failing: wait.failing.as_ref().map(|failing| FailingView {
                since: failing.trouble.since,
                trouble: failing.trouble.text.clone(),
            }),
            paused: wait.paused,
            server: wait.is_server(),
            queued_events: card.outbox.events_of(wait.id),
        })
    }

    fn job_status(&self, wait: &Wait, last_line: &str) -> String {
        let state = if wait.is_server() {
            "serving"
        } else {
            "running"
        };
        let age = format_elapsed(self.now.steady - self.now.steady_at(wait.armed_at));
        let separator = if last_line.is_empty() { "" } else { ": " };
        format!("{state} {age}{separator}{last_line}")
    }

    /// The last emit in the past day that `wait` would have heard.
    fn last_emit(&self, card: &Card, wait: &Wait) -> Result<Option<EmitView>, StoreError> {
        let Some(event) = wait.event() else {
            return Ok(None);
        };
        let since = self.now.wall.checked_sub(EMIT_MEMORY).unwrap_or_default();
        let emits = self.store.emits_since(card.project, &event.name, since)?;
        let last = emits.into_iter().find(|emit| card.hears(emit));
        Ok(last.map(
            |Emit {
                 at, sender, text, ..
             }| EmitView { at, sender, text },
        ))
    }

    pub fn wait_detail(&self, card: &Card, wait: &Wait) -> Result<WaitDetail, StoreError> {
        let (options, directory) = match &wait.trigger {
            Trigger::Command(monitor) => (json!(monitor.options), Some(monitor.directory.clone())),
            Trigger::Card(watch) => (
                json!(CardWatchOptions {
                    target: watch.target.to_string(),
                    until: watch.until
                }),
                None,
            ),
            Trigger::Cards(group) => {
                let targets = group.cards().map(|card| card.to_string()).collect();
                (
                    json!(CardGroupOptions {
                        targets,
                        until: group.until
                    }),
                    None,
                )
            }
            Trigger::Timer(timer) => (json!(timer.options()), None),
            Trigger::Event(event) => (json!(event), None),
            Trigger::Source(source) => (source.plan.spec.clone(), Some(source.directory.clone())),
        };
        Ok(WaitDetail {
            wait: self.wait(card, wait)?,
            options,
            directory,
        })
    }

    /// The reply to `ArmWait`. If the wait has already ended, it is shown as it was armed.
    pub fn armed(
        &self,
        card: &Card,
        wait: &Wait,
        existing: bool,
        holds: Option<String>,
    ) -> Result<Armed, StoreError> {
        let current = card.waits.get(wait.id);
        Ok(Armed {
            wait: self.wait(card, current.unwrap_or(wait))?,
            armed: current.is_some(),
            existing,
            holds,
            same_as: card.waits.same_subject_as(wait).filter(|_| !existing),
            last_emit: self.last_emit(card, wait)?.filter(|_| !existing),
        })
    }

    pub(super) fn expires_at(&self, wait: &Wait) -> Option<Timestamp> {
        wait.expiry.map(|expiry| self.now.wall_at(expiry.at))
    }
}
