//! Drives Stib's side of an agent's protocol with scripted lines, with no daemon and no host.

use serde_json::{Value, json};
use stib::agents::{self, Action, Agent, Prompt, Session};
use stib::api::workers::Assignment;
use stib::model::agent::{AgentKind, Ending, TurnEnd};

/// Each kind of agent's output in one successful turn, with most of the message types that a turn
/// can have.
pub const STREAMS: [(AgentKind, &str); 4] = [
    (AgentKind::Claude, include_str!("streams/claude.jsonl")),
    (AgentKind::Codex, include_str!("streams/codex.jsonl")),
    (AgentKind::Pi, include_str!("streams/pi.jsonl")),
    (AgentKind::Acp, include_str!("streams/acp.jsonl")),
];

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

pub struct ProtocolDriver {
    pub agent: Box<dyn Agent>,
    pub session: Session,
}

impl ProtocolDriver {
    /// Starts the protocol, and sends `text` as the prompt of its first turn.
    pub fn prompted(assignment: &Assignment, text: &str) -> Self {
        let (mut agent, mut session) = (agents::for_assignment(assignment), Session::default());
        session.carry_over(assignment);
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

    /// Handles `lines` as output of the agent program. `$UUID` stands for the id of the prompt that
    /// was sent to Claude Code.
    pub fn receive(&mut self, lines: &str) {
        let written = self.written();
        let uuid = written.iter().find_map(|message| message["uuid"].as_str());
        for line in lines.replace("$UUID", uuid.unwrap_or_default()).lines() {
            self.agent.handle_line(line, &mut self.session);
        }
    }

    /// The JSON messages that Stib has written to the agent program.
    pub fn written(&self) -> Vec<Value> {
        let message = |action: &Action| match action {
            Action::Write(line) => serde_json::from_str(line).ok(),
            _ => None,
        };
        self.session.actions.iter().filter_map(message).collect()
    }

    pub fn arguments(&self) -> &[String] {
        let started = self.session.actions.iter().find_map(|action| match action {
            Action::Start { arguments, .. } => Some(arguments),
            _ => None,
        });
        started.expect("nothing was started")
    }

    #[track_caller]
    pub fn ending(&self) -> &Ending {
        match &self.session.snapshot.ended[..] {
            [end @ TurnEnd { turn: Some(1), .. }] => &end.ending,
            other => panic!("the turn has not ended once: {other:?}"),
        }
    }

    #[track_caller]
    pub fn error(&self) -> &str {
        match self.ending() {
            Ending::Error(reason) => reason,
            other => panic!("the turn has not failed: {other:?}"),
        }
    }
}
