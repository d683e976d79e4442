//! The commands and the edits in Codex's messages.

use serde_json::Value;

use crate::agents::protocol::json::{list, text};
use crate::agents::tool_calls::diff;

/// The model may choose the shell, so only folders that the model cannot write to are trusted.
const SHELL_FOLDERS: [&str; 3] = ["/bin", "/usr/bin", "/usr/local/bin"];
const SHELLS: [&str; 4] = ["sh", "bash", "dash", "zsh"];

/// The script of a call whose command does nothing but give one to a trusted shell.
pub fn script(call: &Value) -> Option<String> {
    let [shell, flag, script] = shlex::split(text(&call["command"]))?.try_into().ok()?;
    let (folder, shell) = shell.rsplit_once('/')?;
    let is_trusted = SHELL_FOLDERS.contains(&folder) && SHELLS.contains(&shell);
    (is_trusted && ["-c", "-lc"].contains(&flag.as_str())).then_some(script)
}

/// Codex gives hunks for a file that it changes, and the whole text of one that it adds or deletes.
pub fn describe_edit(item: &Value) -> String {
    let changes = list(&item["changes"]).map(|change| {
        let (path, body) = (text(&change["path"]), text(&change["diff"]));
        match text(&change["kind"]["type"]) {
            "add" => diff::of_file(path, None, Some(body)),
            "delete" => diff::of_file(path, Some(body), None),
            _ => {
                let to = change["kind"]["move_path"].as_str().unwrap_or(path);
                let hunks = body.strip_suffix(&format!("\nMoved to: {to}"));
                diff::with_heading(Some(path), Some(to), hunks.unwrap_or(body))
            }
        }
    });
    changes.collect::<Vec<_>>().join("\n")
}

/// The files that an edit changes, with those that it moves a file to.
pub fn edited_files(item: &Value) -> impl Iterator<Item = &str> {
    list(&item["changes"])
        .flat_map(|change| [&change["path"], &change["kind"]["move_path"]])
        .filter_map(Value::as_str)
}
