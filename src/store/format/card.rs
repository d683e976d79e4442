//! The record of a card. A field that is added needs a default, or a migration.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;

use super::HasRecord;
use super::agent::{
    AgentSpecRecord, AnswerRecord, BackgroundRecord, CarriedOverRecord, CauseRecord, DollarsRecord,
    EndingRecord, OriginRecord, RequestKindRecord, RequestRecord, RuleRecord, UsageRecord,
};
use super::delivery::{AudienceRecord, OutboxRecord, WakesRecord};
use super::record::{stored_enum, stored_struct};
use crate::model::card::progress::ages::Ages;
use crate::model::card::progress::host::{Host, HostIdentity};
use crate::model::card::progress::message::{Message, Pause, PauseKind};
use crate::model::card::progress::outage::Outage;
use crate::model::card::progress::{Progress, Reported, Terminal, Turn};
use crate::model::card::spending::SpendingLimits;
use crate::model::card::{Base, Card, Outcome, Parked, Setup, Shelf, State, Worktree};
use crate::model::environment::Environment;
use crate::model::ids::{CardId, ColumnId, ProcessId, ProjectId, Uid, WaitId, WorkerId};
use crate::model::time::Moment;
use crate::model::wait::card_group::Standing;

stored_struct! {
    CardRecord for Card {
        "id" => id: CardId,
        "project" => project: ProjectId,
        "number" => number: i64,
        "column" => column: ColumnId,
        "owner" => owner: Uid,
        "title" => title: String,
        "created_at" => created_at: Timestamp,
        "shelf" => shelf: Option<ShelfRecord>,
        "shared_with" => shared_with: Vec<Uid>,
        "lead" => lead: Option<CardId>,
        "draft" => draft: Option<String>,
        "setup" => setup: SetupRecord,
        "progress" => progress: ProgressRecord,
        "outbox" => outbox: OutboxRecord,
    } defaults { waits }
}

stored_enum! {
    ShelfRecord for Shelf {
        "archived" => Archived,
        "trashed" => Trashed,
    }
}

stored_enum! {
    StateRecord for State {
        "running" => Running,
        "idle" => Idle,
        "success" => Success,
        "error" => Error,
        "waiting_input" => WaitingInput,
        "waiting_plan" => WaitingPlan,
        "deferred" => Deferred,
        "waiting_quota" => WaitingQuota,
        "waiting_fresh_session" => WaitingFreshSession,
    }
}

stored_struct! {
    SetupRecord for Setup {
        "agent" => agent: AgentSpecRecord,
        "directory" => directory: PathBuf,
        "worktree" => worktree: Option<WorktreeRecord>,
        "worktrees" => worktrees: Vec<PathBuf>,
        "environment" => environment: Environment,
        "allow_monitors" => allow_monitors: bool,
        "can_delegate" => can_delegate: bool,
        #[serde(default)]
        "base" => base: Option<BaseRecord>,
        #[serde(default)]
        "limits" => limits: SpendingLimitsRecord,
    }
}

stored_struct! {
    BaseRecord for Base {
        "commit" => commit: String,
        "branch" => branch: Option<String>,
        "git_dir" => git_dir: PathBuf,
    }
}

stored_struct! {
    #[derive(Default)]
    #[serde(default)]
    SpendingLimitsRecord for SpendingLimits {
        "max_cost" => max_cost: Option<DollarsRecord>,
        "max_tokens" => max_tokens: Option<u64>,
    }
}

stored_struct! {
    WorktreeRecord for Worktree {
        "path" => path: PathBuf,
        "branch" => branch: String,
    }
}

stored_struct! {
    #[derive(Default)]
    #[serde(default)]
    ProgressRecord for Progress {
        "conversation" => conversation: Option<String>,
        "terminal" => terminal: Option<TerminalRecord>,
        "is_typed_turn" => is_typed_turn: bool,
        "messages" => messages: Vec<MessageRecord>,
        "held_messages" => held_messages: Vec<MessageRecord>,
        "task" => task: Option<String>,
        "last_message" => last_message: String,
        "is_fresh_session" => is_fresh_session: bool,
        "needs_recap" => needs_recap: bool,
        "is_conversation_missing" => is_conversation_missing: bool,
        "lacks_first_answer" => lacks_first_answer: bool,
        "outage" => outage: Option<OutageRecord>,
        "audience" => audience: AudienceRecord,
        "last_turn" => last_turn: u64,
        "turns_ended" => turns_ended: u64,
        "requests_made" => requests_made: u64,
        "messages_from_people" => messages_from_people: u64,
        "ended_at" => ended_at: Option<Timestamp>,
        "turn" => turn: Option<TurnRecord>,
        "host" => host: Option<HostRecord>,
        "request" => request: Option<RequestRecord>,
        "background" => background: BackgroundRecord,
        "ages" => ages: AgesRecord,
        "reported" => reported: ReportedRecord,
        "outcome" => outcome: OutcomeRecord,
        "last_reply" => last_reply: String,
        "parked" => parked: Option<ParkedRecord>,
        "stopped_by_person" => stopped_by_person: bool,
        "pause" => pause: Option<PauseRecord>,
        "draft_pause" => draft_pause: Option<PauseRecord>,
        "deferred_since" => deferred_since: Option<Moment>,
        "wakes" => wakes: WakesRecord,
        "told" => told: Vec<(CardId, StandingRecord)>,
        "is_warned" => is_warned: bool,
        "usage" => usage: UsageRecord,
        "delegated_usage" => delegated_usage: UsageRecord,
        "carried_over" => carried_over: CarriedOverRecord,
    }
}

