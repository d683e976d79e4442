//! `stib setup service`: installs the user service, which takes over from a standalone daemon.

use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use super::units::{self, SERVICE, SOCKET};
use crate::api::replies::Status;
use crate::cli::caller::identity::can_arm;
use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::layout::{lines, path};
use crate::cli::render::output::note;
use crate::client::caveat::{caveat, is_lingering};
use crate::client::daemon::{Daemon, is_system_service_chosen};
use crate::client::failure::Failure;
use crate::client::standalone;
use crate::client::systemd::{run, user_systemctl};
use crate::model::refusal::Refusal;
use crate::sys::{self, Context, accounts, paths};

pub fn perform(undo: bool) -> Outcome {
    let is_agent = |mut daemon: Daemon| daemon.status().is_ok_and(|status| status.card.is_some());
    if can_arm() || Daemon::running().is_some_and(is_agent) {
        return Err(Refusal::PersonOnly("install or remove the service").into());
    }
    match undo {
        true => take_out(),
        false if is_system_service_chosen() => Ok(Printed::new(
            json!({"installed": false, "changed": []}),
            "this machine's system service keeps your waits already, so nothing was installed"
                .into(),
        )),
        false => set_up(),
    }
}

fn set_up() -> Outcome {
    let stibd = paths::sibling("stibd")?;
    // All that would keep the service from starting is checked while the old daemon still runs.
    run(Command::new(&stibd).args(["--launcher", "user", "--check-config"]))
        .map_err(Failure::config)?;
    let earlier = standalone_daemon()?;
    let edits = units::plan(&unit_folder()?, Some(&stibd))?;
    let changed = edits.apply()?;
    reload()?;
    user_systemctl(&["enable", SERVICE])?;
    // With the socket up, a command that comes meanwhile starts no new standalone daemon.
    user_systemctl(&["start", SOCKET])?;
    if let Some(earlier) = &earlier {
        standalone::stop(earlier)?;
    }
    let socket = paths::user_service_socket();
    forward(&paths::standalone_socket(), &socket)?;
    user_systemctl(&["restart", SERVICE])?;
    let status = Daemon::at(&socket)?.status()?;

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
    text.extend(changed.iter().map(|file| format!("  {}", path(file))));
    if earlier.is_some() {
        text.push("It has taken over the standalone daemon's cards, waits and jobs.".into());
    }
    match caveat(&status) {
        Some(caveat) => note(&caveat),
        None => text.push("It starts at boot, and goes on when you log out.".into()),
    }
    text.push("To take this out: stib setup service --undo".into());
    let changed: Vec<_> = changed.iter().map(|file| file.to_string_lossy()).collect();
    Ok(Printed::new(
        json!({"installed": true, "changed": changed}),
        lines(text),
    ))
}

fn take_out() -> Outcome {
    let edits = units::plan(&unit_folder()?, None)?;
    let is_enabled = user_systemctl(&["is-enabled", SERVICE]).is_ok();
    if !is_enabled && edits.is_empty() {
        let text = "the user service is not installed".into();
        return Ok(Printed::new(
            json!({"installed": false, "changed": []}),
            text,
        ));
    }
    user_systemctl(&["disable", "--now", SOCKET, SERVICE])?;
    let changed = edits.apply()?;
    reload()?;
    let socket = paths::standalone_socket();
    standalone::start(&paths::state_folder(), &socket, &[])?;
    forward(&paths::user_service_socket(), &socket)?;

    let mut text =
        vec!["took the user service out, and a standalone daemon goes on with your cards".into()];
    text.extend(changed.iter().map(|file| format!("  {}", path(file))));
    if is_lingering(&accounts::name(accounts::current())) {
        text.push("Your other services still run while you are logged out. To end that: loginctl disable-linger".into());
    }
    let changed: Vec<_> = changed.iter().map(|file| file.to_string_lossy()).collect();
    Ok(Printed::new(
        json!({"installed": false, "changed": changed}),
        lines(text),
    ))
}

/// The running standalone daemon whose state the service is to use.
fn standalone_daemon() -> Result<Option<Status>, Failure> {
    let socket = paths::standalone_socket();
    let Some(mut daemon) = Daemon::at(&socket).ok().filter(|_| !socket.is_symlink()) else {
        return Ok(None);
    };
    let status = daemon.status()?;
    let usual = paths::own_service_config();
    match standalone::config_file(&status)? {
        Some(file) if file != usual => Err(Failure::config(io::Error::other(format!(
            "the standalone daemon has its settings from {}, which the service would not read. Copy \
             them to {}, run `stib daemon stop`, and try again",
            file.display(),
            usual.display()
        )))),
        _ => Ok(Some(status)),
    }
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

/// Links a stopped daemon's sockets to its successor's. Agents and jobs that it started still call
/// the old ones.
fn forward(old: &Path, new: &Path) -> io::Result<()> {
    let workers = (paths::workers_socket(old), paths::workers_socket(new));
    for (old, new) in [(old.into(), new.into()), workers] {
        if old.parent().is_some_and(Path::exists) {
            let linked = sys::remove_if_exists(&old).and_then(|()| symlink(new, &old));
            linked.context(old.display())?;
        }
    }
    Ok(())
}
