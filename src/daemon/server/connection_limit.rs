//! Counting each person's connections, so that nobody takes all of the daemon's descriptors.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::model::ids::Uid;
use crate::sys::shared::Shared;

#[derive(Clone, Default)]
pub struct Seats(Arc<Shared<BTreeMap<Uid, usize>>>);

/// One of a person's connections, until it is dropped.
pub struct Seat(Seats, Uid);

impl Seats {
    /// `None` if the person already has `most`.
    pub fn take(&self, uid: Uid, most: usize) -> Option<Seat> {
        let mut seats = self.0.lock();
        let taken = Some(seats.entry(uid).or_default()).filter(|taken| **taken < most)?;
        *taken += 1;
        Some(Seat(self.clone(), uid))
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let Self(Seats(seats), uid) = self;
        seats.lock().entry(*uid).and_modify(|taken| *taken -= 1);
    }
}
