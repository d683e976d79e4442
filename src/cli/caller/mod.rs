//! TODO

pub mod agent_process;
pub mod credentials;
pub mod environment;
pub mod identity;
pub mod place;
pub mod project;
pub mod reexec;
