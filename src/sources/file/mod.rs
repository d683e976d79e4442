//! `stib when file`: waiting for a file to exist, to be gone, or to change.

mod condition;
mod look;

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::paths;
use super::source::{Source, Verb, Watcher, when_plan};
use crate::model::limits::Limits;
use crate::model::refusal::Refusal;
use crate::model::text::clean_line;
use crate::model::wait::source::Plan;
use condition::{Condition, Goal};

pub struct File;

#[derive(Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[command(after_help = "\
PATH is one name, not a pattern, and its folders need not exist yet. A file that is still being
written does not count as there until it has been left alone for a second.

Examples:
  stib when file out/report.pdf
  stib when file /run/deploy.lock --gone --expires 2h
  stib when file inbox --changed --description 'a new upload'")]
pub struct FileOptions {
    /// The file or folder
    path: String,
    /// When it does not exist
    #[arg(long, conflicts_with = "changed")]
    gone: bool,
    /// When it, or an entry of that folder, changes
    #[arg(long)]
    changed: bool,
}

impl Source for File {
    const VERB: Verb = Verb {
        kind: "file",
        words: "when file",
        about: "Be woken when a file exists, is gone or changes",
        briefing: "stib when file PATH [--gone|--changed]",
        needs_no_approval: true,
    };

    type Arguments = FileOptions;
    type Options = FileOptions;

    fn plan(options: FileOptions, directory: &Path, _: &Limits) -> Result<Plan, Refusal> {
        let path = paths::stored_path(&options.path, directory)?;
        let Some(path) = path.filter(|_| !(options.gone && options.changed)) else {
            let advice = "give a path, and at most one of --gone and --changed, as in `stib when file out/report.pdf`";
            return Err(Refusal::WaitInvalid(advice.into()));
        };
        let news = match options.goal() {
            Goal::Exists => "exists",
            Goal::Gone => "is gone",
            Goal::Changed => "changes",
        };
        let hint = paths::pattern_hint(&options.path);
        let condition = format!("when {} {news}{hint}", clean_line(&path));
        Ok(when_plan(condition, FileOptions { path, ..options }))
    }

    fn watch(watcher: &mut dyn Watcher) -> io::Result<()> {
        paths::watch(watcher, |order, watcher| {
            let options = FileOptions::deserialize(&order.spec)?;
            let path = paths::expand(&options.path, order, watcher)?;
            Ok(Condition::new(path, options.goal(), order))
        });
        Ok(())
    }
}

impl FileOptions {
    fn goal(&self) -> Goal {
        match (self.gone, self.changed) {
            (true, _) => Goal::Gone,
            (_, true) => Goal::Changed,
            _ => Goal::Exists,
        }
    }
}
