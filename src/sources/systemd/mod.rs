//! What the waits on systemd's units and on their journal share.

pub mod bus;
pub mod journalctl;
pub mod unit_name;
