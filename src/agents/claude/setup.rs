//! `stib setup claude`. Claude Code loads a plugin from its skills folder. A plugin cannot allow
//! commands, so those rules go into the person's settings, and a receipt lists the ones that set-up
//! added.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::launch::{allow_rule, sandbox_exclusion};
use crate::agents::protocol::json::list;
use crate::agents::setup::edits::{self, Edits};
use crate::agents::setup::{Installer, Package, Plugin, Setup};
use crate::agents::verbs::harmless_verbs;
use crate::api::checks::{Check, Subject};
use crate::sys::Context;

const PLUGIN: &str = "skills/stib";
const MANIFEST: &str = ".claude-plugin/plugin.json";
const HOOKS: &str = "hooks/hooks.json";
const RECEIPT: &str = "added-to-settings.json";
const SETTINGS: &str = "settings.json";
const BOM: &str = "\u{feff}";

/// A list in the settings: its section, its name, and the function that writes a verb's rule for
/// it.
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

pub const INSTALLER: Installer = Installer {
    folder: super::launch::settings_folder,
    is_installed,
    install,
    uninstall,
    plugin: Some(Plugin {
        files: plugin,
        load_flag: "--plugin-dir",
    }),
    named_program,
    other_problem: switched_off,
};

fn is_installed(setup: &Setup) -> bool {
    setup.folder.join(PLUGIN).join(HOOKS).exists()
}

fn plugin(setup: &Setup) -> Package {
    let manifest = include_str!("../../../packaging/claude/.claude-plugin/plugin.json");
    let hooks = include_str!("../../../packaging/claude/hooks/hooks.json");
    let command = format!("\"command\": {}", json!(setup.program));
    vec![
        (MANIFEST, manifest.into()),
        (HOOKS, hooks.replace("\"command\": \"stib\"", &command)),
    ]
}

fn install(setup: &Setup, edits: &mut Edits) -> io::Result<()> {
    let file = setup.folder.join(SETTINGS);
    let (mut receipt, before) = (receipt(setup)?, edits::read(&file)?);
    receipt.file |= before.is_none();
    let before = before.as_deref().unwrap_or("{}\n");
    let changed = rewrite(before, |root| add_rules(root, &mut receipt));
    let changed = changed.context(format_args!("correct {}", file.display()))?;
    // The receipt also lists rules that the person is asked to add, so that `--undo` names them.
    edits.write_own(receipt_file(setup), Some(format!("{:#}\n", json!(receipt))))?;
    let added = rules_only_in(&changed, before);
    edits.write(file, Some(changed), ("Add these rules to it", &added))?;
    let plugin = plugin(setup);
    edits.add_package(&setup.folder.join(PLUGIN), plugin, &setup.copy)
}

fn uninstall(setup: &Setup, edits: &mut Edits) -> io::Result<()> {
    let (file, receipt) = (setup.folder.join(SETTINGS), receipt(setup)?);
    if let Some(before) = edits::read(&file)? {
        let left = rewrite(&before, |root| {
            remove_rules(root, &receipt);
            Ok(())
        });
        let left = left.context(format_args!("correct {}", file.display()))?;
        let removed = rules_only_in(&before, &left);
        let is_spare = receipt.file && left.split_whitespace().collect::<String>() == "{}";
        let left = (!is_spare).then_some(left);
        edits.write(file, left, ("Take these rules out of it", &removed))?;
    }
    edits.remove_package(&setup.folder.join(PLUGIN), plugin(setup))?;
    edits.write_own(receipt_file(setup), None)
}

/// The program that the installed hooks run.
fn named_program(setup: &Setup) -> Option<String> {
    let hooks = edits::read(&setup.folder.join(PLUGIN).join(HOOKS)).ok()??;
    let hook = &parsed(&hooks)["hooks"]["SessionStart"][0]["hooks"][0];
    hook["command"].as_str().map(String::from)
}

/// Reports a setting of the person's that keeps the plugin's hooks from running.
fn switched_off(setup: &Setup) -> Option<Check> {
    let file = setup.folder.join(SETTINGS);
    let settings = parsed(&edits::read(&file).ok()??);
    let mut plugins = settings["enabledPlugins"].as_object().into_iter().flatten();
    let setting = match plugins.find(|(name, on)| name.starts_with("stib@") && **on == false) {
        Some((name, _)) => name,
        None if settings["disableAllHooks"] == true => "disableAllHooks",
        None => return None,
    };
    Some(Subject::Agents.fault(
        format!("claude is set up, but {setting} turns its hooks off"),
        format!("Take {setting} out of {}", file.display()),
    ))
}

fn receipt_file(setup: &Setup) -> PathBuf {
    let beside_plugin = setup.folder.join(PLUGIN).join(RECEIPT);
    let apart = setup.copy.with_file_name(format!("claude-{RECEIPT}"));
    match edits::is_read_only(&beside_plugin) || apart.exists() {
        true => apart,
        false => beside_plugin,
    }
}

fn receipt(setup: &Setup) -> io::Result<Receipt> {
    let file = receipt_file(setup);
    let text = edits::read(&file)?.unwrap_or("{}".into());
    serde_json::from_str(&text).context(format_args!("correct or remove {}", file.display()))
}

fn parsed(text: &str) -> Value {
    let root = CstRootNode::parse(text.trim_start_matches(BOM), &ParseOptions::default());
    let value = root.ok().and_then(|root| root.to_serde_value());
    value.unwrap_or_default()
}

/// Settings that hold just the rules which `one` has and `other` lacks.
fn rules_only_in(one: &str, other: &str) -> String {
    let (one, other, mut only) = (parsed(one), parsed(other), json!({}));
    for (section, name, _) in LISTS {
        let is_new = |rule: &&Value| !list(&other[section][name]).any(|known| known == *rule);
        let rules: Vec<&Value> = list(&one[section][name]).filter(is_new).collect();
        if !rules.is_empty() {
            only[section] = json!({name: rules});
        }
    }
    format!("{only:#}")
}

/// Edits JSON text, and keeps its comments, order and layout.
fn rewrite(text: &str, change: impl FnOnce(&CstRootNode) -> io::Result<()>) -> io::Result<String> {
    let (bom, text) = text
        .strip_prefix(BOM)
        .map_or(("", text), |rest| (BOM, rest));
    let root = CstRootNode::parse(text, &ParseOptions::default()).map_err(io::Error::other)?;
    change(&root)?;
    Ok(format!("{bom}{root}"))
}

fn add_rules(root: &CstRootNode, receipt: &mut Receipt) -> io::Result<()> {
    let wrong_type = |what: &str, kind: &str| io::Error::other(format!("{what} is not {kind}"));
    let settings = root
        .object_value_or_create()
        .ok_or_else(|| wrong_type("it", "an object"))?;
    for (section_name, list_name, rule) in LISTS {
        receipt.keys.extend(
            settings
                .get(section_name)
                .is_none()
                .then(|| section_name.into()),
        );
        let section = settings.object_value_or_create(section_name);
        let section = section.ok_or_else(|| wrong_type(section_name, "an object"))?;
        receipt
            .keys
            .extend(section.get(list_name).is_none().then(|| list_name.into()));
        let list = section.array_value_or_create(list_name);
        let list = list.ok_or_else(|| wrong_type(list_name, "a list"))?;
        let present: Vec<Value> = list
            .elements()
            .iter()
            .filter_map(|rule| rule.to_serde_value())
            .collect();
        if present.is_empty() && receipt.keys.contains(list_name) {
            list.ensure_multiline();
        }
        for rule in harmless_verbs().map(rule) {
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
