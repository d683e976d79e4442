//! Checks the things that end with a login: its temporary paths, and the services that its
//! variables name.

use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::io::Errno;
use rustix::net::SocketAddrUnix;

use super::paths::Lookup;
use super::{accounts, sockets};

const TEMPORARY_FOLDERS: [&str; 4] = ["/tmp", "/var/tmp", "/dev/shm", "/run/user"];

/// Whether `path` is in a place that a logout or a reboot may clear.
pub fn is_temporary(path: &str, lookup: Lookup) -> bool {
    let is_under = |folder: &str| folder.len() > 1 && Path::new(path).starts_with(folder);
    let is_under_variable = |name| lookup(name).is_some_and(|folder| is_under(&folder));
    // Where there is no runtime folder, fnm keeps each shell's link in the home.
    path.contains("_multishells/")
        || is_under_variable("XDG_RUNTIME_DIR")
        || (!is_under_variable("HOME")
            && (TEMPORARY_FOLDERS.into_iter().any(is_under) || is_under_variable("TMPDIR")))
}

/// Resolves a temporary `path` through its links. `None` unless that leads to a permanent folder.
pub fn permanent_path(path: &str, lookup: Lookup) -> Option<String> {
    let path = Some(Path::new(path)).filter(|_| is_temporary(path, lookup))?;
    // A link to a program is not followed, since Python and others depend on the name that they
    // were run under.
    let resolved = match path.is_dir() {
        true => path.canonicalize().ok()?,
        false => path.parent()?.canonicalize().ok()?.join(path.file_name()?),
    };
    let resolved = resolved.into_os_string().into_string().ok()?;
    (!is_temporary(&resolved, lookup)).then_some(resolved)
}

/// Where the programs of a `PATH` folder would still be if the folder were removed, as folders
/// joined by `:`.
pub fn path_fallback(folder: &str, lookup: Lookup) -> Option<String> {
    let resolved = Path::new(folder).canonicalize().ok()?;
    if resolved != Path::new(folder) {
        return resolved.to_str().map(String::from);
    }
    let entries = is_temporary(folder, lookup).then(|| fs::read_dir(folder).ok())??;
    let targets = entries.filter_map(|entry| fs::read_link(entry.ok()?.path()).ok());
    let mut homes: Vec<String> = targets
        .filter(|target| target.is_absolute())
        .filter_map(|target| Some(target.parent()?.to_str()?.to_owned()))
        .collect();
    homes.sort();
    homes.dedup();
    (!homes.is_empty()).then(|| homes.join(":"))
}

/// Whether the socket, file or folder that a login variable names is still there.
pub fn is_alive(name: &str, value: &str, lookup: Lookup) -> bool {
    match name {
        "DBUS_SESSION_BUS_ADDRESS" => value.split(';').any(is_bus_alive),
        // An X server may reset when its only client leaves, so only its socket's file is checked.
        // Nothing shows whether a display that ssh forwards is still this person's.
        "DISPLAY" => value.strip_prefix(':').is_some_and(|display| {
            let number = display.split('.').next().unwrap_or_default();
            Path::new(&format!("/tmp/.X11-unix/X{number}")).exists()
        }),
        "WAYLAND_DISPLAY" => {
            let runtime = PathBuf::from(lookup("XDG_RUNTIME_DIR").unwrap_or_default());
            is_usable(&runtime.join(value))
        }
        "KRB5CCNAME" => match value.split_once(':') {
            Some(("FILE" | "DIR", path)) => is_usable(path.trim_start_matches(':').as_ref()),
            // The kernel or a service holds it.
            Some(_) => true,
            None => is_usable(value.as_ref()),
        },
        _ => is_usable(value.as_ref()),
    }
}

fn is_bus_alive(address: &str) -> bool {
    let Some(keys) = address.strip_prefix("unix:") else {
        return true;
    };
    keys.split(',').any(|key| match key.split_once('=') {
        Some(("path", path)) => {
            let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
            is_usable(Path::new(&*path))
        }
        Some(("abstract", name)) => listens(SocketAddrUnix::new_abstract_name(name.as_bytes())),
        _ => false,
    })
}

/// Whether `path` exists and is usable. A socket's file can outlast its process, and another user
/// can recreate a path under `/tmp`.
fn is_usable(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| {
        let is_another_users =
            path.starts_with("/tmp") && ![0, accounts::current().0].contains(&found.uid());
        !is_another_users && (!found.file_type().is_socket() || listens(SocketAddrUnix::new(path)))
    })
}

/// Whether a server listens at `address`. Does not wait for one that is stuck.
fn listens(address: rustix::io::Result<SocketAddrUnix>) -> bool {
    let connected = address.and_then(|address| sockets::connect_without_waiting(&address));
    connected.err() != Some(Errno::CONNREFUSED)
}
