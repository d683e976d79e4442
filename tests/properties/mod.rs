//! Properties that must hold for any input to each of Stib's parsers. Every case comes from a seed,
//! which a failure prints. `STIB_TEST_ROUNDS=100` tries a hundred times as many.

mod addresses;
mod agent_streams;
mod batching;
mod durations;
mod gh_output;
mod lines;
mod references;
