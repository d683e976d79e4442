//! Agents that a person runs in their own terminal.

mod adoption;
mod hook;
pub mod install;

use clap::Subcommand;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::Outcome;
use super::grammar::Reference;
use crate::model::agent::AgentKind;
pub use adoption::find_for_arming;
pub use current::{SESSION_VARIABLE, THREAD_VARIABLE, can_arm, claim, has_own_card};

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum SessionVerb {
    /// Let the sessions that you start in a terminal arm waits, and be woken or resumed
    #[command(after_help = "\
A session becomes a card when it first arms a wait. Follow-ups reach it in its terminal while that
is open, and resume it without one afterwards. The verbs that read or watch will need no approval;
`monitor add` still does. Your other settings are kept. Run this again after you update Stib.

Examples:
  stib setup claude
  stib setup codex --undo")]
    Setup {
        /// The agent to set up
        #[arg(ignore_case = true, value_parser = agent())]
        agent: AgentKind,
        /// Take out what setup has added, and nothing else
        #[arg(long)]
        undo: bool,
    },
    /// Go on with a card's conversation in its agent's own terminal UI
    #[command(after_help = "\
A turn that is under way without a terminal is ended first. The card's waits stay armed, and wake
the agent here until you leave.

Example:
  stib open 905")]
    Open {
        #[command(flatten)]
        card: Reference,
    },
    /// Offer an agent's verbs as MCP tools, on stdin and stdout
    #[command(after_help = "\
Examples:
  claude mcp add stib -- stib mcp
  codex mcp add stib -- stib mcp")]
    Mcp,
}

fn agent() -> impl TypedValueParser<Value = AgentKind> {
    PossibleValuesParser::new(["claude", "codex", "pi"])
        .try_map(|name| serde_json::from_value(name.to_lowercase().into()))
}

pub fn perform(verb: SessionVerb) -> Outcome {
    match verb {
        SessionVerb::Setup { agent, undo } => setup::perform(agent, undo),
        SessionVerb::Open { card } => open::open(card.required()?),
        SessionVerb::Mcp => mcp::serve(),
    }
}

/// Performs `stib hook AGENT`, if that is what is asked. It is no part of the grammar, which takes
/// longer to build than a hook takes to run.
pub fn as_hook() -> Option<Outcome> {
    let mut arguments = std::env::args_os().skip(1);
    arguments.next().filter(|verb| verb == "hook")?;
    let name = arguments.next()?;
    let agent = [AgentKind::Claude, AgentKind::Pi]
        .into_iter()
        .find(|agent| name == agent.name());
    agent.map(hook::hook)
}
