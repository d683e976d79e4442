//! The turn-taking, on a clock that only the test moves.

use super::*;

const MILLISECOND: Duration = Duration::from_millis(1);
const CALL_COST: Duration = Duration::from_micros(100);

fn lane(person: u32, kind: Kind, key: u64) -> Lane {
    let person = Uid(person);
    Lane { person, kind, key }
}

/// An engine whose inputs are their own costs. A flood's next input comes as its last is taken.
struct Daemon {
    turns: Turns<Duration>,
    now: Instant,
    floods: Vec<Lane>,
    served: Vec<(Lane, Duration)>,
    /// Gives each input of a flood a lane of its own.
    changes_lanes: bool,
}

impl Daemon {
    fn flooded_by(floods: impl IntoIterator<Item = Lane>, cost: Duration) -> Self {
        let mut daemon = Self {
            turns: Turns::new(|_| true),
            now: Instant::now(),
            floods: floods.into_iter().collect(),
            served: Vec::new(),
            changes_lanes: false,
        };
        for flood in &daemon.floods {
            daemon.turns.push(*flood, cost, None, daemon.now);
        }
        daemon
    }

    /// Serves one batch, or sleeps for at most `longest`.
    fn step(&mut self, longest: Duration) -> Vec<Lane> {
        let batch = match self.turns.next(self.now) {
            Next::Batch(batch) => batch,
            Next::Sleep(span) => {
                self.now += span.unwrap_or(longest).min(longest);
                return Vec::new();
            }
        };
        for &(lane, cost) in &batch {
            if let Some(flood) = self.floods.iter_mut().find(|flood| **flood == lane) {
                flood.key += if self.changes_lanes { 1000 } else { 0 };
                self.turns.push(*flood, cost, None, self.now);
            }
            self.now += cost;
            self.turns.charge(lane, cost, self.now);
            self.served.push((lane, cost));
        }
        batch.into_iter().map(|(lane, _)| lane).collect()
    }

    /// Lets `seconds` pass with a call from each of `callers` ten times a second. Returns the
    /// floods' share of that time, and the most inputs that any call had to let go first.
    fn run(&mut self, seconds: u32, callers: &[Lane]) -> (f64, usize) {
        let (began, mut most_ahead) = (self.now, 0);
        self.served.clear();
        for _ in 0..10 * seconds {
            let end = self.now + 100 * MILLISECOND;
            for caller in callers {
                self.turns.push(*caller, CALL_COST, None, self.now);
                let before = self.served.len();
                while !self.step(Duration::ZERO).contains(caller) {
                    assert!(self.served.len() > before, "a call was held back");
                }
                most_ahead = most_ahead.max(self.served.len() - before - 1);
            }
            while self.now < end {
                self.step(end - self.now);
            }
        }
        let flooded = self.time_of(|lane| !callers.contains(&lane));
        (flooded / (self.now - began).as_secs_f64(), most_ahead)
    }

    fn time_of(&self, chosen: impl Fn(Lane) -> bool) -> f64 {
        let served = self.served.iter().filter(|(lane, _)| chosen(*lane));
        served.map(|(_, cost)| cost.as_secs_f64()).sum()
    }
}

#[track_caller]
fn assert_near(share: f64, expected: f64) {
    assert!((share / expected - 1.0).abs() < 0.2, "{share}");
}

#[test]
fn people_take_turns_and_then_their_lanes() {
    let [busy, quiet, other] =
        [(1, 1), (1, 2), (2, 3)].map(|it| lane(it.0, Kind::Background, it.1));
    let mut daemon = Daemon::flooded_by([], Duration::ZERO);
    for lane in [busy, busy, busy, quiet, other, other] {
        daemon.turns.push(lane, MILLISECOND, None, daemon.now);
    }
    let order: Vec<Lane> = (0..6).flat_map(|_| daemon.step(Duration::ZERO)).collect();
    assert_eq!(order, [busy, other, quiet, other, busy, busy]);
}

#[test]
fn beside_any_flood_a_call_goes_next_and_the_daemon_is_mostly_idle() {
    let callers = [lane(1, Kind::Call, 100), lane(2, Kind::Call, 100)];
    for kind in [Kind::Background, Kind::Call] {
        for (lanes, cost) in [(1, 1), (10, 1), (10, 40), (32, 5)] {
            let floods = (0..lanes).map(|key| lane(1, kind, key));
            let mut daemon = Daemon::flooded_by(floods, cost * MILLISECOND);
            daemon.run(2, &callers);
            let (share, most_ahead) = daemon.run(12, &callers);
            assert_near(share, 0.1);
            assert_eq!(most_ahead, 0, "{kind:?}, {lanes} lanes, {cost} ms");
        }
    }
}

#[test]
fn a_person_with_many_floods_gets_no_more_than_one_with_a_single_flood() {
    let floods = (0..10).map(|key| lane(1 + u32::from(key == 0), Kind::Background, key));
    let mut daemon = Daemon::flooded_by(floods, 2 * MILLISECOND);
    daemon.run(2, &[]);
    assert_near(daemon.run(20, &[]).0, 0.1);
    assert_near(daemon.time_of(|lane| lane.person == Uid(2)), 1.0);
    assert_near(daemon.time_of(|lane| lane.key == 5), 1.0 / 9.0);
}

