//! `stib env`: the private env file. Values are never printed, and never reach the daemon.

use clap::Subcommand;
use serde_json::json;

use crate::api::WORKER_VARIABLE;
use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::layout::{fields, path};
use crate::client::failure::Failure;
use crate::config::credentials;
use crate::config::env_file::{EnvFile, is_name};
use crate::model::refusal::Refusal;
use crate::sys;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum EnvVerb {
    /// Copy variables from this shell into the file
    Keep {
        #[arg(required = true, value_name = "NAME")]
        names: Vec<String>,
    },
    /// Take variables out of the file
    Forget {
        #[arg(required = true, value_name = "NAME")]
        names: Vec<String>,
    },
    /// List the names in the file (the default)
    List,
}

pub fn perform(verb: Option<EnvVerb>) -> Outcome {
    let mut file = credentials::env_file().map_err(Failure::config)?;
    if let Some(verb @ (EnvVerb::Keep { .. } | EnvVerb::Forget { .. })) = verb {
        if sys::variable(WORKER_VARIABLE).is_some() {
            return Err(Refusal::PersonOnly("change the env file").into());
        }
        change(&mut file, verb)?;
        file.save()?;
    }
    let names: Vec<String> = file.variables().into_keys().collect();
    let kept = match names.is_empty() {
        true => "nothing".into(),
        false => names.join(" "),
    };
    let text = fields([
        ("file", path(&file.path)),
        ("kept", kept),
        ("note", credentials::advice(&file).unwrap_or_default()),
    ]);
    Ok(Printed::new(
        json!({"file": path(&file.path), "names": names, "missing": credentials::missing(&file)}),
        text,
    ))
}

fn change(file: &mut EnvFile, verb: EnvVerb) -> Result<(), Failure> {
    let not_set = |message| Failure::new("VARIABLE_NOT_SET", message);
    match verb {
        EnvVerb::Keep { names } => names.iter().map(|name| name.trim()).try_for_each(|name| {
            // What was typed is not shown, since it may be the secret itself.
            if !is_name(name) || name.starts_with("STIB_") {
                return Err(Failure::usage("give the names of exported variables, without $ or a value, and none of Stib's own"));
            }
            let value = sys::variable(name).ok_or_else(|| not_set(format!("{name} is not set in this shell. Export it first")))?;
            file.set(name, &value);
            Ok(())
        }),
        EnvVerb::Forget { names } => match names.iter().find(|name| !file.remove(name.trim())) {
            Some(name) => Err(not_set(format!("{name} is not in the file. `stib env` lists what is"))),
            None => Ok(()),
        },
        EnvVerb::List => Ok(()),
    }
}
