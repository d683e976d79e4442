//! The warning that a daemon's waits will pause at a logout or a reboot.

use std::path::Path;

use crate::api::replies::{Mode, Status};

/// Where logind marks the users whose services start at boot.
const LINGER_FOLDER: &str = "/var/lib/systemd/linger";

/// A warning with its fix, if the daemon will not outlast a logout or a reboot.
pub fn caveat(status: &Status) -> Option<String> {
    match status.launcher {
        Mode::System => None,
        Mode::User if is_lingering(&status.user) => None,
        Mode::User => Some("waits pause while you are logged out. To keep them running: loginctl enable-linger".into()),
        Mode::Standalone => Some(
            "this daemon is standalone: after a reboot, and on some systems a logout, waits pause until the \
             next stib command. To keep them running: stib setup service"
                .into(),
        ),
    }
}

/// Whether the user's own services start at boot, and go on after a logout.
pub fn is_lingering(user: &str) -> bool {
    Path::new(LINGER_FOLDER).join(user).exists()
}
