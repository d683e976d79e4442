//! Tracks how much of the daemon's time each origin has used lately, and so which origins flood.
//!
//! Time that an origin uses is a debt, which is paid off as real time passes. An origin whose debt
//! outgrows its allowance is flooding. All flooding origins of one priority share a tenth of the
//! time.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::model::ids::Uid;

/// Debts are paid off at the rate of real time divided by this.
const TIME_SHARE: u32 = 10;
/// The shortest time between payments, since each payment visits every origin.
pub const PAYMENT_INTERVAL: Duration = Duration::from_millis(1);
/// The burst that one origin may use, and that all of a person's origins of one priority may.
const ORIGIN_ALLOWANCE: Duration = Duration::from_millis(100);
const PERSON_ALLOWANCE: Duration = Duration::from_millis(500);
/// Caps a debt. A stalled disk or a paused machine is charged to the current input, whose origin
/// would otherwise be held back for ten times as long.
const MAX_DEBT: Duration = Duration::from_millis(400);
/// An origin stops counting as flooding once it has had no debt for this long.
const FLOOD_COOLDOWN: Duration = Duration::from_secs(3);
/// Past this many, a person's new origins count as one, so that making more does not evade the
/// limit.
const MAX_ORIGINS: usize = 256;
const OVERFLOW_KEY: u64 = u64::MAX;

/// An origin's class. The more urgent variant comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// A call whose caller waits for the reply.
    Call,
    /// Workers' reports, and calls that follow the board's changes.
    Background,
}

/// Where inputs come from, such as one card's workers or the calls about one card. The daemon's
/// time is accounted by origin.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Origin {
    pub person: Uid,
    pub priority: Priority,
    pub key: u64,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct OriginUsage {
    pub debt: Duration,
    pub is_flooding: bool,
    /// The origin is counted together with others, since its person has too many.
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

/// One person's origins of one priority, by key.
#[derive(Debug, Default)]
struct Debts(BTreeMap<u64, Debt>);

impl Debts {
    fn key_for(&self, key: u64) -> u64 {
        match self.0.contains_key(&key) || self.0.len() < MAX_ORIGINS {
            true => key,
            false => OVERFLOW_KEY,
        }
    }

    fn count_in_debt(&self, is_flooding: bool) -> u32 {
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
    debts: BTreeMap<(Priority, Uid), Debts>,
    paid_at: Option<Instant>,
}

impl Usage {
    pub fn of_origin(&self, origin: Origin) -> OriginUsage {
        let Some(debts) = self.debts.get(&(origin.priority, origin.person)) else {
            return OriginUsage::default();
        };
        let key = debts.key_for(origin.key);
        debts
            .0
            .get(&key)
            .map_or_else(OriginUsage::default, |debt| OriginUsage {
                debt: debt.owed,
                is_flooding: debt.is_flooding,
                is_overflow: key == OVERFLOW_KEY,
            })
    }

    pub fn charge(&mut self, origin: Origin, cost: Duration, now: Instant) {
        self.pay_off(now);
        let debts = self
            .debts
            .entry((origin.priority, origin.person))
            .or_default();
        let allowance = ORIGIN_ALLOWANCE.min(PERSON_ALLOWANCE / debts.count_in_debt(false).max(1));
        let debt = debts.0.entry(debts.key_for(origin.key)).or_insert(Debt {
            owed: Duration::ZERO,
            is_flooding: false,
            last_owed_at: now,
        });
        debt.last_owed_at = now;
        debt.owed = MAX_DEBT.min(debt.owed + cost);
        if !debt.is_flooding && debt.owed > allowance {
            debt.is_flooding = true;
            debt.owed -= allowance;
        }
    }

    /// Clears the debt of a flooding origin that is served anyway, since nobody else wanted the
    /// time.
    pub fn forgive(&mut self, origin: Origin) {
        if let Some(debts) = self.debts.get_mut(&(origin.priority, origin.person))
            && let Some(debt) = debts.0.get_mut(&debts.key_for(origin.key))
        {
            debt.owed = Duration::ZERO;
        }
    }

    pub fn pay_off(&mut self, now: Instant) {
        let paid_at = self.paid_at.get_or_insert(now);
        if now < *paid_at + PAYMENT_INTERVAL {
            return;
        }
        let payment = (now - std::mem::replace(paid_at, now)) / TIME_SHARE;
        let calling = self.flooders(Priority::Call);
        let reporting = self.flooders(Priority::Background);
        self.debts.retain(|(priority, _), debts| {
            let flooders = match priority {
                Priority::Call => calling,
                Priority::Background => reporting,
            };
            debts.pay(false, payment, now);
            debts.pay(true, payment / flooders.max(1), now);
            debts.0.retain(|_, debt| {
                let is_cooling_down = debt.is_flooding && now < debt.last_owed_at + FLOOD_COOLDOWN;
                !debt.owed.is_zero() || is_cooling_down
            });
            !debts.0.is_empty()
        });
    }

    /// How long until the next flooding origin has paid off its debt.
    pub fn time_to_next_paid(&self) -> Option<Duration> {
        let times = self.debts.iter().filter_map(|((priority, _), debts)| {
            let owing = debts.0.values().filter(|debt| debt.owes(true));
            let least = owing.map(|debt| debt.owed).min()?;
            Some(least * TIME_SHARE * self.flooders(*priority) * debts.count_in_debt(true))
        });
        times.min()
    }

    /// How many people have a flooding origin of this priority with a debt.
    fn flooders(&self, priority: Priority) -> u32 {
        let floods = |((of, _), debts): &(&(Priority, Uid), &Debts)| {
            *of == priority && debts.count_in_debt(true) > 0
        };
        self.debts.iter().filter(floods).count() as u32
    }
}
