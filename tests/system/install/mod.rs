//! Installing and configuring the service.

mod from_git;
mod own_daemon;
pub mod packages;
mod released;
mod service;
mod settings;
mod user_service;
