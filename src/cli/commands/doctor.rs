//! `stib doctor`: checks the daemon from here, and has a worker check the rest.

use std::time::{Duration, Instant};

use serde_json::json;

use super::{env, status};
use crate::api::calls::Call;
use crate::api::checks::{Check, Health, Probed, Subject};
use crate::api::replies::{Mode, Status};
use crate::cli::render::layout::{lines, path};
use crate::cli::render::output::{BAD, BOLD, DIM, GOOD, NOTABLE, Printed, paint};
use crate::cli::{Outcome, environment};
use crate::client::daemon::Daemon;
use crate::client::failure::{FAILED, UNREACHABLE};
use crate::config::env_file::EnvFile;
use crate::model::environment::{Environment, secrets};
use crate::model::text::{clean_line, count};
use crate::model::time::format_duration;
use crate::sys::{self, paths};

const DAEMON_PATIENCE: Duration = Duration::from_secs(10);
/// Longer than the slowest of a worker's checks, which run side by side.
const WORKER_PATIENCE: Duration = Duration::from_secs(90);

const OF_WORKER: [Subject; 6] = [
    Subject::Settings,
    Subject::Agents,
    Subject::Gh,
    Subject::Credentials,
    Subject::Notifications,
    Subject::Disk,
];

pub fn doctor() -> Outcome {
    let (mut checks, exit) = match reach() {
        Ok((daemon, status)) => (examine(daemon, &status), FAILED),
        Err(fault) => {
            let rest = [Subject::Versions, Subject::Launcher]
                .into_iter()
                .chain(OF_WORKER);
            let rest = rest.map(|subject| subject.skipped("needs the daemon"));
            ([fault].into_iter().chain(rest).collect(), UNREACHABLE)
        }
    };
    checks.sort_by_key(|check| check.name);
    for check in &mut checks {
        check.message = clean_line(&check.message);
        check.fix = check.fix.as_deref().map(clean_line);
    }
    let is_healthy = checks.iter().all(|check| check.status != Health::Fault);
    let data = json!({"healthy": is_healthy, "checks": checks});
    Ok(Printed {
        exit: if is_healthy { 0 } else { exit },
        ..Printed::new(data, report(&checks))
    })
}

fn reach() -> Result<(Daemon, Status), Check> {
    let deadline = Instant::now() + DAEMON_PATIENCE;
    let asked = Daemon::find().and_then(|mut daemon| {
        let status = daemon.block(&Call::Status {}, Some(deadline))?;
        Ok(status.map(|status| (daemon, status)))
    });
    let restart = "Restart it: `systemctl restart stibd`, with --user for a user service. Kill a \
        standalone stibd, and the next stib command starts it again";
    match asked {
        Ok(Some(reached)) => Ok(reached),
        Ok(None) => {
            let patience = format_duration(DAEMON_PATIENCE);
            Err(Subject::Socket.fault(format!("the daemon gave no answer in {patience}"), restart))
        }
        Err(failure) => {
            Err(Subject::Socket.explained(Health::Fault, &failure.error.message, restart))
        }
    }
}

fn examine(mut daemon: Daemon, status: &Status) -> Vec<Check> {
    let socket = format!("{} answers (pid {})", path(&status.socket), status.pid);
    let mut checks = vec![Subject::Socket.ok(socket), versions(status)];
    checks.push(match status.disk_full {
        true => Subject::Disk.fault(
            "the daemon's disk is nearly full, so no agent or monitor starts",
            "Free space on the disk of its state folder. Stib then goes on by itself",
        ),
        false => Subject::Disk.ok("the daemon has room for its state"),
    });
    match probe(&mut daemon, status) {
        Ok(found) => {
            let way = match status.launcher {
                Mode::System => "the system service",
                Mode::User => "your user service",
                Mode::Standalone => "a standalone daemon",
            };
            checks.push(Subject::Launcher.ok(format!("{way} starts workers as {}", status.user)));
            checks.extend(found);
        }
        Err(check) => {
            checks.push(check);
            checks.extend(OF_WORKER.map(|subject| subject.skipped("needs a worker")));
        }
    }
    let caveat = status::caveat(status);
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
        Mode::System => "sudo systemctl restart stibd".into(),
        Mode::User => "systemctl --user restart stibd".into(),
        Mode::Standalone => format!("kill {}; stib status", status.pid),
    };
    Subject::Versions.fault(
        format!("stib is {own}, but the running stibd is {}", status.version),
        format!("Install one release of both, and restart the daemon: {restart}"),
    )
}

fn probe(daemon: &mut Daemon, status: &Status) -> Result<Vec<Check>, Check> {
    if status.card.is_some() {
        return Err(Subject::Launcher.skipped("only a person can have a worker check their set-up"));
    }
    let fix = match status.launcher {
        Mode::System => {
            "See `systemctl status stib-spawn.socket` and `journalctl -u stibd -u stib-spawn`"
        }
        Mode::User => "See `systemctl --user status dbus.socket` and `journalctl --user -u stibd`",
        Mode::Standalone => {
            "Install stib, stibd and stib-worker in one folder, and see the daemon's log"
        }
    };
    // If the variables cannot be saved, the worker's check of the disk says why.
    let environment = environment::for_storing();
    let deadline = Instant::now() + WORKER_PATIENCE;
    match daemon.block(&Call::Probe { environment }, Some(deadline)) {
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
    let Ok(file) = EnvFile::load(&paths::config_folder(&sys::variable)) else {
        return Vec::new();
    };
    let (shell, kept): (Environment, _) = (sys::variables().collect(), file.variables());
    // Only credentials and addresses count. Any other variable may differ from the shell's on
    // purpose.
    let is_credential = |name: &str| secrets(&kept).any(|secret| secret == name);
    let stale = kept.iter().filter(|(name, value)| {
        let own = shell.get(*name).filter(|own| !own.is_empty());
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
    let advice = env::advice(&file);
    let missing = advice.map(|advice| Subject::Credentials.explained(Health::Warning, &advice, ""));
    missing.into_iter().chain(stale).collect()
}

fn report(checks: &[Check]) -> String {
    let (status_width, name_width) = ("warning  ".len(), "notifications  ".len());
    let mut text = Vec::new();
    for check in checks {
        let style = match check.status {
            Health::Ok => GOOD,
            Health::Warning => NOTABLE,
            Health::Fault => BAD,
            Health::Skipped => DIM,
        };
        let status = paint(style, format!("{:status_width$}", check.status.to_string()));
        text.push(format!(
            "{status}{:name_width$}{}",
            check.name.to_string(),
            check.message
        ));
        let label = format!("{:status_width$}{:>name_width$}", "", "fix  ");
        text.extend(check.fix.iter().map(|fix| paint(BOLD, &label) + fix));
    }
    let number = |status| checks.iter().filter(|check| check.status == status).count();
    let (faults, warnings) = (number(Health::Fault), number(Health::Warning));
    let tally = format!(
        "\n{}, {}",
        count(faults, "fault"),
        count(warnings, "warning")
    );
    lines(text.into_iter().chain([tally]))
}
