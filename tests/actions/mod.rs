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
#[path = "../support/webhook.rs"]
mod webhook;

mod desk;
mod github;
mod pi;
mod simulation;

mod blocking;
mod cards;
mod causes;
mod conflicts;
mod failing_cards;
mod logins;
mod logs;
mod outages;
mod pi_durable;
mod pi_headless;
mod pi_terminal;
mod polling;
mod reboot;
mod relevance;
mod scenarios;
mod targets;
mod verdicts;
mod view;
