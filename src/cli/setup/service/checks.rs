//! What is checked when one daemon of a person's gives way to another.

use std::io;
use std::process::Command;

use crate::api::replies::{Mode, Status};
use crate::cli::caller::identity::is_agent;
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;
use crate::client::standalone;
use crate::client::systemd::run;
use crate::model::refusal::Refusal;
use crate::sys::{self, paths};

/// The status of the caller's own daemon, if one runs. Refuses anyone but a person.
pub fn own_daemon() -> Result<Option<Status>, Failure> {
    let status = |mut daemon: Daemon| daemon.status();
    let in_use = Daemon::running().map(status).transpose()?;
    if is_agent(in_use.as_ref()) || standalone::is_confined() {
        return Err(Refusal::PersonOnly("install or remove the service").into());
    }
    match in_use.filter(|status| status.launcher != Mode::System) {
        Some(own) => Ok(Some(own)),
        None => Daemon::running_at(&paths::standalone_socket())
            .map(status)
            .transpose(),
    }
}

/// Checks that the next daemon can start, and will have the cards and the settings of `own`.
pub fn check_handover(own: Option<&Status>) -> Result<(), Failure> {
    let mut check = Command::new(paths::sibling("stibd")?);
    run(check.args(["--launcher", "user", "--check-config"])).map_err(Failure::config)?;
    let Some(own) = own else {
        return Ok(());
    };
    let usual_socket = match own.launcher {
        Mode::Standalone => paths::standalone_socket(),
        Mode::User | Mode::System => paths::user_service_socket(),
    };
    for (what, has, would_have, variable) in [
        (
            "state",
            own.state_dir.clone(),
            paths::state_folder(),
            paths::STATE_HOME.variable,
        ),
        (
            "settings",
            standalone::settings_file(own)?,
            paths::own_service_config(&sys::variable),
            paths::CONFIG_HOME.variable,
        ),
        ("socket", own.socket.clone(), usual_socket, "STIB_SOCKET"),
    ] {
        if has != would_have {
            return Err(Failure::config(io::Error::other(format!(
                "your daemon has its {what} at {}, and from this shell the next would use {}. Correct \
                 {variable}, or stop that daemon and move what it has. Nothing was changed",
                has.display(),
                would_have.display()
            ))));
        }
    }
    Ok(())
}

/// Checks that the service has opened the state of the standalone daemon that it has replaced.
pub fn check_same_state(earlier: &Status, service: &Status) -> Result<(), Failure> {
    if earlier.state_dir == service.state_dir {
        return Ok(());
    }
    Err(Failure::config(io::Error::other(format!(
        "your cards are in {}, but the service has opened {}, so their waits pause. Correct the \
         drop-in that `systemctl --user cat stibd` shows, and then run: stib daemon restart",
        earlier.state_dir.display(),
        service.state_dir.display()
    ))))
}
