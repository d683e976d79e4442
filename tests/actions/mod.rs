//! GitHub Actions watches, against a mock of GitHub's server: the rules on virtual time, and the
//! real programs with real `gh`.

mod commands;
mod pi;
mod rules;
mod scenarios;
pub mod user;
mod view;
pub mod virtual_time;
