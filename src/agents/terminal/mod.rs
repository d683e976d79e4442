//! Sessions that people have open in their own terminals, as hooks, the command line and workers
//! see them. Nothing here needs the daemon, so the records stay correct while the daemon is away.

pub mod connection;
pub mod conversation_lock;
pub mod files;
pub mod hooked;
pub mod interruption;
pub mod record;
pub mod session;
