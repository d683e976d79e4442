//! What Codex's sandbox keeps an agent from doing.

use crate::model::agent::AgentSpec;

pub fn can_commit(_agent: &AgentSpec) -> bool {
    false
}
