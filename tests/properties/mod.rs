//! Properties that must hold for any input to each of Stib's parsers.

mod addresses;
mod agent_streams;
mod batching;
mod env_file;
mod fuzz_samples;
mod gh_output;
mod lines;
pub mod parsers;
mod references;
mod times;