stored_enum! {
    StandingRecord for Standing {
        "reached" => Reached(turns: u64),
        "needs_person" => NeedsPerson(requests: u64),
        "parked" => Parked(turns: u64),
        "gone" => Gone,
    }
}

stored_struct! {
    TerminalRecord for Terminal {
        "boot" => boot: String,
        "process" => process: Option<ProcessIdRecord>,
        "retry_at" => retry_at: Option<Moment>,
    }
}

stored_struct! {
    ProcessIdRecord for ProcessId {
        "pid" => pid: i32,
        "start_ticks" => start_ticks: u64,
    }
}

stored_struct! {
    MessageRecord for Message {
        "text" => text: String,
        "origin" => origin: OriginRecord,
        "audience" => audience: AudienceRecord,
    }
}

stored_struct! {
    OutageRecord for Outage {
        "cause" => cause: CauseRecord,
        "reason" => reason: String,
        "since" => since: Option<Moment>,
        "failures" => failures: usize,
        "waited" => waited: Duration,
        "repeated_bytes" => repeated_bytes: usize,
        "told" => told: Option<CauseRecord>,
    }
}

stored_struct! {
    TurnRecord for Turn {
        "number" => number: u64,
        "origin" => origin: Option<OriginRecord>,
        "text" => text: Option<String>,
        "unanswered" => unanswered: Option<String>,
        #[serde(default)]
        "is_probe" => is_probe: bool,
        #[serde(default)]
        "has_recap" => has_recap: bool,
    }
}

stored_struct! {
    HostRecord for Host {
        "worker" => worker: WorkerId,
        "identity" => identity: Option<HostIdentityRecord>,
        "offered" => offered: u64,
        "acknowledged" => acknowledged: u64,
        #[serde(default)]
        "acknowledged_news" => acknowledged_news: u64,
        "answer" => answer: Option<(String, AnswerRecord)>,
        "busy" => busy: bool,
        "leaving" => leaving: bool,
        "is_relay" => is_relay: bool,
        "disowned" => disowned: bool,
        #[serde(default)]
        "model_answered" => model_answered: bool,
        #[serde(default)]
        "monitors" => armed_waits: Vec<WaitId>,
        #[serde(default)]
        "usage" => usage: UsageRecord,
        #[serde(default)]
        "forgotten_rules" => forgotten_rules: Vec<RuleRecord>,
    }
}

stored_struct! {
    HostIdentityRecord for HostIdentity {
        "boot" => boot: String,
        "process" => process: ProcessIdRecord,
        "nonce_hash" => nonce_hash: String,
    }
}

stored_struct! {
    #[derive(Default)]
    #[serde(default)]
    AgesRecord for Ages {
        "since" => since: BTreeMap<String, Moment>,
        "abandoned" => abandoned: Vec<String>,
    }
}

stored_struct! {
    #[derive(Default)]
    #[serde(default)]
    ReportedRecord for Reported {
        "waiting" => waiting: Option<RequestKindRecord>,
        "ending" => ending: Option<EndingRecord>,
        "usage" => usage: (u64, UsageRecord),
    }
}

stored_enum! {
    #[derive(Default)]
    OutcomeRecord for Outcome {
        #[default]
        "idle" => Idle,
        "success" => Success,
        "error" => Error(reason: String),
    }
}

stored_enum! {
    ParkedRecord for Parked {
        "stopped" => Stopped,
        "failures" => Failures,
        "limit" => Limit,
    }
}

stored_struct! {
    PauseRecord for Pause {
        "kind" => kind: PauseKindRecord,
        "until" => until: Moment,
    }
}

stored_enum! {
    PauseKindRecord for PauseKind {
        "start_time" => StartTime,
        "quota" => Quota,
        "fresh_session" => FreshSession,
    }
}
