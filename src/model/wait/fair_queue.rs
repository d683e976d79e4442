//! The queue of due monitors, served round-robin between people and then between a person's cards.

use std::collections::{BTreeMap, VecDeque};

use crate::model::ids::{CardId, Uid, WaitId};

/// Queues that take turns, in the order in which they became non-empty or were last served.
#[derive(Debug)]
struct Rotation<Key, Queue> {
    order: VecDeque<Key>,
    queues: BTreeMap<Key, Queue>,
}

impl<Key, Queue> Default for Rotation<Key, Queue> {
    fn default() -> Self {
        Self {
            order: VecDeque::new(),
            queues: BTreeMap::new(),
        }
    }
}

impl<Key: Ord + Copy, Queue: Default> Rotation<Key, Queue> {
    fn join(&mut self, key: Key) -> &mut Queue {
        self.queues.entry(key).or_insert_with(|| {
            self.order.push_back(key);
            Queue::default()
        })
    }

    /// Serves the first key with the fewest running commands. `take` returns the item, and whether
    /// its queue has more.
    fn serve(
        &mut self,
        running: impl Fn(Key) -> usize,
        take: impl FnOnce(&mut Queue) -> Option<(WaitId, bool)>,
    ) -> Option<(WaitId, bool)> {
        let loads = || self.order.iter().map(|key| running(*key));
        let least = loads().position(|load| load == 0);
        let least = least.or_else(|| {
            loads()
                .enumerate()
                .min_by_key(|(_, load)| *load)
                .map(|(at, _)| at)
        });
        let key = self.order.remove(least?)?;
        let (item, more) = take(self.queues.get_mut(&key)?)?;
        if more {
            self.order.push_back(key);
        } else {
            self.queues.remove(&key);
        }
        Some((item, !self.order.is_empty()))
    }
}

#[derive(Debug, Default)]
pub struct FairQueue(Rotation<Uid, Rotation<CardId, VecDeque<WaitId>>>);

impl FairQueue {
    pub fn push(&mut self, owner: Uid, card: CardId, monitor: WaitId) {
        self.0.join(owner).join(card).push_back(monitor);
    }

    pub fn is_empty(&self) -> bool {
        self.0.order.is_empty()
    }

    /// Whether a queued person has fewer than `most` commands in `running`.
    pub fn has_person_below(&self, most: usize, running: &[(Uid, CardId)]) -> bool {
        let of_person = |person| running.iter().filter(|(owner, _)| owner == person).count();
        self.0.order.iter().any(|person| of_person(person) < most)
    }

    /// The next monitor to run, given whose commands are running now.
    pub fn pop(&mut self, running: &[(Uid, CardId)]) -> Option<WaitId> {
        let of_person = |person| running.iter().filter(|(owner, _)| *owner == person).count();
        let of_card = |wanted| running.iter().filter(|(_, card)| *card == wanted).count();
        let served = self.0.serve(of_person, |cards| {
            cards.serve(of_card, |monitors| {
                Some((monitors.pop_front()?, !monitors.is_empty()))
            })
        });
        served.map(|(monitor, _)| monitor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn queue(entries: &[(u32, i64, i64)]) -> FairQueue {
        let mut queue = FairQueue::default();
        for (owner, card, monitor) in entries {
            queue.push(Uid(*owner), CardId(*card), WaitId(*monitor));
        }
        queue
    }

    #[test]
    fn people_take_turns_and_then_their_cards() {
        let mut queue = queue(&[
            (1, 1, 1),
            (1, 1, 2),
            (1, 1, 3),
            (1, 2, 4),
            (2, 3, 5),
            (2, 3, 6),
        ]);
        let order: Vec<i64> = std::iter::from_fn(|| queue.pop(&[]))
            .map(|id| id.0)
            .collect();
        assert_eq!(order, [1, 5, 4, 6, 2, 3]);
        assert!(queue.is_empty());
    }

    #[test]
    fn a_person_with_hanging_commands_is_served_last() {
        let mut queue = queue(&[(1, 1, 1), (1, 2, 2), (2, 3, 3)]);
        let hanging = [(Uid(1), CardId(1)); 3];
        let order: Vec<i64> = std::iter::from_fn(|| queue.pop(&hanging))
            .map(|id| id.0)
            .collect();
        assert_eq!(order, [3, 2, 1]);
    }
}
