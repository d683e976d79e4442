//! The trait that each agent's protocol implements, and helpers for their messages.

pub mod json;
pub mod requests;
pub mod rpc;
pub mod scope;
pub mod session;
pub mod usage;
