//! Checks that each agent can be found, starts and is logged in.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::Duration;

use super::setup;
use crate::agents;
use crate::agents::definition::Diagnostics;
use crate::api::checks::{Check, Health, Subject};
use crate::config::person::PersonConfig;
use crate::model::agent::{AgentKind, AgentSpec};
use crate::model::environment::Environment;
use crate::model::text::shorten;
use crate::sys::command;
use crate::sys::paths::find_program;
use crate::worker::timeout::run_with_timeout;

const RUN_TIMEOUT: Duration = Duration::from_secs(30);
const QUOTED_CHARS: usize = 200;

/// Checks every agent. `config` is `None` if the person's config.toml cannot be read.
pub fn examine(config: Option<&PersonConfig>, variables: &Environment) -> Vec<Check> {
    let path = variables.get("PATH").map_or("", String::as_str);
    let installed = |kind: AgentKind| Some((kind, find_program(kind.usual_program()?, path)?));
    let installed: Vec<(AgentKind, PathBuf)> =
        AgentKind::ALL.into_iter().filter_map(installed).collect();
    let mut checks: Vec<Check> = std::thread::scope(|scope| {
        let threads = installed.iter();
        let threads =
            threads.map(|(kind, file)| scope.spawn(|| check_program(*kind, file, variables)));
        let threads: Vec<_> = threads.collect();
        threads
            .into_iter()
            .flat_map(|thread| thread.join())
            .flatten()
            .collect()
    });
    for kind in AgentKind::ALL {
        let setup = agents::setup_of(kind, &|name| variables.get(name).cloned()).ok();
        let is_found = installed.iter().any(|(found, _)| *found == kind);
        checks.extend(
            setup
                .filter(|setup| is_found || setup.is_installed())
                .map(setup::examine),
        );
    }
    let chosen = config.map_or(Vec::new(), |config| check_profiles(config, path));
    if installed.is_empty() && chosen.is_empty() {
        checks.push(Subject::Agents.warning(
            format!("none of claude, codex and pi is on PATH, which is {path}"),
            "Install Claude Code, Codex or Pi. Other agents need `--agent acp` or `--agent command`",
        ));
    }
    checks.extend(chosen);
    checks
}

/// Runs an installed agent, to check its version and its login.
fn check_program(kind: AgentKind, file: &Path, variables: &Environment) -> Vec<Check> {
    let (name, place) = (kind.name(), file.display());
    let version = run(file, &["--version"], variables).and_then(|output| {
        let said = |bytes| shorten(&String::from_utf8_lossy(bytes), QUOTED_CHARS);
        match output.status.success() {
            true => Ok(said(&output.stdout)),
            false => Err(io::Error::other(format!(
                "{}: {}",
                output.status,
                said(&output.stderr)
            ))),
        }
    });
    let version = match version {
        Ok(version) => version,
        Err(error) => {
            return vec![Subject::Agents.fault(
                format!("`{place} --version` fails in a worker: {error}"),
                "Install it again. If it works in your shell, pass on the variable that it needs: stib env keep NAME",
            )];
        }
    };
    let version = version
        .split(' ')
        .find(|word| release(word).is_some())
        .unwrap_or(&version);
    let diagnostics = agents::diagnostics(kind);
    let tested = diagnostics.map_or("", |known| known.tested_version);
    let mut checks = vec![match release(version) {
        own @ Some(_) if own < release(tested) => Subject::Agents.warning(
            format!(
                "{name} {version} at {place} is older than {tested}, which Stib is tested with"
            ),
            format!("If its turns fail, update {name}"),
        ),
        own if own > release(tested) => Subject::Agents.warning(
            format!(
                "{name} {version} at {place} is newer than {tested}, which Stib is tested with"
            ),
            format!("If its turns fail, update Stib, or go back to {name} {tested}"),
        ),
        _ => Subject::Agents.ok(format!("{name} {version} at {place}")),
    }];
    checks.extend(diagnostics.map(|known| login(name, &known, file, variables)));
    checks
}

/// The numbers of a version such as `2.1.358` or `1.0.0-beta`.
fn release(word: &str) -> Option<Vec<u64>> {
    let numbers = word.split('-').next()?.split('.');
    let numbers: Vec<u64> = numbers
        .map(|number| number.parse().ok())
        .collect::<Option<_>>()?;
    (numbers.len() > 1).then_some(numbers)
}

/// Asks the agent whether it is logged in, in a way that calls no model. The answer is not quoted,
/// since it may show a key.
fn login(name: &str, diagnostics: &Diagnostics, file: &Path, variables: &Environment) -> Check {
    let fix = diagnostics.login_fix;
    match run(file, diagnostics.login_arguments, variables) {
        Ok(output) if (diagnostics.is_logged_in)(&output) => {
            Subject::Credentials.ok(format!("{name} has a login or a key"))
        }
        Ok(_) => Subject::Credentials.warning(format!("{name} is not logged in"), fix),
        Err(error) => Subject::Credentials.warning(
            format!("{name} does not say if it is logged in: {error}"),
            fix,
        ),
    }
}

fn run(file: &Path, arguments: &[&str], variables: &Environment) -> io::Result<Output> {
    let command = command::isolated(&file.to_string_lossy(), variables, Path::new("/"));
    let mut command = tokio::process::Command::from(command);
    command
        .args(arguments)
        .stdin(Stdio::null())
        .kill_on_drop(true);
    run_with_timeout(RUN_TIMEOUT, async { command.output().await })?
}

/// Checks the default agent and the profiles. A profile may name any program, so that is not run.
fn check_profiles(config: &PersonConfig, path: &str) -> Vec<Check> {
    let find = |what: String, program: &str| match find_program(program, path) {
        Some(file) => Subject::Agents.ok(format!("{what} runs {}", file.display())),
        None => Subject::Agents.fault(
            format!("{what} runs {program}, which is not on PATH or not executable"),
            format!("Install {program}, or change your config.toml"),
        ),
    };
    let mut checks = Vec::new();
    for (name, profile) in &config.profiles {
        let program = (profile.program.as_deref())
            .or(profile.agent.usual_program())
            .or(profile.args.first().map(String::as_str));
        let agent = AgentSpec {
            name: name.clone(),
            kind: profile.agent,
            program: program.unwrap_or_default().into(),
            args: profile.args.clone(),
        };
        checks.extend(agents::command_line(&agent).refusal().map(|why| {
            let why = format!("in profile {name}, {why}");
            Subject::Agents.explained(Health::Fault, &why, "Change your config.toml")
        }));
        // A relative path may name a file in each project, so it cannot be checked here.
        let program = program.filter(|program| program.starts_with('/') || !program.contains('/'));
        checks.extend(program.map(|program| find(format!("profile {name}"), program)));
    }
    let Some(default) = config.default_agent.as_deref().map(str::trim) else {
        return checks;
    };
    let is_default = |name: &str| name.eq_ignore_ascii_case(default);
    match AgentKind::ALL
        .into_iter()
        .find(|kind| is_default(kind.name()))
    {
        _ if config.profiles.keys().any(|name| is_default(name)) => {}
        Some(kind) => {
            let program = kind.usual_program();
            checks.extend(program.map(|program| find("default_agent".into(), program)));
        }
        None => checks.push(Subject::Agents.fault(
            format!("default_agent is {default}, which is neither an agent nor a profile"),
            "Set it to claude, codex, pi or one of the profiles in your config.toml",
        )),
    }
    checks
}
