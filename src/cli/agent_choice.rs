//! Which agent a new card gets: a built-in one, or a person's profile of one.

use crate::agents;
use crate::client::failure::Failure;
use crate::config::person::PersonConfig;
use crate::model::agent::{AgentKind, AgentSpec};
use crate::sys::{self, logins, paths};

/// `path` is the PATH that the agent will be started with.
pub fn choose_agent(
    asked: Option<String>,
    args: Vec<String>,
    config: &PersonConfig,
    path: &str,
) -> Result<AgentSpec, Failure> {
    let not_found = |message: String| Failure::new("AGENT_NOT_FOUND", message);
    let is_installed = |kind: &AgentKind| {
        kind.usual_program()
            .is_some_and(|program| paths::find_program(program, path).is_some())
    };
    let name = (asked.or(config.default_agent.clone()))
        .or_else(|| AgentKind::ALL.into_iter().find(is_installed).map(|kind| kind.name().into()))
        .ok_or_else(|| not_found("no agent is on PATH. Install Claude Code, Codex or Pi, or run a script: --agent command -- PROGRAM".into()))?;

    let is_named = |other: &str| other.eq_ignore_ascii_case(name.trim());
    let profile = config.profiles.iter().find(|(other, _)| is_named(other));
    let (name, kind, program, mut words) = match (
        profile,
        AgentKind::ALL
            .into_iter()
            .find(|kind| is_named(kind.name())),
    ) {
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
    let has_own_words = !words.is_empty();
    words.extend(args);
    let mut words = program
        .or(kind.usual_program().map(String::from))
        .into_iter()
        .chain(words);
    let program = words.next().ok_or_else(|| {
        Failure::usage(format!(
            "name the program to run: stib run PROMPT --agent {name} -- PROGRAM"
        ))
    })?;
    if paths::find_program(&program, path).is_none() {
        return Err(not_found(format!(
            "{program} is not on PATH, or is not executable. Install it, or give its full path"
        )));
    }
    // A path through a link of this shell's own would not outlast the shell.
    let program = logins::lasting(&program, &sys::variable).unwrap_or(program);
    let agent = AgentSpec {
        name,
        kind,
        program,
        args: words.collect(),
    };
    match agents::command_line(&agent).refusal() {
        Some(why) if has_own_words => Err(Failure::usage(format!(
            "{why}. Also see the `args` of your profile {}",
            agent.name
        ))),
        Some(why) => Err(Failure::usage(why)),
        None => Ok(agent),
    }
}
