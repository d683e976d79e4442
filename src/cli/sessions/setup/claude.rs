//! Claude Code loads a plugin from its skills folder. A plugin cannot allow commands, so those rules
//! go into the person's settings, and a receipt says which of them were not there before.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::edits::{self, Edits};
use crate::agents::claude::launch::{allow_rule, sandbox_exclusion};
use crate::agents::verbs::HARMLESS_VERBS;
use crate::sys::Context;

const PLUGIN: &str = "skills/stib";
const MANIFEST: &str = ".claude-plugin/plugin.json";
const HOOKS: &str = "hooks/hooks.json";
const RECEIPT: &str = "skills/stib/added-to-settings.json";
const SETTINGS: &str = "settings.json";
const BOM: &str = "\u{feff}";

/// A list in the settings, by its section and its name, and how a verb is written there.
type List = (&'static str, &'static str, fn(&str) -> String);
const LISTS: [List; 2] = [
    ("permissions", "allow", allow_rule),
    ("sandbox", "excludedCommands", sandbox_exclusion),
];

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Receipt {
    file: bool,
    keys: BTreeSet<String>,
    rules: BTreeSet<String>,
}

pub fn is_installed(folder: &Path) -> bool {
    folder.join(PLUGIN).join(HOOKS).exists()
}

pub fn add_plugin(plugin: &Path, edits: &mut Edits) -> io::Result<()> {
    let manifest = include_str!("../../../../packaging/claude/.claude-plugin/plugin.json");
    let hooks = include_str!("../../../../packaging/claude/hooks/hooks.json");
    let command = format!("\"command\": {}", json!(super::own_path()?));
    edits.write(plugin.join(MANIFEST), manifest);
    edits.write(
        plugin.join(HOOKS),
        hooks.replace("\"command\": \"stib\"", &command),
    );
    Ok(())
}

pub fn install(folder: &Path, edits: &mut Edits) -> io::Result<()> {
    let file = folder.join(SETTINGS);
    let (mut receipt, before) = (receipt(folder)?, edits::read(&file)?);
    receipt.file |= before.is_none();
    let changed = rewrite(before.as_deref().unwrap_or("{}\n"), |root| {
        add_rules(root, &mut receipt)
    });
    let changed = changed.context(format_args!("correct {}", file.display()))?;
    edits.write(folder.join(RECEIPT), format!("{:#}\n", json!(receipt)));
    edits.write(file, changed);
    add_plugin(&folder.join(PLUGIN), edits)
}

pub fn uninstall(folder: &Path, edits: &mut Edits) -> io::Result<()> {
    let (file, receipt) = (folder.join(SETTINGS), receipt(folder)?);
    if let Some(before) = edits::read(&file)? {
        let changed = rewrite(&before, |root| {
            remove_rules(root, &receipt);
            Ok(())
        });
        match changed.context(format_args!("correct {}", file.display()))? {
            left if receipt.file && left.split_whitespace().collect::<String>() == "{}" => {
                edits.remove(file)
            }
            left => edits.write(file, left),
        }
    }
    edits.remove(folder.join(PLUGIN).join(HOOKS));
    edits.remove(folder.join(PLUGIN).join(MANIFEST));
    edits.remove(folder.join(RECEIPT));
    Ok(())
}

fn receipt(folder: &Path) -> io::Result<Receipt> {
    let file = folder.join(RECEIPT);
    let text = edits::read(&file)?.unwrap_or("{}".into());
    serde_json::from_str(&text).context(format_args!("correct or remove {}", file.display()))
}

/// Keeps comments, order and layout.
fn rewrite(text: &str, change: impl FnOnce(&CstRootNode) -> io::Result<()>) -> io::Result<String> {
    let (bom, text) = text
        .strip_prefix(BOM)
        .map_or(("", text), |rest| (BOM, rest));
    let root = CstRootNode::parse(text, &ParseOptions::default()).map_err(io::Error::other)?;
    change(&root)?;
    Ok(format!("{bom}{root}"))
}

fn add_rules(root: &CstRootNode, receipt: &mut Receipt) -> io::Result<()> {
    let unfit = |what: &str, kind: &str| io::Error::other(format!("{what} is not {kind}"));
    let settings = root
        .object_value_or_create()
        .ok_or_else(|| unfit("it", "an object"))?;
    for (section_name, list_name, rule) in LISTS {
        receipt.keys.extend(
            settings
                .get(section_name)
                .is_none()
                .then(|| section_name.into()),
        );
        let section = settings.object_value_or_create(section_name);
        let section = section.ok_or_else(|| unfit(section_name, "an object"))?;
        receipt
            .keys
            .extend(section.get(list_name).is_none().then(|| list_name.into()));
        let list = section.array_value_or_create(list_name);
        let list = list.ok_or_else(|| unfit(list_name, "a list"))?;
        let present: Vec<Value> = list
            .elements()
            .iter()
            .filter_map(|rule| rule.to_serde_value())
            .collect();
        if present.is_empty() && receipt.keys.contains(list_name) {
            list.ensure_multiline();
        }
        for rule in HARMLESS_VERBS.iter().map(|verb| rule(verb)) {
            if !present.contains(&json!(rule)) {
                list.append(CstInputValue::String(rule.clone()));
                receipt.rules.insert(rule);
            }
        }
    }
    Ok(())
}

fn remove_rules(root: &CstRootNode, receipt: &Receipt) {
    for (section_name, list_name, _) in LISTS {
        let Some(settings) = root.object_value() else {
            continue;
        };
        let Some(section) = settings.object_value(section_name) else {
            continue;
        };
        let Some(list) = section.array_value(list_name) else {
            continue;
        };
        for element in list.elements() {
            if let Some(Value::String(rule)) = element.to_serde_value()
                && receipt.rules.contains(&rule)
            {
                element.remove();
            }
        }
        for (holder, key) in [(section, list_name), (settings, section_name)] {
            let Some(property) = holder.get(key).filter(|_| receipt.keys.contains(key)) else {
                continue;
            };
            // The person may have put a value or a comment there since.
            let left = property
                .value()
                .map(|value| value.to_string())
                .unwrap_or_default();
            if left
                .chars()
                .all(|c| c.is_whitespace() || "[]{}".contains(c))
            {
                property.remove();
            }
        }
    }
}
