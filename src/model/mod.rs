//! Stib's records and rules. Nothing here does I/O or reads a clock: a card, an input and the time
//! go in, and a [`step::Step`] full of changes and effects comes out.

pub mod access;
pub mod actions;
pub mod agent;
pub mod background;
pub mod board;
pub mod card;
pub mod columns;
pub mod endings;
pub mod environment;
pub mod fair_queue;
pub mod follow_up;
pub mod history;
pub mod hosting;
pub mod ids;
pub mod leftovers;
pub mod limits;
pub mod messages;
pub mod monitor;
pub mod notification;
pub mod outage;
pub mod outbox;
pub mod project;
pub mod reference;
pub mod refusal;
pub mod run;
pub mod schedule;
pub mod sighting;
pub mod step;
pub mod terminal;
pub mod text;
pub mod time;
pub mod turns;
pub mod waits;
pub mod wakes;
pub mod watch;
