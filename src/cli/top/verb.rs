//! Running one of `stib`'s own verbs from a key, with the terminal given over to it.

use std::path::PathBuf;
use std::process::Command;

use crate::api::replies::CardView;
use crate::cli::render::output::{DIM, Output, note, paint};
use crate::sys::paths;

#[derive(Debug, PartialEq)]
pub struct Verb {
    pub arguments: Vec<String>,
    /// Where to run it, if not in the current directory.
    pub folder: Option<PathBuf>,
}

impl Verb {
    pub fn on(card: &CardView, name: &str) -> Self {
        Self {
            arguments: vec![name.into(), card.id.to_string()],
            folder: None,
        }
    }

    /// The verb prints its own result or refusal, which stays on the screen until the next key.
    pub fn run(&self) {
        let print = |text: String| Output { json: false }.print_text(&paint(DIM, text));
        print(format!("\n$ stib {}", self.arguments.join(" ")));
        let ended = paths::sibling("stib").and_then(|stib| {
            let mut command = Command::new(stib);
            if let Some(folder) = &self.folder {
                command.current_dir(folder);
            }
            command.args(&self.arguments).status()
        });
        if let Err(error) = ended {
            note(&format!("cannot run it: {error}"));
        }
        print("Press any key to go back to stib top.".into());
    }
}
