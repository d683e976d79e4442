//! The one process that may hold a card's conversation: when it starts and leaves, and what its
//! reports mean.

use serde::{Deserialize, Serialize};

use super::agent::{Answer, Background, Ending, EntryKind, HostOrder, Snapshot};
use super::card::Card;
use super::ids::{ProcessId, WorkerId};
use super::limits::MESSAGE_BYTES;
use super::refusal::Refusal;
use super::step::{Effect, Step};
use super::turns::Finish;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Host {
    pub worker: WorkerId,
    /// `None` until it first calls. Up to then it has done nothing, and can be forgotten.
    pub identity: Option<HostIdentity>,
    /// The last turn that it was sent.
    offered: u64,
    /// The serial of the last turn end that was stored.
    acknowledged: u64,
    /// A person's answer to the request with this id, until the host shows that it has it.
    answer: Option<(String, Answer)>,
    pub busy: bool,
    pub leaving: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HostIdentity {
    pub boot: String,
    pub process: ProcessId,
    pub nonce_hash: String,
}

/// How a worker came to be gone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Departure {
    NeverStarted(String),
    Exited,
    /// It was already gone when the daemon started.
    Vanished,
    Rebooted,
}

impl Card {
    /// Starts, feeds or dismisses the host, as the card's state asks.
    pub fn attend_host(&mut self, step: &mut Step) {
        let progress = &mut self.progress;
        match (&mut progress.host, &progress.turn) {
            (None, Some(_)) => {
                let worker = step.ids.worker();
                step.effects.push(Effect::StartHost(worker));
                progress.host = Some(Host {
                    worker,
                    identity: None,
                    offered: 0,
                    acknowledged: 0,
                    answer: None,
                    busy: false,
                    leaving: false,
                });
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
                        automatic: turn.carries_follow_up,
                    };
                    step.effects.push(Effect::Order(host.worker, order));
                }
            }
            (Some(host), None) if !host.busy && progress.background.is_empty() => {
                self.dismiss_host(step);
            }
            (_, None) => {}
        }
    }

    pub fn dismiss_host(&mut self, step: &mut Step) {
        if let Some(host) = self.progress.host.as_mut().filter(|host| !host.leaving) {
            host.leaving = true;
            host.busy = false;
            step.effects.push(Effect::Dismiss(host.worker));
            self.progress.request = None;
            self.progress.background = Background::default();
        }
    }

    /// The host has called, for the first time or again. It is sent what it may have missed.
    pub fn host_connected(&mut self, identity: HostIdentity, step: &mut Step) {
        let Some(host) = &mut self.progress.host else {
            return;
        };
        host.identity = Some(identity);
        if host.leaving {
            return step.effects.push(Effect::Dismiss(host.worker));
        }
        if let Some(turn) = self
            .progress
            .turn
            .as_ref()
            .filter(|turn| turn.text.is_some())
        {
            host.offered = turn.number - 1;
        }
        if let Some((request, answer)) = host.answer.clone() {
            step.effects.push(Effect::Order(
                host.worker,
                HostOrder::Answer { request, answer },
            ));
        }
    }

    pub fn host_reported(&mut self, snapshot: Snapshot, step: &mut Step) {
        let progress = &mut self.progress;
        if snapshot.conversation.is_some() {
            progress.conversation = snapshot.conversation;
        }
        let Some(host) = progress.host.as_mut().filter(|host| !host.leaving) else {
            return;
        };
        host.busy = snapshot.busy;
        progress.background = snapshot.background;
        if let Some(turn) = progress
            .turn
            .as_mut()
            .filter(|turn| turn.number <= snapshot.accepted)
        {
            turn.text = None;
        }

        let open = snapshot.request.as_ref().map(|request| &request.id);
        host.answer.take_if(|(answered, _)| open != Some(answered));
        let request = snapshot.request.filter(|_| host.answer.is_none());
        if let Some(new) = request.as_ref().filter(|_| request != progress.request) {
            let how = format!("stib answer {} {}", self.id, new.usage());
            step.transcribe(EntryKind::Request, format!("{}\n{how}", new.text));
        }
        progress.request = request;

        let stored = host.acknowledged;
        if let Some(last) = snapshot.ended.last() {
            host.acknowledged = stored.max(last.serial);
            let serial = host.acknowledged;
            step.effects.push(Effect::Order(
                host.worker,
                HostOrder::Acknowledge { serial },
            ));
        }
        for end in snapshot.ended.into_iter().filter(|end| end.serial > stored) {
            self.progress.last_reply = end.reply;
            let finish = match end.ending {
                Ending::Success => Finish::Success,
                Ending::Error(reason)
                | Ending::Quota { reason, .. }
                | Ending::ContextFull(reason) => Finish::Failed(reason),
            };
            if end.turn == self.progress.turn.as_ref().map(|turn| turn.number) {
                self.finish_turn(finish, step);
            } else {
                self.note_outcome(&finish, step);
            }
        }
        if snapshot.spent {
            self.dismiss_host(step);
        }
    }

    /// The host and all that it started are gone.
    pub fn host_gone(&mut self, departure: Departure, step: &mut Step) {
        let progress = &mut self.progress;
        let Some(host) = progress.host.take() else {
            return;
        };
        let had_work = host.busy || !progress.background.is_empty();
        progress.background = Background::default();
        progress.request = None;
        // A turn that never reached a host is not cut short: the next host gets it.
        let interrupted = match &progress.turn {
            Some(turn) if turn.text.is_none() => true,
            Some(_) if host.leaving => false,
            Some(turn) => {
                host.offered == turn.number
                    || matches!(departure, Departure::NeverStarted(_) | Departure::Exited)
            }
            None => had_work,
        };
        if interrupted {
            let finish = match departure {
                Departure::NeverStarted(why) => {
                    Finish::Failed(format!("cannot start the agent: {why}"))
                }
                Departure::Exited => Finish::Failed("the agent's host was killed".into()),
                Departure::Vanished => {
                    Finish::CutShort("the agent ended while the daemon was not running".into())
                }
                Departure::Rebooted => Finish::CutShort("the machine was restarted".into()),
            };
            self.finish_turn(finish, step);
        }
    }

    /// Answers the open request, or only the one with the id `expected`.
    pub fn answer(
        &mut self,
        words: &[String],
        expected: Option<&str>,
        step: &mut Step,
    ) -> Result<(), Refusal> {
        let (card, state) = (self.id, self.state());
        let (Some(request), Some(host)) = (&self.progress.request, &mut self.progress.host) else {
            return Err(Refusal::NothingToAnswer { card, state });
        };
        if expected.is_some_and(|id| id != request.id) {
            return Err(Refusal::AnswerInvalid(format!(
                "the agent now asks something else. `stib cards get {card}` shows it"
            )));
        }
        let typed = words.join(" ");
        Refusal::unless_within("answer", &typed, MESSAGE_BYTES)?;
        let (request, answer) = (request.id.clone(), request.read_answer(words)?);
        step.transcribe(EntryKind::Answer, typed);
        host.answer = Some((request.clone(), answer.clone()));
        step.effects.push(Effect::Order(
            host.worker,
            HostOrder::Answer { request, answer },
        ));
        self.progress.request = None;
        Ok(())
    }
}
