//! `stib when log`: waiting for lines in a log file, or in a unit's journal.

mod file;
mod journal;
mod links;
mod open_files;
mod reader;
mod rotated;
mod search;
mod syncs;

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::source::{Source, Verb, Watcher, when_plan};
use super::systemd::unit_name::UnitName;
use super::{paths, tasks};
use crate::api::updates::Report;
use crate::model::limits::Limits;
use crate::model::refusal::Refusal;
use crate::model::text::{clean_line, shorten};
use crate::model::wait::command::check_pattern_length;
use crate::model::wait::source::Plan;
pub use file::ABSENT;
use file::LogFile;
use search::Search;

/// Waits on the journal have a watcher of their own, since they are served in another way.
const JOURNAL_GROUP: &str = "journal";

pub struct Log;

#[derive(Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[command(after_help = "\
Only lines that are written from now on count. The file need not exist yet, and may be rotated by
rename or by truncation. For the output of a command, use `stib job start --match`.

Examples:
  stib when log /var/log/app.log --match 'ERROR|FATAL'
  stib when log build.log --match '(?i)build (done|failed)' --once
  stib when log --unit nginx --match 'upstream timed out' --expires 8h")]
pub struct LogOptions {
    /// The log file
    #[arg(required_unless_present = "unit")]
    path: Option<String>,
    /// Read this systemd unit's journal, in place of a file
    #[arg(long, value_name = "NAME", conflicts_with = "path")]
    unit: Option<String>,
    /// The unit is one of your own systemd, as with `systemctl --user`
    #[arg(long, conflicts_with = "path")]
    user: bool,
    /// Each line that matches is an event
    #[arg(long = "match", value_name = "REGEX", allow_hyphen_values = true)]
    #[serde(rename = "match")]
    pattern: String,
    /// End the wait with the first such line
    #[arg(long)]
    once: bool,
}

impl Source for Log {
    const VERB: Verb = Verb {
        kind: "log",
        words: "when log",
        about: "Be woken with each new matching line of a log file, or of a unit's journal",
        briefing: "stib when log PATH|--unit NAME --match REGEX [--once]: new lines only.",
        needs_no_approval: false,
    };

    type Arguments = LogOptions;
    type Options = LogOptions;

    fn plan(mut options: LogOptions, directory: &Path, _: &Limits) -> Result<Plan, Refusal> {
        check_pattern_length(&options.pattern)?;
        let typed = options.path.take();
        let path = typed
            .as_ref()
            .map(|typed| paths::stored_path(typed, directory));
        let unit = options
            .unit
            .as_ref()
            .map(|name| UnitName::new(name, options.user));
        let (log, group) = match (path.transpose()?, unit.transpose()?) {
            (Some(Some(path)), None) if !options.user => {
                let hint = paths::pattern_hint(&typed.unwrap_or_default());
                (clean_line(options.path.insert(path)) + hint, "")
            }
            (None, Some(unit)) => {
                options.unit = Some(unit.name.clone());
                (unit.to_string(), JOURNAL_GROUP)
            }
            _ => {
                let advice = "give either a path or --unit NAME, as in `stib when log app.log --match ERROR`";
                return Err(Refusal::WaitInvalid(advice.into()));
            }
        };
        let which = if options.once { "the first" } else { "each" };
        let pattern = shorten(&options.pattern, 60);
        let condition = format!("with {which} new line of {log} that matches '{pattern}'");
        Ok(Plan {
            group: group.into(),
            ..when_plan(condition, options)
        })
    }

    fn watch(watcher: &mut dyn Watcher) -> io::Result<()> {
        if (watcher.waits().first()).is_some_and(|order| order.spec["unit"].is_string()) {
            return tasks::watch(watcher, |task| async move {
                let LogOptions {
                    unit,
                    user,
                    pattern,
                    once,
                    ..
                } = LogOptions::deserialize(&task.order.spec)?;
                let unit = UnitName {
                    name: unit.unwrap_or_default(),
                    is_users: user,
                };
                match Search::new(&pattern, once) {
                    Ok(search) => journal::follow(&task, &unit, search).await,
                    Err(refusal) => Ok(Report::impossible(refusal.to_string())),
                }
            });
        }
        paths::watch(watcher, |order, watcher| {
            let options = LogOptions::deserialize(&order.spec)?;
            let path = paths::expand(options.path.as_deref().unwrap_or_default(), order, watcher)?;
            let search = Search::new(&options.pattern, options.once);
            let search =
                search.map_err(|refusal| io::Error::new(io::ErrorKind::InvalidInput, refusal))?;
            Ok(LogFile::new(path, search, order))
        });
        Ok(())
    }
}
