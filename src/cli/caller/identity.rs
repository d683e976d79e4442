//! Which agent, if any, this process belongs to: one that Stib started for a card, or a session
//! that a person started. Variables alone cannot tell, since they are inherited, and are withheld
//! from MCP servers.

use std::sync::LazyLock;

use crate::agents::terminal::files::SessionFiles;
use crate::agents::terminal::record::Record;
use crate::agents::terminal::session::TerminalSession;
use crate::agents::{self, claude, codex, pi};
use crate::api::replies::Status;
use crate::api::varlink::Claim;
use crate::api::{CARD_VARIABLE, NONCE_VARIABLE};
use crate::client::daemon::Daemon;
use crate::model::ids::ProcessId;
use crate::sys;
use crate::sys::process::{self, Stat};

enum Owner {
    Worker,
    Session(Box<TerminalSession>),
}

/// This process's ancestors, nearest first.
pub static ANCESTORS: LazyLock<Vec<Stat>> = LazyLock::new(|| {
    process::ancestry(std::os::unix::process::parent_id().cast_signed()).unwrap_or_default()
});

static OWNER: LazyLock<Option<Owner>> = LazyLock::new(find_owner);

/// The terminal session that this process belongs to, if any.
pub fn session() -> Option<&'static TerminalSession> {
    match OWNER.as_ref()? {
        Owner::Session(session) => Some(session),
        Owner::Worker => None,
    }
}

/// The identity that this process sends to the daemon with each call.
pub fn claim() -> Claim {
    Claim {
        nonce: sys::variable(NONCE_VARIABLE),
        session: session().map(|session| session.conversation.clone()),
    }
}

/// Whether this process belongs to an agent that has a card, or gets one by arming a wait.
pub fn can_arm() -> bool {
    OWNER.is_some() || sys::variable(CARD_VARIABLE).is_some()
}

/// Whether this process belongs to an agent, by its own signs or by the `status` that a daemon gave it.
pub fn is_agent(status: Option<&Status>) -> bool {
    can_arm() || status.is_some_and(|status| status.card.is_some())
}

/// Whether this process belongs to an agent whose verbs act on its own card.
pub fn has_own_card() -> bool {
    static HAS_CARD: LazyLock<bool> = LazyLock::new(|| {
        let status = Daemon::find().and_then(|mut daemon| daemon.status());
        // The verb's own call will say why the daemon cannot be reached.
        !status.is_ok_and(|status| status.card.is_none())
    });
    can_arm() && (session().is_none() || *HAS_CARD)
}

pub fn is_worker(process: &Stat) -> bool {
    crate::worker::is_worker_name(&process.name)
}

/// Whether `process` is one of those that have the recorded session open.
pub fn has_process(record: &Record, process: ProcessId) -> bool {
    record.processes.iter().any(|open| open.process == process)
}

fn find_owner() -> Option<Owner> {
    let ancestors = &*ANCESTORS;
    if ancestors.iter().any(is_worker) {
        return Some(Owner::Worker);
    }
    let records: Vec<Record> = SessionFiles::all()
        .filter_map(|found| found.read())
        .collect();
    let nearest = ancestors.iter().find_map(|stat| {
        if codex::session::is_codex(stat) {
            return codex::session::find(Some(stat.id), &records);
        }
        let record = records.iter().find(|record| has_process(record, stat.id))?;
        from_record(record, Some(stat.id))
    });
    let sandboxed = || {
        let conversation = claude::sandboxed_conversation()?;
        let record = records
            .iter()
            .find(|record| record.conversation == conversation)?;
        from_record(record, record.processes.last().map(|open| open.process))
    };
    let session = nearest
        .or_else(|| pi::session_without_hooks(ancestors.first().map(|stat| stat.id)))
        .or_else(|| codex::session::find(None, &records))
        .or_else(sandboxed);
    session.map(Box::new).map(Owner::Session)
}

fn from_record(record: &Record, process: Option<ProcessId>) -> Option<TerminalSession> {
    Some(TerminalSession {
        agent: record.agent.filter(|agent| agents::has_hooks(*agent))?,
        conversation: record.conversation.clone(),
        process,
        record: Some(record.clone()),
    })
}
