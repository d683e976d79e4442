//! The commands and the edits in Codex's messages.

use std::path::Path;

use serde_json::Value;

use crate::agents::protocol::json::{list, text};
use crate::agents::tool_calls::diff;
use crate::agents::tool_calls::edit::Stage;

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
pub fn describe_edit(item: &Value, stage: Stage) -> String {
    let changes = list(&item["changes"]).map(|change| {
        let (path, body) = (text(&change["path"]), text(&change["diff"]));
        let to = change["kind"]["move_path"].as_str().unwrap_or(path);
        // Codex adds or moves a file without a word about one that is in its place.
        let is_taken =
            stage != Stage::Started && Path::new(to).is_absolute() && Path::new(to).exists();
        let hunks = body.strip_suffix(&format!("\nMoved to: {to}"));
        let (path, to) = (stage.shorten(path), stage.shorten(to));
        match text(&change["kind"]["type"]) {
            "add" if is_taken => diff::of_replaced_file(path, body),
            "add" => diff::of_file(path, None, Some(body)),
            "delete" => diff::of_file(path, Some(body), None),
            _ => {
                let moved = diff::with_heading(Some(path), Some(to), hunks.unwrap_or(body));
                match is_taken && to != path {
                    true => format!("Delete {to}\n{moved}"),
                    false => moved,
                }
            }
        }
    });
    changes.collect::<Vec<_>>().join("\n")
}

/// The files that an edit changes. None if it deletes or moves one, which a rule for edits does not cover.
pub fn edited_files(item: &Value) -> Vec<&str> {
    let paths = list(&item["changes"]).map(|change| {
        let stays = change["kind"]["type"] != "delete" && change["kind"]["move_path"].is_null();
        change["path"].as_str().filter(|_| stays)
    });
    paths.collect::<Option<_>>().unwrap_or_default()
}
