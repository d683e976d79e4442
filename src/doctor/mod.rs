//! TODO

pub mod setup;
pub mod probe;
pub mod notifications;
pub mod github;
pub mod agents;


