//! Turning the kind and the options that a caller gives into a wait's trigger.

use std::collections::BTreeSet;

use super::outcome::CallError;
use crate::api::waits::WaitSpec;
use crate::daemon::engine::state::Engine;
use crate::model::access::Caller;
use crate::model::board::project::{Project, check_path};
use crate::model::card::Card;
use crate::model::environment::{Environment, SAVED_FILE, WAITS_SAVED_FILE, storable};
use crate::model::ids::CardId;
use crate::model::refusal::Refusal;
use crate::model::text::{shorten, trimmed};
use crate::model::wait::card_group::{CardGroupOptions, GROUP_CARDS};
use crate::model::wait::card_watch::{CardWatch, CardWatchOptions};
use crate::model::wait::command::Monitor;
use crate::model::wait::event::{EventWait, event_name};
use crate::model::wait::family::Family;
use crate::model::wait::source::{SourceWait, check_options, read_options};
use crate::model::wait::timer::Timer;
use crate::model::wait::watched_card::WatchedCard;
use crate::model::wait::{CARD_KIND, EVENT_KIND, MONITOR_KIND, TIME_KIND, Trigger};

/// See [`crate::model::card::waits::NewWait::watched`].
type Watched = Vec<(WatchedCard, bool)>;

/// A caller's request to arm a wait on a card.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub caller: Caller,
    pub card: &'a Card,
    pub project: &'a Project,
    pub spec: &'a WaitSpec,
}

impl Engine {
    pub(super) fn trigger_for(&self, request: Request) -> Result<(Trigger, Watched), CallError> {
        let Request {
            caller, card, spec, ..
        } = request;
        let directory = spec.directory.clone();
        let directory = directory.unwrap_or_else(|| card.setup.directory.clone());
        let (kind, options) = (trimmed(&spec.kind).to_lowercase(), &spec.options);
        let trigger = match kind.as_str() {
            MONITOR_KIND => {
                let environment = environment_for(caller, card, &spec.environment);
                let options = read_options(&kind, options)?;
                Trigger::Command(Monitor::new(
                    options,
                    directory,
                    environment,
                    &self.limits.monitors,
                )?)
            }
            CARD_KIND if options.get("targets").is_some() => {
                return self.card_group(request, read_options(&kind, options)?);
            }
            CARD_KIND => {
                let CardWatchOptions { target, until } = read_options(&kind, options)?;
                let watched = self.watched(request, self.card_in_project(request, &target)?)?;
                let watch = CardWatch::new(&watched.0, until, self.now.steady);
                return Ok((Trigger::Card(watch), vec![watched]));
            }
            TIME_KIND => {
                let zone = (self.machine.time_zones)(card.tz());
                Trigger::Timer(Timer::new(&read_options(&kind, options)?, &zone, self.now)?)
            }
            EVENT_KIND => {
                let EventWait { name, once } = read_options(&kind, options)?;
                Trigger::Event(EventWait {
                    name: event_name(&name)?,
                    once,
                })
            }
            _ => {
                check_options(options)?;
                check_path(&directory)?;
                let plan = (self.machine.plan_source)(&kind, options, &directory, &self.limits)?;
                if let Some(wants_to) = plan.person_only {
                    caller.person(wants_to)?;
                }
                // An agent may need no approval to arm a source, whose watcher runs outside its
                // sandbox. So its variables count only for a job, which runs its command anyway.
                let environment = match caller.own_card().is_none() || plan.family == Family::Job {
                    true => environment_for(caller, card, &spec.environment),
                    false => card.setup.environment.clone(),
                };
                Trigger::Source(SourceWait {
                    kind,
                    plan,
                    directory,
                    environment,
                    first_checkpoint: spec.checkpoint.clone(),
                    job_worker: None,
                    is_server: false,
                })
            }
        };
        Ok((trigger, Vec::new()))
    }

    fn card_group(
        &self,
        request: Request,
        options: CardGroupOptions,
    ) -> Result<(Trigger, Watched), CallError> {
        let CardGroupOptions { targets, until } = options;
        if targets.len() > GROUP_CARDS {
            let advice = format!("name at most {GROUP_CARDS} cards in one wait");
            return Err(Refusal::WaitInvalid(advice).into());
        }
        let named = targets
            .iter()
            .map(|target| self.card_in_project(request, target));
        let mut cards = named.collect::<Result<BTreeSet<_>, _>>()?;
        if targets.is_empty() {
            cards.extend(self.store.cards_started_by(request.card.id, GROUP_CARDS)?);
        }
        if cards.is_empty() {
            let advice =
                "this card has started no others. Name the cards, as in `stib when card 905 906`";
            return Err(Refusal::WaitInvalid(advice.into()).into());
        }
        let watched = cards.into_iter().map(|card| self.watched(request, card));
        let watched = watched.collect::<Result<Watched, _>>()?;
        let states = watched.iter().map(|(target, _)| target);
        let group = request.card.new_group(states, until, targets.is_empty());
        Ok((Trigger::Cards(group), watched))
    }

    fn card_in_project(&self, request: Request, reference: &str) -> Result<CardId, CallError> {
        let id = self.access(request.caller).resolve(reference)?;
        let found = id.map(|id| self.store.card(id)).transpose()?.flatten();
        let found = found.filter(|found| found.card.project == request.project.id);
        Ok(found
            .ok_or_else(|| Refusal::WatchTargetNotFound(shorten(reference, 40)))?
            .card
            .id)
    }

    fn watched(&self, request: Request, target: CardId) -> Result<(WatchedCard, bool), CallError> {
        let card = self.store.existing_card(target)?.card;
        Ok((
            card.as_watched(request.project, self.now.steady, &self.limits),
            self.store.waits_until_done(target, request.card.id)?,
        ))
    }
}

/// A wait's variables: the card's, overridden by the caller's. Those of a person other than the
/// owner are ignored, since their folders and sockets are of no use to the owner.
fn environment_for(caller: Caller, card: &Card, callers: &Environment) -> Environment {
    let (mut environment, mut callers) = (card.setup.environment.clone(), callers.clone());
    if !matches!(caller, Caller::Person(person) if person != card.owner) {
        let file = callers.remove(SAVED_FILE);
        environment.extend(callers);
        environment.extend(file.map(|file| (WAITS_SAVED_FILE.into(), file)));
    }
    storable(environment)
}
