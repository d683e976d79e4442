//! `stib completions`: generating a shell's completion script from the grammar.

use clap::Command;
use clap_complete::Shell;
use serde_json::json;

use crate::cli::outcome::{Outcome, Printed};

pub fn completions(shell: Shell, mut grammar: Command) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut grammar, "stib", &mut script);
    let script = String::from_utf8_lossy(&script);
    Ok(Printed::new(
        json!({"shell": shell.to_string(), "script": script}),
        script.trim().into(),
    ))
}
