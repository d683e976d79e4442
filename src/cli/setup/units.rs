//! The files of the user service. They are built into the program, so that no checkout is needed.

use std::io;
use std::path::Path;

use crate::agents::setup::edits::Edits;
use crate::sys::{self, paths};

pub const SERVICE: &str = "stibd.service";
pub const SOCKET: &str = "stibd.socket";
const SERVICE_TEXT: &str = include_str!("../../../systemd/user/stibd.service");
const SOCKET_TEXT: &str = include_str!("../../../systemd/user/stibd.socket");
const BUS_TEXT: &str = include_str!("../../../systemd/dbus-1/services/org.stib.Stib1.service");
/// The packages bring units of their own for this program, and restart those at an upgrade.
const PACKAGED_DAEMON: &str = "/usr/bin/stibd";
const PACKAGED_SERVICE: &str = "/usr/lib/systemd/user/stibd.service";
/// The variables that say where the daemon's state and settings are. systemd does not have a shell's.
const FOLDER_VARIABLES: [&str; 2] = ["XDG_STATE_HOME", "XDG_CONFIG_HOME"];

/// Plans to write the files that run `stibd`, with the units in `folder`, or with `None` to remove
/// them.
pub fn plan(folder: &Path, stibd: Option<&Path>) -> io::Result<Edits> {
    let is_packaged =
        stibd == Some(Path::new(PACKAGED_DAEMON)) && Path::new(PACKAGED_SERVICE).exists();
    let variables = FOLDER_VARIABLES.map(|name| Some(format!("{name}={}", sys::variable(name)?)));
    let service = (stibd.filter(|_| !is_packaged))
        .map(|stibd| service_text(stibd, variables.into_iter().flatten()))
        .transpose()?;
    let beside = |text: &str| service.as_ref().map(|_| text.to_owned());
    let bus_file = paths::data_folder().with_file_name("dbus-1/services/org.stib.Stib1.service");
    let mut edits = Edits::under(folder);
    edits.write_own(folder.join(SOCKET), beside(SOCKET_TEXT))?;
    edits.write_own(bus_file, beside(BUS_TEXT))?;
    edits.write_own(folder.join(SERVICE), service)?;
    Ok(edits)
}

fn service_text(stibd: &Path, variables: impl Iterator<Item = String>) -> io::Result<String> {
    // systemd runs no program with one of these in its path, however it is quoted.
    let is_refused = |c: char| c.is_control() || "\"'\\$".contains(c);
    let program = stibd.to_str().filter(|path| !path.contains(is_refused));
    let program = program.ok_or_else(|| {
        io::Error::other(format!(
            "systemd cannot run {stibd:?}, for a character in that path. Install Stib in another folder"
        ))
    })?;
    let environment = variables.map(|variable| format!("Environment={}\n", quote(&variable)));
    Ok(SERVICE_TEXT
        .replace("=stibd --", &format!("={} --", quote(program)))
        .replace(
            "[Service]\n",
            &format!("[Service]\n{}", String::from_iter(environment)),
        ))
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
        let variable = "XDG_STATE_HOME=/a\"\nExecStart=b\\".to_owned();
        let unit = service_text(Path::new("/my 100%/stibd"), [variable].into_iter()).unwrap();
        let lines = Vec::from_iter(unit.lines());
        for expected in [
            r#"Environment="XDG_STATE_HOME=/a\"\nExecStart=b\\""#,
            r#"ExecStart="/my 100%%/stibd" --launcher user"#,
            r#"ExecReload="/my 100%%/stibd" --launcher user --check-config"#,
        ] {
            assert!(lines.contains(&expected), "{unit}");
        }
        assert!(service_text(Path::new("/it's/stibd"), [].into_iter()).is_err());
    }
}
