//! The files of the user service. They are built into the program, so that no checkout is needed.

use std::io;
use std::path::Path;

use sha2::{Digest, Sha256};

use crate::agents::setup::edits::{self, Edits};
use crate::client::systemd::user_systemctl;
use crate::sys;
use crate::sys::paths::{self, BaseFolder};

pub const SERVICE: &str = "stibd.service";
pub const SOCKET: &str = "stibd.socket";
const BUS_FILE: &str = "org.stib.Stib1.service";
const SERVICE_TEXT: &str = include_str!("../../../../systemd/user/stibd.service");
const SOCKET_TEXT: &str = include_str!("../../../../systemd/user/stibd.socket");
const BUS_TEXT: &str = include_str!("../../../../systemd/dbus-1/services/org.stib.Stib1.service");
/// The packages bring units of their own for this program, and restart those at an upgrade.
const PACKAGED_DAEMON: &str = "/usr/bin/stibd";
const PACKAGED_SERVICE: &str = "/usr/lib/systemd/user/stibd.service";
/// Where the daemon's state and settings are. systemd may have other values for these than a shell.
const FOLDERS: [BaseFolder; 2] = [paths::STATE_HOME, paths::CONFIG_HOME];
/// The first line of each file that is written here. Any other file is the person's own.
const MARK: &str = "# Written by `stib setup service`. Put your changes in a drop-in: systemctl --user edit stibd\n";
/// The SHA-256 of each of the three files that the first release's `install.sh` wrote, with no mark.
const FIRST_RELEASE: [&str; 3] = [
    "a2171ecebe8fd9d0a82a1a25426eb39acaa0a7a2bd8fdbab33f6591edc9c2207",
    "b475dfe56eabe47aec4763ff7c0f6116f55dd705abc13ebed4f251a4edc2c6a8",
    "edd1775c9621b3f19da9cabb82d941038ea158ac6620deb8950512f2dc10b5c7",
];

/// Plans to write the files that run `stibd`, with the units in `folder`, or with `None` to remove
/// them.
pub fn plan(folder: &Path, stibd: Option<&Path>) -> io::Result<Edits> {
    let bus_folder = paths::DATA_HOME
        .path(&sys::variable)
        .join("dbus-1/services");
    let [service, socket, bus_file] = [
        folder.join(SERVICE),
        folder.join(SOCKET),
        bus_folder.join(BUS_FILE),
    ];
    let environment = environment();
    check_written_here(&service, [&socket, &bus_file], &environment)?;

    let is_packaged =
        stibd == Some(Path::new(PACKAGED_DAEMON)) && Path::new(PACKAGED_SERVICE).exists();
    let uses_packaged_units = is_packaged && !has_own_folders()?;
    let stibd = stibd.filter(|_| !uses_packaged_units);
    let service_text = stibd
        .map(|stibd| service_text(stibd, &environment))
        .transpose()?;
    let marked = |text: &str| stibd.map(|_| format!("{MARK}{text}"));
    let mut edits = Edits::under(folder);
    // The units share a folder and come last, so that a read-only folder never leaves just one of them.
    edits.write_own(bus_file, marked(BUS_TEXT))?;
    edits.write_own(socket, marked(SOCKET_TEXT))?;
    edits.write_own(service, service_text.as_deref().and_then(marked))?;
    Ok(edits)
}

/// Whether this shell or the person's systemd names a folder, which the package's unit would not follow.
fn has_own_folders() -> io::Result<bool> {
    let of_systemd = user_systemctl(&["show-environment"])?;
    let is_set = |name: &str| {
        let assigns = |line: &str| line.split('=').next() == Some(name);
        sys::variable(name).is_some() || of_systemd.lines().any(assigns)
    };
    Ok(FOLDERS.iter().any(|folder| is_set(folder.variable)))
}

/// The unit's lines that give the daemon this shell's state and settings.
fn environment() -> String {
    let line = |folder: &BaseFolder| {
        let path = folder.path(&sys::variable);
        let assignment = format!("{}={}", folder.variable, path.display());
        format!("Environment={}\n", quote(&assignment))
    };
    FOLDERS.iter().map(line).collect()
}

/// Refuses to touch a person's own files, or a service that was set up for other folders.
fn check_written_here(service: &Path, others: [&Path; 2], environment: &str) -> io::Result<()> {
    let refusal = |file: &Path, why: &str| {
        Err(io::Error::other(format!(
            "{} {why}. Nothing was changed",
            file.display()
        )))
    };
    let installed = edits::read(service)?.unwrap_or_default();
    for file in [service].into_iter().chain(others) {
        if file.is_symlink() || edits::read(file)?.is_some_and(|text| !is_written_by_stib(&text)) {
            return refusal(
                file,
                "is a unit, a link or a mask of your own. Move it away, and try again",
            );
        }
    }
    if installed.starts_with(MARK) && !installed.contains(environment) {
        return refusal(
            service,
            "has other folders than this shell. Set the variables as they are there",
        );
    }
    Ok(())
}

fn is_written_by_stib(text: &str) -> bool {
    text.starts_with(MARK) || FIRST_RELEASE.contains(&hex::encode(Sha256::digest(text)).as_str())
}

fn service_text(stibd: &Path, environment: &str) -> io::Result<String> {
    // systemd runs no program with one of these in its path, however it is quoted.
    let is_refused = |c: char| c.is_control() || "\"'\\$".contains(c);
    let program = stibd.to_str().filter(|path| !path.contains(is_refused));
    let program = program.ok_or_else(|| {
        io::Error::other(format!(
            "systemd cannot run {stibd:?}, for a character in that path. Install Stib in another folder"
        ))
    })?;
    Ok(SERVICE_TEXT
        .replace("=stibd --", &format!("={} --", quote(program)))
        .replace("[Service]\n", &format!("[Service]\n{environment}")))
}

/// `text` as one word of a unit file.
fn quote(text: &str) -> String {
    let escaped = text
        .replace('\\', r"\\")
        .replace('"', "\\\"")
        .replace('\n', r"\n");
    format!("\"{}\"", escaped.replace('\r', r"\r").replace('%', "%%"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_stay_text_in_the_unit() {
        assert_eq!(quote("a\"\nExecStart=b\\"), r#""a\"\nExecStart=b\\""#);
        let unit = service_text(Path::new("/my 100%/stibd"), "").unwrap();
        let lines = Vec::from_iter(unit.lines());
        for expected in [
            r#"ExecStart="/my 100%%/stibd" --launcher user"#,
            r#"ExecReload="/my 100%%/stibd" --launcher user --check-config"#,
        ] {
            assert!(lines.contains(&expected), "{unit}");
        }
        assert!(service_text(Path::new("/it's/stibd"), "").is_err());
    }
}
