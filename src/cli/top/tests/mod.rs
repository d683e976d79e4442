//! The screen for boards that are made up, at a fixed time.

pub mod drawing;
pub mod harness;
mod keys;
