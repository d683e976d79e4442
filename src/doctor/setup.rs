//! Checks that the files of `stib setup` are in place, and are of this release.

use std::io;

use crate::agents::claude::setup;
use crate::agents::codex::setup;
use crate::agents::pi::setup;
use crate::agents::setup::{Setup, is_this_stib};
use crate::api::checks::{Check, Subject};
use crate::model::agent::AgentKind;
use crate::sys::paths::find_program;

impl Setup {
    pub fn examine(mut self) -> Check {
        let name = self.agent.name();
        self.compare().unwrap_or_else(|error| {
            Subject::Agents.warning(
                format!("cannot tell whether {name} is set up: {error}"),
                format!("Correct that file, and run `stib setup {name}`"),
            )
        })
    }

    fn compare(&mut self) -> io::Result<Check> {
        let name = self.agent.name();
        let again = format!("Run `stib setup {name}` again, and restart open sessions");
        if !self.is_installed() && self.uninstall()?.differing.is_empty() {
            return Ok(Subject::Agents.warning(
                format!("{name} is not set up, so a session that you start cannot arm waits"),
                format!("stib setup {name}"),
            ));
        }
        let named = match self.agent {
            AgentKind::Claude => setup::named_program(self),
            AgentKind::Codex => setup::named_program(self),
            _ => None,
        };
        if let Some(named) = named {
            let Some(found) = find_program(&named, &self.search_path) else {
                let why = format!("{name}'s set-up names {named}, which is gone");
                return Ok(Subject::Agents.fault(why, again));
            };
            // The PATH of the shell that ran set-up may have had this program by another name.
            if is_this_stib(&found) {
                self.program = named;
            }
        }
        let differing = self.install()?.differing;
        if let Some(missing) = differing.iter().find(|file| !file.exists()) {
            let why = format!("{name}'s set-up lacks {}", missing.display());
            return Ok(Subject::Agents.fault(why, again));
        }
        if let Some(outdated) = differing.first() {
            let file = outdated.display();
            let why = format!("{name}'s set-up is incomplete or out of date in {file}");
            return Ok(Subject::Agents.warning(why, again));
        }
        let objection = match self.agent {
            AgentKind::Claude => setup::switched_off(self),
            AgentKind::Pi => setup::outdated_copy(self),
            _ => None,
        };
        Ok(objection.unwrap_or_else(|| Subject::Agents.ok(format!("{name} is set up"))))
    }
}
