//! Handles the calls `WatchActions`, `ActionsStatus` and `StopActions`, and stores the final
//! ("settled") record of each GitHub Actions watch that ends.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::api::by_kind::{ActionsList, ActionsSpec, ActionsView};
use crate::daemon::engine::calls::outcome::{Reply, reply};
use crate::daemon::engine::inputs::CallId;
use crate::daemon::engine::state::Engine;
use crate::model::access::Caller;
use crate::model::card::Card;
use crate::model::card::waits::Arming;
use crate::model::ids::WaitId;
use crate::model::refusal::Refusal;
use crate::model::wait::family::Family;
use crate::model::wait::source::SourceProgress;
use crate::model::wait::{Wait, WaitEnd};
use crate::store::StoreError;

const STOPPED: &str = "the watch was stopped";

fn parse_watch_id(typed: &str) -> Result<WaitId, Refusal> {
    let advice = "a watch's id is like actions-7. `stib actions status` shows them";
    WaitId::parse(typed).ok_or_else(|| Refusal::Invalid(advice.into()))
}

impl Engine {
    pub(crate) fn watch_actions(
        &mut self,
        caller: Caller,
        card: Option<&str>,
        spec: ActionsSpec,
    ) -> Reply {
        let (arming, card) = self.arm(caller, card, spec.into(), false)?;
        let existing = matches!(arming, Arming::Existing(_));
        let wait = arming.into_wait();
        // A watch that shares a poller starts with the status of the poller's oldest watch, so
        // that it has one to show before the next poll.
        if !existing && let Some(oldest) = self.watchers.oldest_sharing_watcher(wait.id) {
            let progress = SourceProgress {
                seq: 0,
                checkpoint: Value::Null,
                ..self.store.source_progress(oldest)?
            };
            self.store.save_source_progress(wait.id, &progress)?;
        }
        reply(json!({"watch": self.views().actions_watch(&card, &wait)?, "existing": existing}))
    }

    pub(crate) fn actions_status(
        &self,
        caller: Caller,
        card: Option<&str>,
        id: Option<&str>,
    ) -> Reply {
        let (access, id) = (self.access(caller), id.map(parse_watch_id).transpose()?);
        let card = match id {
            Some(id) => access.card_with(card, Family::Actions, id)?.card,
            None => access.visible_card(card)?,
        };
        let mut list = ActionsList {
            active: Vec::new(),
            settled: self.store.settled_actions(card.id, id)?,
        };
        if let Some(id) = id.filter(|_| list.settled.is_empty()) {
            card.waits.expect(id, Family::Actions)?;
        }
        for wait in card
            .waits
            .iter()
            .filter(|wait| id.is_none_or(|id| id == wait.id))
        {
            list.active.extend(self.views().actions_watch(&card, wait)?);
        }
        reply(list)
    }

    pub(crate) fn stop_actions(
        &mut self,
        call: CallId,
        caller: Caller,
        card: Option<&str>,
        (id, all): (Option<&str>, bool),
    ) -> Reply {
        let (card, stopped) = match (id, all) {
            (Some(typed), false) => {
                let id = parse_watch_id(typed)?;
                let (card, _) =
                    self.cancel_of_family(caller, card, (Family::Actions, id), STOPPED)?;
                (card, vec![id])
            }
            (None, true) => {
                let (stored, _) = self.access(caller).manageable_card(card)?;
                let (card, cancellable) = (stored.card.id, stored.card.cancellable_waits());
                let mut ids = self.store.settled_actions_ids(card)?;
                ids.retain(|id| cancellable.contains(id));
                let armed = stored.card.waits.of_family(Family::Actions);
                ids.extend(armed.map(|wait| wait.id));
                self.cancel(stored, ids.clone(), STOPPED)?;
                (card, ids)
            }
            _ => {
                return Err(Refusal::Invalid(
                    "give one watch's id, or --all. `stib actions status` shows them".into(),
                )
                .into());
            }
        };
        let mut list = ActionsList::default();
        for id in stopped.into_iter().rev() {
            list.settled
                .extend(self.store.settled_actions(card, Some(id))?);
        }
        self.reply_after_workers_exit(call, None, list)
    }

    /// Stores and announces the record of an Actions watch that has ended. If the poller supplied
    /// no record, one is made from the watch's last status.
    pub(crate) fn record_settled(
        &mut self,
        card: &Card,
        wait: &Wait,
        end: WaitEnd,
    ) -> Result<(), StoreError> {
        let Some(view) = self.views().actions_watch(card, wait)? else {
            return Ok(());
        };
        let record = match end {
            WaitEnd::Fired(record) if record.is_object() => record,
            WaitEnd::Fired(_) => {
                let error = "its record was too large to keep";
                let mut record = unfinished_record(view, "error", error, self.now.wall);
                record["error"] = error.into();
                record
            }
            WaitEnd::Cancelled(reason) => {
                unfinished_record(view, "cancelled", &reason, self.now.wall)
            }
        };
        self.store.save_settled_actions(card.id, wait.id, &record)?;
        self.feed.announce_settled(card, wait.id);
        Ok(())
    }
}

fn unfinished_record(watch: ActionsView, state: &str, reason: &str, now: Timestamp) -> Value {
    let mut record = json!({
        "eventVersion": 1,
        "watchId": watch.watch_id,
        "targetKey": watch.target_key,
        "terminalState": state,
        "summary": format!("{}: {reason}", watch.description),
        "input": watch.input,
        "startedAt": watch.started_at,
        "settledAt": now,
    });
    if !watch.details.is_null() {
        record["details"] = watch.details;
    }
    record
}
