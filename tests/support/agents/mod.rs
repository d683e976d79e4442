//! Helpers for tests of agent programs and their protocols.

pub mod protocol;
pub mod real;
pub mod scripted_session;
pub mod user;
