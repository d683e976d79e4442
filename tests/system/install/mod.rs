//! Installing and configuring the service.

mod own_daemon;
pub mod packages;
mod released;
mod service;
mod settings;
