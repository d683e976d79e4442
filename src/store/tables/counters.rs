//! The last id that was given out of each kind.

use crate::model::ids::{CardId, Counters};
use crate::store::files::acknowledged::LastIds;
use crate::store::format::HasRecord;
use crate::store::repair::records::{Table, decode};
use crate::store::{Result, Store};

/// For each kind of id, the queries for the highest id in use.
const HIGHEST_IDS: [(&str, &str); 6] = [
    ("project", "SELECT max(id) FROM projects"),
    ("card", "SELECT max(id) FROM cards"),
    ("wait", "SELECT max(id) FROM waits"),
    ("wait", "SELECT max(wait) FROM settled_actions"),
    ("wait", "SELECT max(wait) FROM events"),
    ("notification", "SELECT max(id) FROM notifications"),
];

impl Store {
    /// The counters, raised to the ids in the `acknowledged` file and in the tables, in case the
    /// counters' own row was lost.
    pub fn counters(&self) -> Result<Counters> {
        let sql = "SELECT body, rowid FROM meta WHERE key = 'counters'";
        for stored in self.records(Table::Counters, sql, [], decode::<Counters>)? {
            self.raise_last_ids(by_kind(&stored)?);
        }
        for (kind, sql) in HIGHEST_IDS {
            self.raise_last_ids(self.value(sql, [])?.map(|id| (kind.into(), id)));
        }
        let last_ids = serde_json::to_value(&*self.last_ids.borrow())?;
        Ok(Counters::from_record(serde_json::from_value(last_ids)?))
    }

    pub fn save_counters(&self, counters: &Counters) -> Result<()> {
        let ids = by_kind(counters)?;
        let last_card = |ids: &LastIds| ids.get("card").copied().unwrap_or(0);
        let new_cards = last_card(&self.last_ids.borrow()) + 1..=last_card(&ids);
        for card in new_cards {
            self.set_transcript_aside(CardId(card))?;
        }
        self.raise_last_ids(ids);
        self.save_meta("counters", &counters.to_record())
    }

    fn raise_last_ids(&self, ids: impl IntoIterator<Item = (String, i64)>) {
        let mut last_ids = self.last_ids.borrow_mut();
        for (kind, id) in ids {
            let last = last_ids.entry(kind).or_default();
            *last = id.max(*last);
        }
    }
}

fn by_kind(counters: &Counters) -> Result<LastIds> {
    Ok(serde_json::from_value(serde_json::to_value(
        counters.to_record(),
    )?)?)
}
