//! The life of a card's host, the only process that may hold its conversation: when the host starts
//! and stops, and how its reports change the card.

use super::Card;
use super::progress::host::{Host, HostIdentity, WorkerExit};
use super::progress::outage::Outage;
use super::turn_end::Finish;
use crate::model::agent::{AgentKind, Answer, Background, EntryKind, HostOrder, Request, Snapshot};
use crate::model::delivery::notification::NotificationKind;
use crate::model::limits::{MESSAGE_BYTES, NOTIFICATION_BYTES};
use crate::model::refusal::Refusal;
use crate::model::step::{Effect, Step};
use crate::model::text::cut;

impl Card {
    /// Starts the host, sends it the pending turn or dismisses it, as the card's state requires.
    pub fn reconcile_host(&mut self, step: &mut Step) {
        let progress = &mut self.progress;
        let is_relay = progress.terminal.is_some();
        if let Some(terminal) = &mut progress.terminal {
            terminal.retry_at.take_if(|at| *at <= step.now.steady);
            if terminal.retry_at.is_some() {
                return;
            }
        }
        match (&mut progress.host, &progress.turn) {
            (None, turn) if turn.is_some() || is_relay => {
                let worker = step.ids.worker();
                step.effects.push(Effect::StartHost(worker));
                progress.host = Some(Host::new(worker, is_relay));
            }
            (Some(host), Some(turn)) => {
                if let Some(text) = &turn.text
                    && host.identity.is_some()
                    && !host.leaving
                    && host.offered < turn.number
                {
                    host.offered = turn.number;
                    let order = HostOrder::Turn {
                        number: turn.number,
                        text: text.clone(),
                        automatic: turn.is_automatic(),
                    };
                    step.order(host.worker, order);
                }
            }
            (Some(host), None) if !is_relay && !host.busy && progress.background.is_empty() => {
                self.dismiss_host(step);
            }
            _ => {}
        }
    }

    pub fn dismiss_host(&mut self, step: &mut Step) {
        if let Some(host) = self.progress.host.as_mut().filter(|host| !host.leaving) {
            host.leaving = true;
            host.busy = false;
            step.effects.push(Effect::Dismiss(host.worker));
            self.progress.request = None;
            self.set_background(Background::default(), step);
        }
    }

    /// Makes the next turn start a new conversation, and ignores the current host's later reports.
    pub fn forget_conversation(&mut self, step: &mut Step) {
        self.dismiss_host(step);
        self.progress.conversation = None;
        if let Some(host) = &mut self.progress.host {
            host.disowned = true;
        }
    }

    /// Records that the host has connected or reconnected, and resends orders it may have missed.
    pub fn host_connected(&mut self, identity: HostIdentity, step: &mut Step) {
        let Some(host) = &mut self.progress.host else {
            return;
        };
        host.identity = Some(identity);
        if host.leaving {
            return step.effects.push(Effect::Dismiss(host.worker));
        }
        if let Some(turn) = &self.progress.turn
            && turn.text.is_some()
        {
            host.offered = turn.number - 1;
        }
        if let Some((request, answer)) = host.answer.clone() {
            step.order(host.worker, HostOrder::Answer { request, answer });
        }
    }

    /// Takes back what `always` has allowed, from the agent's next start on.
    pub fn forget_rules(&mut self) {
        let rules = std::mem::take(&mut self.progress.carried_over.rules);
        if let Some(host) = &mut self.progress.host {
            host.forgotten_rules.extend(rules);
        }
    }

    pub fn host_reported(&mut self, snapshot: Snapshot, step: &mut Step) {
        let progress = &mut self.progress;
        let Some(host) = &mut progress.host else {
            return;
        };
        // Usage counts even if the host's turn was stopped, or its conversation given up.
        let used = snapshot.usage.minus(host.usage);
        (host.usage, progress.usage) = (host.usage.plus(used), progress.usage.plus(used));
        if let Some(carried_over) = snapshot.carried_over {
            progress.carried_over = carried_over;
            (progress.carried_over.rules).retain(|rule| !host.forgotten_rules.contains(rule));
        }
        if host.disowned {
            return;
        }
        if snapshot.conversation.is_some() {
            progress.conversation = snapshot.conversation;
        }
        if host.leaving {
            return;
        }
        host.busy = snapshot.busy;
        if snapshot.model_answered && !std::mem::replace(&mut host.model_answered, true) {
            progress.lacks_first_answer = false;
            progress.outage.iter_mut().for_each(Outage::note_answer);
            progress.needs_recap &= progress.turn.as_ref().is_some_and(|turn| turn.is_probe);
            if let Some(turn) = &mut progress.turn {
                turn.unanswered = None;
            }
        }
        if let Some(turn) = &mut progress.turn
            && turn.number <= snapshot.accepted
        {
            turn.text = None;
        }
        let open = snapshot.request.as_ref().map(|request| &request.id);
        host.answer.take_if(|(answered, _)| open != Some(answered));
        let request = snapshot.request.filter(|_| host.answer.is_none());

        let (stored, is_relay) = (host.acknowledged, host.is_relay);
        if let Some(last) = snapshot.ended.last() {
            host.acknowledged = stored.max(last.serial);
            let serial = host.acknowledged;
            step.order(host.worker, HostOrder::Acknowledge { serial });
        }
        self.set_request(request, step);
        // A script reports background work through `stib report`, so its host's snapshot has none.
        if self.setup.agent.kind != AgentKind::Command {
            self.set_background(snapshot.background, step);
        }
        for end in snapshot.ended.into_iter().filter(|end| end.serial > stored) {
            let is_ours = end.turn.is_some()
                && end.turn == self.progress.turn.as_ref().map(|turn| turn.number);
            self.turn_ended(is_ours, end.ending, end.reply, step);
        }
        match snapshot.spent {
            true if is_relay => self.close_terminal(step),
            true => self.dismiss_host(step),
            false => {}
        }
    }

