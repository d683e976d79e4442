//! Each agent's protocol against scripted messages, with no agent program.

mod acp_opening;
mod approvals;
mod claude_streams;
pub mod failed_turns;
mod unusual_messages;
mod usage;
