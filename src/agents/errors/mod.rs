//! TODO

pub mod reset_time;
pub mod provider;
pub mod program;


