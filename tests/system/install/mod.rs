//! Installing and configuring the service.

mod own_daemon;
mod packages;
mod service;
mod settings;
