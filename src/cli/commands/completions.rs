//! `stib completions`.

use clap::CommandFactory;
use clap_complete::Shell;
use serde_json::json;

use crate::cli::Outcome;
use crate::cli::grammar::Cli;
use crate::cli::render::output::Printed;

pub fn completions(shell: Shell) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "stib", &mut script);
    let script = String::from_utf8_lossy(&script);
    Ok(Printed::new(
        json!({"shell": shell.to_string(), "script": script}),
        script.trim().into(),
    ))
}
