//! Checks that the files of `stib setup` are in place, and are of this release.

use std::io;

use crate::agents::setup::{Setup, is_this_stib};
use crate::api::checks::{Check, Subject};
use crate::sys::paths::find_program;

pub fn examine(mut setup: Setup) -> Check {
    let name = setup.agent.name();
    compare(&mut setup).unwrap_or_else(|error| {
        Subject::Agents.warning(
            format!("cannot tell whether {name} is set up: {error}"),
            format!("Correct that file, and run `stib setup {name}`"),
        )
    })
}

fn compare(setup: &mut Setup) -> io::Result<Check> {
    let name = setup.agent.name();
    let again = format!("Run `stib setup {name}` again, and restart open sessions");
    if !setup.is_installed() && setup.uninstall()?.differing.is_empty() {
        return Ok(Subject::Agents.warning(
            format!("{name} is not set up, so a session that you start cannot arm waits"),
            format!("stib setup {name}"),
        ));
    }
    if let Some(named) = (setup.installer.named_program)(setup) {
        let Some(found) = find_program(&named, &setup.search_path) else {
            let why = format!("{name}'s set-up names {named}, which is gone");
            return Ok(Subject::Agents.fault(why, again));
        };
        // The PATH of the shell that ran set-up may have had this program by another name.
        if is_this_stib(&found) {
            setup.program = named;
        }
    }
    let differing = setup.install()?.differing;
    if let Some(missing) = differing.iter().find(|file| !file.exists()) {
        let why = format!("{name}'s set-up lacks {}", missing.display());
        return Ok(Subject::Agents.fault(why, again));
    }
    if let Some(outdated) = differing.first() {
        let file = outdated.display();
        let why = format!("{name}'s set-up is incomplete or out of date in {file}");
        return Ok(Subject::Agents.warning(why, again));
    }
    let problem = (setup.installer.other_problem)(setup);
    Ok(problem.unwrap_or_else(|| Subject::Agents.ok(format!("{name} is set up"))))
}
