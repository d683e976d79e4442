//! Pi loads a package from its extensions folder, so none of its settings change.

use std::io;
use std::path::Path;

use serde_json::Value;

use super::edits::{self, Edits};
use crate::agents::wire::list;
use crate::cli::output::note;
use crate::sys;

const PACKAGE: &str = "extensions/stib";
const MANIFEST: &str = "package.json";
const NAME: &str = "stib-pi";

macro_rules! embedded {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../../../packaging/pi/", $name)))),*]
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
    "extensions/session.ts",
    "package.json",
];

pub fn is_installed(folder: &Path) -> bool {
    folder.join(PACKAGE).join(MANIFEST).exists() || is_installed_by_pi(folder)
}

/// Whether `pi install` has been given a copy. Pi would not start with two.
fn is_installed_by_pi(folder: &Path) -> bool {
    let json =
        |file: &Path| -> Option<Value> { serde_json::from_str(&edits::read(file).ok()??).ok() };
    let settings = json(&folder.join("settings.json")).unwrap_or_default();
    let home = sys::variable("HOME").unwrap_or_default();
    list(&settings["packages"])
        .filter_map(|package| package.as_str().or(package["source"].as_str()))
        .map(|source| match source.strip_prefix("~/") {
            Some(rest) => Path::new(&home).join(rest),
            None => folder.join(source),
        })
        .any(|package| {
            json(&package.join(MANIFEST)).is_some_and(|manifest| manifest["name"] == NAME)
        })
}

pub fn add_package(package: &Path, edits: &mut Edits) {
    for (name, text) in FILES {
        edits.write(package.join(name), *text);
    }
}

pub fn install(folder: &Path, edits: &mut Edits) -> io::Result<()> {
    if is_installed_by_pi(folder) {
        note("Pi has Stib's package from `pi install`, and would not start with a second copy");
        return uninstall(folder, edits);
    }
    add_package(&folder.join(PACKAGE), edits);
    Ok(())
}

pub fn uninstall(folder: &Path, edits: &mut Edits) -> io::Result<()> {
    for (name, _) in FILES.iter().rev() {
        edits.remove(folder.join(PACKAGE).join(name));
    }
    Ok(())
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
