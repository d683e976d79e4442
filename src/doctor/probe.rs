//! The checks that a worker makes, because they depend on the person's identity and variables.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::thread;

use rustix::fs::{Access, access, statvfs};

use super::{agents, github, notifications};
use crate::api::checks::{Check, Health, Subject};
use crate::config::env_file::EnvFile;
use crate::config::person::PersonConfig;
use crate::config::variables::{passed_on, without_env_file};
use crate::model::environment::Environment;
use crate::sources::github::pulls::settings::Settings;
use crate::sys::{self, paths};

const MIB: u64 = 1024 * 1024;
/// Less free space than this may be too little for a worktree or the logs of a failed run.
const LOW_BYTES: u64 = 256 * MIB;

/// Runs all of the worker's checks. `variables` are those that an agent would get, or the reason
/// why it would get none.
pub fn examine(stored: &Environment, variables: io::Result<Environment>) -> Vec<Check> {
    let basic = without_env_file(sys::variables().collect(), stored);
    let variables = variables.unwrap_or_else(|_| basic.clone());
    let lookup = |name: &str| variables.get(name).cloned();
    let folder = paths::config_folder(&lookup);
    // These settings take in those of Actions watches.
    let (config, watches) = (PersonConfig::load(&folder), Settings::load(&folder));

    let mistakes = [config.as_ref().err(), watches.as_ref().err()];
    let mut checks: Vec<Check> = mistakes.into_iter().flatten().map(mistake).collect();
    if checks.is_empty() {
        checks.push(Subject::Settings.ok(format!("no mistake in {}", folder.display())));
    }
    checks.extend(env_file(&paths::config_folder(&|name| {
        basic.get(name).cloned()
    })));
    checks.extend(variables.get("SSH_AUTH_SOCK").map(|at| ssh_agent(at)));
    checks.extend(disks([
        paths::DATA_HOME.stib_folder(&lookup),
        paths::state_folder_of(&lookup),
    ]));
    let config = config.ok();
    thread::scope(|scope| {
        let slow = [
            scope.spawn(|| agents::examine(config.as_ref(), &variables)),
            scope.spawn(|| vec![github::examine(&variables)]),
            scope.spawn(|| match &config {
                Some(config) => notifications::examine(&config.notifications, &variables),
                None => vec![Subject::Notifications.skipped("needs your config.toml")],
            }),
        ];
        checks.extend(slow.into_iter().flat_map(|part| part.join()).flatten());
    });
    checks.push(version_check());
    checks
}

/// The worker's version, which the `stib` that asked compares with its own.
pub fn version_check() -> Check {
    Subject::Versions.ok(concat!("stib-worker-full is ", env!("CARGO_PKG_VERSION")))
}

/// Reports a mistake in a settings file, without the line that the parser quotes, which may hold a
/// private address.
fn mistake(error: &io::Error) -> Check {
    let text = error.to_string();
    let is_quoted = |line: &&str| {
        let mut letters = line.chars();
        letters.find(|letter| !letter.is_ascii_digit() && *letter != ' ') == Some('|')
    };
    let kept: Vec<&str> = text.lines().filter(|line| !is_quoted(line)).collect();
    Subject::Settings.fault(kept.join(": "), "Correct the file. Every key is optional")
}

fn env_file(folder: &Path) -> Vec<Check> {
    let file = match EnvFile::load(folder) {
        Ok(file) => file,
        Err(error) => {
            let fix = "Make it a file that you can read";
            return vec![Subject::Credentials.explained(Health::Fault, &error.to_string(), fix)];
        }
    };
    let names: Vec<String> = passed_on(&file).map(|(name, _)| name).collect();
    let mut checks = vec![Subject::Credentials.ok(match names.is_empty() {
        true => "the env file has no variables".into(),
        false => format!("the env file passes on {}", names.join(" ")),
    })];
    if file
        .path
        .metadata()
        .is_ok_and(|file| file.mode() & 0o077 != 0)
    {
        let path = file.path.to_string_lossy();
        checks.push(Subject::Credentials.fault(
            format!("{path} is open to other users"),
            format!("chmod 600 {}", shlex::try_quote(&path).unwrap_or_default()),
        ));
    }
    checks
}

fn ssh_agent(socket: &str) -> Check {
    match UnixStream::connect(socket) {
        Ok(_) => Subject::Credentials.ok(format!("the ssh agent at {socket} can be reached")),
        Err(error) => Subject::Credentials.warning(
            format!("the ssh agent at {socket} cannot be reached: {error}"),
            "If agents are to push over ssh, start an ssh agent and export its SSH_AUTH_SOCK",
        ),
    }
}

/// Checks the room in each folder. Returns a check for each problem, or else one for all folders.
fn disks(folders: [PathBuf; 2]) -> Vec<Check> {
    let (mut faults, mut least) = (Vec::new(), u64::MAX);
    for folder in &folders {
        // The folder may not exist yet, since Stib makes it when it is first needed.
        let nearest = folder.ancestors().find(|above| above.exists());
        let nearest = nearest.unwrap_or(folder);
        let free = access(nearest.join("."), Access::WRITE_OK).and_then(|()| statvfs(nearest));
        let place = folder.display();
        match free.map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize)) {
            Ok(free @ ..LOW_BYTES) => faults.push(Subject::Disk.warning(
                format!("only {} MiB is free for {place}", free / MIB),
                "Free some space. `stib cards delete REF` removes a card's worktree",
            )),
            Ok(free) => least = least.min(free),
            Err(error) => faults.push(Subject::Disk.fault(
                format!("cannot write to {place}: {error}"),
                format!("Make {} a folder that you can write to", nearest.display()),
            )),
        }
    }
    if !faults.is_empty() {
        return faults;
    }
    let gibibytes = least as f64 / (1024 * MIB) as f64;
    vec![Subject::Disk.ok(format!(
        "{gibibytes:.1} GiB is free for worktrees and CI logs"
    ))]
}
