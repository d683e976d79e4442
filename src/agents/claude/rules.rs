//! Claude Code's own rules for `always`: those that it suggests with a request, and how its process
//! gets them without their being saved in any settings.

use std::path::Path;

use serde_json::{Value, json};

use crate::agents::protocol::json::{list, text};
use crate::agents::protocol::scope::{Scope, same_request};
use crate::model::agent::Rule;

pub const ACCEPT_EDITS: &str = "acceptEdits";

/// The scope of a request that reads as `shown`, from a card that works in `directory`.
pub fn scope(request: &Value, shown: &str, directory: &Path) -> Scope {
    let suggestions = suggestions(request, directory);
    let mut rules: Vec<Rule> = suggestions.iter().flat_map(rules_in).collect();
    // No rule covers the file that a command's output is redirected to.
    if !rules.is_empty() && request["blocked_path"].is_string() {
        rules.push(same_request(shown));
    }
    Scope {
        is_applied_by_agent: true,
        ..Scope::of(rules)
    }
}

/// The request's suggestions that `always` takes up, each changed to hold for this process alone.
pub fn suggestions(request: &Value, directory: &Path) -> Vec<Value> {
    // Claude Code asks about these whatever is allowed.
    let is_always_asked = request["suppress_always_allow_rule"] == true
        || request["requires_user_interaction"] == true
        || request["matched_ask_rule"].is_object()
        || ["safetyCheck", "rule", "hook"].contains(&text(&request["decision_reason_type"]))
        || request["classifier_approvable"].is_boolean();
    // For a file in the home folder it suggests that whole folder, where `acceptEdits` would allow `rm`.
    let suggested = list(&request["permission_suggestions"]);
    let is_too_wide = (suggested
        .clone()
        .flat_map(|update| list(&update["directories"])))
    .map(|folder| Path::new(text(folder)))
    .any(|folder| folder != directory && directory.starts_with(folder));
    let offered = suggested.filter(|_| !is_always_asked && !is_too_wide);
    let is_allow_rule =
        |update: &Value| update["type"] == "addRules" && update["behavior"] == "allow";
    let has_allow_rule = offered.clone().any(is_allow_rule);
    let is_outside = |folder: &Value| !Path::new(text(folder)).starts_with(directory);
    let taken = offered.filter(|update| match text(&update["type"]) {
        "addDirectories" => list(&update["directories"]).any(is_outside),
        // A command such as `touch` comes with both, and the mode would allow far more than its like.
        "setMode" => update["mode"] == ACCEPT_EDITS && !has_allow_rule,
        _ => is_allow_rule(update),
    });
    let for_process = |mut update: Value| {
        update["destination"] = "session".into();
        update
    };
    taken.cloned().map(for_process).collect()
}

fn rules_in(update: &Value) -> Vec<Rule> {
    let folder = |folder| Rule::Folder(text(folder).into());
    match text(&update["type"]) {
        "addRules" => list(&update["rules"]).map(tool_rule).collect(),
        "addDirectories" => list(&update["directories"]).map(folder).collect(),
        _ => vec![Rule::AcceptEdits],
    }
}

/// A rule as Claude Code's settings spell it.
fn tool_rule(rule: &Value) -> Rule {
    let tool = text(&rule["toolName"]);
    Rule::Tool(match text(&rule["ruleContent"]) {
        "" => tool.into(),
        content => {
            let content = content.replace('\\', r"\\");
            format!(
                "{tool}({})",
                content.replace('(', r"\(").replace(')', r"\)")
            )
        }
    })
}

/// The control request that gives a new process the card's rules, if it has any. `--allowedTools`
/// would split a rule at its spaces and commas, and `--settings` would replace the person's.
pub fn restoring_request(rules: &[Rule]) -> Option<Value> {
    let (mut allow, mut folders) = (Vec::new(), Vec::new());
    for rule in rules {
        match rule {
            Rule::Tool(rule) => allow.push(rule),
            Rule::Folder(path) => folders.push(path),
            _ => {}
        }
    }
    let settings = json!({"permissions": {"allow": allow, "additionalDirectories": folders}});
    (!allow.is_empty() || !folders.is_empty())
        .then(|| json!({"subtype": "apply_flag_settings", "settings": settings}))
}

/// The update that accepts edits again when a plan is approved, if the card has that rule.
pub fn after_plan(rules: &[Rule]) -> Vec<Value> {
    let update = json!({"type": "setMode", "mode": ACCEPT_EDITS, "destination": "session"});
    Vec::from_iter(rules.contains(&Rule::AcceptEdits).then_some(update))
}
