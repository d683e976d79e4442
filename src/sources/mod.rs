//! Sources: the kinds of wait that need a person's identity to watch, such as files and GitHub.
//!
//! A source is one folder that implements [`source::Source`], and one entry in the registry below. From
//! that come its verb, its MCP tool, the agents' approval rules, the briefing and the man page.
//! `lines`, `paths`, `systemd` and `tasks` are what several sources share.

pub mod file;
pub mod github;
pub mod job;
pub mod lines;
pub mod log;
mod paths;
pub mod port;
pub mod process;
pub mod registry;
pub mod source;
mod systemd;
mod tasks;
pub mod unit;

registry::register![
    job::Job,
    github::actions::source::Actions,
    github::pulls::source::PullRequest,
    file::File,
    log::Log,
    process::Exit,
    port::Port,
    unit::Unit,
];
