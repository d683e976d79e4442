//! TODO

pub mod agent_process;
pub mod environment;
pub mod identity;
pub mod place;
pub mod project;
pub mod reexec;
