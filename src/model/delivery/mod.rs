//! How events reach an agent, and how notifications reach a person.

pub mod follow_up;
pub mod history;
pub mod notification;
pub mod outbox;
pub mod wakes;
