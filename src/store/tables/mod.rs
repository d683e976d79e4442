//! The queries, in a file for each table.

pub mod accounts;
pub mod cards;
pub mod counters;
pub mod emits;
pub mod ended_jobs;
pub mod events;
pub mod notifications;
pub mod projects;
pub mod settled_actions;
pub mod waits;
