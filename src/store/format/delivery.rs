//! The records of events, of their delivery, and of notifications.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::HasRecord;
use super::card::ProcessIdRecord;
use super::record::{stored_enum, stored_struct};
use crate::model::delivery::buttons::{Asked, Button, Offer};
use crate::model::delivery::event::{Event, EventKind};
use crate::model::delivery::history::{DeliveryOutcome, HistoryEntry};
use crate::model::delivery::notification::{
    Appearance, Audience, Channel, Interest, ListenerIdentity, Notification, NotificationKind,
    Outgoing, Receipt,
};
use crate::model::delivery::outbox::{FollowUp, Outbox, Tally};
use crate::model::delivery::wakes::Wakes;
use crate::model::environment::Environment;
use crate::model::ids::{CardId, FollowUpId, ProjectId, Uid, WaitId, WorkerId};
use crate::model::time::Moment;

stored_struct! {
    EventRecord for Event {
        "sequence" => sequence: i64,
        "at" => at: Timestamp,
        "wait" => wait: WaitId,
        "source" => source: String,
        "kind" => kind: EventKindRecord,
        "text" => text: String,
        "repeats" => repeats: usize,
        "audience" => audience: AudienceRecord,
    }
}

stored_enum! {
    EventKindRecord for EventKind {
        "output" => Output,
        "notice" => Notice,
    }
}

pub type AudienceRecord = BTreeMap<Uid, InterestRecord>;

impl HasRecord for Audience {
    type Record = AudienceRecord;

    fn to_record(&self) -> AudienceRecord {
        self.0.to_record()
    }

    fn from_record(record: AudienceRecord) -> Self {
        Self(HasRecord::from_record(record))
    }
}

stored_enum! {
    InterestRecord for Interest {
        "answers" => Answers,
        "everything" => Everything,
    }
}

stored_struct! {
    #[derive(Default)]
    #[serde(default)]
    OutboxRecord for Outbox {
        "last_sequence" => last_sequence: i64,
        "sent_through" => sent_through: i64,
        "unsent" => unsent: BTreeMap<WaitId, TallyRecord>,
        "collect_until" => collect_until: Option<Moment>,
        "follow_up" => follow_up: Option<FollowUpRecord>,
        "note" => note: Option<String>,
    }
}

stored_struct! {
    TallyRecord for Tally {
        "events" => events: usize,
        "bytes" => bytes: usize,
    }
}

stored_struct! {
    FollowUpRecord for FollowUp {
        "id" => id: FollowUpId,
        "carried" => included: BTreeMap<WaitId, TallyRecord>,
        "withdrawn" => withdrawn: BTreeMap<WaitId, String>,
        "failures" => failures: usize,
        "retry_at" => retry_at: Option<Moment>,
        "note" => note: Option<String>,
    }
}

stored_struct! {
    #[derive(Default)]
    #[serde(default)]
    WakesRecord for Wakes {
        "times" => times: Vec<Moment>,
        "owner_told" => owner_told: bool,
        "woken_by" => woken_by: Option<CardId>,
        "lead_spent_until" => lead_spent_until: Option<Moment>,
    }
}

stored_struct! {
    HistoryEntryRecord for HistoryEntry {
        "at" => at: Timestamp,
        #[serde(flatten)]
        "happening" => outcome: DeliveryOutcomeRecord,
    }
}

stored_enum! {
    #[serde(tag = "kind")]
    DeliveryOutcomeRecord for DeliveryOutcome {
        "delivered" => Delivered { "followUp" => follow_up: FollowUpId, "events" => events: usize, "sources" => sources: Vec<WaitId> },
        "failed" => Failed { "followUp" => follow_up: FollowUpId, "events" => events: usize, "reason" => reason: String },
        "dropped" => Dropped { "wait" => wait: WaitId, "events" => events: usize, "reason" => reason: String },
    }
}

stored_struct! {
    OutgoingRecord for Outgoing {
        "notification" => notification: NotificationRecord,
        "project" => project: ProjectId,
        "environment" => environment: Environment,
        "receipt" => receipt: ReceiptRecord,
        #[serde(default)]
        "appearance" => appearance: AppearanceRecord,
        "listener" => listener: Option<ListenerIdentityRecord>,
    }
}

stored_struct! {
    #[derive(Default)]
    AppearanceRecord for Appearance {
        "standing" => standing: Option<String>,
        "is_quiet" => is_quiet: bool,
        "asked" => asked: Option<AskedRecord>,
    }
}

stored_struct! {
    AskedRecord for Asked {
        "request" => request: String,
        "number" => number: u64,
        "whole" => whole: Option<OfferRecord>,
        "brief" => brief: OfferRecord,
    }
}

stored_struct! {
    OfferRecord for Offer {
        "text" => text: String,
        "buttons" => buttons: Vec<ButtonRecord>,
    }
}

stored_struct! {
    ButtonRecord for Button {
        "label" => label: String,
        "answer" => answer: String,
        "token" => token: String,
    }
}

stored_struct! {
    ListenerIdentityRecord for ListenerIdentity {
        "worker" => worker: WorkerId,
        "boot" => boot: String,
        "process" => process: ProcessIdRecord,
    }
}

stored_struct! {
    NotificationRecord for Notification {
        "id" => id: i64,
        "at" => at: Timestamp,
        "kind" => kind: NotificationKindRecord,
        "card" => card: CardId,
        "ref" => reference: String,
        "title" => title: String,
        "text" => text: String,
        #[serde(default)]
        "done" => done: bool,
    }
}

stored_enum! {
    NotificationKindRecord for NotificationKind {
        "success" => Success,
        "error" => Error,
        "needs_answer" => NeedsAnswer,
        "parked" => Parked,
        "out_of_wakes" => OutOfWakes,
        "needs_acceptance" => NeedsAcceptance,
        "outage" => Outage,
        "wait_failing" => WaitFailing,
        "wait_notice" => WaitNotice,
    }
}

stored_struct! {
    #[derive(Default)]
    #[serde(default)]
    ReceiptRecord for Receipt {
        "reached" => reached: Vec<ChannelRecord>,
        "failure" => failure: Option<String>,
    }
}

stored_enum! {
    ChannelRecord for Channel {
        "desktop" => Desktop,
        "ntfy" => Ntfy,
        "webhook" => Webhook,
    }
}