    fn set_request(&mut self, request: Option<Request>, step: &mut Step) {
        if let Some(new) = request
            .as_ref()
            .filter(|_| request != self.progress.request)
        {
            let how = match self.takes_answers() {
                true => format!("stib answer {} {}", self.id, new.choices_with_rule()),
                false => "Answer in the terminal.".into(),
            };
            step.transcribe(EntryKind::Request, format!("{}\n{how}", new.text));
            let asked = cut(new.text.clone(), NOTIFICATION_BYTES / 2);
            self.notify(
                NotificationKind::NeedsAnswer,
                format!("{asked}\n{how}"),
                step,
            );
            self.progress.requests_made += 1;
        }
        self.progress.request = request;
    }

    /// Handles the exit of the host and of every process that it started.
    pub fn host_gone(&mut self, worker_exit: WorkerExit, step: &mut Step) {
        let Some(host) = self.progress.host.take() else {
            return;
        };
        let had_work = host.busy || !self.progress.background.is_empty();
        self.set_background(Background::default(), step);
        let progress = &mut self.progress;
        progress.request = None;
        // A terminal session may outlive its relay, so keep its conversation and retry.
        if let Some(terminal) = progress.terminal.as_mut().filter(|_| !host.leaving) {
            terminal.retry_at = Some(step.now.steady + step.limits.delivery.retry_pause);
        }
        // A turn that never reached a host is not cut short: the next host gets it.
        let interrupted = match &progress.turn {
            Some(turn) if turn.text.is_none() => true,
            Some(_) if host.leaving => false,
            Some(turn) => {
                host.offered == turn.number
                    || matches!(
                        worker_exit,
                        WorkerExit::NeverStarted(_) | WorkerExit::Exited
                    )
            }
            None => had_work,
        };
        if interrupted {
            let finish = match worker_exit {
                WorkerExit::NeverStarted(why) => {
                    Finish::Failed(format!("cannot start the agent: {why}"))
                }
                WorkerExit::Exited if host.is_relay => {
                    Finish::CutShort("the terminal session was lost".into())
                }
                WorkerExit::Exited => Finish::Failed("the agent's host was killed".into()),
                WorkerExit::Vanished => {
                    Finish::CutShort("the agent ended while the daemon was not running".into())
                }
                WorkerExit::Rebooted => Finish::CutShort("the machine was restarted".into()),
            };
            // A reboot during a retry does not end the wait for an outage.
            let finish = match (finish, self.progress.outage.clone()) {
                (Finish::CutShort(_), Some(outage)) => {
                    self.await_provider(true, outage.cause, &outage.reason, step)
                }
                (finish, _) => Some(finish),
            };
            if let Some(finish) = finish {
                self.finish_turn(finish, step);
            }
        }
    }

    /// Answers the open request, or only the one with the id `expected`.
    pub fn answer(
        &mut self,
        words: &[String],
        expected: Option<&str>,
        step: &mut Step,
    ) -> Result<(), Refusal> {
        let (card, state, takes_answers) = (self.id, self.state(), self.takes_answers());
        let (Some(request), Some(host)) = (&self.progress.request, &mut self.progress.host) else {
            return Err(Refusal::NothingToAnswer { card, state });
        };
        if !takes_answers {
            return Err(Refusal::AnswerInTerminal);
        }
        if expected.is_some_and(|id| id != request.id) {
            return Err(Refusal::RequestChanged(card));
        }
        let typed = words.join(" ");
        Refusal::check_length("answer", &typed, MESSAGE_BYTES)?;
        let answer = request.read_answer(words)?;
        let entry = match (&answer, &request.always) {
            (Answer::Always, Some(rule)) => format!("always, for this card: {rule}"),
            _ => typed,
        };
        step.transcribe(EntryKind::Answer, entry);
        let request = request.id.clone();
        host.answer = Some((request.clone(), answer.clone()));
        step.order(host.worker, HostOrder::Answer { request, answer });
        self.progress.request = None;
        Ok(())
    }
}
