//! Pull request watches: the rules on their own, and the real programs with real `gh` against a mock
//! that runs their queries on GitHub's schema.

mod agents;
mod blocking;
mod cards;
mod daemon;
mod finding;
mod rules;
mod scenarios;
mod user;
mod virtual_time;
