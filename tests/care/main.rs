//! Completions, manuals, the live overview and the doctor.
#![allow(clippy::unwrap_used)]

#[path = "../support/shell.rs"]
mod shell;
#[path = "../support/standalone.rs"]
mod standalone;

mod completions;
mod manuals;
mod roff;
