//! The board, card watches and notifications, through the real programs and a standalone daemon.

pub mod card_checkouts;
mod columns;
mod delegation;
mod folders;
mod leftovers;
mod notifications;
mod outages;
mod own_waits;
mod spending;
mod wait_endings;
mod watch_modes;
mod watch_refusals;
mod watching;
