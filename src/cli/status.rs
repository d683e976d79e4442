//! `stib status`, and what each way to run does not outlast.

use std::path::Path;

use super::Outcome;
use super::daemon::Daemon;
use super::layout::{fields, path, relative};
use super::output::Printed;
use crate::api::calls::Call;
use crate::api::replies::{Mode, Status};
use crate::model::text::count;

/// Where logind marks the users whose services start at boot.
const LINGER_FOLDER: &str = "/var/lib/systemd/linger";

pub fn status() -> Outcome {
    let status: Status = Daemon::find()?.call(&Call::Status {})?;
    let way = match status.launcher {
        Mode::System => "system service",
        Mode::User => "user service",
        Mode::Standalone => "standalone",
    };
    let held = [
        count(status.cards, "card"),
        count(status.agents, "live agent"),
        count(status.monitors, "monitor"),
    ];
    let text = fields([
        (
            "daemon",
            format!("stibd {}, {way}, pid {}", status.version, status.pid),
        ),
        ("socket", path(&status.socket)),
        ("started", relative(status.started_at)),
        (
            "you",
            status.card.map_or(status.user.clone(), |card| {
                format!("the agent of card {card}")
            }),
        ),
        ("yours", held.join(", ")),
        (
            "disk",
            if status.disk_full {
                "nearly full: nothing starts until there is room"
            } else {
                ""
            }
            .into(),
        ),
        ("note", caveat(&status).unwrap_or_default()),
    ]);
    Ok(Printed::new(status, text))
}

/// Says so, with the fix, if the daemon will not outlast a logout or a reboot.
pub fn caveat(status: &Status) -> Option<String> {
    match status.launcher {
        Mode::System => None,
        Mode::User if Path::new(LINGER_FOLDER).join(&status.user).exists() => None,
        Mode::User => Some("waits pause while you are logged out. To keep them running: loginctl enable-linger".into()),
        Mode::Standalone => Some(
            "this daemon is standalone: after a reboot, and on some systems a logout, waits pause until the \
             next stib command. To keep them running, install the service: systemd/install.sh user"
                .into(),
        ),
    }
}
