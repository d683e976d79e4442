//! Command monitors: what one is, and how it is armed and ended.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use super::run::{Exit, Memory};
use super::{WaitKind, expiry, expiry_notice};
use crate::model::board::project::{Project, lies_within};
use crate::model::card::Card;
use crate::model::delivery::notification::Audience;
use crate::model::delivery::outbox::{EventKind, Source};
use crate::model::environment::{self, Environment};
use crate::model::ids::WaitId;
use crate::model::limits::{COMMAND_BYTES, COMPILED_PATTERN_BYTES, MonitorLimits, PATTERN_BYTES};
use crate::model::refusal::Refusal;
use crate::model::step::Step;
use crate::model::text::label;
use crate::model::time::{Moment, format_duration};

/// A monitor as its caller asks for it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct MonitorSpec {
    pub command: String,
    pub interval_ms: u64,
    pub directory: PathBuf,
    pub description: Option<String>,
    pub allow_unsandboxed: bool,
    /// The exit statuses that are no failure. Empty means 0 alone.
    pub ok_exit: Vec<u8>,
    pub on_change: bool,
    #[serde(rename = "match")]
    pub pattern: Option<String>,
    pub once: bool,
    pub expires_ms: Option<u64>,
    pub environment: Environment,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Monitor {
    pub id: WaitId,
    pub description: String,
    pub spec: MonitorSpec,
    pub created_at: Timestamp,
    pub expires: Option<Moment>,
    /// Too much of its output is undelivered.
    pub paused: bool,
    pub memory: Memory,
    pub audience: Audience,
}

impl MonitorSpec {
    pub fn interval(&self) -> Duration {
        Duration::from_millis(self.interval_ms)
    }

    pub fn timeout(&self, limits: &MonitorLimits) -> Duration {
        self.interval().min(limits.max_run_time)
    }

    pub fn counts_as_success(&self, exit: &Exit) -> bool {
        matches!(exit, Exit::Status(status) if self.ok_exit.contains(status))
    }

    /// Whether the two would make the same events.
    fn does_the_same_as(&self, other: &Self) -> bool {
        let essence = |spec: &Self| Self {
            command: spec.command.trim().into(),
            environment: Environment::new(),
            ..spec.clone()
        };
        essence(self) == essence(other)
    }

    fn check(&self, limits: &MonitorLimits) -> Result<(), Refusal> {
        if !self.allow_unsandboxed {
            return Err(Refusal::UnsandboxedAckRequired);
        }
        let (min, max) = (limits.min_interval, limits.max_interval);
        let nearest = self.interval().max(min).min(max);
        if nearest != self.interval() {
            return Err(Refusal::IntervalInvalid {
                given: format_duration(self.interval()),
                min: format_duration(min),
                max: format_duration(max),
                nearest: format_duration(nearest),
            });
        }
        if self.command.trim().is_empty() || self.command.contains('\0') {
            return Err(Refusal::Invalid(
                "--cmd needs a shell command, as text without NUL".into(),
            ));
        }
        Refusal::unless_within("command", &self.command, COMMAND_BYTES)?;
        Refusal::unless_within(
            "pattern",
            self.pattern.as_deref().unwrap_or(""),
            PATTERN_BYTES,
        )
    }
}

/// Compiling and matching can take long, so the daemon does neither.
pub fn compile_pattern(pattern: &str) -> Result<Regex, Refusal> {
    Refusal::unless_within("pattern", pattern, PATTERN_BYTES)?;
    let compiled = RegexBuilder::new(pattern)
        .size_limit(COMPILED_PATTERN_BYTES)
        .build();
    compiled.map_err(|error| Refusal::PatternInvalid(error.to_string()))
}

impl Monitor {
    pub fn source(&self) -> Source {
        Source {
            wait: self.id,
            name: format!("monitor {} \"{}\"", self.id, self.description),
            audience: self.audience.clone(),
        }
    }

