//! The Pi package, in real Pi.

mod durable;
mod headless;
mod terminal;
mod user;
