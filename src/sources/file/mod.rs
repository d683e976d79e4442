//! `stib when file`: waiting for a file to exist, to be gone, or to change.

mod condition;
mod inotify;
mod look;
mod watch;

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::source::{Source, Verb};
use crate::model::refusal::Refusal;
use crate::model::text::{clean_line, trimmed};
use crate::model::wait::family::Family;
use crate::model::wait::source::Plan;
use crate::sources::source::Watcher;
use condition::{Condition, Goal};

const PATH_BYTES: usize = 4096;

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
        briefing: "stib when file PATH [--gone|--changed]: when it exists, is gone or changes.",
        needs_no_approval: true,
    };

    type Arguments = FileOptions;
    type Options = FileOptions;

    fn plan(options: FileOptions, directory: &Path) -> Result<Plan, Refusal> {
        let typed = trimmed(&options.path);
        if typed.is_empty() || typed.contains('\0') || (options.gone && options.changed) {
            let advice = "give a path, and at most one of --gone and --changed, as in `stib when file out/report.pdf`";
            return Err(Refusal::WaitInvalid(advice.into()));
        }
        // Only the watcher knows the home that `~` stands for.
        let start = if Path::new(typed).starts_with("~") {
            Path::new("")
        } else {
            directory
        };
        let path: PathBuf = start.join(typed).components().collect();
        let path = path.to_string_lossy().into_owned();
        Refusal::check_length("path", &path, PATH_BYTES)?;
        let news = match options.goal() {
            Goal::Exists => "exists",
            Goal::Gone => "is gone",
            Goal::Changed => "changes",
        };
        // An agent that meant a pattern would otherwise wait for ever.
        let hint = if typed.contains('*') {
            " (that very name: it is no pattern)"
        } else {
            ""
        };
        let condition = format!("when {} {news}{hint}", clean_line(&path));
        let spec = json!(FileOptions { path, ..options });
        Ok(Plan {
            family: Family::When,
            key: spec.to_string(),
            group: String::new(),
            condition,
            spec,
        })
    }

    fn watch(watcher: &mut dyn Watcher) -> io::Result<()> {
        watch::watch(watcher, |order, watcher| {
            let options = FileOptions::deserialize(&order.spec).unwrap_or_default();
            let path = match Path::new(&options.path).strip_prefix("~") {
                Ok(below) => Path::new(
                    watcher
                        .variables(order)?
                        .get("HOME")
                        .ok_or(io::ErrorKind::NotFound)?,
                )
                .join(below),
                Err(_) => options.path.clone().into(),
            };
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
