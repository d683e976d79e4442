//! An ACP agent's tool calls, as a person reads them.

use serde_json::Value;

use crate::agents::protocol::json::{list, text};
use crate::agents::tool_calls::edit::{self, Edit, Stage};
use crate::agents::tool_calls::{self, diff, field, fields};

pub fn describe(call: &Value, stage: Stage) -> String {
    let known = match text(&call["kind"]) {
        "execute" => tool_calls::command("Run", &call["rawInput"]),
        "edit" => Edit::of(&call["rawInput"]).map(|edit| edit.describe(stage)),
        _ => None,
    };
    known
        .or_else(|| describe_diffs(call, stage))
        .unwrap_or_else(|| describe_other(call, stage))
}

/// The files that a call names as the ones that it changes, each once.
pub fn edited_files(call: &Value) -> Vec<&str> {
    let named = diffs(call).chain(list(&call["locations"]));
    let mut paths: Vec<&str> = named.filter_map(|part| part["path"].as_str()).collect();
    paths.extend(Edit::of(&call["rawInput"]).map(|edit| edit.path));
    paths.sort_unstable();
    paths.dedup();
    paths
}

fn diffs(call: &Value) -> impl Iterator<Item = &Value> {
    list(&call["content"]).filter(|part| part["type"] == "diff")
}

fn describe_diffs(call: &Value, stage: Stage) -> Option<String> {
    let each = diffs(call).map(|part| {
        let (old, new) = (part["oldText"].as_str(), text(&part["newText"]));
        diff::of_file(stage.shorten(text(&part["path"])), old, Some(new))
    });
    let shown = each.reduce(|all, next| format!("{all}\n{next}"))?;
    let is_shown = |name: &str, _: &Value| !edit::is_in_diff(name) && name != "diff";
    Some(shown + &fields(&call["rawInput"], is_shown))
}

fn describe_other(call: &Value, stage: Stage) -> String {
    let mut details = fields(&call["rawInput"], |_, _| true);
    // Once a call has started, its content is its output.
    if details.is_empty() && stage != Stage::Started {
        let paths = list(&call["locations"]).map(|place| field("path", &place["path"]));
        let texts = list(&call["content"]).filter_map(|part| part["content"]["text"].as_str());
        details.extend(paths.chain(texts.map(|words| format!("\n{words}"))));
    }
    text(&call["title"]).to_owned() + &details
}
