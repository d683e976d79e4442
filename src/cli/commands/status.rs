//! `stib status`: which daemon is in use, and systemd's view of its units.

use std::path::Path;

use serde::Serialize;

use crate::api::SOCKET_VARIABLE;
use crate::api::calls::Call;
use crate::api::replies::{Mode, Status};
use crate::api::varlink::Claim;
use crate::cli::caller::identity;
use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::layout::{fields, lines, path, relative};
use crate::client::bus::{BusClient, Unit};
use crate::client::caveat::caveat;
use crate::client::daemon::Daemon;
use crate::client::failure::{Failure, UNREACHABLE};
use crate::client::settings::uses_bus;
use crate::model::text::count;
use crate::sys::{self, paths};

const SET_ASIDE_SHOWN: usize = 5;

#[derive(Serialize)]
struct Overview {
    #[serde(flatten)]
    status: Status,
    /// `bus` or `socket`.
    via: &'static str,
    units: Vec<Unit>,
}

/// Gets the status over the bus if possible, so that a fault on the bus shows. An agent must use
/// the socket, since the bus cannot carry its claim.
fn fetch_overview() -> Result<Overview, Failure> {
    let (mut daemon, call) = (Daemon::find()?, Call::Status {});
    let bus = BusClient::for_socket(daemon.socket()).ok();
    let is_usable =
        |bus: &&BusClient| !uses_bus() && identity::claim() == Claim::default() && bus.has_daemon();
    let answered = (bus.as_ref().filter(is_usable)).and_then(|bus| bus.call(&call).ok());
    let is_over_bus = answered.is_some() || uses_bus();
    Ok(Overview {
        status: answered.map_or_else(|| daemon.call(&call), Ok)?,
        via: if is_over_bus { "bus" } else { "socket" },
        units: bus.and_then(|bus| bus.units().ok()).unwrap_or_default(),
    })
}

/// Adds the state of the systemd units to the failure, if the system service does not answer.
fn with_units(mut failure: Failure) -> Failure {
    let is_system_service_down = failure.exit == UNREACHABLE
        && sys::variable(SOCKET_VARIABLE).is_none()
        && Path::new(paths::SYSTEM_WORKERS).exists();
    let bus =
        is_system_service_down.then(|| BusClient::for_socket(Path::new(paths::SYSTEM_SOCKET)));
    for unit in bus
        .and_then(|bus| bus.ok()?.units().ok())
        .unwrap_or_default()
    {
        failure.error.message += &format!("\n  {unit}");
    }
    failure
}

pub fn status() -> Outcome {
    let overview = fetch_overview().map_err(with_units)?;
    let status = &overview.status;
    let units = overview.units.iter().map(Unit::to_string);
    let mode = match status.launcher {
        Mode::System => "system service",
        Mode::User => "user service",
        Mode::Standalone => "standalone",
    };
    let counts = [
        count(status.cards, "card"),
        count(status.agents, "live agent"),
        count(status.monitors, "monitor"),
    ];
    let disk = match status.disk_full {
        true => "nearly full: nothing starts until there is room",
        false => "",
    };
    let text = fields([
        (
            "daemon",
            format!("stibd {}, {mode}, pid {}", status.version, status.pid),
        ),
        ("socket", path(&status.socket)),
        ("asked", format!("over the {}", overview.via)),
        ("units", lines(units)),
        ("state", path(&status.state_dir)),
        ("started", relative(status.started_at)),
        (
            "you",
            status.card.map_or(status.user.clone(), |card| {
                format!("the agent of card {card}")
            }),
        ),
        ("yours", counts.join(", ")),
        ("disk", disk.into()),
        ("set aside", set_aside(&status.set_aside)),
        ("note", caveat(status).unwrap_or_default()),
    ]);
    Ok(Printed::new(overview, text))
}

/// Lists the files that the daemon has set aside. Empty if there are none.
fn set_aside(files: &[String]) -> String {
    if files.is_empty() {
        return String::new();
    }
    let mut text = vec![format!(
        "{} with what the daemon could not use. Repair or delete each:",
        count(files.len(), "file")
    )];
    text.extend(
        files
            .iter()
            .take(SET_ASIDE_SHOWN)
            .map(|file| path(Path::new(file))),
    );
    if files.len() > SET_ASIDE_SHOWN {
        text.push("and more, which --json lists".into());
    }
    lines(text)
}
