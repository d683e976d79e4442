//! The public interface's methods, and those on cards in particular.

use serde::Serialize;
use serde_json::{Value, json};

use super::callers::Duty;
use super::waiters::Awaited;
use super::{CallId, Engine, Fault, Peer};
use crate::api::calls::Call;
use crate::api::replies::{CardPage, OneCard, Status};
use crate::model::access::Caller;
use crate::model::card::{Card, Until};
use crate::model::ids::{CardId, Uid};
use crate::model::project::Project;
use crate::model::refusal::Refusal;
use crate::model::text::shorten;
use crate::store::Listing;

const FEATURES: &[&str] = &["monitors"];
const CARDS_A_PAGE: usize = 200;

/// A call's reply, or `None` if a waiter will give it later.
pub type Reply = Result<Option<Value>, Fault>;

pub fn reply(parameters: impl Serialize) -> Reply {
    Ok(Some(json!(parameters)))
}

impl Engine {
    pub(super) fn call(&mut self, id: CallId, peer: &Peer, call: Call) -> Reply {
        let caller = self.identify(peer)?;
        match call {
            Call::Status {} => self.status(caller, peer.uid),
            Call::Run(run) => self.run(caller, *run),
            Call::Send { card, text } => {
                caller.person("send a card a message")?;
                let (loaded, project) = self.manageable(caller, Some(&card))?;
                let ((), card) =
                    self.try_update(loaded, |card, step| Ok::<_, Fault>(card.send(text, step)?))?;
                self.reply_with(&card, &project)
            }
            Call::Answer {
                card,
                words,
                request,
            } => {
                caller.person("answer an agent's request")?;
                let (loaded, project) = self.manageable(caller, Some(&card))?;
                let ((), card) = self.try_update(loaded, |card, step| {
                    Ok::<_, Fault>(card.answer(&words, request.as_deref(), step)?)
                })?;
                self.reply_with(&card, &project)
            }
            Call::Stop { card } => self.stop(id, caller, &card),
            Call::Logs {
                card,
                cursor,
                follow,
            } => {
                let card = self.visible(caller, card.as_deref())?.0.card.id;
                // It is answered once this batch's entries are written.
                let (cursor, follow) = (cursor.unwrap_or(0), follow.unwrap_or(false));
                self.waiters
                    .add(id, card, Awaited::Entries { cursor, follow });
                self.pending.asked_for_entries.insert(card);
                Ok(None)
            }
            Call::Wait { card, until } => self.wait(id, caller, &card, until.unwrap_or_default()),
            Call::Why { card } => {
                let (loaded, project) = self.visible(caller, card.as_deref())?;
                reply(self.why(&loaded.card, &project)?)
            }
            Call::GetCard { card } => {
                let (loaded, project) = self.visible(caller, card.as_deref())?;
                self.reply_with(&loaded.card, &project)
            }
            Call::ListCards { project, after } => {
                self.list_cards(caller, project.as_deref(), after)
            }
            Call::AddMonitor { card, monitor } => {
                self.add_monitor(id, caller, card.as_deref(), *monitor)
            }
            Call::ListWaits { card } => {
                reply(self.waits(&self.visible(caller, card.as_deref())?.0.card))
            }
            Call::ShowMonitor { card, id } => self.show_monitor(caller, card.as_deref(), id),
            Call::RemoveMonitor { card, id: monitor } => {
                self.remove_monitor(id, caller, card.as_deref(), monitor)
            }
            Call::WatchActions { .. } | Call::ActionsStatus { .. } | Call::StopActions { .. } => {
                Err(Refusal::Invalid("this daemon has no Actions watches".into()).into())
            }
        }
    }

    pub(super) fn reply_with(&self, card: &Card, project: &Project) -> Reply {
        let card = self.card_view(card, project);
        reply(OneCard { card })
    }

    fn status(&mut self, caller: Caller, user: Uid) -> Reply {
        let hosts = self
            .workers
            .all()
            .filter(|worker| matches!(worker.duty, Duty::Host(_)));
        reply(Status {
            version: env!("CARGO_PKG_VERSION").into(),
            features: FEATURES.iter().map(|feature| feature.to_string()).collect(),
            launcher: self.surroundings.mode,
            pid: std::process::id(),
            socket: self.surroundings.socket.clone(),
            started_at: self.started_at,
            user: self.name(user),
            card: caller.own_card(),
            cards: self.store.count_cards(user)?,
            agents: hosts.filter(|host| host.label.owner == user).count(),
            monitors: self.schedule.monitors_of(user),
            disk_full: !self.store.has_room(),
        })
    }

    fn stop(&mut self, call: CallId, caller: Caller, card: &str) -> Reply {
        caller.person("stop a card")?;
        let (loaded, project) = self.manageable(caller, Some(card))?;
        let ((), mut card) = self.update(loaded, Card::stop)?;
        let worker = card.progress.host.take().map(|host| host.worker);
        let stopped = OneCard {
            card: self.card_view(&card, &project),
        };
        self.reply_once_gone(call, card.id, worker, stopped)
    }

    fn wait(&mut self, call: CallId, caller: Caller, card: &str, until: Until) -> Reply {
        let (card, agent) = (self.visible(caller, Some(card))?.0.card, caller.own_card());
        if agent == Some(card.id) {
            return Err(Refusal::WaitSelf.into());
        }
        self.waiters
            .add(call, card.id, Awaited::Card { until, agent });
        self.answer_waiters(&card)?;
        self.pending.place_freed |= agent.is_some();
        Ok(None)
    }

    fn list_cards(&self, caller: Caller, key: Option<&str>, after: Option<CardId>) -> Reply {
        let named = |key: &str| -> Result<_, Fault> {
            let project = self.store.project_with_key(&key.trim().to_uppercase())?;
            let seen = project.filter(|project| caller.sees(project));
            Ok(seen
                .ok_or_else(|| Refusal::ProjectNotFound(shorten(key, 40)))?
                .id)
        };
        let project = key.map(named).transpose()?;
        let (member, project) = match caller {
            Caller::Person(person) => (Some(person).filter(|person| *person != Uid::ROOT), project),
            Caller::Agent { project: own, .. } => (None, Some(own)),
        };
        let most = CARDS_A_PAGE;
        let ids = self.store.list_cards(&Listing {
            member,
            project,
            after,
            most,
        })?;
        let next = ids.last().copied().filter(|_| ids.len() == most);
        let mut cards = Vec::new();
        for id in ids {
            let found = self.visible_by_id(caller, id)?;
            cards.extend(found.map(|(loaded, project)| self.card_view(&loaded.card, &project)));
        }
        reply(CardPage { cards, next })
    }
}
