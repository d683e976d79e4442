//! How events reach an agent, and how notifications reach a person.

pub mod backoff;
pub mod buttons;
pub mod event;
pub mod follow_up;
pub mod history;
pub mod notification;
pub mod outbox;
pub mod wakes;
