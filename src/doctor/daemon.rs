//! The checks that run in the person's shell: the daemon, its version and its launcher. They end by
//! asking the daemon for a worker, which makes the other checks.

use std::time::{Duration, Instant};

use super::probe::version_check;
use crate::api::calls::Call;
use crate::api::checks::{Check, Health, Probed, Subject};
use crate::api::replies::{Mode, Status};
use crate::client::caveat::caveat;
use crate::client::daemon::Daemon;
use crate::config::credentials;
use crate::model::environment::{Environment, secrets};
use crate::model::text::clean_line;
use crate::model::time::format_duration;
use crate::sys;

const DAEMON_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than the slowest of a worker's checks, which run side by side.
const WORKER_TIMEOUT: Duration = Duration::from_secs(90);

/// The subjects that a worker checks.
const WORKER_SUBJECTS: [Subject; 6] = [
    Subject::Settings,
    Subject::Agents,
    Subject::Gh,
    Subject::Credentials,
    Subject::Notifications,
    Subject::Disk,
];

/// Runs every check. Returns them in the order of the report, and whether the daemon was reached.
/// `variables_to_store` gives this shell's variables, as a new card would store them.
pub fn examine(variables_to_store: fn() -> Environment) -> (Vec<Check>, bool) {
    let (mut checks, has_reached_daemon) = match reach() {
        Ok((daemon, status)) => (with_daemon(daemon, &status, variables_to_store), true),
        Err(fault) => {
            let rest = [Subject::Versions, Subject::Launcher]
                .into_iter()
                .chain(WORKER_SUBJECTS);
            let rest = rest.map(|subject| subject.skipped("needs the daemon"));
            ([fault].into_iter().chain(rest).collect(), false)
        }
    };
    checks.sort_by_key(|check| check.name);
    for check in &mut checks {
        check.message = clean_line(&check.message);
        check.fix = check.fix.as_deref().map(clean_line);
    }
    (checks, has_reached_daemon)
}

fn reach() -> Result<(Daemon, Status), Check> {
    let deadline = Instant::now() + DAEMON_TIMEOUT;
    let asked = Daemon::find().and_then(|mut daemon| {
        let status = daemon.call_until(&Call::Status {}, Some(deadline))?;
        Ok(status.map(|status| (daemon, status)))
    });
    let restart = "Restart it: `systemctl restart stibd`, with --user for a user service. Kill a \
        standalone stibd, and the next stib command starts it again";
    match asked {
        Ok(Some(reached)) => Ok(reached),
        Ok(None) => {
            let timeout = format_duration(DAEMON_TIMEOUT);
            Err(Subject::Socket.fault(format!("the daemon gave no answer in {timeout}"), restart))
        }
        Err(failure) => {
            Err(Subject::Socket.explained(Health::Fault, &failure.error.message, restart))
        }
    }
}

fn with_daemon(
    mut daemon: Daemon,
    status: &Status,
    variables_to_store: fn() -> Environment,
) -> Vec<Check> {
    let socket = format!("{} answers (pid {})", status.socket.display(), status.pid);
    let mut checks = vec![Subject::Socket.ok(socket), versions(status)];
    checks.push(match status.disk_full {
        true => Subject::Disk.fault(
            "the daemon's disk is nearly full, so no agent or monitor starts",
            "Free space on the disk of its state folder. Stib then goes on by itself",
        ),
        false => Subject::Disk.ok("the daemon has room for its state"),
    });
    match ask_worker(&mut daemon, status, variables_to_store) {
        Ok(found) => {
            let way = match status.launcher {
                Mode::System => "the system service",
                Mode::User => "your user service",
                Mode::Standalone => "a standalone daemon",
            };
            checks.push(Subject::Launcher.ok(format!("{way} starts workers as {}", status.user)));
            checks.extend(found.into_iter().filter_map(hide_matching_version));
        }
        Err(check) => {
            checks.push(check);
            checks.extend(WORKER_SUBJECTS.map(|subject| subject.skipped("needs a worker")));
        }
    }
    let caveat = caveat(status);
    checks.extend(caveat.map(|caveat| Subject::Launcher.explained(Health::Warning, &caveat, "")));
    // An agent's shell has other variables than the person's shell.
    if status.card.is_none() {
        checks.extend(shell_credentials());
    }
    checks
}

