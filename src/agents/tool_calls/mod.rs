//! An agent's tool calls as a person reads them: a command as a command, an edit as a diff, and
//! anything else as a list of fields. A field is left out only if it cannot change what the call does.

pub mod diff;
pub mod edit;

use serde_json::Value;

use crate::model::text::clean_line;
use edit::{Edit, Stage};

/// The fields of a shell tool's input that are shown as the command, or do not change what runs.
const COMMAND_FIELDS: [&str; 3] = ["command", "description", "timeout"];
const LEAVES_SANDBOX: &str = "dangerouslyDisableSandbox";

/// Describes a call of a tool of Claude Code's or Pi's.
pub fn describe(tool: &str, input: &Value, stage: Stage) -> String {
    let known = match tool.to_lowercase().as_str() {
        "bash" => command(tool, input),
        "write" | "edit" | "multiedit" => Edit::of(input).map(|edit| edit.describe(stage)),
        _ => None,
    };
    known.unwrap_or_else(|| format!("{tool}{}", fields(input, |_, _| true)))
}

/// Describes the call of a shell tool. `None` if `input` has no command.
pub fn command(label: &str, input: &Value) -> Option<String> {
    let command = input["command"].as_str()?;
    let place = match input[LEAVES_SANDBOX] == true {
        true => ", outside the sandbox",
        false => "",
    };
    let more = fields(input, |name, value| {
        let is_off = *value == false && name == "run_in_background";
        !COMMAND_FIELDS.contains(&name) && name != LEAVES_SANDBOX && !is_off
    });
    Some(format!("{label}{place}: {command}{more}"))
}

/// A line for each field of `input` that `is_shown`. Each line starts with its line break.
pub fn fields(input: &Value, is_shown: impl Fn(&str, &Value) -> bool) -> String {
    match input {
        Value::Object(all) => (all.iter().filter(|(name, value)| is_shown(name, value)))
            .map(|(name, value)| field(name, value))
            .collect(),
        other => field("input", other),
    }
}

/// A line with a name and its value, below which the value's parts are indented. Empty for null.
pub fn field(name: &str, value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        _ => item(&format!("{name}:"), value),
    }
}

fn item(label: &str, value: &Value) -> String {
    let below: String = match value {
        Value::String(words) if words.contains('\n') => format!("\n{}", words.trim_end()),
        Value::String(words) => return format!("\n{label} {words}"),
        Value::Array(all) => all.iter().map(|part| item("-", part)).collect(),
        Value::Object(all) => (all.iter())
            .map(|(name, part)| item(&format!("{name}:"), part))
            .collect(),
        scalar => return format!("\n{label} {scalar}"),
    };
    match below.is_empty() {
        true => format!("\n{label} (empty)"),
        false => format!("\n{label}{}", below.replace('\n', "\n  ")),
    }
}

/// Spells out the characters that would be removed before `text` is shown. An escape sequence is
/// removed with all that it encloses, which a shell would still run.
pub fn visible(text: &str) -> String {
    // After a backslash, a CR keeps the line from being continued.
    let text = text.replace("\\\r\n", "\\\\r\n").replace("\r\n", "\n");
    let mut shown = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        // After a backslash, blanks keep a line from being continued too, and nobody sees them.
        let content = line.trim_end();
        let blanks = content.ends_with('\\').then_some(content.len());
        for (at, character) in line.char_indices() {
            let is_kept = matches!(character, ' '..='~' | '\n' | '\t')
                || !clean_line(character.encode_utf8(&mut [0; 4])).is_empty();
            match blanks.is_some_and(|start| at >= start) && character != '\n' {
                true => shown.extend(character.escape_unicode()),
                false if is_kept => shown.push(character),
                false => shown.extend(character.escape_default()),
            }
        }
    }
    shown
}
