//! The disk format: the tables, the JSON records in their rows, and the migrations between formats.
//!
//! The model's types are never stored directly. Each has a record type here, which spells out the
//! stored names, so that renaming a field in the model cannot change what is stored.

mod agent;
mod board;
mod card;
mod delivery;
mod record;
mod upgrade_to_2;
mod wait;

use rusqlite_migration::{M, Migrations};

pub use record::HasRecord;

pub const FORMAT: usize = 3;

/// A released migration is never edited: a change of format is a new entry.
pub fn migrations() -> Migrations<'static> {
    let all: [M; FORMAT] = [
        M::up(include_str!("1.sql")),
        M::up_with_hook(include_str!("2.sql"), |database| {
            Ok(upgrade_to_2::rewrite_waits(database)?)
        }),
        M::up(include_str!("3.sql")),
    ];
    Migrations::new(all.into())
}
