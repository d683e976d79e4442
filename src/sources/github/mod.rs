//! Reads GitHub through the person's `gh`. The files in this folder are the client, and each
//! subfolder is one kind of watch that uses it. The client imports nothing from the subfolders.

pub mod actions;
pub mod address;
pub mod answer_cache;
pub mod backend;
pub mod checkout;
pub mod client;
pub mod fault;
pub mod gh;
pub mod gh_backend;
pub mod gh_output;
pub mod graphql;
pub mod hosts;
pub mod problem;
pub mod pulls;
pub mod refusal;
pub mod settings_file;
