//! The settings that a program gives the client before its first call.

use std::sync::OnceLock;

use crate::api::varlink::Claim;

pub struct Settings {
    /// Says which agent is calling. It is a function, so that a verb that makes no call does not
    /// pay for finding out.
    pub claim: fn() -> Claim,
    /// Shows the user a notice, such as that a daemon was started.
    pub note: fn(&str),
    /// Whether calls go over D-Bus instead of the socket.
    pub use_bus: bool,
}

static SETTINGS: OnceLock<Settings> = OnceLock::new();

impl Settings {
    /// Makes these the settings of the whole process. Only the first call has an effect.
    pub fn install(self) {
        SETTINGS.get_or_init(|| self);
    }
}

fn current() -> &'static Settings {
    SETTINGS
        .get()
        .expect("the client's settings are installed before its first call")
}

pub(super) fn claim() -> Claim {
    (current().claim)()
}

pub(super) fn note(message: &str) {
    (current().note)(message);
}

pub fn uses_bus() -> bool {
    current().use_bus
}
