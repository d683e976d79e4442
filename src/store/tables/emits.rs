//! Recent emits, and the cards that wait for one.

use jiff::Timestamp;

use crate::model::ids::{CardId, ProjectId, Uid};
use crate::model::text::cut;
use crate::model::wait::event::Emit;
use crate::store::{Result, Store};

/// How many emits are kept for each person in each project, and how much of each one's text.
const KEPT_EMITS: usize = 200;
const KEPT_TEXT_BYTES: usize = 1024;

impl Store {
    /// Keeps `emit` in place of its sender's last one of that name.
    pub fn save_emit(&self, project: ProjectId, emit: &Emit) -> Result<()> {
        let (project, person, agent) = (project.0, emit.person.0, emit.agent.map(|card| card.0));
        self.execute(
            "DELETE FROM emits WHERE project = ? AND name = ? AND person = ? AND agent IS ?",
            (project, &emit.name, person, agent),
        )?;
        let (at, text) = (
            emit.at.as_millisecond(),
            cut(emit.text.clone(), KEPT_TEXT_BYTES),
        );
        self.execute(
            "INSERT INTO emits VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            (project, &emit.name, person, agent, at, &emit.sender, text),
        )?;
        self.execute(
            "DELETE FROM emits WHERE person = ?1 AND project = ?2 AND id <=
             (SELECT id FROM emits WHERE person = ?1 AND project = ?2 ORDER BY id DESC LIMIT 1 OFFSET ?3)",
            (person, project, KEPT_EMITS),
        )
    }

    /// A project's emits of one name that are later than `time`, newest first.
    pub fn emits_since(
        &self,
        project: ProjectId,
        name: &str,
        time: Timestamp,
    ) -> Result<Vec<Emit>> {
        let sql = "SELECT at, person, agent, sender, text FROM emits
            WHERE project = ? AND name = ? AND at > ? ORDER BY id DESC";
        self.rows(sql, (project.0, name, time.as_millisecond()), |row| {
            Ok(Emit {
                name: name.into(),
                at: Timestamp::from_millisecond(row.get(0)?).unwrap_or_default(),
                person: Uid(row.get(1)?),
                agent: row.get::<_, Option<i64>>(2)?.map(CardId),
                sender: row.get(3)?,
                text: row.get(4)?,
            })
        })
    }

    pub fn prune_emits(&self, before: Timestamp) -> Result<()> {
        self.execute("DELETE FROM emits WHERE at < ?", [before.as_millisecond()])
    }

    pub fn cards_awaiting_event(&self, project: ProjectId, name: &str) -> Result<Vec<CardId>> {
        self.card_ids(
            "SELECT DISTINCT card FROM waits CROSS JOIN cards ON cards.id = card
             WHERE event_name = ? AND project = ?",
            (name, project.0),
        )
    }
}