#[test]
fn a_new_lane_for_each_call_evades_nothing() {
    let callers = [lane(2, Kind::Call, 0)];
    let floods = (0..8).map(|key| lane(1, Kind::Call, key));
    let mut daemon = Daemon::flooded_by(floods, 2 * MILLISECOND);
    daemon.changes_lanes = true;
    daemon.run(2, &callers);
    let (share, most_ahead) = daemon.run(3, &callers);
    assert!(share < 0.25, "{share}");
    assert_eq!(most_ahead, 0);
}

#[test]
fn a_script_that_is_alone_gets_all_of_the_time_in_batches() {
    let script = lane(1, Kind::Call, 1);
    let mut daemon = Daemon::flooded_by([script; 40], MILLISECOND);
    assert_near(daemon.run(2, &[]).0, 1.0);
    assert_eq!(daemon.step(Duration::ZERO).len(), BATCH_ITEMS);

    assert!(daemon.run(2, &[lane(1, Kind::Call, 2)]).0 < 0.12);
    daemon.run(CALLER_MEMORY.as_secs() as u32, &[]);
    assert_near(daemon.run(1, &[]).0, 1.0);
}

#[test]
fn a_held_input_goes_at_its_limit_or_its_release_and_keeps_its_order() {
    let (mut turns, now) = (Turns::new(|_| true), Instant::now());
    let (flood, second) = (lane(1, Kind::Background, 1), Duration::from_secs(1));
    turns.charge(flood, second, now);
    let held = turns.push(flood, "output", None, now);
    turns.push(flood, "run", Some(second), now);
    assert_eq!(turns.next(now), Next::Sleep(Some(second)));
    let later = now + second;
    assert_eq!(turns.next(later), Next::Batch(vec![(flood, "run")]));

    turns.release(held, later);
    turns.push(flood, "gone", Some(Duration::ZERO), later);
    assert_eq!(turns.next(later), Next::Batch(vec![(flood, "output")]));
    assert_eq!(turns.next(later), Next::Batch(vec![(flood, "gone")]));
    assert_eq!(turns.next(later), Next::Sleep(None));
}

#[test]
fn a_lane_that_has_stopped_flooding_has_its_allowance_again() {
    let (mut usage, now) = (Usage::default(), Instant::now());
    let flood = lane(1, Kind::Background, 1);
    usage.charge(flood, 150 * MILLISECOND, now);
    usage.pay_off(now + Duration::from_secs(1));
    assert!(usage.standing(flood).is_flooding);
    usage.charge(flood, 50 * MILLISECOND, now + Duration::from_secs(5));
    assert!(!usage.standing(flood).is_flooding);
}

#[test]
fn a_call_goes_before_floods_that_have_only_just_begun() {
    let floods = (0..10).map(|key| lane(1, Kind::Background, key));
    let mut daemon = Daemon::flooded_by(floods, 40 * MILLISECOND);
    assert_eq!(daemon.run(2, &[lane(1, Kind::Call, 100)]).1, 0);
}

#[test]
fn only_a_flood_pays_for_the_engines_wait_for_a_cpu() {
    let (mut turns, now) = (Turns::<()>::new(|_| true), Instant::now());
    let [quiet, flood, beginning] = [1, 2, 3].map(|key| lane(1, Kind::Background, key));
    turns.charge(flood, 101 * MILLISECOND, now);
    let timing = Timing {
        elapsed: 400 * MILLISECOND,
        own: 2 * MILLISECOND,
    };
    turns.charge_batch(&[quiet, flood], timing, now);
    assert_eq!(turns.usage.standing(quiet).debt, MILLISECOND);
    assert_eq!(turns.usage.standing(flood).debt, 201 * MILLISECOND);

    turns.push(beginning, (), None, now);
    turns.charge_batch(&[beginning], timing, now);
    assert!(turns.usage.standing(beginning).is_flooding);
}

#[test]
fn a_scripts_own_other_calls_do_not_hold_it_back() {
    let (mut turns, mut now) = (Turns::new(|_| true), Instant::now());
    let [list, get] = [1, 2].map(|key| lane(1, Kind::Call, key));
    for (lane, cost) in [(list, 50 * MILLISECOND), (get, CALL_COST)].repeat(50) {
        turns.push(lane, (), None, now);
        assert_eq!(turns.next(now), Next::Batch(vec![(lane, ())]));
        now += cost;
        let (elapsed, own) = (cost, cost);
        turns.charge_batch(&[lane], Timing { elapsed, own }, now);
    }

    // A call that comes while the script's is in hand does.
    turns.push(list, (), None, now);
    turns.next(now);
    turns.push(lane(2, Kind::Call, 1), (), None, now);
    assert!(!turns.floods_alone(list, now));
}

#[test]
fn calls_that_only_read_are_taken_one_by_one() {
    let mut daemon = Daemon::flooded_by([lane(1, Kind::Call, 1); 40], 40 * MILLISECOND);
    daemon.turns.may_write = |_| false;
    assert_near(daemon.run(2, &[]).0, 1.0);
    assert_eq!(daemon.step(Duration::ZERO).len(), 1);
}

#[test]
fn a_long_stall_holds_its_lane_back_for_seconds_only() {
    let (mut turns, now) = (Turns::new(|_| true), Instant::now());
    let unlucky = lane(1, Kind::Background, 1);
    turns.charge(unlucky, Duration::from_secs(30), now);
    turns.push(unlucky, (), None, now);
    let later = now + Duration::from_secs(3);
    assert_eq!(turns.next(later), Next::Batch(vec![(unlucky, ())]));
}
