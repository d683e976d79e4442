//! Stib under real systemd, each test in a container of its own.

mod accounts;
mod bus;
mod descendants;
mod install;
mod jobs;
mod journal;
mod logins;
mod notifications;
mod recovery;
mod resources;
mod review;
mod units;
mod users;
mod waking;
mod when;
