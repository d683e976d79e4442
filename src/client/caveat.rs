//! The warning that a daemon's waits will pause at a logout or a reboot.

use std::path::Path;

use crate::api::replies::{Mode, Status};

/// Where logind marks the users whose services start at boot.
const LINGER_FOLDER: &str = "/var/lib/systemd/linger";

/// A warning with its fix, if the daemon will not outlast a logout or a reboot.
pub fn caveat(status: &Status) -> Option<String> {
    match status.launcher {
        Mode::System => None,
        Mode::User if Path::new(LINGER_FOLDER).join(&status.user).exists() => None,
        Mode::User => Some("waits pause while you are logged out. To keep them running: loginctl enable-linger".into()),
        Mode::Standalone => Some(
            "this daemon is standalone: after a reboot, and on some systems a logout, waits pause until the \
             next stib command. To keep them running, install the service: Stib's package, or systemd/install.sh user in its source"
                .into(),
        ),
    }
}
