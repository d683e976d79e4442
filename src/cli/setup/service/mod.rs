//! `stib setup service`: installs the user service, which takes over from a standalone daemon.

mod checks;
mod units;

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use crate::api::replies::{Mode, Status};
use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::layout::{lines, path};
use crate::cli::render::output::note;
use crate::client::caveat::{caveat, is_lingering};
use crate::client::daemon::{Daemon, is_system_service_chosen};
use crate::client::failure::Failure;
use crate::client::standalone;
use crate::client::systemd::{run, user_systemctl};
use crate::sys::{accounts, paths};
use units::{SERVICE, SOCKET};

const WAY_BACK: &str =
    "Your cards are kept, and `stib setup service --undo` goes back to a standalone daemon";

pub fn perform(undo: bool) -> Outcome {
    let own = checks::own_daemon()?;
    if !undo && is_system_service_chosen() {
        let text =
            "this machine's system service keeps your waits already, so nothing was installed";
        return Ok(printed(false, &[], vec![text.into()]));
    }
    checks::check_handover(own.as_ref())?;
    match undo {
        true => take_out(),
        false => set_up(own.filter(|own| own.launcher == Mode::Standalone)),
    }
}

/// The changed files are listed after the first line of `text`.
fn printed(is_installed: bool, changed: &[&Path], mut text: Vec<String>) -> Printed {
    text.splice(1..1, changed.iter().map(|file| format!("  {}", path(file))));
    let changed = Vec::from_iter(changed.iter().map(|file| file.to_string_lossy()));
    Printed::new(
        json!({"installed": is_installed, "changed": changed}),
        lines(text),
    )
}

fn set_up(earlier: Option<Status>) -> Outcome {
    let stibd = paths::sibling("stibd")?;
    let edits = units::plan(&unit_folder()?, Some(&stibd)).map_err(Failure::config)?;
    let changed = edits.apply()?;
    reload()?;
    user_systemctl(&["enable", SERVICE])?;
    // With the socket up, a command that comes meanwhile starts no new standalone daemon.
    user_systemctl(&["start", SOCKET])?;
    if let Some(earlier) = &earlier {
        standalone::stop(earlier)?;
    }
    let socket = paths::user_service_socket();
    standalone::forward(&paths::standalone_socket(), &socket)?;
    user_systemctl(&["restart", SERVICE])
        .map_err(|error| io::Error::other(format!("{error}\n{WAY_BACK}")))?;
    let status = Daemon::at(&socket)?.status()?;
    if let Some(earlier) = &earlier {
        checks::check_same_state(earlier, &status)?;
    }

    if !is_lingering(&status.user) {
        // If this is refused, the caveat below says what to do.
        let _ = run(Command::new("loginctl").args([
            "--no-ask-password",
            "enable-linger",
            &status.user,
        ]));
    }
    let mut text = vec![format!(
        "the user service is running, with pid {}",
        status.pid
    )];
    if earlier.is_some() {
        text.push("It has taken over the standalone daemon's cards, waits and jobs.".into());
    }
    match caveat(&status) {
        Some(caveat) => note(&caveat),
        None => text.push("It starts at boot, and goes on when you log out.".into()),
    }
    text.push("To take this out: stib setup service --undo".into());
    Ok(printed(true, &changed, text))
}

fn take_out() -> Outcome {
    let edits = units::plan(&unit_folder()?, None).map_err(Failure::config)?;
    if edits.is_empty() && user_systemctl(&["is-enabled", SERVICE]).is_err() {
        return Ok(printed(
            false,
            &[],
            vec!["the user service is not installed".into()],
        ));
    }
    user_systemctl(&["disable", "--now", SOCKET, SERVICE])?;
    let changed = edits.apply()?;
    reload()?;
    standalone::start_own()?;

    let mut text =
        vec!["took the user service out, and a standalone daemon goes on with your cards".into()];
    if is_lingering(&accounts::name(accounts::current())) {
        text.push("Your other services still run while you are logged out. To end that: loginctl disable-linger".into());
    }
    Ok(printed(false, &changed, text))
}

/// The folder from which the person's systemd reads their own units. This shell's variables may
/// name another.
fn unit_folder() -> io::Result<PathBuf> {
    let unreachable = "Log in as this user, not through su or sudo, on a machine with systemd and a \
        session bus (on Debian: libpam-systemd and dbus-user-session). Nothing was changed";
    let asked =
        bus_call("GetId").and_then(|_| user_systemctl(&["show", "--value", "--property=UnitPath"]));
    let folders = asked.map_err(|error| {
        io::Error::other(format!(
            "your own systemd cannot be reached ({error}). {unreachable}"
        ))
    })?;
    let mut folders = shlex::split(&folders)
        .into_iter()
        .flatten()
        .map(PathBuf::from);
    let own = folders.find(|folder| folder.ends_with("systemd/user"));
    own.ok_or_else(|| io::Error::other("your own systemd has no folder for your units"))
}

fn reload() -> io::Result<()> {
    bus_call("ReloadConfig")?;
    user_systemctl(&["daemon-reload"]).map(drop)
}

fn bus_call(method: &str) -> io::Result<String> {
    let bus = "org.freedesktop.DBus";
    run(Command::new("busctl").args(["--user", "call", bus, "/org/freedesktop/DBus", bus, method]))
}
