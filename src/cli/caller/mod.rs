//! Finding out who is running `stib` (a person, or which agent), in which project, and with which
//! environment.

pub mod agent_process;
pub mod environment;
pub mod identity;
pub mod place;
mod project;
pub mod reexec;
