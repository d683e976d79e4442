//! `stib setup pi`. Pi loads a package from its extensions folder, so none of its settings change.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::launch::settings_folder;
use crate::agents::protocol::json::list;
use crate::agents::setup::edits::{self, Edits};
use crate::agents::setup::{Installer, Package, Plugin, Setup};
use crate::api::checks::{Check, Subject};

const PACKAGE: &str = "extensions/stib";
const MANIFEST: &str = "package.json";
const NAME: &str = "stib-pi";

macro_rules! embedded {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../../packaging/pi/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = embedded![
    "actions/courier.ts",
    "actions/draw.ts",
    "actions/session.ts",
    "actions/stib.ts",
    "actions/tools.ts",
    "actions/types.ts",
    "actions/widget.ts",
    "extensions/github-actions.ts",
    "extensions/pull-requests.ts",
    "extensions/session.ts",
    "package.json",
];

pub const INSTALLER: Installer = Installer {
    folder: settings_folder,
    is_installed,
    install,
    uninstall,
    plugin: Some(Plugin {
        files: |_| package(),
        load_flag: "--extension",
    }),
    named_program: |_| None,
    other_problem: outdated_copy,
};

fn is_installed(setup: &Setup) -> bool {
    setup.folder.join(PACKAGE).join(MANIFEST).exists() || installed_by_pi(setup).is_some()
}

/// The copy of the package that `pi install` has registered. Pi would not start with two copies.
fn installed_by_pi(setup: &Setup) -> Option<PathBuf> {
    let json =
        |file: &Path| -> Option<Value> { serde_json::from_str(&edits::read(file).ok()??).ok() };
    let settings = json(&setup.folder.join("settings.json")).unwrap_or_default();
    list(&settings["packages"])
        .filter_map(|package| package.as_str().or(package["source"].as_str()))
        .map(|source| match source.strip_prefix("~/") {
            Some(rest) => setup.home.join(rest),
            None => setup.folder.join(source),
        })
        .find(|package| {
            json(&package.join(MANIFEST)).is_some_and(|manifest| manifest["name"] == NAME)
        })
}

fn package() -> Package {
    let files = FILES.iter().map(|(name, text)| (*name, text.to_string()));
    files.collect()
}

fn install(setup: &Setup, edits: &mut Edits) -> io::Result<()> {
    if installed_by_pi(setup).is_some() {
        let remark =
            "Pi has Stib's package from `pi install`, and would not start with a second copy";
        edits.remarks.push(remark);
        return uninstall(setup, edits);
    }
    edits.add_package(&setup.folder.join(PACKAGE), package(), &setup.copy)
}

fn uninstall(setup: &Setup, edits: &mut Edits) -> io::Result<()> {
    edits.remove_package(&setup.folder.join(PACKAGE), package())
}

/// Warns if the copy from `pi install` is of another release. Set-up leaves that copy alone.
fn outdated_copy(setup: &Setup) -> Option<Check> {
    let copy = installed_by_pi(setup)?;
    let differs = |(name, text): &(&str, &str)| {
        edits::read(&copy.join(name)).ok().flatten().as_deref() != Some(text)
    };
    FILES.iter().any(differs).then(|| {
        Subject::Agents.warning(
            format!("pi's set-up is out of date in {}", copy.display()),
            "Take that package out with `pi remove`, and run `stib setup pi`",
        )
    })
}

#[test]
fn every_source_of_the_package_is_embedded() {
    let package = Path::new(env!("CARGO_MANIFEST_DIR")).join("packaging/pi");
    for folder in ["actions", "extensions"] {
        for entry in std::fs::read_dir(package.join(folder)).unwrap() {
            let file = entry.unwrap().path();
            assert!(
                FILES.iter().any(|(name, _)| file.ends_with(name)),
                "{file:?}"
            );
        }
    }
}
