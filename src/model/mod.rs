//! Stib's records and rules. Nothing here does I/O or reads a clock: a card, an input and the time
//! go in, and a [`step::Step`] full of changes and effects comes out.

pub mod access;
pub mod agent;
pub mod board;
pub mod card;
pub mod delivery;
pub mod digest;
pub mod environment;
pub mod ids;
pub mod label;
pub mod limits;
pub mod local_time;
pub mod refusal;
pub mod step;
pub mod text;
pub mod time;
pub mod wait;