fn versions(status: &Status) -> Check {
    let own = env!("CARGO_PKG_VERSION");
    if status.version == own {
        return Subject::Versions.ok(format!("stib and stibd are {own}"));
    }
    let restart = match status.launcher {
        Mode::System => "sudo systemctl restart stibd",
        Mode::User => "systemctl --user restart stibd",
        Mode::Standalone => "stib daemon restart",
    };
    Subject::Versions.fault(
        format!("stib is {own}, but the running stibd is {}", status.version),
        format!("Install one release of both, and restart the daemon: {restart}"),
    )
}

/// Drops the worker's report of its version, or makes it a fault if the version is not this one.
fn hide_matching_version(check: Check) -> Option<Check> {
    match check.name {
        Subject::Versions if check.message == version_check().message => None,
        Subject::Versions => Some(Subject::Versions.fault(
            format!(
                "stib is {}, but {}",
                env!("CARGO_PKG_VERSION"),
                check.message
            ),
            "Install one release of all of Stib's programs",
        )),
        _ => Some(check),
    }
}

fn ask_worker(
    daemon: &mut Daemon,
    status: &Status,
    variables_to_store: fn() -> Environment,
) -> Result<Vec<Check>, Check> {
    if status.card.is_some() {
        return Err(Subject::Launcher.skipped("only a person can have a worker check their set-up"));
    }
    let fix = match status.launcher {
        Mode::System => {
            "See `systemctl status stib-spawn.socket` and `journalctl -u stibd -u stib-spawn`"
        }
        Mode::User => "See `systemctl --user status dbus.socket` and `journalctl --user -u stibd`",
        Mode::Standalone => {
            "Install stib, stibd, stib-worker and stib-worker-full in one folder, and see the daemon's log"
        }
    };
    // If the variables cannot be saved, the worker's check of the disk says why.
    let environment = variables_to_store();
    let deadline = Instant::now() + WORKER_TIMEOUT;
    match daemon.call_until(&Call::Probe { environment }, Some(deadline)) {
        Ok(Some(Probed { checks })) => Ok(checks),
        Ok(None) => Err(Subject::Launcher.fault("the worker never reported", fix)),
        Err(failure) => {
            Err(Subject::Launcher.explained(Health::Fault, &failure.error.message, fix))
        }
    }
}

/// Finds credentials that this shell has and an agent would lack. A broken env file is left for the
/// worker to report.
fn shell_credentials() -> Vec<Check> {
    let Ok(file) = credentials::env_file() else {
        return Vec::new();
    };
    let (current, kept): (Environment, _) = (sys::variables().collect(), file.variables());
    // Only credentials and addresses count. Any other variable may differ from the shell's on
    // purpose.
    let is_credential = |name: &str| secrets(&kept).any(|secret| secret == name);
    let stale = kept.iter().filter(|(name, value)| {
        let own = current.get(*name).filter(|own| !own.is_empty());
        own.is_some_and(|own| own != *value) && (is_credential(name) || value.contains("://"))
    });
    let stale: Vec<&str> = stale.map(|(name, _)| name.as_str()).collect();
    let stale = Some(stale.join(" ")).filter(|names| !names.is_empty());
    let stale = stale.map(|names| {
        Subject::Credentials.warning(
            format!("the env file has another value than this shell for {names}"),
            format!("If this shell's is the current one: stib env keep {names}"),
        )
    });
    let advice = credentials::advice(&file);
    let missing = advice.map(|advice| Subject::Credentials.explained(Health::Warning, &advice, ""));
    missing.into_iter().chain(stale).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_workers_version_is_shown_only_if_it_is_another_release() {
        assert!(hide_matching_version(version_check()).is_none());
        let other = Subject::Versions.ok("stib-worker-full is 0.0.1");
        let shown = hide_matching_version(other).unwrap();
        assert_eq!(shown.status, Health::Fault);
        assert!(shown.message.ends_with("but stib-worker-full is 0.0.1"));
        assert!(hide_matching_version(Subject::Disk.ok("room")).is_some());
    }
}
