//! What the agents' protocols share: the trait that they implement, and helpers for their messages.

pub mod json;
pub mod requests;
pub mod rpc;
pub mod session;
