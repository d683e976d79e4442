//! The files of the state folder: opening and checking them, recreating them, and backing them up.

pub mod acknowledged;
pub mod backup;
pub mod disk_space;
pub mod inspection;
pub mod open_files;
pub mod opening;
pub mod recreation;
pub mod sqlite_files;
pub mod transcripts;
