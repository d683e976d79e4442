//! Completions, manuals, the live overview and the doctor.
#![allow(clippy::unwrap_used)]

#[path = "../support/bed.rs"]
mod bed;
#[path = "../actions/github.rs"]
#[allow(dead_code, reason = "the tests of Actions watches use the rest")]
mod github;
#[path = "../support/model.rs"]
mod model;
#[path = "../support/real_agents.rs"]
mod real_agents;
#[path = "../support/shell.rs"]
mod shell;
#[path = "../support/standalone.rs"]
mod standalone;
#[path = "../support/terminal.rs"]
mod terminal;

mod patient;
mod roff;
mod svg;

mod api_page;
mod completions;
mod doctor_daemon;
mod doctor_programs;
mod doctor_settings;
mod manuals;
mod picture;
mod top;
