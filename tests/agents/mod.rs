//! The hosts of real agent programs. Each test has a standalone daemon and a mock model of its own.

mod always;
mod claude_background;
mod claude_requests;
mod claude_waits;
mod codex_requests;
mod conformance;
mod flags;
mod jobs;
mod outages;
mod outside_conversations;
mod pi_dialogs;
mod protocols;
mod quota_and_context;
mod real_turn;
mod sandboxes;
mod usage;
