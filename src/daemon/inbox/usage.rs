//! How much of the daemon's time each lane has used lately, and so which lanes flood.
//!
//! Time that a lane uses is a debt, which is paid off as real time passes. A lane whose debt
//! outgrows its allowance is flooding. All flooding lanes of a kind share a tenth of the time.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::model::ids::Uid;

/// Each second of real time pays off one part in this many.
const TIME_SHARE: u32 = 10;
/// Debts are paid no more often, since that looks at every lane.
pub const PAYING_STEP: Duration = Duration::from_millis(1);
/// What one lane may use at once, and what all of a person's lanes of one kind may.
const LANE_ALLOWANCE: Duration = Duration::from_millis(100);
const PERSON_ALLOWANCE: Duration = Duration::from_millis(500);
/// A stalled disk or a paused machine is charged to whichever input was in hand, and its lane
/// would be held back for ten times as long.
const MOST_DEBT: Duration = Duration::from_millis(400);
/// A flooding lane that has owed nothing for this long is an ordinary one again.
const CALMING_TIME: Duration = Duration::from_secs(3);
/// Past this many, a person's new lanes count as one, so that making lanes evades nothing.
const MOST_LANES: usize = 256;
const OVERFLOW: u64 = u64::MAX;

/// The more urgent comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// A call whose caller waits for the reply.
    Call,
    /// What workers report, and following the board's changes.
    Background,
}

/// The inputs of one origin, such as one card's workers or the calls about one card.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Lane {
    pub person: Uid,
    pub kind: Kind,
    pub key: u64,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Standing {
    pub debt: Duration,
    pub is_flooding: bool,
    /// The lane is counted together with others, since its person has too many.
    pub is_overflow: bool,
}

#[derive(Debug)]
struct Debt {
    owed: Duration,
    is_flooding: bool,
    last_owed_at: Instant,
}

impl Debt {
    fn owes(&self, as_flooding: bool) -> bool {
        self.is_flooding == as_flooding && !self.owed.is_zero()
    }
}

/// One person's lanes of one kind, by key.
#[derive(Debug, Default)]
struct Debts(BTreeMap<u64, Debt>);

impl Debts {
    fn key_for(&self, key: u64) -> u64 {
        match self.0.contains_key(&key) || self.0.len() < MOST_LANES {
            true => key,
            false => OVERFLOW,
        }
    }

    fn owing(&self, is_flooding: bool) -> u32 {
        self.0.values().filter(|it| it.owes(is_flooding)).count() as u32
    }

    /// Divides `payment` evenly. What a small debt does not need goes to the larger ones.
    fn pay(&mut self, is_flooding: bool, mut payment: Duration, now: Instant) {
        let owing = self.0.values_mut().filter(|it| it.owes(is_flooding));
        let mut debts: Vec<&mut Debt> = owing.collect();
        debts.sort_unstable_by_key(|debt| debt.owed);
        for (left, debt) in (1..=debts.len() as u32).rev().zip(debts) {
            let part = debt.owed.min(payment / left);
            debt.owed -= part;
            payment -= part;
            if !debt.owed.is_zero() {
                debt.last_owed_at = now;
            }
        }
    }
}

#[derive(Debug, Default)]
pub struct Usage {
    debts: BTreeMap<(Kind, Uid), Debts>,
    paid_at: Option<Instant>,
}

impl Usage {
    pub fn standing(&self, lane: Lane) -> Standing {
        let Some(debts) = self.debts.get(&(lane.kind, lane.person)) else {
            return Standing::default();
        };
        let key = debts.key_for(lane.key);
        debts
            .0
            .get(&key)
            .map_or_else(Standing::default, |debt| Standing {
                debt: debt.owed,
                is_flooding: debt.is_flooding,
                is_overflow: key == OVERFLOW,
            })
    }

    pub fn charge(&mut self, lane: Lane, cost: Duration, now: Instant) {
        self.pay_off(now);
        let debts = self.debts.entry((lane.kind, lane.person)).or_default();
        let allowance = LANE_ALLOWANCE.min(PERSON_ALLOWANCE / debts.owing(false).max(1));
        let debt = debts.0.entry(debts.key_for(lane.key)).or_insert(Debt {
            owed: Duration::ZERO,
            is_flooding: false,
            last_owed_at: now,
        });
        debt.last_owed_at = now;
        debt.owed = MOST_DEBT.min(debt.owed + cost);
        if !debt.is_flooding && debt.owed > allowance {
            debt.is_flooding = true;
            debt.owed -= allowance;
        }
    }

    /// Drops what a flooding lane owes, for one that is served although it owes: it took time
    /// that nobody else wanted.
    pub fn forgive(&mut self, lane: Lane) {
        if let Some(debts) = self.debts.get_mut(&(lane.kind, lane.person))
            && let Some(debt) = debts.0.get_mut(&debts.key_for(lane.key))
        {
            debt.owed = Duration::ZERO;
        }
    }

    pub fn pay_off(&mut self, now: Instant) {
        let paid_at = self.paid_at.get_or_insert(now);
        if now < *paid_at + PAYING_STEP {
            return;
        }
        let payment = (now - std::mem::replace(paid_at, now)) / TIME_SHARE;
        let (calling, reporting) = (self.flooders(Kind::Call), self.flooders(Kind::Background));
        self.debts.retain(|(kind, _), debts| {
            let flooders = match kind {
                Kind::Call => calling,
                Kind::Background => reporting,
            };
            debts.pay(false, payment, now);
            debts.pay(true, payment / flooders.max(1), now);
            debts.0.retain(|_, debt| {
                let is_calming = debt.is_flooding && now < debt.last_owed_at + CALMING_TIME;
                !debt.owed.is_zero() || is_calming
            });
            !debts.0.is_empty()
        });
    }

    /// How long until the next flooding lane has paid what it owes.
    pub fn time_to_next_paid(&self) -> Option<Duration> {
        let times = self.debts.iter().filter_map(|((kind, _), debts)| {
            let owing = debts.0.values().filter(|debt| debt.owes(true));
            let least = owing.map(|debt| debt.owed).min()?;
            Some(least * TIME_SHARE * self.flooders(*kind) * debts.owing(true))
        });
        times.min()
    }

    /// How many people have a flooding lane of this kind that owes time.
    fn flooders(&self, kind: Kind) -> u32 {
        let floods =
            |((of, _), debts): &(&(Kind, Uid), &Debts)| *of == kind && debts.owing(true) > 0;
        self.debts.iter().filter(floods).count() as u32
    }
}
