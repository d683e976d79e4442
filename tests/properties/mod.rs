//! What must hold for any input to each of Stib's parsers. Every case comes from a seed, which a
//! failure prints. `STIB_TEST_ROUNDS=100` tries a hundred times as many.
#![allow(clippy::unwrap_used)]

#[allow(dead_code, reason = "the agents' own tests use the rest")]
#[path = "../agents/rig.rs"]
mod rig;

mod samples;

mod addresses;
mod agent_streams;
mod batching;
mod durations;
mod gh_output;
mod lines;
mod references;
