//! The kinds of wait that need a person's identity to watch.

pub mod github;
