//! Which agent, if any, this process belongs to: one that Stib started for a card, or a session
//! that a person started. Variables alone cannot tell, since they are inherited, and are withheld
//! from MCP servers.

use std::sync::LazyLock;

use crate::agents;
use crate::agents::terminal::files::SessionFiles;
use crate::agents::terminal::record::Record;
use crate::api::varlink::Claim;
use crate::api::{CARD_VARIABLE, NONCE_VARIABLE};
use crate::client::daemon::Daemon;
use crate::model::agent::AgentKind;
use crate::model::ids::ProcessId;
use crate::sys;
use crate::sys::process::{self, Stat};

pub const THREAD_VARIABLE: &str = "CODEX_THREAD_ID";
/// Set by the Pi package to `pi:` followed by the session's file.
pub const SESSION_VARIABLE: &str = "STIB_SESSION";

/// An agent's session in a person's terminal.
pub struct Session {
    pub agent: AgentKind,
    pub conversation: String,
    /// The agent's process. `None` if it is not visible, as from inside a sandbox.
    pub process: Option<ProcessId>,
    /// The record that the session's hooks have written. Codex has none.
    pub record: Option<Record>,
}

enum Owner {
    Worker,
    Session(Box<Session>),
}

/// This process's ancestors, nearest first.
pub static ANCESTORS: LazyLock<Vec<Stat>> = LazyLock::new(|| {
    process::ancestry(std::os::unix::process::parent_id().cast_signed()).unwrap_or_default()
});

static OWNER: LazyLock<Option<Owner>> = LazyLock::new(find_owner);

/// The terminal session that this process belongs to, if any.
pub fn session() -> Option<&'static Session> {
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

pub fn is_codex(process: &Stat) -> bool {
    process.name.starts_with("codex")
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
        if is_codex(stat) {
            return codex_thread(Some(stat.id), &records);
        }
        let record = records.iter().find(|record| has_process(record, stat.id))?;
        from_record(record, Some(stat.id))
    });
    // A sandbox hides the processes outside it.
    let named = || {
        let conversation = sys::variable("CLAUDE_CODE_SESSION_ID")?;
        let record = records
            .iter()
            .find(|record| record.conversation == conversation)?;
        sys::variable("SANDBOX_RUNTIME").and(from_record(
            record,
            record.processes.last().map(|open| open.process),
        ))
    };
    let session = nearest
        .or_else(|| pi_without_hooks(ancestors.first().map(|stat| stat.id)))
        .or_else(|| codex_thread(None, &records))
        .or_else(named);
    session.map(Box::new).map(Owner::Session)
}

fn from_record(record: &Record, process: Option<ProcessId>) -> Option<Session> {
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
    (is_opened || is_set_up(AgentKind::Codex)).then_some(Session {
        agent: AgentKind::Codex,
        conversation,
        process,
        record: None,
    })
}

/// The session of a Pi that has loaded the Actions tools without the session extension.
fn pi_without_hooks(parent: Option<ProcessId>) -> Option<Session> {
    Some(Session {
        agent: AgentKind::Pi,
        conversation: sys::variable(SESSION_VARIABLE)?.strip_prefix("pi:")?.into(),
        process: parent,
        record: None,
    })
}

fn is_set_up(agent: AgentKind) -> bool {
    agents::setup_of(agent, &sys::variable).is_ok_and(|setup| setup.is_installed())
}
