//! Stib under real systemd, each test in a container of its own.
#![allow(clippy::unwrap_used)]

#[path = "../support/bed.rs"]
mod bed;
#[path = "../support/load.rs"]
mod load;
#[path = "../support/model.rs"]
mod model;
#[path = "../support/shell.rs"]
mod shell;
#[path = "../support/standalone.rs"]
mod standalone;

mod accounts;
mod bus;
mod descendants;
mod faults;
mod floods;
mod interruptions;
mod logins;
mod notifications;
mod outages;
mod own_daemon;
mod packages;
mod people;
mod resources;
mod service;
mod settings;
mod state;
mod waking;
