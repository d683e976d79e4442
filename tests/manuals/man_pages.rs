//! The man pages say what the code does. To rewrite their generated parts:
//!
//!     UPDATE_MANUALS=1 cargo test --test main manuals::

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clap::{Command, CommandFactory};
use stib::config::service::ServiceConfig;

use crate::manuals::roff;

const END: &str = ".\\\" end generated\n";

fn file(page: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("man").join(page)
}

fn grammar<T: CommandFactory>() -> Command {
    let mut command = T::command();
    command.set_bin_name(command.get_name().to_owned());
    command.build();
    command
}

/// Compares each marked part of a page with what it should hold.
fn check(page: &str, parts: &[(&str, String)]) {
    let committed = std::fs::read_to_string(file(page)).unwrap();
    let fresh = parts.iter().fold(committed.clone(), |text, (name, part)| {
        let begin = format!(".\\\" generated: {name}\n");
        let (before, rest) = text.split_once(&begin).unwrap();
        let (_, after) = rest.split_once(END).unwrap();
        format!("{before}{begin}{part}{END}{after}")
    });
    if std::env::var_os("UPDATE_MANUALS").is_some() {
        return std::fs::write(file(page), fresh).unwrap();
    }
    assert!(
        fresh == committed,
        "man/{page} is out of date. Run: UPDATE_MANUALS=1 cargo test --test main manuals::"
    );
}

#[test]
fn stib_1_has_every_verb_and_option() {
    let stib = grammar::<stib::cli::Cli>();
    let parts = [
        ("options", roff::options(&stib)),
        ("verbs", roff::verbs(&stib)),
    ];
    check("stib.1", &parts);
}

#[test]
fn stibd_8_has_every_option() {
    let stibd = grammar::<stib::daemon::Options>();
    let parts = [
        ("synopsis", roff::synopsis(&stibd)),
        ("options", roff::options(&stibd)),
    ];
    check("stibd.8", &parts);
}

#[test]
fn stibd_toml_5_has_the_codes_descriptions() {
    let settings = roff::settings(&ServiceConfig::default());
    check("stibd.toml.5", &[("settings", settings)]);
}

/// The dotted names of the settings under `prefix`, as the parser lists them when it refuses one.
fn accepted_keys(prefix: &str) -> BTreeSet<String> {
    let refusal = toml::from_str::<ServiceConfig>(&format!("{prefix}no_such_key = 1")).unwrap_err();
    match refusal
        .message()
        .strip_prefix("unknown field `no_such_key`")
    {
        Some(expected) => (expected.split('`').skip(1).step_by(2))
            .flat_map(|key| accepted_keys(&format!("{prefix}{key}.")))
            .collect(),
        None => [prefix.trim_end_matches('.').into()].into(),
    }
}

/// Each setting of stibd.toml(5) by its dotted name, with its default if it has one.
fn documented_keys() -> Vec<(String, Option<String>)> {
    let page = std::fs::read_to_string(file("stibd.toml.5")).unwrap();
    let lines: Vec<&str> = page.lines().collect();
    let (mut table, mut keys) = (None, Vec::new());
    for pair in lines.windows(2) {
        if pair[0].starts_with(".S") {
            table = pair[0]
                .strip_prefix(".SS [")
                .and_then(|rest| rest.strip_suffix(']'));
        } else if let (Some(table), ".TP") = (table, pair[0]) {
            let (key, rest) = pair[1]
                .trim_start_matches("\\fB")
                .split_once("\\fR")
                .unwrap();
            let default = rest
                .strip_prefix(" = ")
                .map(|value| value.replace("\\-", "-"));
            keys.push((format!("{table}.{key}"), default));
        }
    }
    keys
}

#[test]
fn stibd_toml_5_has_every_key_and_no_other() {
    let documented: BTreeSet<String> = documented_keys().into_iter().map(|(key, _)| key).collect();
    let accepted = accepted_keys("");
    assert!(accepted.contains("delivery.window"), "{accepted:?}");
    let differing: Vec<_> = accepted.symmetric_difference(&documented).collect();
    assert!(
        differing.is_empty(),
        "describe these in man/stibd.toml.5, or take them out of it: {differing:?}"
    );
}

#[test]
fn stibd_toml_5_gives_the_true_defaults() {
    for (key, default) in documented_keys() {
        if let Some(default) = default {
            let config: ServiceConfig = toml::from_str(&format!("{key} = {default}")).unwrap();
            assert!(
                config == ServiceConfig::default(),
                "the default of {key} is not {default}, as man/stibd.toml.5 says"
            );
        }
    }
}
