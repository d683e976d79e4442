//! Reading the JSON record in a row. An unreadable row is set aside as soon as a query finds it, so
//! callers never see such a row.
//!
//! A query for records selects `body`, then the row's id, then any other columns that its reader
//! needs.

use rusqlite::{Params, Row};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::model::board::project::Project;
use crate::model::card::Card;
use crate::model::delivery::event::Event;
use crate::model::delivery::history::HistoryEntry;
use crate::model::delivery::notification::Outgoing;
use crate::model::ids::Counters;
use crate::model::wait::Wait;
use crate::model::wait::source::SourceProgress;
use crate::store::format::HasRecord;
use crate::store::{Result, Store, StoreError};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Table {
    Counters,
    Projects,
    Cards,
    Waits,
    SourceProgress,
    SettledActions,
    Events,
    History,
    Notifications,
}

pub type RowId = (Table, i64);

impl Table {
    pub const ALL: [Self; 9] = [
        Self::Counters,
        Self::Projects,
        Self::Cards,
        Self::Waits,
        Self::SourceProgress,
        Self::SettledActions,
        Self::Events,
        Self::History,
        Self::Notifications,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Counters => "meta",
            Self::Projects => "projects",
            Self::Cards => "cards",
            Self::Waits => "waits",
            Self::SourceProgress => "source_progress",
            Self::SettledActions => "settled_actions",
            Self::Events => "events",
            Self::History => "history",
            Self::Notifications => "notifications",
        }
    }

    /// The SQL that selects all records for [`Self::check`]. A further condition can follow with
    /// `AND`.
    pub fn query(self) -> String {
        let (more, condition) = match self {
            Self::Counters => ("", "key = 'counters'"),
            Self::Cards => (", project", "true"),
            Self::Events => (", sequence, wait", "true"),
            _ => ("", "true"),
        };
        let table = self.name();
        format!("SELECT body, rowid{more} FROM {table} WHERE {condition}")
    }

    pub fn check(self, row: &Row) -> Result<()> {
        match self {
            Self::Counters => decode::<Counters>(row).map(drop),
            Self::Projects => project(row).map(drop),
            Self::Cards => card(row).map(drop),
            Self::Waits => wait(row).map(drop),
            Self::SourceProgress => decode::<SourceProgress>(row).map(drop),
            Self::SettledActions => object(row).map(drop),
            Self::Events => event(row).map(drop),
            Self::History => decode::<HistoryEntry>(row).map(drop),
            Self::Notifications => decode::<Outgoing>(row).map(drop),
        }
    }
}

/// The JSON record in a row's first column.
pub fn parse_body<T: DeserializeOwned>(row: &Row) -> Result<T> {
    let bytes = row.get_ref(0)?.as_bytes();
    let bytes = bytes.map_err(|error| StoreError::Unreadable(error.to_string()))?;
    Ok(serde_json::from_slice(bytes)?)
}

/// The value whose stored record is in a row's first column.
pub fn decode<T: HasRecord>(row: &Row) -> Result<T> {
    parse_body(row).map(T::from_record)
}

/// Checks that a number in a record equals the column by which its row was found.
fn check_column(row: &Row, column: usize, in_record: i64) -> Result<()> {
    let in_row: i64 = row.get(column)?;
    let why = || StoreError::Unreadable(format!("it says {in_record} where its row says {in_row}"));
    (in_row == in_record).then_some(()).ok_or_else(why)
}

pub fn object(row: &Row) -> Result<Value> {
    parse_body::<Map<String, Value>>(row).map(Value::Object)
}

pub fn project(row: &Row) -> Result<Project> {
    let project: Project = decode(row)?;
    check_column(row, 1, project.id.0).map(|()| project)
}

/// Needs the column `project`.
pub fn card(row: &Row) -> Result<Card> {
    let card: Card = decode(row)?;
    check_column(row, 1, card.id.0)?;
    check_column(row, 2, card.project.0).map(|()| card)
}

/// Needs the columns `sequence` and `wait`.
pub fn event(row: &Row) -> Result<Event> {
    let event: Event = decode(row)?;
    check_column(row, 2, event.sequence)?;
    check_column(row, 3, event.wait.0).map(|()| event)
}

pub fn wait(row: &Row) -> Result<Wait> {
    let wait: Wait = decode(row)?;
    check_column(row, 1, wait.id.0).map(|()| wait)
}

impl Store {
    /// The records that `sql` finds in `table`. The query runs again after unreadable rows have
    /// been set aside, so `read` may see a row twice.
    pub(crate) fn records<T>(
        &self,
        table: Table,
        sql: &str,
        parameters: impl Params + Clone,
        mut read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        loop {
            let (mut found, mut unreadable) = (Vec::new(), Vec::new());
            self.rows(sql, parameters.clone(), |row| {
                match read(row) {
                    Err(StoreError::Unreadable(why)) => unreadable.push((row.get(1)?, why)),
                    record => found.push(record?),
                }
                Ok(())
            })?;
            if unreadable.is_empty() {
                return Ok(found);
            }
            for (id, why) in unreadable {
                self.set_row_aside((table, id), &why)?;
            }
        }
    }

    /// Sets aside each of `rows` that is unreadable. A failure is only logged, since the next query
    /// that reads the row tries again.
    pub(crate) fn set_aside_if_unreadable(&self, rows: &[RowId]) {
        for (table, id) in rows {
            let sql = format!("{} AND rowid = ?", table.query());
            if let Err(error) = self.records(*table, &sql, [id], |row| table.check(row)) {
                tracing::error!("cannot set aside row {id} of {}: {error}", table.name());
            }
        }
    }
}
