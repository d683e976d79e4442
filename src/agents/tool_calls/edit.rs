//! The calls of tools that write a file, or replace text in one.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use serde_json::Value;

use super::{diff, fields};
use crate::agents::protocol::json::list;

/// A larger file is not read for a diff.
const FILE_BYTES: u64 = 1024 * 1024;
/// The names that agents give to each field.
const PATH: &[&str] = &["file_path", "path", "filePath", "filepath"];
const OLD: &[&str] = &["old_string", "oldText", "oldString"];
const NEW: &[&str] = &["new_string", "newText", "newString"];
const EVERYWHERE: &[&str] = &["replace_all", "replaceAll"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage<'a> {
    /// The call waits for approval, so its file is still as it was, and is read for the diff. This
    /// has the card's folder, if that is known.
    Asked(Option<&'a Path>),
    /// The call may have changed its file already.
    Started,
}

impl Stage<'_> {
    /// `path` from the card's folder if it is in there. A worktree's own path would fill a phone's screen.
    pub fn shorten(self, path: &str) -> &str {
        let Self::Asked(Some(folder)) = self else {
            return path;
        };
        let inner = Path::new(path).strip_prefix(folder).ok();
        inner.and_then(Path::to_str).unwrap_or(path)
    }
}

pub struct Edit<'a> {
    input: &'a Value,
    pub path: &'a str,
    change: Change<'a>,
}

enum Change<'a> {
    Write(&'a str),
    Replace(Vec<Replacement<'a>>),
}

struct Replacement<'a> {
    old: &'a str,
    new: &'a str,
    is_everywhere: bool,
}

/// Whether a field of an edit's input is one that its diff shows.
pub fn is_in_diff(name: &str) -> bool {
    [PATH, OLD, NEW, EVERYWHERE, &["content", "edits"]]
        .iter()
        .any(|names| names.contains(&name))
}

impl<'a> Edit<'a> {
    /// `None` unless `input` has one path and one sort of change, since a diff would hide the other.
    pub fn of(input: &'a Value) -> Option<Self> {
        let single = Replacement::of(input);
        let change = match (&input["content"], single, &input["edits"]) {
            (Value::String(content), None, Value::Null) => Change::Write(content),
            (Value::Null, Some(single), Value::Null) => Change::Replace(vec![single]),
            (Value::Null, None, edits @ Value::Array(_)) => {
                Change::Replace(list(edits).map(Replacement::of).collect::<Option<_>>()?)
            }
            _ => return None,
        };
        Some(Self {
            input,
            path: one_of(input, PATH)?,
            change,
        })
    }

    pub fn describe(&self, stage: Stage) -> String {
        let name = stage.shorten(self.path);
        let whole = (stage != Stage::Started).then(|| self.diff_of_file(name));
        let diff = whole.flatten().unwrap_or_else(|| self.diff_of_input(name));
        diff + &fields(self.input, |name, _| !is_in_diff(name))
    }

    /// `None` if the file cannot be read, or it is not certain what the agent will replace in it.
    fn diff_of_file(&self, name: &str) -> Option<String> {
        let path = Some(Path::new(self.path)).filter(|path| path.is_absolute())?;
        let mut old = match fs::metadata(path) {
            Ok(file) if file.is_file() && file.len() <= FILE_BYTES => {
                Some(fs::read_to_string(path).ok()?)
            }
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            _ => return None,
        };
        let new = match &self.change {
            Change::Write(content) => content.to_string(),
            Change::Replace(replacements) => {
                // Agents match text whatever the file's line endings are, and keep those.
                old = old.map(|text| text.replace("\r\n", "\n"));
                let start = old.clone().unwrap_or_default();
                (replacements.iter()).try_fold(start, |text, each| each.apply(&text))?
            }
        };
        Some(diff::of_file(name, old.as_deref(), Some(&new)))
    }

    fn diff_of_input(&self, name: &str) -> String {
        let hunks: String = match &self.change {
            Change::Write(content) => return diff::of_replaced_file(name, content),
            Change::Replace(replacements) => replacements.iter().map(Replacement::hunk).collect(),
        };
        diff::with_heading(Some(name), Some(name), &hunks)
    }
}

impl<'a> Replacement<'a> {
    fn of(input: &'a Value) -> Option<Self> {
        Some(Self {
            old: one_of(input, OLD)?,
            new: one_of(input, NEW)?,
            is_everywhere: EVERYWHERE.iter().any(|name| input[name] == true),
        })
    }

    fn apply(&self, text: &str) -> Option<String> {
        let matches = text.matches(self.old).count();
        let is_certain = matches == 1 || (matches > 1 && self.is_everywhere);
        let is_small = matches.saturating_mul(self.new.len()) as u64 <= FILE_BYTES;
        (is_certain && is_small).then(|| text.replace(self.old, self.new))
    }

    fn hunk(&self) -> String {
        let place = match self.is_everywhere {
            true => "in every place",
            false => "in one place",
        };
        diff::hunk(place, self.old, self.new)
    }
}

/// The text of the field that has one of these names. `None` if several fields do.
fn one_of<'a>(input: &'a Value, names: &[&str]) -> Option<&'a str> {
    let mut given = names.iter().filter_map(|name| input.get(name));
    given.next().filter(|_| given.next().is_none())?.as_str()
}
