//! Whose agent this process is, if anybody's: a card's that Stib has started, or a session's that a
//! person has. Variables alone cannot say, since they are inherited, and withheld from MCP servers.

use std::sync::LazyLock;

use super::setup;
use crate::agents::terminal::files::SessionFiles;
use crate::agents::terminal::record::Record;
use crate::api::calls::Call;
use crate::api::replies::Status;
use crate::api::varlink::Claim;
use crate::api::{CARD_VARIABLE, NONCE_VARIABLE};
use crate::client::daemon::Daemon;
use crate::model::agent::AgentKind;
use crate::model::ids::ProcessId;
use crate::sys;
use crate::sys::process::{self, Stat};

pub const THREAD_VARIABLE: &str = "CODEX_THREAD_ID";
/// `pi:` and a session's file, from the Pi package.
pub const SESSION_VARIABLE: &str = "STIB_SESSION";

pub struct Session {
    pub agent: AgentKind,
    pub conversation: String,
    /// `None` if it cannot be seen, as from a sandbox.
    pub process: Option<ProcessId>,
    /// What its hooks have left. Codex has none.
    pub record: Option<Record>,
}

enum Owner {
    Worker,
    Session(Box<Session>),
}

/// This process's, nearest first.
pub static ANCESTORS: LazyLock<Vec<Stat>> = LazyLock::new(|| {
    process::ancestry(std::os::unix::process::parent_id().cast_signed()).unwrap_or_default()
});

static OWNER: LazyLock<Option<Owner>> = LazyLock::new(find_owner);

pub fn session() -> Option<&'static Session> {
    match OWNER.as_ref()? {
        Owner::Session(session) => Some(session),
        Owner::Worker => None,
    }
}

/// What this process says of itself to the daemon.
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

/// Whether this process belongs to an agent whose verbs act on its own card.
pub fn has_own_card() -> bool {
    static HAS_CARD: LazyLock<bool> = LazyLock::new(|| {
        let status = Daemon::find().and_then(|mut daemon| daemon.call::<Status>(&Call::Status {}));
        // The verb's own call will say why the daemon cannot be reached.
        !status.is_ok_and(|status| status.card.is_none())
    });
    can_arm() && (session().is_none() || *HAS_CARD)
}

pub fn is_worker(process: &Stat) -> bool {
    crate::worker::is_worker_name(&process.name)
}

pub fn is_codex(process: &Stat) -> bool {
    process.name.starts_with("codex")
}

pub fn is_seated(record: &Record, process: ProcessId) -> bool {
    record.processes.iter().any(|seat| seat.process == process)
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
        if is_codex(stat) {
            return codex_thread(Some(stat.id), &records);
        }
        let record = records.iter().find(|record| is_seated(record, stat.id))?;
        hooked(record, Some(stat.id))
    });
    // A sandbox hides the processes outside it.
    let named = || {
        let conversation = sys::variable("CLAUDE_CODE_SESSION_ID")?;
        let record = records
            .iter()
            .find(|record| record.conversation == conversation)?;
        sys::variable("SANDBOX_RUNTIME").and(hooked(
            record,
            record.processes.last().map(|seat| seat.process),
        ))
    };
    let session = nearest
        .or_else(|| unhooked_pi(ancestors.first().map(|stat| stat.id)))
        .or_else(|| codex_thread(None, &records))
        .or_else(named);
    session.map(Box::new).map(Owner::Session)
}

fn hooked(record: &Record, process: Option<ProcessId>) -> Option<Session> {
    Some(Session {
        agent: record.agent.filter(|agent| *agent != AgentKind::Codex)?,
        conversation: record.conversation.clone(),
        process,
        record: Some(record.clone()),
    })
}

fn codex_thread(process: Option<ProcessId>, records: &[Record]) -> Option<Session> {
    let conversation = sys::variable(THREAD_VARIABLE)?;
    let is_opened = records
        .iter()
        .any(|record| record.conversation == conversation);
    (is_opened || setup::is_installed(AgentKind::Codex)).then_some(Session {
        agent: AgentKind::Codex,
        conversation,
        process,
        record: None,
    })
}

/// A Pi that has loaded the Actions tools without the session extension.
fn unhooked_pi(parent: Option<ProcessId>) -> Option<Session> {
    Some(Session {
        agent: AgentKind::Pi,
        conversation: sys::variable(SESSION_VARIABLE)?.strip_prefix("pi:")?.into(),
        process: parent,
        record: None,
    })
}
