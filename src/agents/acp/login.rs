//! Chooses the login methods of an ACP agent that can be tried without a person.
//!
//! Trying all methods would do harm: Gemini CLI deletes its stored login when it is asked for a
//! different method, and a login through a browser waits for a person.

use serde_json::Value;

use crate::agents::errors::provider::mentions;
use crate::agents::protocol::json::{list, text};
use crate::model::environment::Environment;

const UNATTENDED: &[&str] = &["key", "apikey", "token", "env", "environment", "cached"];
const ATTENDED: &[&str] = &[
    "oauth", "login", "log in", "sign in", "browser", "device", "chatgpt", "terminal",
];

/// The ids of the methods to try, the likeliest first.
pub fn methods(offered: &Value, variables: &Environment) -> Vec<String> {
    // The protocol forbids passing a terminal's method to `authenticate`.
    let callable: Vec<&Value> = list(offered)
        .filter(|method| method["type"] != "terminal")
        .collect();
    let has_key = |method: &&Value| keys(method).any(|name| variables.contains_key(&name));
    let needs_nothing = |(at, method): &(usize, &Value)| {
        let words = words(method);
        let is_unattended = mentions(&words, UNATTENDED) || *at == 0;
        keys(method).next().is_none() && is_unattended && !mentions(&words, ATTENDED)
    };
    let keyed = callable.iter().copied().filter(has_key);
    let others = callable.iter().copied().enumerate().filter(needs_nothing);
    let chosen: Vec<&Value> = match callable.len() {
        // Some agents want their one method called in each process, even with a stored login.
        1 => callable.clone(),
        _ => keyed.chain(others.map(|(_, method)| method)).collect(),
    };
    let ids = chosen.iter().filter_map(|method| method["id"].as_str());
    ids.map(String::from).collect()
}

/// The agent's description of each method, for a person who has to log in.
pub fn describe(offered: &Value) -> String {
    let said = list(offered)
        .filter_map(|method| (method["description"].as_str()).or(method["name"].as_str()));
    said.collect::<Vec<_>>().join("; ")
}

fn words(method: &Value) -> String {
    let fields = ["id", "name", "description", "varName"].map(|field| text(&method[field]));
    let variables = list(&method["vars"]).map(|variable| text(&variable["name"]));
    fields
        .into_iter()
        .chain(variables)
        .collect::<Vec<_>>()
        .join(" ")
}

/// The variables that a method reads: those that it names, and `X_API_KEY` for the id `x-api-key`.
fn keys(method: &Value) -> impl Iterator<Item = String> {
    let (id, words) = (text(&method["id"]), words(method));
    let named = words
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|word| word.contains('_') && !word.contains(char::is_lowercase));
    let implied = Some(id.to_uppercase().replace('-', "_")).filter(|id| id.ends_with("_API_KEY"));
    let named: Vec<String> = named.map(String::from).collect();
    named.into_iter().chain(implied)
}
