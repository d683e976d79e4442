//! Cards, and the ways to find them.

use rusqlite::Params;

use crate::model::card::{Card, State};
use crate::model::ids::{CardId, ColumnId, ProjectId, Uid};
use crate::model::time::Moment;
use crate::store::repair::records::{self, Table, decode};
use crate::store::{Result, Store, StoreError, encode};

/// Which cards to list.
pub struct Listing {
    pub member: Option<Uid>,
    pub project: Option<ProjectId>,
    pub after: Option<CardId>,
    pub most: usize,
    pub with_shelved: bool,
}

pub struct StoredCard {
    pub card: Card,
    /// The card's next deadline, as computed when the card was last saved.
    pub due: Option<Moment>,
}

impl Store {
    /// The card, with its waits.
    pub fn card(&self, id: CardId) -> Result<Option<StoredCard>> {
        let sql = "SELECT body, id, project, due FROM cards WHERE id = ?";
        let mut found = self.records(Table::Cards, sql, [id.0], |row| {
            let due = row.get::<_, Option<i64>>(3)?.map(Moment);
            Ok(StoredCard {
                card: records::card(row)?,
                due,
            })
        })?;
        for stored in &mut found {
            self.load_waits(&mut stored.card)?;
        }
        Ok(found.pop())
    }

    /// Like [`Self::card`], for a card that must exist because the store or the engine refers to
    /// it.
    pub fn existing_card(&self, id: CardId) -> Result<StoredCard> {
        self.card(id)?.ok_or(StoreError::Missing("card"))
    }

    /// Saves `card`, and each of its waits that differs from `before`.
    pub fn save_card(&self, card: &Card, due: Option<Moment>, before: &Card) -> Result<()> {
        self.execute(
            "INSERT INTO cards VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16)
             ON CONFLICT (id) DO UPDATE SET board_column = ?6, shelved = ?7, done = ?8,
                 state = ?9, conversation = ?10, due = ?11, deferred_since = ?12, in_motion = ?13,
                 holds_place = ?14, queued_bytes = ?15, body = ?16",
            (
                card.id.0,
                card.project.0,
                card.number,
                card.owner.0,
                card.lead.map(|lead| lead.0),
                card.column.0,
                card.shelf.is_some(),
                card.is_done(),
                encode(&card.state())?,
                &card.progress.conversation,
                due.map(|at| at.0),
                card.progress.deferred_since.map(|at| at.0),
                card.needs_resume(),
                card.holds_slot(),
                card.outbox.total().bytes,
                encode(card)?,
            ),
        )?;
        self.save_waits(card, before)
    }

    /// Deletes the card with its waits, events and history.
    pub fn delete_card(&self, id: CardId) -> Result<()> {
        self.execute("DELETE FROM cards WHERE id = ?", [id.0])
    }

    pub fn has_card(&self, id: CardId) -> Result<bool> {
        self.exists("SELECT 1 FROM cards WHERE id = ?", [id.0])
    }

    pub fn card_of_conversation(
        &self,
        owner: Uid,
        conversation: &str,
    ) -> Result<Option<(CardId, ProjectId)>> {
        let sql = "SELECT id, project FROM cards WHERE conversation = ? AND owner = ? AND NOT shelved ORDER BY id";
        let mut found = self.rows(sql, (conversation, owner.0), |row| {
            Ok((CardId(row.get(0)?), ProjectId(row.get(1)?)))
        })?;
        Ok(found.pop())
    }

    /// A lead's cards that are not yet done.
    pub fn delegated_cards(&self, lead: CardId) -> Result<Vec<CardId>> {
        self.card_ids("SELECT id FROM cards WHERE lead = ? AND NOT done", [lead.0])
    }

    /// The newest of a lead's cards that are on the board, those that are not done first.
    pub fn cards_started_by(&self, lead: CardId, most: usize) -> Result<Vec<CardId>> {
        let sql =
            "SELECT id FROM cards WHERE lead = ? AND NOT shelved ORDER BY done, id DESC LIMIT ?";
        self.card_ids(sql, (lead.0, most))
    }

    pub fn cards_in_column(&self, project: ProjectId, column: ColumnId) -> Result<Vec<CardId>> {
        self.card_ids(
            "SELECT id FROM cards WHERE project = ? AND board_column = ?",
            (project.0, column.0),
        )
    }

