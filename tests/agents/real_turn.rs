//! Runs one turn of a real agent program, with no daemon and no host.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use stib::agents::Action;
use stib::model::agent::{AgentKind, TurnEnd};

use crate::support::agents::protocol::{ProtocolDriver, assignment};
use crate::support::agents::real::RealAgent;
use crate::support::agents::user::AgentUser;
use crate::support::shell::quote;

/// Runs one turn of the user's agent program. Unlike a card, this shows how the turn ends before a
/// daemon acts on that, and it can resume any conversation.
pub fn real_turn(user: &AgentUser, conversation: Option<&str>, text: &str) -> TurnEnd {
    real_turn_with(user, "", conversation, text)
}

/// As [`real_turn`], for a card with the agent arguments `flags`, which `stib run` has not checked.
pub fn real_turn_with(
    user: &AgentUser,
    flags: &str,
    conversation: Option<&str>,
    text: &str,
) -> TurnEnd {
    let (kind, program) = match user.agent {
        RealAgent::Claude => (AgentKind::Claude, "claude"),
        RealAgent::Codex => (AgentKind::Codex, "codex"),
        RealAgent::Pi => (AgentKind::Pi, "pi"),
        RealAgent::Opencode => (AgentKind::Acp, "opencode acp"),
        RealAgent::ClaudeAcp => (AgentKind::Acp, "claude-agent-acp"),
    };
    let mut assignment = assignment(kind, conversation);
    assignment.setup.directory = user.daemon.home.join("app");
    assignment.setup.agent.args = shlex::split(flags).unwrap();
    let ProtocolDriver {
        mut agent,
        mut session,
    } = ProtocolDriver::prompted(&assignment, text);
    session
        .actions
        .retain(|action| !matches!(action, Action::Transcribe(..)));
    let Some(Action::Start {
        arguments,
        variables,
    }) = session.actions.pop_front()
    else {
        panic!("nothing was started");
    };
    let variables = variables
        .iter()
        .map(|(name, value)| format!("{name}={value}\n"));
    let arguments: Vec<String> = arguments.iter().map(|word| quote(word)).collect();
    let script = format!(
        "set -a; . ~/.config/stib/env\n{}exec timeout 90 {program} {} 2>~/stderr",
        variables.collect::<String>(),
        arguments.join(" ")
    );
    let mut command = user.command(&script);
    let mut child = (command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()).unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    while session.snapshot.ended.is_empty() {
        for action in session.actions.drain(..) {
            if let (Action::Write(line), Some(input)) = (action, &mut child.stdin) {
                input.write_all(line.as_bytes()).unwrap();
            }
        }
        let line = lines
            .next()
            .unwrap_or_else(|| panic!("{}", user.run("cat ~/stderr")));
        agent.handle_line(&line.unwrap(), &mut session);
    }
    drop(child.stdin.take());
    lines.for_each(drop);
    child.wait().unwrap();
    session.snapshot.ended.remove(0)
}
