//! The I/O around the rules: polling, reading rights and logs, and wording the news.

use std::time::Duration;

use super::checks::{Check, Checks};
use super::excerpts;
use super::options::{Goal, Options, Pull};
use super::pace::Pace;
use super::read::{Reader, rights};
use super::rules::memory::Memory;
use super::rules::news::{Event, Kind};
use super::rules::{self, Context, End, feedback};
use super::settings::Settings;
use super::snapshot::{MergeState, PullState, Remark, Snapshot};
use super::trust::{Policy, Rights};
use super::words::failures::Failures;
use super::words::{self, events, notices, remarks, status};
use crate::model::text::cut;
use crate::model::time::Moment;
use crate::model::wait::source::EVENT_BYTES;
use crate::sources::github::actions::logs::location::LogLocation;
use crate::sources::github::backend::Backend;
use crate::sources::github::client::Client;
use crate::sources::github::fault::{Fault, Stopped, optional};

/// Leaves room for the mark of a cut.
const TEXT_BYTES: usize = EVENT_BYTES - 64;

/// For how long an unused answer of REST's is kept, with its ETag.
const ANSWERS_KEPT_FOR: Duration = Duration::from_secs(10 * 60);
/// How long a pull request that has only just been opened may take to get its first check.
const FIRST_CHECK_WAIT: Duration = Duration::from_secs(5);

/// Polls one pull request, for any number of watches.
pub struct Poller {
    reader: Reader,
    pub pace: Pace,
    pub settings: Settings,
    pub logs: LogLocation,
}

pub struct Watch {
    pub options: Options,
    pub memory: Memory,
    pub has_card: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Message {
    pub kind: Kind,
    pub text: String,
}

/// Where the pull request stands when a watch begins.
pub struct Status {
    pub text: String,
    /// The text shows something for the agent to do.
    pub has_work: bool,
    /// The watch is over before it has begun.
    pub end: Option<End>,
    /// What the watch goes on from.
    pub memory: Memory,
}

/// What one watch is to be told of a snapshot.
pub struct Delivery {
    pub events: Vec<Message>,
    pub notices: Vec<String>,
    pub summary: String,
    pub end: Option<End>,
    /// The same snapshot has more for the watch.
    pub has_more: bool,
}

/// A poll that has failed.
pub struct Setback {
    pub fault: Fault,
    pub needs_person: bool,
    /// The pull request is gone for good.
    pub is_final: bool,
    pub pause: Duration,
}

impl Poller {
    pub fn new(pull: Pull, settings: Settings, logs: LogLocation) -> Self {
        Self {
            reader: Reader::new(pull),
            pace: Pace::default(),
            settings,
            logs,
        }
    }

    pub fn poll(
        &mut self,
        client: &mut Client<impl Backend>,
    ) -> Result<Result<Snapshot, Setback>, Stopped> {
        let now = client.backend.now().steady;
        client
            .answers
            .retain(|_, answer| now - answer.asked_at < ANSWERS_KEPT_FOR);
        let fault = match self.reader.read(client) {
            Ok(snapshot) => return Ok(Ok(snapshot)),
            Err(Fault::Stopped) => return Err(Stopped),
            Err(fault) => fault,
        };
        let (mut pause, actions) = (
            self.pace.after_fault(&fault, &self.settings),
            self.settings.actions,
        );
        // Just after a boot or a suspend, the network and the keyring may be about to come back.
        let is_waking = client.backend.awake_for() < actions.wake_grace;
        if is_waking && !matches!(fault, Fault::RateLimited { .. }) {
            pause = pause.min(self.settings.idle_interval);
        }
        Ok(Err(Setback {
            needs_person: fault.needs_person() && !is_waking,
            is_final: self.pace.deletions_in_a_row() >= actions.errors_in_a_row.max(1),
            fault,
            pause,
        }))
    }

    /// As [`Self::poll`], for the status of a new watch. One that would end at once, on a head with no
    /// checks, first gives those a moment to appear.
    pub fn first_poll(
        &mut self,
        options: &Options,
        client: &mut Client<impl Backend>,
    ) -> Result<Result<Snapshot, Setback>, Stopped> {
        let polled = self.poll(client)?;
        let may_end_too_soon = |snapshot: &Snapshot| {
            options.until == Goal::Ready
                && snapshot.merge_state == MergeState::Clean
                && snapshot.checks.list.is_empty()
        };
        if !polled.as_ref().is_ok_and(may_end_too_soon) {
            return Ok(polled);
        }
        let until = client.backend.now().steady + FIRST_CHECK_WAIT.min(self.settings.busy_interval);
        client.backend.sleep(until)?;
        self.poll(client)
    }

    /// When to poll after `snapshot`, which `memories` have taken in.
    pub fn next_poll<'a>(
        &mut self,
        snapshot: &Snapshot,
        memories: impl IntoIterator<Item = &'a Memory>,
        now: Moment,
    ) -> Moment {
        let is_urgent = memories.into_iter().any(Memory::awaits_next_poll);
        now + self
            .pace
            .after_answer(snapshot, is_urgent, &self.settings, now)
    }

