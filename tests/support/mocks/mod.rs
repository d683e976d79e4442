//! Local stand-ins for the servers that Stib and the agents call.

pub mod github;
pub mod model;
pub mod webhook;
