//! Counts each person's connections, so that nobody takes all of the daemon's descriptors.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::model::ids::Uid;

#[derive(Clone, Default)]
pub struct ConnectionLimit(Arc<Mutex<BTreeMap<Uid, usize>>>);

/// Counts as one of a person's connections until dropped.
pub struct ConnectionPermit(ConnectionLimit, Uid);

impl ConnectionLimit {
    /// Counts a new connection. Returns `None` if the person already has `most`.
    pub fn acquire(&self, uid: Uid, most: usize) -> Option<ConnectionPermit> {
        let mut counts = self.0.lock();
        let count = Some(counts.entry(uid).or_default()).filter(|count| **count < most)?;
        *count += 1;
        Some(ConnectionPermit(self.clone(), uid))
    }
}

impl Drop for ConnectionPermit {
    fn drop(&mut self) {
        let Self(ConnectionLimit(counts), uid) = self;
        counts.lock().entry(*uid).and_modify(|count| *count -= 1);
    }
}
