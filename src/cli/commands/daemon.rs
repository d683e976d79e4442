//! `stib daemon stop` and `stib daemon restart`.

use clap::Subcommand;
use serde_json::json;

use crate::api::replies::{Mode, Status};
use crate::cli::caller::identity::is_agent;
use crate::cli::outcome::{Outcome, Printed};
use crate::client::daemon::{Daemon, is_system_service_chosen};
use crate::client::failure::Failure;
use crate::client::standalone;
use crate::client::systemd::{systemctl, user_systemctl};
use crate::model::ids::Uid;
use crate::model::refusal::Refusal;
use crate::sys::accounts;

#[derive(Debug, Clone, Copy, Subcommand)]
pub enum DaemonVerb {
    /// Stop the daemon. Agents finish their turns and jobs go on, but nothing is woken until it starts again
    Stop,
    /// Start the daemon anew, as after an update. Agents, jobs and waits go on
    Restart,
}

pub fn perform(verb: DaemonVerb) -> Outcome {
    let running = Daemon::running()
        .map(|mut daemon| daemon.status())
        .transpose()?;
    if is_agent(running.as_ref()) {
        return Err(Refusal::PersonOnly("stop or restart the daemon").into());
    }
    match verb {
        DaemonVerb::Stop => stop(running),
        DaemonVerb::Restart => restart(running),
    }
}

fn stop(running: Option<Status>) -> Outcome {
    let Some(status) = running else {
        let text = "no daemon is running".into();
        return Ok(Printed::new(json!({"stopped": false}), text));
    };
    match status.launcher {
        Mode::Standalone => standalone::stop(&status)?,
        // The socket stays, or the next command would start a standalone daemon in the service's place.
        Mode::User => drop(user_systemctl(&["stop", "stibd"])?),
        Mode::System => manage_system_service(&["stop", "stibd.socket", "stibd"])?,
    }
    let again = match status.launcher {
        Mode::System => "`stib daemon restart`",
        Mode::User | Mode::Standalone => "the next stib command",
    };
    let text = format!(
        "stopped the daemon (pid {}). Its waits are kept, and pause until {again} starts it",
        status.pid
    );
    Ok(Printed::new(
        json!({"stopped": true, "pid": status.pid}),
        text,
    ))
}

fn restart(running: Option<Status>) -> Outcome {
    match &running {
        Some(status) if status.launcher == Mode::Standalone => standalone::restart(status)?,
        Some(status) if status.launcher == Mode::User => {
            user_systemctl(&["restart", "stibd"])?;
        }
        // The socket stays up, so that calls made meanwhile wait for the new daemon.
        Some(_) => manage_system_service(&["restart", "stibd"])?,
        None if is_system_service_chosen() => {
            manage_system_service(&["restart", "stibd.socket", "stibd"])?
        }
        None => {}
    }
    let status = Daemon::find_or_start()?.status()?;
    let text = format!(
        "stibd {} is running, with pid {}",
        status.version, status.pid
    );
    Ok(Printed::new(status, text))
}

fn manage_system_service(arguments: &[&str]) -> Result<(), Failure> {
    if accounts::current() != Uid::ROOT {
        let why = format!(
            "this daemon serves everyone on the machine, so that takes root: sudo systemctl {}",
            arguments.join(" ")
        );
        return Err(Refusal::Forbidden(why).into());
    }
    systemctl(arguments)?;
    Ok(())
}
