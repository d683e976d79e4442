//! A board's columns, in their order.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::ids::{ColumnId, Uid};
use crate::model::label::label;
use crate::model::limits::{COLUMN_PROMPT_BYTES, COLUMNS};
use crate::model::refusal::Refusal;
use crate::model::text::{clean, shorten};

#[derive(Debug, Clone, PartialEq)]
pub struct Column {
    pub id: ColumnId,
    pub name: String,
    pub active: bool,
    /// Sent to the agent of a card that enters, if the column is active.
    pub prompt: Option<String>,
    /// The people for whose cards the prompt holds, since it runs code as them.
    pub accepted_by: BTreeSet<Uid>,
    /// After a successful turn here, a card moves on to the next active column.
    pub hand_off: bool,
}

/// What to change of a column. What is left out stays.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ColumnSettings {
    pub name: Option<String>,
    pub active: Option<bool>,
    /// Empty for none.
    pub prompt: Option<String>,
    pub hand_off: Option<bool>,
    /// From 1.
    pub position: Option<usize>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Columns {
    pub list: Vec<Column>,
    pub last_id: u32,
}

impl Default for Columns {
    fn default() -> Self {
        let mut columns = Self {
            list: Vec::new(),
            last_id: 0,
        };
        for (name, active) in [("Backlog", false), ("Doing", true), ("Done", false)] {
            columns.insert(columns.list.len(), name, active);
        }
        columns
    }
}

impl Columns {
    pub fn iter(&self) -> impl Iterator<Item = &Column> {
        self.list.iter()
    }

    pub fn named(&self, name: &str) -> Result<&Column, Refusal> {
        self.index_of(name).map(|index| &self.list[index])
    }

    fn index_of(&self, name: &str) -> Result<usize, Refusal> {
        let wanted = shorten(name, usize::MAX).to_lowercase();
        let found = self
            .iter()
            .position(|column| column.name.to_lowercase() == wanted);
        found.ok_or_else(|| Refusal::ColumnNotFound {
            name: shorten(name, 40),
            known: self
                .iter()
                .map(|column| column.name.as_str())
                .collect::<Vec<_>>()
                .join(", "),
        })
    }

    pub fn first(&self, active: bool) -> Result<&Column, Refusal> {
        let kind = if active { "active" } else { "passive" };
        self.iter()
            .find(|column| column.active == active)
            .ok_or(Refusal::NoColumnOfKind(kind))
    }

    pub fn next_active(&self, after: ColumnId) -> Option<&Column> {
        self.iter()
            .skip_while(|column| column.id != after)
            .skip(1)
            .find(|column| column.active)
    }

    /// A new column is active, and comes after the last active one, unless `settings` say otherwise.
    pub fn add(&mut self, settings: ColumnSettings, setter: Uid) -> Result<(), Refusal> {
        if self.list.len() >= COLUMNS {
            return Err(Refusal::ColumnLimit(COLUMNS));
        }
        let last_active = self.list.iter().rposition(|column| column.active);
        let index = last_active
            .filter(|_| settings.active != Some(false))
            .map_or(self.list.len(), |last| last + 1);
        self.insert(index, "", true);
        let name = Some(settings.name.unwrap_or_default());
        self.apply(index, ColumnSettings { name, ..settings }, setter)
    }

    fn insert(&mut self, index: usize, name: &str, active: bool) {
        self.last_id += 1;
        let column = Column {
            id: ColumnId(self.last_id),
            name: name.into(),
            active,
            prompt: None,
            accepted_by: BTreeSet::new(),
            hand_off: false,
        };
        self.list.insert(index, column);
    }

    pub fn change(
        &mut self,
        name: &str,
        settings: ColumnSettings,
        setter: Uid,
    ) -> Result<(), Refusal> {
        self.apply(self.index_of(name)?, settings, setter)
    }

    fn apply(
        &mut self,
        index: usize,
        settings: ColumnSettings,
        setter: Uid,
    ) -> Result<(), Refusal> {
        if let Some(name) = settings.name {
            let name = label("column's name", Some(&name), "")?;
            if name.is_empty() {
                return Err(Refusal::Invalid("give the column a name".into()));
            }
            if self.index_of(&name).is_ok_and(|other| other != index) {
                return Err(Refusal::ColumnExists(name));
            }
            self.list[index].name = name;
        }
        let column = &mut self.list[index];
        column.active = settings.active.unwrap_or(column.active);
        column.hand_off = settings.hand_off.unwrap_or(column.hand_off);
        if let Some(prompt) = settings.prompt {
            Refusal::check_length("column's prompt", &prompt, COLUMN_PROMPT_BYTES)?;
            // Cleaned, so that what a member reads before accepting it is all that there is.
            let prompt = Some(clean(&prompt)).filter(|prompt| !prompt.is_empty());
            if std::mem::replace(&mut column.prompt, prompt) != column.prompt {
                column.accepted_by.clear();
            }
            column.accepted_by.insert(setter);
        }
        if let Some(position) = settings.position {
            if !(1..=self.list.len()).contains(&position) {
                return Err(Refusal::Invalid(format!(
                    "the position must be from 1 to {}",
                    self.list.len()
                )));
            }
            let column = self.list.remove(index);
            self.list.insert(position - 1, column);
        }
        Ok(())
    }

    pub fn remove(&mut self, id: ColumnId) {
        self.list.retain(|column| column.id != id);
    }

    pub fn accept_prompts(&mut self, person: Uid) {
        for column in &mut self.list {
            column.accepted_by.insert(person);
        }
    }
}
