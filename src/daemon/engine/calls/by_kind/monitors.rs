//! `AddMonitor`, `ShowMonitor` and `RemoveMonitor`.

use crate::api::by_kind::{FirstRun, MonitorAdded, MonitorRemoved, MonitorSpec, RunStatus};
use crate::daemon::engine::calls::held::HeldArming;
use crate::daemon::engine::calls::outcome::{Reply, reply};
use crate::daemon::engine::inputs::CallId;
use crate::daemon::engine::state::Engine;
use crate::daemon::engine::views::by_kind::run_error;
use crate::model::access::Caller;
use crate::model::card::Card;
use crate::model::ids::WaitId;
use crate::model::wait::family::Family;
use crate::model::wait::run::RunOutcome;

impl Engine {
    pub(crate) fn add_monitor(
        &mut self,
        call: CallId,
        caller: Caller,
        card: Option<&str>,
        spec: MonitorSpec,
    ) -> Reply {
        let (arming, card) = self.arm(caller, card, spec.into(), true)?;
        self.await_first_look(call, caller, &card, arming.into_wait(), true)
    }

    pub(crate) fn show_monitor(&self, caller: Caller, card: Option<&str>, id: WaitId) -> Reply {
        let stored = self.access(caller).card_with(card, Family::Monitor, id)?;
        let wait = stored.card.waits.expect(id, Family::Monitor)?;
        reply(self.views().monitor_detail(&stored.card, wait))
    }

    pub(crate) fn remove_monitor(
        &mut self,
        call: CallId,
        caller: Caller,
        card: Option<&str>,
        id: WaitId,
    ) -> Reply {
        let reason = "the monitor was removed";
        let (_, dropped_events) =
            self.cancel_of_family(caller, card, (Family::Monitor, id), reason)?;
        self.reply_after_workers_exit(call, None, MonitorRemoved { id, dropped_events })
    }
}

/// The reply to `AddMonitor`. `run` is the first run's outcome and stderr, if that run is over.
pub fn monitor_added(
    card: &Card,
    held: HeldArming,
    run: Option<(RunOutcome, String)>,
    holds: Option<String>,
) -> MonitorAdded {
    let status = match &run {
        None if holds.is_some() => RunStatus::Success,
        None
        | Some((
            RunOutcome {
                is_not_yet: true, ..
            },
            _,
        )) => RunStatus::Pending,
        Some((RunOutcome { failure: None, .. }, _)) => RunStatus::Success,
        Some(_) => RunStatus::Failure,
    };
    let (outcome, stderr) = run.unwrap_or_default();
    MonitorAdded {
        id: held.wait.id,
        card: card.id,
        armed: card.waits.get(held.wait.id).is_some(),
        description: held.wait.description,
        same_as: held.same_as,
        holds,
        first_run: FirstRun {
            status,
            error: run_error(outcome.failure.as_ref(), outcome.is_not_yet),
            stderr,
            lines: outcome.lines,
            baseline: outcome.baseline,
        },
    }
}
