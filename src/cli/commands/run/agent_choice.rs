//! Choosing a new card's agent: a built-in one, or one of the person's profiles.

use crate::agents;
use crate::client::failure::Failure;
use crate::config::person::PersonConfig;
use crate::model::agent::{AgentKind, AgentSpec};
use crate::sys::{self, logins, paths};

/// `path` is the PATH that the agent will be started with.
pub fn choose_agent(
    requested: Option<String>,
    args: Vec<String>,
    config: &PersonConfig,
    path: &str,
) -> Result<AgentSpec, Failure> {
    let not_found = |message: String| Failure::new("AGENT_NOT_FOUND", message);
    let is_installed = |kind: &AgentKind| {
        kind.usual_program()
            .is_some_and(|program| paths::find_program(program, path).is_some())
    };
    let name = (requested.or(config.default_agent.clone()))
        .or_else(|| AgentKind::ALL.into_iter().find(is_installed).map(|kind| kind.name().into()))
        .ok_or_else(|| not_found("no agent is on PATH. Install Claude Code, Codex or Pi, or run a script: --agent command -- PROGRAM".into()))?;

    let is_named = |other: &str| other.eq_ignore_ascii_case(name.trim());
    let profile = config.profiles.iter().find(|(other, _)| is_named(other));
    let mut kinds = AgentKind::ALL.into_iter();
    let built_in = kinds.find(|kind| is_named(kind.name()));
    let (name, kind, program, mut arguments) = match (profile, built_in) {
        (Some((name, profile)), _) => (
            name.clone(),
            profile.agent,
            profile.program.clone(),
            profile.args.clone(),
        ),
        (None, Some(kind)) => (kind.name().into(), kind, None, Vec::new()),
        (None, None) => {
            let known = AgentKind::ALL
                .map(AgentKind::name)
                .into_iter()
                .chain(config.profiles.keys().map(String::as_str));
            let known = known.collect::<Vec<_>>().join(", ");
            return Err(not_found(format!(
                "there is no agent called {name}. Choose one of: {known}"
            )));
        }
    };
    let has_profile_args = !arguments.is_empty();
    arguments.extend(args);
    let mut arguments = program
        .or(kind.usual_program().map(String::from))
        .into_iter()
        .chain(arguments);
    let program = arguments.next().ok_or_else(|| {
        Failure::usage(format!(
            "name the program to run: stib run PROMPT --agent {name} -- PROGRAM"
        ))
    })?;
    if paths::find_program(&program, path).is_none() {
        return Err(not_found(format!(
            "{program} is not on PATH, or is not executable. Install it, or give its full path"
        )));
    }
    // A path that goes through one of this shell's temporary links would not outlast the shell.
    let program = logins::permanent_path(&program, &sys::variable).unwrap_or(program);
    let agent = AgentSpec {
        name,
        kind,
        program,
        args: arguments.collect(),
    };
    match agents::command_line(&agent).refusal() {
        Some(why) if has_profile_args => Err(Failure::usage(format!(
            "{why}. Also see the `args` of your profile {}",
            agent.name
        ))),
        Some(why) => Err(Failure::usage(why)),
        None => Ok(agent),
    }
}
