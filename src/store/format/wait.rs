//! The records of a wait, and of a source's progress.

use std::path::PathBuf;

use jiff::Timestamp;
use serde_json::Value;

use super::HasRecord;
use super::card::{ProcessIdRecord, StandingRecord};
use super::delivery::AudienceRecord;
use super::record::{stored_enum, stored_struct};
use crate::model::card::Until;
use crate::model::environment::Environment;
use crate::model::ids::{CardId, WaitId, WorkerId};
use crate::model::time::Moment;
use crate::model::wait::card_group::{CardGroup, Member};
use crate::model::wait::card_watch::{CardWatch, News};
use crate::model::wait::command::{Monitor, MonitorOptions, RunMemory, StoredRun};
use crate::model::wait::event::EventWait;
use crate::model::wait::exit::{ExceededLimit, Exit};
use crate::model::wait::family::Family;
use crate::model::wait::health::{Failing, Trouble};
use crate::model::wait::source::{JobWorker, Plan, SourceProgress, SourceWait};
use crate::model::wait::timer::{Next, Timer};
use crate::model::wait::{Expiry, Trigger, Wait};

stored_struct! {
    WaitRecord for Wait {
        "id" => id: WaitId,
        "description" => description: String,
        "armed_at" => armed_at: Timestamp,
        "expiry" => expiry: Option<ExpiryRecord>,
        "audience" => audience: AudienceRecord,
        "paused" => paused: bool,
        "failing" => failing: Option<FailingRecord>,
        "trigger" => trigger: TriggerRecord,
    }
}

stored_struct! {
    ExpiryRecord for Expiry {
        "at" => at: Moment,
        "after_ms" => after_ms: u64,
    }
}

stored_struct! {
    FailingRecord for Failing {
        "trouble" => trouble: TroubleRecord,
        "started" => started: Moment,
        "postponed_until" => postponed_until: Option<Moment>,
        "is_reported" => is_reported: bool,
    }
}

stored_struct! {
    TroubleRecord for Trouble {
        "since" => since: Timestamp,
        "text" => text: String,
        "needs_person" => needs_person: bool,
    }
}

stored_enum! {
    TriggerRecord for Trigger {
        "command" => Command(monitor: MonitorRecord),
        "card" => Card(watch: CardWatchRecord),
        "cards" => Cards(group: CardGroupRecord),
        "timer" => Timer(timer: TimerRecord),
        "event" => Event(event: EventWaitRecord),
        "source" => Source(source: SourceWaitRecord),
    }
}

stored_struct! {
    MonitorRecord for Monitor {
        "options" => options: MonitorOptionsRecord,
        "directory" => directory: PathBuf,
        "environment" => environment: Environment,
        "memory" => memory: RunMemoryRecord,
    }
}

stored_struct! {
    MonitorOptionsRecord for MonitorOptions {
        "command" => command: String,
        "interval_ms" => interval_ms: u64,
        "allow_unsandboxed" => allow_unsandboxed: bool,
        "ok_exit" => ok_exit: Vec<u8>,
        "on_change" => on_change: bool,
        "pattern" => pattern: Option<String>,
        "once" => once: bool,
        #[serde(default)]
        "until_success" => until_success: bool,
    }
}

stored_struct! {
    #[derive(Default)]
    #[serde(default)]
    RunMemoryRecord for RunMemory {
        "failure" => failure: Option<ExitRecord>,
        "baseline" => baseline: Option<String>,
        "uncut_baseline" => uncut_baseline: Option<String>,
        "truncated" => truncated: bool,
        "has_lost_worktree" => has_lost_worktree: bool,
        "last_stored" => last_stored: Option<StoredRunRecord>,
    }
}

stored_struct! {
    StoredRunRecord for StoredRun {
        "digest" => digest: String,
        "first" => first: i64,
        "last" => last: i64,
    }
}

stored_enum! {
    ExitRecord for Exit {
        "status" => Status(status: u8),
        "signal" => Signal(signal: i32),
        "timed_out" => TimedOut { "after_ms" => after_ms: u64 },
        "cannot_start" => CannotStart(why: String),
        "outside_card" => OutsideCard,
        "pattern_invalid" => PatternInvalid(why: String),
        "runner_lost" => RunnerLost,
        "over_limit" => OverLimit(ceiling: ExceededLimitRecord),
    }
}

stored_enum! {
    ExceededLimitRecord for ExceededLimit {
        "memory" => Memory(bytes: u64),
        "tasks" => Tasks(most: u64),
    }
}

stored_struct! {
    CardWatchRecord for CardWatch {
        "target" => target: CardId,
        "until" => until: UntilRecord,
        "known_turns_ended" => known_turns_ended: u64,
        "known_requests" => known_requests: u64,
        "has_been_active" => has_been_active: bool,
        "news" => news: Option<NewsRecord>,
    }
}

stored_enum! {
    UntilRecord for Until {
        "stopped" => Stopped,
        "settled" => Settled,
        "done" => Done,
    }
}

stored_struct! {
    NewsRecord for News {
        "since" => since: Moment,
        "is_final" => is_final: bool,
        "text" => text: String,
    }
}

stored_struct! {
    CardGroupRecord for CardGroup {
        "until" => until: UntilRecord,
        "is_delegated" => is_delegated: bool,
        "members" => members: Vec<MemberRecord>,
    }
}

stored_struct! {
    MemberRecord for Member {
        "card" => card: CardId,
        "told" => told: Option<StandingRecord>,
        "standing" => standing: Option<StandingRecord>,
        "headline" => headline: String,
        "said" => said: String,
    }
}

stored_struct! {
    EventWaitRecord for EventWait {
        "name" => name: String,
        "once" => once: bool,
    }
}

stored_struct! {
    TimerRecord for Timer {
        "text" => text: String,
        "condition" => condition: String,
        "next" => next: NextRecord,
    }
}

stored_enum! {
    NextRecord for Next {
        "span" => Span { "at" => at: Moment },
        "once" => Once { "at" => at: Timestamp },
        "cron" => Cron { "at" => at: Timestamp, "since" => since: Timestamp },
    }
}

stored_struct! {
    SourceWaitRecord for SourceWait {
        "kind" => kind: String,
        "plan" => plan: PlanRecord,
        "directory" => directory: PathBuf,
        "environment" => environment: Environment,
        #[serde(default)]
        "job_worker" => job_worker: Option<JobWorkerRecord>,
        #[serde(default)]
        "is_server" => is_server: bool,
    } defaults { first_checkpoint }
}

stored_struct! {
    JobWorkerRecord for JobWorker {
        "worker" => worker: WorkerId,
        "boot" => boot: String,
        "process" => process: ProcessIdRecord,
    }
}

stored_struct! {
    PlanRecord for Plan {
        "family" => family: FamilyRecord,
        "key" => key: String,
        "group" => group: String,
        "condition" => condition: String,
        "spec" => spec: Value,
    } defaults { description, person_only }
}

stored_enum! {
    FamilyRecord for Family {
        "monitor" => Monitor,
        "card_watch" => CardWatch,
        "actions" => Actions,
        "when" => When,
        "job" => Job,
        "pull_request" => PullRequest,
    }
}

stored_struct! {
    SourceProgressRecord for SourceProgress {
        "seq" => seq: u64,
        "summary" => summary: String,
        "details" => details: Value,
        "checkpoint" => checkpoint: Value,
        "changed_at" => changed_at: Option<Timestamp>,
    }
}
