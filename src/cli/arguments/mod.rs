//! TODO

pub mod start_time;
