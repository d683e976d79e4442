//! `stib doctor`: each check, and the fix that it suggests.

mod daemon;
mod programs;
mod settings;
mod user;
