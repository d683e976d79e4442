//! Telling an agent of work that it left running, and that Stib has ended.

use super::{Card, Parked};
use crate::model::board::project::Project;
use crate::model::delivery::event::{EventKind, Sender};
use crate::model::ids::WaitId;
use crate::model::step::Step;
use crate::model::text::shorten;
use crate::model::time::format_duration;
use crate::model::wait::family::Family;

const MAX_LISTED_NAMES: usize = 5;
const NAME_CHARS: usize = 80;

/// Lists the first few names, one per line. The agent supplied them, so they are cleaned.
fn listed(names: &[String]) -> String {
    let lines = names.iter().take(MAX_LISTED_NAMES);
    let lines = lines.map(|name| format!("\n{}", shorten(name, NAME_CHARS)));
    let more = (names.len() > MAX_LISTED_NAMES)
        .then(|| format!("\nand {} more", names.len() - MAX_LISTED_NAMES));
    lines.chain(more).collect()
}

impl Card {
    /// Tells the agent that its host has ended these `commands`, which it had left running.
    pub fn note_ended_processes(&mut self, commands: &[String], step: &mut Step) {
        let list = listed(commands);
        step.note(format!("ended what the agent left running:{list}"));
        // Stopping a card is meant to end its processes, so there is nothing to report.
        if self.progress.parked == Some(Parked::Stopped) {
            return;
        }
        let text = format!(
            "Stib ended what you left running, since processes end with your turn. Start what must \
             go on with `stib job start`:{list}"
        );
        // Wake the agent if a wait that it has just armed may depend on those processes.
        let armed = self.progress.host.iter().flat_map(|host| &host.armed_waits);
        match armed.rev().find_map(|id| self.waits.get(*id)) {
            Some(wait) => drop(
                self.outbox
                    .push(&wait.sender(), EventKind::Notice, text, step),
            ),
            None => self.outbox.note = Some(text),
        }
    }

    /// Wakes an agent that expects a turn when this background `work` ends, which it never will.
    pub fn report_abandoned_work(&mut self, work: &[String], project: &Project, step: &mut Step) {
        // In a person's terminal the work continues, and the agent sees its end without Stib.
        let is_headless = self.progress.terminal.is_none();
        if !is_headless || self.check_wakeable(Family::When, project).is_err() {
            return;
        }
        let sender = Sender {
            wait: WaitId::NONE,
            name: "background work".into(),
            audience: self.progress.audience.clone(),
        };
        let ceiling = step.limits.watches.background_ceiling.unwrap_or_default();
        let text = format!(
            "abandoned after {}, the longest that Stib keeps it; no result will come:{}",
            format_duration(ceiling),
            listed(work)
        );
        self.outbox.push(&sender, EventKind::Notice, text, step);
    }
}
