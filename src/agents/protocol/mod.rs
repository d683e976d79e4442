//! TODO

pub mod rpc;
pub mod requests;
pub mod json;


