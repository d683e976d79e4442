//! Whether the state's disk has room, and the marker file that says that the daemon holds waits.

use std::time::Duration;

use crate::model::time::Moment;
use crate::store::{Store, StoreError};

/// How long to wait before using the disk again after it was full or failed.
pub const DISK_RETRY_DELAY: Duration = Duration::from_secs(5);

pub struct Disk {
    /// When to check for free space again. Set while the disk counts as full.
    check_at: Option<Moment>,
    has_changed: bool,
    /// The marker file's state, once it has been written.
    holds_waits: Option<bool>,
}

impl Disk {
    pub fn new(now: Moment) -> Self {
        Self {
            check_at: Some(now),
            has_changed: false,
            holds_waits: None,
        }
    }

    pub fn deadline(&self) -> Option<Moment> {
        self.check_at
    }

    pub fn is_full(&self) -> bool {
        self.check_at.is_some()
    }

    /// Whether the disk has filled up or been freed since this was last asked.
    pub fn take_change(&mut self) -> bool {
        std::mem::take(&mut self.has_changed)
    }

    pub fn has_room(&mut self, store: &Store, now: Moment) -> bool {
        if !self.is_full() && !store.has_room() {
            tracing::warn!("the disk is nearly full; nothing starts until there is room");
            self.note_full(store, now);
        }
        !self.is_full()
    }

    /// Marks the disk as full, and frees the reserve so that a person can still delete things.
    pub fn note_full(&mut self, store: &Store, now: Moment) {
        (self.check_at, self.has_changed) = (Some(now + DISK_RETRY_DELAY), true);
        if let Err(error) = store.hold_reserve(false) {
            tracing::warn!("cannot free the reserved disk space: {error}");
        }
    }

    /// Rechecks a full disk if that is due. Returns true if the disk now has room.
    pub fn has_room_again(&mut self, store: &Store, now: Moment) -> bool {
        if self.check_at.is_none_or(|at| at > now) {
            return false;
        }
        if !store.has_room() {
            self.note_full(store, now);
            return false;
        }
        (self.check_at, self.has_changed) = (None, true);
        if let Err(error) = store.hold_reserve(true) {
            tracing::warn!("cannot reserve disk space: {error}");
        }
        true
    }

    /// Keeps up to date the file that tells the CLI whether this daemon holds waits.
    pub fn update_waits_marker(&mut self, store: &Store) -> Result<(), StoreError> {
        let holds = store.holds_waits()?;
        if self.holds_waits != Some(holds) && store.update_waits_marker(holds).is_ok() {
            self.holds_waits = Some(holds);
        }
        Ok(())
    }
}
