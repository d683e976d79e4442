//! An agent's protocol on its own, with no daemon and no host.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};
use stib::agents::{self, Action, Agent, Prompt, Session};
use stib::api::workers::Assignment;
use stib::model::agent::{AgentKind, Ending, TurnEnd};

use crate::desk::Desk;
use crate::real_agents::RealAgent;
use crate::shell::quote;

pub fn assignment(kind: AgentKind, conversation: Option<&str>) -> Assignment {
    let setup = json!({
        "agent": {"name": kind, "kind": kind, "program": kind},
        "directory": "/app",
        "worktrees": [],
        "environment": {},
        "allow_monitors": false,
        "can_delegate": false,
    });
    let sent = json!({"card": 7, "setup": setup, "fallback": "/app", "conversation": conversation});
    serde_json::from_value(sent).unwrap()
}

pub struct Rig {
    pub agent: Box<dyn Agent>,
    pub session: Session,
}

impl Rig {
    /// An agent that has been given its first turn.
    pub fn prompted(assignment: &Assignment, text: &str) -> Self {
        let (mut agent, mut session) = (agents::for_assignment(assignment), Session::default());
        session.begin_turn(1);
        let prompt = Prompt {
            text: text.into(),
            automatic: true,
        };
        agent.prompt(prompt, &mut session);
        Self { agent, session }
    }

    pub fn new(kind: AgentKind) -> Self {
        Self::prompted(&assignment(kind, None), "hello")
    }

    /// Has the program say these lines, in which `$UUID` stands for that of Claude's prompt.
    pub fn hear(&mut self, lines: &str) {
        let written = self.written();
        let uuid = written.iter().find_map(|message| message["uuid"].as_str());
        for line in lines.replace("$UUID", uuid.unwrap_or_default()).lines() {
            self.agent.heard(line, &mut self.session);
        }
    }

    pub fn written(&self) -> Vec<Value> {
        let message = |action: &Action| match action {
            Action::Write(line) => serde_json::from_str(line).ok(),
            _ => None,
        };
        self.session.actions.iter().filter_map(message).collect()
    }

    pub fn arguments(&self) -> &[String] {
        match self.session.actions.front() {
            Some(Action::Start { arguments, .. }) => arguments,
            other => panic!("it does not start with {other:?}"),
        }
    }

    #[track_caller]
    pub fn error(&self) -> &str {
        match &self.session.snapshot.ended[..] {
            [
                TurnEnd {
                    turn: Some(1),
                    ending: Ending::Error(reason),
                    ..
                },
            ] => reason,
            other => panic!("the turn has not failed: {other:?}"),
        }
    }
}

/// One turn of the desk's real program. This shows how a turn ends before a daemon acts on it, and
/// takes any conversation.
pub fn real_turn(desk: &Desk, conversation: Option<&str>, text: &str) -> TurnEnd {
    let (kind, program) = match desk.agent {
        RealAgent::Claude => (AgentKind::Claude, "claude"),
        RealAgent::Codex => (AgentKind::Codex, "codex"),
        RealAgent::Pi => (AgentKind::Pi, "pi"),
        RealAgent::Opencode => (AgentKind::Acp, "opencode acp"),
        RealAgent::ClaudeAcp => (AgentKind::Acp, "claude-agent-acp"),
    };
    let mut assignment = assignment(kind, conversation);
    assignment.setup.directory = desk.daemon.home.join("app");
    let Rig {
        mut agent,
        mut session,
    } = Rig::prompted(&assignment, text);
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
    let mut command = desk.command(&script);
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
            .unwrap_or_else(|| panic!("{}", desk.run("cat ~/stderr")));
        agent.heard(&line.unwrap(), &mut session);
    }
    drop(child.stdin.take());
    lines.for_each(drop);
    child.wait().unwrap();
    session.snapshot.ended.remove(0)
}
