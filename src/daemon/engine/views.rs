//! Records as the public interface shows them.

use super::Engine;
use crate::api::replies::{
    Activity, BackgroundView, CardView, FollowUpView, Held, MonitorDetail, MonitorView, Queued,
    RunStatus, RunView, Waits, WakesView, Why,
};
use crate::model::card::{Card, Outcome, Parked, State};
use crate::model::monitor::Monitor;
use crate::model::project::Project;
use crate::model::schedule::{PastRun, Phase};
use crate::model::time::{DAY, HOUR, millis};
use crate::model::turns::Hold;
use crate::store::StoreError;

impl Engine {
    pub(super) fn card_view(&self, card: &Card, project: &Project) -> CardView {
        let (progress, state) = (&card.progress, card.state());
        CardView {
            id: card.id,
            reference: format!("{}-{}", project.key, card.number),
            title: card.title.clone(),
            project: project.key.clone(),
            column: project
                .column(card.column)
                .map(|column| column.name.clone())
                .unwrap_or_default(),
            owner: self.name(card.owner),
            agent: card.setup.agent.name.clone(),
            directory: card.setup.directory.clone(),
            created_at: card.created_at,
            state,
            settled: card.is_settled(),
            done: card.is_done(),
            parked: progress.parked,
            background: BackgroundView {
                tasks: progress.background.tasks.len(),
                subagents: progress.background.subagents,
                wakeup_at: progress.background.wakeup_at,
                resume_expected: progress.background.resume_expected,
            },
            request: progress.request.clone(),
            error: match &progress.outcome {
                Outcome::Error(reason) if state == State::Error => Some(reason.clone()),
                _ => None,
            },
            last_reply: progress.last_reply.clone(),
            conversation: progress.conversation.clone(),
            live: progress.host.is_some(),
            waits: card.monitors.len(),
            queued_events: card.outbox.total().events,
            queued_messages: progress.messages.len(),
        }
    }

    pub(super) fn waits(&self, card: &Card) -> Waits {
        Waits {
            monitors: card
                .monitors
                .iter()
                .map(|monitor| self.monitor_view(card, monitor))
                .collect(),
            ..Waits::default()
        }
    }

    fn monitor_view(&self, card: &Card, monitor: &Monitor) -> MonitorView {
        let (spec, slot) = (&monitor.spec, self.schedule.slot(monitor.id));
        let (activity, next_run) = match slot.map(|slot| slot.phase) {
            Some(Phase::Running { .. }) => (Activity::Running, None),
            _ if monitor.paused => (Activity::Paused, None),
            Some(Phase::Sleeping { until }) => (Activity::Sleeping, Some(until)),
            _ => (Activity::Queued, Some(self.now.steady)),
        };
        MonitorView {
            id: monitor.id,
            card: card.id,
            description: monitor.description.clone(),
            command: spec.command.clone(),
            interval_ms: spec.interval_ms,
            directory: spec.directory.clone(),
            allow_unsandboxed: spec.allow_unsandboxed,
            ok_exit: spec.ok_exit.clone(),
            on_change: spec.on_change,
            pattern: spec.pattern.clone(),
            once: spec.once,
            created_at: monitor.created_at,
            expires_at: monitor.expires.map(|at| self.now.wall_at(at)),
            activity,
            last_run: slot
                .and_then(|slot| slot.runs.front())
                .map(|run| self.run_view(run)),
            next_run_at: next_run.map(|at| self.now.wall_at(at)),
            queued_events: card
                .outbox
                .undelivered()
                .get(&monitor.id)
                .map_or(0, |tally| tally.events),
        }
    }

    pub(super) fn monitor_detail(&self, card: &Card, monitor: &Monitor) -> MonitorDetail {
        let slot = self.schedule.slot(monitor.id);
        MonitorDetail {
            monitor: self.monitor_view(card, monitor),
            runs: slot
                .iter()
                .flat_map(|slot| &slot.runs)
                .map(|run| self.run_view(run))
                .collect(),
            stderr: slot.map(|slot| slot.stderr.clone()).unwrap_or_default(),
        }
    }

    fn run_view(&self, run: &PastRun) -> RunView {
        RunView {
            started_at: self.now.wall_at(run.started),
            duration_ms: millis(run.took),
            status: run
                .failure
                .as_ref()
                .map_or(RunStatus::Success, |_| RunStatus::Failure),
            error: run.failure.as_ref().map(ToString::to_string),
            lines: run.lines,
        }
    }

    pub(super) fn why(&self, card: &Card, project: &Project) -> Result<Why, StoreError> {
        let (now, delivery, wakes) = (self.now.steady, &self.limits.delivery, &card.progress.wakes);
        let queued = card
            .outbox
            .undelivered()
            .into_iter()
            .map(|(wait, tally)| Queued {
                wait,
                events: tally.events,
                bytes: tally.bytes,
            });
        Ok(Why {
            card: self.card_view(card, project),
            armed: self.waits(card),
            queued: queued.collect(),
            follow_up: card
                .outbox
                .follow_up
                .as_ref()
                .map(|follow_up| FollowUpView {
                    id: follow_up.id,
                    events: follow_up.events(),
                    failures: follow_up.failures,
                }),
            held: card
                .hold(now, &self.limits)
                .map(|hold| self.held(card, hold)),
            wakes: WakesView {
                last_hour: wakes.within(HOUR, now),
                last_day: wakes.within(DAY, now),
                per_hour: delivery.wakes_per_hour,
                per_day: delivery.wakes_per_day,
            },
            history: self.store.history(card.id)?,
        })
    }

    fn held(&self, card: &Card, hold: Hold) -> Held {
        let id = card.id;
        let again = format!("`stib send {id} TEXT` starts it again");
        let (reason, message) = match hold {
            Hold::Parked(Parked::Stopped) => ("parked", format!("the card was stopped; {again}")),
            Hold::Parked(Parked::Failures) => (
                "parked",
                format!("the card is parked, as its follow-up kept failing; {again}"),
            ),
            Hold::Running => (
                "running",
                "the agent is in a turn; events go when it ends".into(),
            ),
            Hold::NeedsPerson => (
                "needs_person",
                format!("the agent waits for a person; `stib cards get {id}` shows what for"),
            ),
            Hold::Collecting(_) => ("collecting", "more events are being collected".into()),
            Hold::Retrying(_) => (
                "retrying",
                "the follow-up's turn failed, and it will be sent again".into(),
            ),
            Hold::OutOfWakes(_) => (
                "out_of_wakes",
                format!("the card has been woken too often; {again} at once"),
            ),
            Hold::NoPlace if self.room_check_at.is_some() => (
                "disk_full",
                "the daemon's disk is nearly full; free some space".into(),
            ),
            Hold::NoPlace => (
                "no_place",
                "too many agents are at work; it starts when one stops".into(),
            ),
        };
        Held {
            reason: reason.into(),
            message,
            until: hold.until().map(|until| self.now.wall_at(until)),
        }
    }
}
