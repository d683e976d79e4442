//! `stib setup` for an agent, a phone and the user service; and what an agent's set-up leads to:
//! running its hooks, and giving a session in a person's terminal a card.

pub mod adoption;
pub mod hook;
pub mod install;
pub mod phone;
pub mod service;
