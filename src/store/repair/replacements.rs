//! Replacements for an unreadable card, project or event, which cannot be deleted since other rows
//! refer to it. A replacement is built from the row's other columns, and from the fields of the
//! record that are still readable.

use jiff::Timestamp;
use rusqlite::Row;
use serde::Deserialize;
use serde_json::{Value, json};

use super::records::parse_body;
use crate::model::board::project::Project;
use crate::model::card::Card;
use crate::model::delivery::event::Event;
use crate::model::ids::{CardId, ProjectId, Uid};
use crate::store::format::HasRecord;
use crate::store::{Result, Store, StoreError, encode};

/// Copies each of `fields` from `damaged` into `record`, unless that would make `record`
/// unreadable.
fn salvage<T: HasRecord>(mut record: Value, damaged: &Value, fields: &[&str]) -> Result<T> {
    for (field, value) in fields
        .iter()
        .filter_map(|name| Some((name, damaged.get(name)?)))
    {
        let mut tried = record.clone();
        tried[field] = value.clone();
        if T::Record::deserialize(&tried).is_ok() {
            record = tried;
        }
    }
    Ok(T::from_record(serde_json::from_value(record)?))
}

fn damaged_record(row: &Row) -> Value {
    parse_body(row).unwrap_or_default()
}

impl Store {
    /// The replacement is archived and parked, so that no agent starts with a guessed set-up.
    pub(crate) fn replace_card(&self, id: CardId) -> Result<()> {
        let sql =
            "SELECT cards.body, project, number, board_column, owner, lead, conversation, path
                   FROM cards JOIN projects ON projects.id = project WHERE cards.id = ?";
        let mut found = self.rows(sql, [id.0], |row| {
            let number = |index| row.get::<_, Option<i64>>(index);
            let record = json!({
                "id": id, "project": number(1)?, "number": number(2)?, "column": number(3)?,
                "owner": number(4)?, "lead": number(5)?,
                "title": "(unreadable)",
                "created_at": Timestamp::now(),
                "shelf": "archived",
                "shared_with": [],
                "setup": {
                    "agent": {"name": "unknown", "kind": "command", "program": "(unreadable)"},
                    "directory": row.get::<_, String>(7)?,
                    "worktrees": [],
                    "environment": {},
                    "allow_monitors": false,
                    "can_delegate": false,
                },
                "progress": {
                    "conversation": row.get::<_, Option<String>>(6)?,
                    "turns_ended": 1,
                    "outcome": {"error": "its stored record could not be read"},
                    "parked": "stopped",
                    "stopped_by_person": true,
                },
                "outbox": {},
            });
            let fields = ["title", "created_at", "shared_with", "draft", "setup"];
            salvage::<Card>(record, &damaged_record(row), &fields)
        })?;
        let card = found.pop().ok_or(StoreError::Missing("project"))?;
        self.execute("DELETE FROM events WHERE card = ?", [id.0])?;
        self.save_card(&card, None, &card)
    }

    /// Inserts an unreadable row for a project that is missing but still has cards. Reading the row
    /// then replaces it, like any other unreadable project.
    pub(crate) fn insert_unreadable_project(&self, id: ProjectId) -> Result<()> {
        self.execute(
            "INSERT INTO projects SELECT project, 'LOST' || project,
                 coalesce(iif(json_valid(body), body ->> '$.setup.directory'), '/'), ''
             FROM cards WHERE project = ? ORDER BY id LIMIT 1",
            [id.0],
        )?;
        self.execute(
            "INSERT OR IGNORE INTO members SELECT project, owner FROM cards WHERE project = ?",
            [id.0],
        )
    }

    pub(crate) fn replace_project(&self, id: ProjectId) -> Result<()> {
        // The owner of the oldest card comes first, as the likeliest creator.
        let sql = "SELECT person FROM members WHERE project = ?1 ORDER BY
                   (SELECT min(id) FROM cards WHERE project = ?1 AND owner = person) NULLS LAST";
        let members = self.rows(sql, [id.0], |row| Ok(Uid(row.get(0)?)))?;
        let creator = members.first().copied().unwrap_or(Uid::ROOT);
        let sql = "SELECT body, key, path, (SELECT max(number) FROM cards WHERE project = ?1)
                   FROM projects WHERE id = ?1";
        let mut found = self.rows(sql, [id.0], |row| {
            let plain = Project::new(id, row.get(1)?, row.get::<_, String>(2)?.into(), creator);
            let fields = [
                "earlier_paths",
                "creator",
                "columns",
                "agent",
                "last_card_number",
            ];
            let mut project: Project = salvage(
                serde_json::to_value(plain.to_record())?,
                &damaged_record(row),
                &fields,
            )?;
            let highest = row.get::<_, Option<i64>>(3)?.unwrap_or(0);
            project.last_card_number = project.last_card_number.max(highest);
            Ok(project)
        })?;
        let mut project = found.pop().ok_or(StoreError::Missing("project"))?;
        project.members.extend(members);
        self.save_project(&project)
    }

    pub(crate) fn replace_event(&self, row_id: i64) -> Result<()> {
        let sql = "SELECT body, sequence, wait FROM events WHERE rowid = ?";
        let mut found = self.rows(sql, [row_id], |row| {
            let (damaged, wait) = (damaged_record(row), row.get::<_, i64>(2)?);
            let record = json!({
                "sequence": row.get::<_, i64>(1)?,
                "at": Timestamp::now(),
                "wait": wait,
                "source": format!("wait {wait}"),
                "kind": "notice",
                "text": "an event is missing here, since Stib could not read its stored record",
                "repeats": 0,
                "audience": {},
            });
            let mut fields = vec!["at", "source", "audience"];
            if damaged["text"].is_string() {
                fields.extend(["kind", "text", "repeats"]);
            }
            salvage::<Event>(record, &damaged, &fields)
        })?;
        let event = found.pop().ok_or(StoreError::Missing("event"))?;
        let body = encode(&event)?;
        self.execute("UPDATE events SET body = ? WHERE rowid = ?", (body, row_id))
    }
}
