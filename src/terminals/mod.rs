//! Sessions that people have open in their own terminals, as hooks, the command line and workers
//! see them. Nothing here needs the daemon, so the records stay correct while the daemon is away.

pub mod codex;
pub mod conversation_lock;
pub mod flags;
pub mod presence;
pub mod record;
pub mod setup;

use crate::model::agent::AgentKind;
use crate::sys::paths::Lookup;
use presence::Presence;

/// Whether a process of the person's own has the conversation open.
pub fn is_open(agent: AgentKind, conversation: &str, lookup: Lookup) -> bool {
    let is_seated = Presence::of(conversation, lookup)
        .read()
        .is_some_and(|mut record| presence::keep_living(&mut record));
    is_seated || (agent == AgentKind::Codex && codex::has_writer(conversation, lookup))
}
