//! Which account each uid stood for when its state was stored, and moving state to another uid.
//!
//! The state of a removed account is set aside: it is moved to a spare uid that no account has.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::board::project::Project;
use crate::model::ids::{CardId, ProjectId, Uid};
use crate::store::format::HasRecord;
use crate::store::{Result, Store, encode};
use crate::sys::accounts::identity::Identity;

const KNOWN_PREFIX: &str = "account:";
const REMOVED_PREFIX: &str = "removed_account:";

/// The fields of stored records that hold a uid, a list of uids, or a map by uid.
const UID_FIELDS: [&str; 7] = [
    "owner",
    "creator",
    "members",
    "shared_with",
    "accepted_by",
    "audience",
    "earlier_paths",
];
/// The fields whose contents a caller chooses, and which are therefore not searched for uids.
const FREE_FORM_FIELDS: [&str; 2] = ["spec", "environment"];

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct KnownAccount {
    /// `None` from an account's deletion until the next one with its uid is seen.
    pub identity: Option<Identity>,
    /// How many accounts with this uid have ended.
    pub generation: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RemovedAccount {
    pub name: String,
    /// The uid that the account had.
    pub uid: Uid,
    pub removed_at: Timestamp,
    /// Whether the account's state was handed back or deleted. The record stays, so that its spare
    /// uid is not used again.
    pub is_closed: bool,
}

/// The cards and projects that refer to a uid.
#[derive(Debug, Default)]
pub struct AccountData {
    pub own_cards: Vec<CardId>,
    /// The cards whose records, waits and events may name the uid.
    cards: BTreeSet<CardId>,
    pub projects: Vec<ProjectId>,
}

impl AccountData {
    pub fn is_empty(&self) -> bool {
        self.own_cards.is_empty() && self.projects.is_empty()
    }
}

impl Store {
    pub fn known_accounts(&self) -> Result<BTreeMap<Uid, KnownAccount>> {
        self.by_uid(KNOWN_PREFIX)
    }

    pub fn known_account(&self, uid: Uid) -> Result<Option<KnownAccount>> {
        let sql = "SELECT body FROM meta WHERE key = ?";
        let body: Option<String> = self.value(sql, [format!("{KNOWN_PREFIX}{uid}")])?;
        Ok(body.and_then(|body| serde_json::from_str(&body).ok()))
    }

    pub fn save_known_account(&self, uid: Uid, account: &KnownAccount) -> Result<()> {
        self.save_meta(&format!("{KNOWN_PREFIX}{uid}"), account)
    }

    /// The removed accounts, by their spare uids.
    pub fn removed_accounts(&self) -> Result<BTreeMap<Uid, RemovedAccount>> {
        self.by_uid(REMOVED_PREFIX)
    }

    pub fn save_removed_account(&self, spare: Uid, account: &RemovedAccount) -> Result<()> {
        self.save_meta(&format!("{REMOVED_PREFIX}{spare}"), account)
    }

    /// Leaves out a record that cannot be read, so that it does not block other accounts.
    fn by_uid<T: DeserializeOwned>(&self, prefix: &str) -> Result<BTreeMap<Uid, T>> {
        let sql = "SELECT substr(key, length(?1) + 1), body FROM meta WHERE key GLOB ?1 || '*'";
        let rows = self.rows(sql, [prefix], |row| {
            let (uid, body): (String, String) = (row.get(0)?, row.get(1)?);
            Ok((uid.parse().ok().map(Uid)).zip(serde_json::from_str(&body).ok()))
        });
        Ok(rows?.into_iter().flatten().collect())
    }

    /// Everyone who owns a card or is a member of a project.
    pub fn people(&self) -> Result<Vec<Uid>> {
        let sql = "SELECT owner FROM cards UNION SELECT person FROM members";
        self.rows(sql, [], |row| Ok(Uid(row.get(0)?)))
    }

    /// A person's oldest cards.
    pub fn cards_of(&self, owner: Uid, limit: usize) -> Result<Vec<CardId>> {
        let sql = "SELECT id FROM cards WHERE owner = ? ORDER BY id LIMIT ?";
        self.card_ids(sql, (owner.0, limit))
    }

    /// Finds the cards and projects that refer to `uid`. With `before`, leaves out the cards made
    /// since then, and the projects that the uid is known to have joined since then.
    pub fn account_data(&self, uid: Uid, before: Option<Timestamp>) -> Result<AccountData> {
        // Reading the projects replaces any damaged record, in which a search would miss the uid.
        self.projects_of(Some(uid))?;
        let sql = "SELECT id, project, owner, iif(json_valid(body), body ->> 'created_at', NULL) FROM cards
                   WHERE owner = ?1 OR project IN (SELECT id FROM projects WHERE instr(body, ?1))";
        let cards = self.rows(sql, [uid.0], |row| {
            let created = row.get::<_, Option<String>>(3)?;
            let created = created.and_then(|text| text.parse::<Timestamp>().ok());
            let is_earlier = created.zip(before).is_none_or(|(made, limit)| made < limit);
            let is_own = Uid(row.get(2)?) == uid;
            Ok((
                CardId(row.get(0)?),
                ProjectId(row.get(1)?),
                is_own,
                is_earlier,
            ))
        })?;
        let (mut data, mut joined_later) = (AccountData::default(), BTreeMap::new());
        for &(card, project, is_own, is_earlier) in &cards {
            if is_earlier {
                data.cards.insert(card);
                data.own_cards.extend(is_own.then_some(card));
                joined_later.insert(project, false);
            } else {
                joined_later.entry(project).or_insert(true);
            }
        }
        let own_later = cards
            .iter()
            .filter(|(.., is_own, is_earlier)| *is_own && !is_earlier);
        joined_later.extend(own_later.map(|(_, project, ..)| (*project, true)));

        let sql = "SELECT id, body FROM projects WHERE instr(body, ?)";
        for (id, body) in self.bodies(sql, [uid.0])? {
            let is_named = with_uid_replaced(&body, uid, uid).is_some();
            if is_named && joined_later.get(&ProjectId(id)) != Some(&true) {
                data.projects.push(ProjectId(id));
            }
        }
        Ok(data)
    }

    /// Replaces the uid `from` with `to` in `data`, and deletes the emits and the queued
    /// notifications of `from`.
    pub fn move_account_data(&self, data: &AccountData, from: Uid, to: Uid) -> Result<()> {
        for card in &data.cards {
            for (table, column) in [("cards", "id"), ("waits", "card"), ("events", "card")] {
                let sql = format!(
                    "SELECT rowid, body FROM {table} WHERE {column} = ? AND instr(body, ?)"
                );
                for (row, body) in self.bodies(&sql, (card.0, from.0))? {
                    if let Some(body) = with_uid_replaced(&body, from, to) {
                        let sql = format!("UPDATE {table} SET body = ? WHERE rowid = ?");
                        self.execute(&sql, (body, row))?;
                    }
                }
            }
        }
        for card in &data.own_cards {
            self.execute("UPDATE cards SET owner = ? WHERE id = ?", (to.0, card.0))?;
        }
        for project in &data.projects {
            if let Some(body) = with_uid_replaced(&encode(&self.project(*project)?)?, from, to) {
                self.save_project(&Project::from_record(serde_json::from_str(&body)?))?;
            }
        }
        self.execute("DELETE FROM emits WHERE person = ?", [from.0])?;
        self.execute("DELETE FROM notifications WHERE person = ?", [from.0])
    }

    fn bodies(&self, sql: &str, parameters: impl rusqlite::Params) -> Result<Vec<(i64, String)>> {
        self.rows(sql, parameters, |row| Ok((row.get(0)?, row.get(1)?)))
    }
}

/// The record with the uid `to` in place of `from`. `None` if the record does not name `from`.
fn with_uid_replaced(body: &str, from: Uid, to: Uid) -> Option<String> {
    let mut record = serde_json::from_str(body).ok()?;
    replace_in_record(&mut record, from, to).then(|| record.to_string())
}

fn replace_in_record(record: &mut Value, from: Uid, to: Uid) -> bool {
    let mut is_named = false;
    match record {
        Value::Array(items) => {
            for item in items {
                is_named |= replace_in_record(item, from, to);
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                if UID_FIELDS.contains(&name.as_str()) {
                    is_named |= replace_in_field(field, from, to);
                } else if !FREE_FORM_FIELDS.contains(&name.as_str()) {
                    is_named |= replace_in_record(field, from, to);
                }
            }
        }
        _ => {}
    }
    is_named
}

fn replace_in_field(field: &mut Value, from: Uid, to: Uid) -> bool {
    match field {
        Value::Array(uids) => (uids.iter_mut()).any(|uid| replace_in_field(uid, from, to)),
        Value::Object(by_uid) => {
            let value = by_uid.remove(&from.to_string());
            (value.map(|value| by_uid.entry(to.to_string()).or_insert(value))).is_some()
        }
        _ if *field == from.0 => {
            *field = to.0.into();
            true
        }
        _ => false,
    }
}

#[test]
fn a_uid_is_replaced_only_where_it_names_a_person() {
    let record = |uid: u32| {
        serde_json::json!({
            "id": 1000,
            "owner": uid,
            "shared_with": [7, uid],
            "messages": [{"audience": {uid.to_string(): "everything"}, "text": "1000"}],
            "spec": {"owner": 1000},
        })
        .to_string()
    };
    assert_eq!(
        with_uid_replaced(&record(1000), Uid(1000), Uid(5)),
        Some(record(5))
    );
    assert_eq!(with_uid_replaced(&record(5), Uid(1000), Uid(6)), None);
}