    pub fn summary(&self) -> String {
        let (source, id) = (self.source().name, self.id);
        let interval = format_duration(self.spec.interval());
        let paused = if self.paused {
            ", paused until its events are delivered"
        } else {
            ""
        };
        format!("{source}, every {interval}{paused} (to end it: stib monitor remove {id})")
    }
}

impl Card {
    pub fn monitor(&self, id: WaitId) -> Result<&Monitor, Refusal> {
        let found = self.monitors.iter().find(|monitor| monitor.id == id);
        found.ok_or_else(|| self.no_such_wait(id, WaitKind::Monitor))
    }

    /// The oldest of the monitors that the one with this id repeats.
    pub fn monitor_like(&self, id: WaitId) -> Option<WaitId> {
        let spec = &self.monitor(id).ok()?.spec;
        let mut earlier = self.monitors.iter().filter(|other| other.id < id);
        let same = earlier.find(|other| other.spec.does_the_same_as(spec));
        same.map(|other| other.id)
    }

    /// Remembers that the card's own agent has armed this monitor.
    pub fn note_own_monitor(&mut self, id: WaitId) {
        if let Some(host) = &mut self.progress.host {
            let is_armed = |id: &WaitId| self.monitors.iter().any(|monitor| monitor.id == *id);
            host.monitors.retain(is_armed);
            host.monitors.push(id);
        }
    }

    pub fn add_monitor(
        &mut self,
        mut spec: MonitorSpec,
        audience: Audience,
        project: &Project,
        step: &mut Step,
    ) -> Result<WaitId, Refusal> {
        let limits = &step.limits.monitors;
        spec.check(limits)?;
        self.check_wakeable(WaitKind::Monitor, project)?;
        if !lies_within(&spec.directory, &self.roots(project)) {
            return Err(Refusal::CwdOutsideCard {
                directory: spec.directory,
                home: project.path_for(self.owner).into(),
            });
        }
        if self.monitors.len() >= limits.per_card {
            return Err(Refusal::MonitorLimit(limits.per_card));
        }
        let description = label(
            "description",
            spec.description.take().as_deref(),
            &spec.command,
        )?;
        let expires = expiry(spec.expires_ms, step)?;
        spec.environment = environment::carried(spec.environment);
        spec.ok_exit.sort_unstable();
        spec.ok_exit.dedup();
        if spec.ok_exit.is_empty() {
            spec.ok_exit.push(0);
        }
        let id = step.ids.wait();
        self.monitors.push(Monitor {
            id,
            description,
            spec,
            created_at: step.now.wall,
            expires,
            paused: false,
            memory: Memory::default(),
            audience,
        });
        Ok(id)
    }

    /// Ends a monitor without waking anyone, and returns how many of its events were dropped.
    pub fn remove_monitor(&mut self, id: WaitId, step: &mut Step) -> Result<usize, Refusal> {
        // One that has ended by itself, as with `--once`, may have left events.
        let is_armed = self.waits().any(|(wait, _)| wait == id);
        if is_armed || !self.outbox.undelivered().contains_key(&id) {
            self.monitor(id)?;
        }
        self.monitors.retain(|monitor| monitor.id != id);
        Ok(self
            .outbox
            .drop_events_of(id, "the monitor was removed", step))
    }

    /// Ends the monitors whose time is up, and pauses or resumes the others by their backlog.
    pub fn attend_monitors(&mut self, step: &mut Step) {
        let now = step.now.steady;
        let is_over = |monitor: &mut Monitor| monitor.expires.is_some_and(|at| at <= now);
        for expired in self.monitors.extract_if(.., is_over) {
            let text = expiry_notice(expired.spec.expires_ms);
            self.outbox
                .push(&expired.source(), EventKind::Notice, text, step);
        }
        let (limits, undelivered) = (&step.limits.monitors, self.outbox.undelivered());
        for monitor in &mut self.monitors {
            monitor.paused = undelivered.get(&monitor.id).is_some_and(|backlog| {
                monitor.paused
                    || backlog.events >= limits.backlog_events
                    || backlog.bytes >= limits.backlog_bytes
            });
        }
    }
}
