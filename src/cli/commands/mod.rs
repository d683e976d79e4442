//! A file or folder for each group of verbs. A verb makes its calls and returns what to print.

pub mod accounts;
pub mod backup;
pub mod cards;
pub mod clean;
pub mod columns;
pub mod completions;
pub mod conversation;
pub mod daemon;
pub mod demo;
pub mod diff;
pub mod doctor;
pub mod env;
pub mod guessed;
pub mod inbox;
pub mod logs;
pub mod mcp;
pub mod merge;
pub mod open;
pub mod projects;
pub mod run;
pub mod status;
pub mod waits;
