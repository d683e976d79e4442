//! Sessions that people have open in their own terminals, as hooks, the command line and workers
//! see them. Nothing here needs the daemon, so the records stay correct while the daemon is away.

pub mod hooked;
pub mod files;
pub mod conversation_lock;
pub mod record;

use files::Presence;
use crate::model::agent::AgentKind;
use crate::sys::paths::Lookup;

/// Whether a process of the person's own has the conversation open.
pub fn is_open(agent: AgentKind, conversation: &str, lookup: Lookup) -> bool {
    let is_seated = Presence::of(conversation, lookup)
        .read()
        .is_some_and(|mut record| presence::keep_living(&mut record));
    is_seated || (agent == AgentKind::Codex && codex::has_writer(conversation, lookup))
}
