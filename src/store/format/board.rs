//! The records of a project, and of the ids that have been given out.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::HasRecord;
use super::record::stored_struct;
use crate::model::board::columns::{Column, Columns};
use crate::model::board::project::Project;
use crate::model::ids::{CardId, ColumnId, Counters, ProjectId, Uid};

stored_struct! {
    ProjectRecord for Project {
        "id" => id: ProjectId,
        "key" => key: String,
        "path" => path: PathBuf,
        "earlier_paths" => earlier_paths: BTreeMap<Uid, PathBuf>,
        #[serde(default)]
        "former_paths" => former_paths: Vec<PathBuf>,
        "creator" => creator: Uid,
        "members" => members: Vec<Uid>,
        "columns" => columns: ColumnsRecord,
        "agent" => agent: Option<CardId>,
        "last_card_number" => last_card_number: i64,
    }
}

stored_struct! {
    ColumnsRecord for Columns {
        "list" => list: Vec<ColumnRecord>,
        "last_id" => last_id: u32,
    }
}

stored_struct! {
    ColumnRecord for Column {
        "id" => id: ColumnId,
        "name" => name: String,
        "active" => active: bool,
        "prompt" => prompt: Option<String>,
        "accepted_by" => accepted_by: Vec<Uid>,
        "hand_off" => hand_off: bool,
    }
}

stored_struct! {
    #[derive(Default)]
    #[serde(default)]
    CountersRecord for Counters {
        "project" => project: i64,
        "card" => card: i64,
        "wait" => wait: i64,
        "follow_up" => follow_up: i64,
        "notification" => notification: i64,
    }
}
