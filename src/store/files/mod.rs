//! The files of the state folder: opening them, guarding them and backing them up.

pub mod backup;
pub mod inspection;
pub mod mark;
pub mod open_files;
pub mod opening;
pub mod rewriting;
pub mod room;
pub mod sqlite_files;
pub mod transcripts;
