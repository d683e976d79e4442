//! Sources: the kinds of wait that need a person's identity to watch, such as files and GitHub.
//!
//! A source is one folder that implements [`source::Source`], and one entry in the registry below. From
//! that come its verb, its MCP tool, the agents' approval rules, the briefing and the man page.

pub mod file;
pub mod github;
pub mod registry;
pub mod source;

registry::register![github::actions::source::Actions, file::File];
