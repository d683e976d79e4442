//! GitHub Actions watches, against a mock of GitHub's server: the rules on virtual time, and the
//! real programs with real `gh`.
#![allow(clippy::unwrap_used)]

#[path = "../support/bed.rs"]
mod bed;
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

mod desk;
mod github;
mod pi;
mod simulation;

mod blocking;
mod cards;
mod logs;
mod pi_durable;
mod pi_headless;
mod pi_terminal;
mod polling;
mod reboot;
mod scenarios;
mod targets;
mod verdicts;
mod view;