    /// The cards of a project that are this person's, or are shared with them.
    pub fn cards_concerning(&self, project: ProjectId, person: Uid) -> Result<Vec<CardId>> {
        self.card_ids(
            "SELECT id FROM cards WHERE project = ?1 AND (owner = ?2 OR EXISTS
                 (SELECT 1 FROM json_each(iif(json_valid(body), body), '$.shared_with') WHERE value = ?2))",
            (project.0, person.0),
        )
    }

    pub fn state(&self, id: CardId) -> Result<Option<State>> {
        let sql = "SELECT state FROM cards WHERE id = ?";
        match self.rows(sql, [id.0], |row| Ok(decode(row).ok()))?.pop() {
            // The column is unreadable, but it only caches what the card's record says.
            Some(None) => Ok(self.card(id)?.map(|stored| stored.card.state())),
            found => Ok(found.flatten()),
        }
    }

    pub fn is_done(&self, id: CardId) -> Result<bool> {
        let sql = "SELECT done FROM cards WHERE id = ?";
        Ok(self.value(sql, [id.0])?.unwrap_or(true))
    }

    pub fn card_numbered(&self, key: &str, number: i64) -> Result<Option<CardId>> {
        let sql = "SELECT cards.id FROM cards JOIN projects ON projects.id = project WHERE key = ? AND number = ?";
        Ok(self.value(sql, (key, number))?.map(CardId))
    }

    pub fn list_cards(&self, listing: &Listing) -> Result<Vec<CardId>> {
        self.card_ids(
            "SELECT id FROM cards WHERE id > ?1 AND (?2 IS NULL OR project = ?2)
             AND (?3 IS NULL OR EXISTS
                 (SELECT 1 FROM members WHERE members.project = cards.project AND person = ?3))
             AND (?5 OR NOT shelved) ORDER BY id LIMIT ?4",
            (
                listing.after.map_or(0, |id| id.0),
                listing.project.map(|id| id.0),
                listing.member.map(|id| id.0),
                listing.most,
                listing.with_shelved,
            ),
        )
    }

    /// The cards that have work for a starting daemon to resume, apart from running monitors.
    pub fn cards_to_resume(&self) -> Result<Vec<CardId>> {
        self.card_ids("SELECT id FROM cards WHERE in_motion", [])
    }

    /// The cards that have a host or a terminal.
    pub fn cards_with_processes(&self) -> Result<Vec<CardId>> {
        self.card_ids(
            "SELECT id FROM cards WHERE in_motion AND iif(json_valid(body),
                 coalesce(body ->> '$.progress.host', body ->> '$.progress.terminal')) IS NOT NULL",
            [],
        )
    }

    pub fn cards_due(&self, now: Moment, most: usize) -> Result<Vec<CardId>> {
        self.card_ids(
            "SELECT id FROM cards WHERE due <= ? ORDER BY due LIMIT ?",
            (now.0, most),
        )
    }

    pub fn next_due(&self) -> Result<Option<Moment>> {
        let sql = "SELECT min(due) FROM cards WHERE due IS NOT NULL";
        Ok(self.value(sql, [])?.map(Moment))
    }

    /// The deferred cards with their owners, longest waiting first.
    pub fn deferred_cards(&self) -> Result<Vec<(CardId, Uid)>> {
        self.cards_and_owners("SELECT id, owner FROM cards WHERE deferred_since IS NOT NULL ORDER BY deferred_since, id", [])
    }

    /// The cards that count against the limit on working agents, with their owners.
    pub fn cards_holding_slots(&self) -> Result<Vec<(CardId, Uid)>> {
        self.cards_and_owners("SELECT id, owner FROM cards WHERE holds_place", [])
    }

    /// A project's cards with their owners, oldest first.
    pub fn cards_of_project(&self, project: ProjectId) -> Result<Vec<(CardId, Uid)>> {
        let sql = "SELECT id, owner FROM cards WHERE project = ? ORDER BY id";
        self.cards_and_owners(sql, [project.0])
    }

    pub fn count_cards(&self, owner: Uid) -> Result<usize> {
        self.count("SELECT count(*) FROM cards WHERE owner = ?", [owner.0])
    }

    pub fn queued_bytes(&self, owner: Uid) -> Result<usize> {
        let sql = "SELECT sum(queued_bytes) FROM cards WHERE owner = ? AND queued_bytes > 0";
        self.count(sql, [owner.0])
    }

    /// Whether there are waits or unfinished work, which a person would lose sight of if the CLI
    /// switched to another daemon.
    pub fn holds_waits(&self) -> Result<bool> {
        let sql =
            "SELECT EXISTS (SELECT 1 FROM waits) OR EXISTS (SELECT 1 FROM cards WHERE in_motion)";
        Ok(self.value(sql, [])?.unwrap_or(false))
    }

    pub(crate) fn card_ids(&self, sql: &str, parameters: impl Params) -> Result<Vec<CardId>> {
        self.rows(sql, parameters, |row| Ok(CardId(row.get(0)?)))
    }

    fn cards_and_owners(&self, sql: &str, parameters: impl Params) -> Result<Vec<(CardId, Uid)>> {
        self.rows(sql, parameters, |row| {
            Ok((CardId(row.get(0)?), Uid(row.get(1)?)))
        })
    }
}
