//! Setting aside a row that cannot be read. The row is copied to a file, and then deleted or
//! replaced. A note about it is stored until the engine has told the people concerned.

use std::path::PathBuf;

use rusqlite::types::ValueRef;
use serde::{Deserialize, Serialize};

use super::records::{RowId, Table, parse_body};
use super::set_aside;
use crate::model::digest::digest;
use crate::model::ids::{CardId, ProjectId, Uid, WaitId};
use crate::store::{Result, Store};

/// Identifies the item that an unreadable row held.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unreadable {
    /// Replaced by an archived card, which still has the waits but not the events.
    Card(CardId),
    /// Replaced by a project with the same key, path and members.
    Project(ProjectId),
    Wait {
        card: CardId,
        id: WaitId,
    },
    /// Replaced by a notice, which the card's outbox has yet to count.
    Event(CardId),
    /// A record of a card that nothing else depends on, with a description of it.
    Detail(CardId, String),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SetAside {
    pub what: Unreadable,
    /// The file that holds the row's copy.
    pub file: PathBuf,
}

impl Store {
    pub(crate) fn set_row_aside(&self, row: RowId, why: &str) -> Result<()> {
        self.execute("SAVEPOINT set_aside", [])?;
        let replaced = self.copy_and_replace(row, why);
        if replaced.is_err() {
            // A rollback fails only if SQLite has already rolled back.
            let _ = self.execute("ROLLBACK TO set_aside", []);
        }
        let released = self.execute("RELEASE set_aside", []);
        replaced.and(released)?;
        self.may_have_set_aside_notes.set(true);
        self.uncommitted_set_aside.borrow_mut().push(row);
        Ok(())
    }

    fn copy_and_replace(&self, (table, id): RowId, why: &str) -> Result<()> {
        let name = table.name();
        let column = |column: &str| {
            let sql = format!("SELECT {column} FROM {name} WHERE rowid = ?");
            self.value::<i64>(&sql, [id])
        };
        let card = match table {
            Table::Counters | Table::Projects => None,
            Table::Cards => Some(id),
            Table::SourceProgress => self.card_of_wait(WaitId(id))?.map(|card| card.0),
            Table::Waits | Table::SettledActions | Table::Events | Table::History => {
                column("card")?
            }
            Table::Notifications => {
                column("iif(json_valid(body), CAST(body ->> '$.notification.card' AS INTEGER))")?
            }
        };
        let owner = match table {
            Table::Notifications => column("person")?,
            _ => self.value("SELECT owner FROM cards WHERE id = ?", [card])?,
        };
        let owner = owner.and_then(|owner| owner.try_into().ok()).map(Uid);

        let copy = self.copy_as_sql((table, id), why)?;
        let file_name = format!("{name}-{id}-{:.8}.sql", digest(&[&copy]));
        let file = match self.folder() {
            Some(folder) => set_aside::write(folder, owner, &file_name, &copy)?,
            None => file_name.into(),
        };
        let what = self.describe((table, id), card.map(CardId))?;
        match table {
            Table::Cards => self.replace_card(CardId(id))?,
            Table::Projects => self.replace_project(ProjectId(id))?,
            Table::Events => self.replace_event(id)?,
            _ => self.execute(&format!("DELETE FROM {name} WHERE rowid = ?"), [id])?,
        }
        // The reason may quote a prompt or a command, so it is only in the file.
        tracing::error!(
            card,
            "row {id} of the database's table {name} cannot be read, and is set aside in {}",
            file.display()
        );
        what.map_or(Ok(()), |what| {
            self.save_meta(&format!("unreported {name} {id}"), &SetAside { what, file })
        })
    }

    /// `None` if the row concerns no card.
    fn describe(&self, (table, id): RowId, card: Option<CardId>) -> Result<Option<Unreadable>> {
        let detail = |words: &str| card.map(|card| Unreadable::Detail(card, words.into()));
        Ok(match table {
            Table::Counters => None,
            Table::Projects => Some(Unreadable::Project(ProjectId(id))),
            Table::Cards => card.map(Unreadable::Card),
            Table::Events => card.map(Unreadable::Event),
            Table::Waits => card.map(|card| Unreadable::Wait {
                card,
                id: WaitId(id),
            }),
            Table::SourceProgress => detail("what a wait last saw"),
            Table::SettledActions => detail("the record of a settled Actions watch"),
            Table::History => detail("an entry of the history that `stib why` shows"),
            Table::Notifications => detail("a notification that was not yet sent"),
        })
    }

    /// The row as SQL. A card's copy includes its waits and events.
    fn copy_as_sql(&self, (table, id): RowId, why: &str) -> Result<String> {
        let mut copy = format!(
            "-- Stib could not read this row of {}: {why:?}\n",
            table.name()
        );
        let can_be_restored = matches!(table, Table::Projects | Table::Cards | Table::Waits);
        if can_be_restored {
            copy +=
                "-- To put it back: mend it, stop the daemon, and run `sqlite3 stib.db < FILE`.\n";
        }
        let mut parts = vec![(table, "rowid")];
        if table == Table::Cards {
            parts.extend([(Table::Waits, "card"), (Table::Events, "card")]);
        }
        for (table, column) in parts {
            let name = table.name();
            let verb = can_be_restored.then(|| format!("REPLACE INTO {name} "));
            let sql = format!("SELECT * FROM {name} WHERE {column} = ?");
            self.rows(&sql, [id], |row| {
                let values = (0..)
                    .map_while(|index| row.get_ref(index).ok())
                    .map(sql_literal);
                let (verb, values) = (verb.as_deref().unwrap_or(""), Vec::from_iter(values));
                copy += &format!("{verb}VALUES ({});\n", values.join(", "));
                Ok(())
            })?;
        }
        Ok(copy)
    }

    /// Takes the notes about newly set-aside rows. This deletes the notes, so the caller must
    /// report them in the same transaction.
    pub fn take_set_aside(&self) -> Result<Vec<SetAside>> {
        if !self.may_have_set_aside_notes.replace(false) {
            return Ok(Vec::new());
        }
        let sql = "SELECT body FROM meta WHERE key GLOB 'unreported *' ORDER BY rowid";
        let notes = self.rows(sql, [], |row| Ok(parse_body(row).ok()))?;
        if !notes.is_empty() {
            self.execute("DELETE FROM meta WHERE key GLOB 'unreported *'", [])?;
        }
        Ok(notes.into_iter().flatten().collect())
    }
}

fn sql_literal(value: ValueRef) -> String {
    match value {
        ValueRef::Null => "NULL".into(),
        ValueRef::Integer(number) => number.to_string(),
        ValueRef::Real(number) => format!("{number:?}"),
        ValueRef::Blob(bytes) => format!("x'{}'", hex::encode(bytes)),
        ValueRef::Text(bytes) => match str::from_utf8(bytes) {
            Ok(text) if !text.contains('\0') => format!("'{}'", text.replace('\'', "''")),
            _ => format!("CAST(x'{}' AS TEXT)", hex::encode(bytes)),
        },
    }
}
