//! GitHub Actions watches, against a mock of GitHub's server: the rules on virtual time, and the
//! real programs with real `gh`.

mod commands;
mod pi;
mod rules;
mod scenarios;
mod user;
mod view;
mod virtual_time;
