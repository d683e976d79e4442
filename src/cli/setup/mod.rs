//! Connecting Stib to the agent sessions that a person runs in their own terminal: installing the
//! hooks, running them, and giving a session a card.

pub mod adoption;
pub mod hook;
pub mod install;
pub mod phone;