    /// Shows `snapshot` to whoever begins a watch.
    pub fn status(
        &mut self,
        snapshot: &Snapshot,
        options: &Options,
        client: &mut Client<impl Backend>,
    ) -> Result<Status, Stopped> {
        let (named, is_open) = (self.named(options), snapshot.state == PullState::Open);
        let shown = if is_open {
            status::shown_remarks(snapshot)
        } else {
            Vec::new()
        };
        let rights = self.rights(&shown, snapshot, &named, client)?;
        let context = self.context(&named, &rights, client.backend.now().steady);
        let memory = Memory::having_shown(
            snapshot,
            &status::withheld(snapshot, &context.policy),
            &context,
        );
        let headline = status::headline(&self.reader.pull, snapshot, memory.is_ready());
        let lines = match is_open {
            true => {
                let failures = self.explain(
                    &snapshot.checks.failures(),
                    &snapshot.checks,
                    options,
                    client,
                )?;
                let details = status::details(snapshot, &context.policy, &failures, TEXT_BYTES);
                [vec![status::introduction(&headline)], details].concat()
            }
            false => vec![headline],
        };
        Ok(Status {
            text: lines.join("\n"),
            has_work: status::has_work(snapshot, &context.policy),
            end: End::of(snapshot.state, memory.is_ready(), options.until),
            memory,
        })
    }

    /// Applies the rules for one watch. Its memory changes only if this succeeds.
    pub fn deliver(
        &mut self,
        snapshot: &Snapshot,
        watch: &mut Watch,
        client: &mut Client<impl Backend>,
    ) -> Result<Delivery, Stopped> {
        let (named, now) = (self.named(&watch.options), client.backend.now().steady);
        let to_judge = feedback::to_judge(
            &watch.memory,
            snapshot,
            &Policy {
                named: &named,
                rights: &snapshot.rights,
            },
        );
        let rights = self.rights(&to_judge, snapshot, &named, client)?;
        let (memory, news) = rules::decide(
            watch.memory.clone(),
            snapshot,
            &self.context(&named, &rights, now),
        );

        let (mut messages, mut asides) = (Vec::new(), remarks::asides(&news.asides));
        for event in &news.events {
            let failures = self.failures_of(event, snapshot, &watch.options, client)?;
            let mut lines = events::event(
                event,
                snapshot,
                &failures,
                TEXT_BYTES.saturating_sub(words::size(&asides)),
            );
            lines.append(&mut asides);
            messages.push(Message {
                kind: event.kind(),
                text: cut(lines.join("\n"), TEXT_BYTES),
            });
        }
        let is_told_ready = messages.iter().any(|message| message.kind == Kind::Ready);
        watch.memory = memory;
        Ok(Delivery {
            events: messages,
            notices: news
                .notices
                .iter()
                .map(|notice| notices::notice(notice, snapshot, watch.has_card))
                .collect(),
            summary: status::summary(snapshot, watch.memory.is_ready()),
            end: End::of(snapshot.state, is_told_ready, watch.options.until)
                .filter(|_| !news.has_more),
            has_more: news.has_more,
        })
    }

    fn named(&self, options: &Options) -> Vec<String> {
        [options.trust.as_slice(), &self.settings.trust].concat()
    }

    fn context<'a>(&'a self, named: &'a [String], rights: &'a Rights, now: Moment) -> Context<'a> {
        Context {
            settings: &self.settings,
            policy: Policy { named, rights },
            now,
        }
    }

    /// The snapshot's rights, and those of the other writers of `remarks`. Rights are not kept from one
    /// poll to the next, since they can be taken away.
    fn rights(
        &self,
        remarks: &[&Remark],
        snapshot: &Snapshot,
        named: &[String],
        client: &mut Client<impl Backend>,
    ) -> Result<Rights, Stopped> {
        let policy = Policy {
            named,
            rights: &snapshot.rights,
        };
        let logins = remarks
            .iter()
            .flat_map(|remark| policy.unjudged(remark))
            .collect();
        let mut rights = rights::look_up(client, &self.reader.pull.repo, logins)?;
        rights.extend(snapshot.rights.clone());
        Ok(rights)
    }

    fn failures_of(
        &mut self,
        event: &Event,
        snapshot: &Snapshot,
        options: &Options,
        client: &mut Client<impl Backend>,
    ) -> Result<Failures, Stopped> {
        match event {
            Event::ChecksFailed(failed) => self.explain(failed, &snapshot.checks, options, client),
            Event::Dequeued(removal) => {
                let tested = removal
                    .commit
                    .as_ref()
                    .map(|sha| optional(self.reader.checks_of(client, sha)));
                let checks = tested.transpose()?.flatten().unwrap_or_default();
                self.explain(&checks.failures(), &checks, options, client)
            }
            _ => Ok(Failures::default()),
        }
    }

    fn explain(
        &self,
        failed: &[&Check],
        checks: &Checks,
        options: &Options,
        client: &mut Client<impl Backend>,
    ) -> Result<Failures, Stopped> {
        Ok(Failures {
            checks: failed.iter().copied().cloned().collect(),
            logs: excerpts::fetch(
                failed,
                checks,
                options.tail,
                (&self.settings, &self.logs),
                client,
            )?,
        })
    }
}
