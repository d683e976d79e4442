//! Tests of the fair queue, on a clock that only the test moves.

use super::*;

const MILLISECOND: Duration = Duration::from_millis(1);
const CALL_COST: Duration = Duration::from_micros(100);

fn origin(person: u32, priority: Priority, key: u64) -> Origin {
    let person = Uid(person);
    Origin {
        person,
        priority,
        key,
    }
}

/// An engine whose inputs are their own costs. A flood's next input comes as its last is taken.
struct Daemon {
    queue: FairQueue<Duration>,
    now: Instant,
    floods: Vec<Origin>,
    served: Vec<(Origin, Duration)>,
    /// Gives each input of a flood an origin of its own.
    changes_origins: bool,
}

impl Daemon {
    fn flooded_by(floods: impl IntoIterator<Item = Origin>, cost: Duration) -> Self {
        let mut daemon = Self {
            queue: FairQueue::new(|_| true),
            now: Instant::now(),
            floods: floods.into_iter().collect(),
            served: Vec::new(),
            changes_origins: false,
        };
        for flood in &daemon.floods {
            daemon.queue.push(*flood, cost, None, daemon.now);
        }
        daemon
    }

    /// Serves one batch, or sleeps for at most `longest`.
    fn step(&mut self, longest: Duration) -> Vec<Origin> {
        let batch = match self.queue.next(self.now) {
            Next::Batch(batch) => batch,
            Next::Sleep(span) => {
                self.now += span.unwrap_or(longest).min(longest);
                return Vec::new();
            }
        };
        for &(origin, cost) in &batch {
            if let Some(flood) = self.floods.iter_mut().find(|flood| **flood == origin) {
                flood.key += if self.changes_origins { 1000 } else { 0 };
                self.queue.push(*flood, cost, None, self.now);
            }
            self.now += cost;
            self.queue.charge(origin, cost, self.now);
            self.served.push((origin, cost));
        }
        batch.into_iter().map(|(origin, _)| origin).collect()
    }

    /// Lets `seconds` pass with a call from each of `callers` ten times a second. Returns the
    /// floods' share of that time, and the most inputs that any call had to let go first.
    fn run(&mut self, seconds: u32, callers: &[Origin]) -> (f64, usize) {
        let (began, mut most_ahead) = (self.now, 0);
        self.served.clear();
        for _ in 0..10 * seconds {
            let end = self.now + 100 * MILLISECOND;
            for caller in callers {
                self.queue.push(*caller, CALL_COST, None, self.now);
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
        let flooded = self.time_of(|origin| !callers.contains(&origin));
        (flooded / (self.now - began).as_secs_f64(), most_ahead)
    }

    fn time_of(&self, chosen: impl Fn(Origin) -> bool) -> f64 {
        let served = self.served.iter().filter(|(origin, _)| chosen(*origin));
        served.map(|(_, cost)| cost.as_secs_f64()).sum()
    }
}

#[track_caller]
fn assert_near(share: f64, expected: f64) {
    assert!((share / expected - 1.0).abs() < 0.2, "{share}");
}

#[test]
fn people_are_served_in_rotation_and_then_their_origins() {
    let [busy, quiet, other] =
        [(1, 1), (1, 2), (2, 3)].map(|it| origin(it.0, Priority::Background, it.1));
    let mut daemon = Daemon::flooded_by([], Duration::ZERO);
    for origin in [busy, busy, busy, quiet, other, other] {
        daemon.queue.push(origin, MILLISECOND, None, daemon.now);
    }
    let order: Vec<Origin> = (0..6).flat_map(|_| daemon.step(Duration::ZERO)).collect();
    assert_eq!(order, [busy, other, quiet, other, busy, busy]);
}

#[test]
fn beside_any_flood_a_call_goes_next_and_the_daemon_is_mostly_idle() {
    let callers = [
        origin(1, Priority::Call, 100),
        origin(2, Priority::Call, 100),
    ];
    for priority in [Priority::Background, Priority::Call] {
        for (origins, cost) in [(1, 1), (10, 1), (10, 40), (32, 5)] {
            let floods = (0..origins).map(|key| origin(1, priority, key));
            let mut daemon = Daemon::flooded_by(floods, cost * MILLISECOND);
            daemon.run(2, &callers);
            let (share, most_ahead) = daemon.run(12, &callers);
            assert_near(share, 0.1);
            assert_eq!(most_ahead, 0, "{priority:?}, {origins} origins, {cost} ms");
        }
    }
}

#[test]
fn a_person_with_many_floods_gets_no_more_than_one_with_a_single_flood() {
    let floods = (0..10).map(|key| origin(1 + u32::from(key == 0), Priority::Background, key));
    let mut daemon = Daemon::flooded_by(floods, 2 * MILLISECOND);
    daemon.run(2, &[]);
    assert_near(daemon.run(20, &[]).0, 0.1);
    assert_near(daemon.time_of(|origin| origin.person == Uid(2)), 1.0);
    assert_near(daemon.time_of(|origin| origin.key == 5), 1.0 / 9.0);
}

#[test]
fn a_new_origin_for_each_call_does_not_evade_the_limit() {
    let callers = [origin(2, Priority::Call, 0)];
    let floods = (0..8).map(|key| origin(1, Priority::Call, key));
    let mut daemon = Daemon::flooded_by(floods, 2 * MILLISECOND);
    daemon.changes_origins = true;
    daemon.run(2, &callers);
    let (share, most_ahead) = daemon.run(3, &callers);
    assert!(share < 0.25, "{share}");
    assert_eq!(most_ahead, 0);
}

#[test]
fn a_script_that_is_alone_gets_all_of_the_time_in_batches() {
    let script = origin(1, Priority::Call, 1);
    let mut daemon = Daemon::flooded_by([script; 40], MILLISECOND);
    assert_near(daemon.run(2, &[]).0, 1.0);
    assert_eq!(daemon.step(Duration::ZERO).len(), BATCH_ITEMS);

    assert!(daemon.run(2, &[origin(1, Priority::Call, 2)]).0 < 0.12);
    daemon.run(CONTENTION_WINDOW.as_secs() as u32, &[]);
    assert_near(daemon.run(1, &[]).0, 1.0);
}

#[test]
fn a_held_input_goes_at_its_limit_or_its_release_and_keeps_its_order() {
    let (mut queue, now) = (FairQueue::new(|_| true), Instant::now());
    let (flood, second) = (origin(1, Priority::Background, 1), Duration::from_secs(1));
    queue.charge(flood, second, now);
    let held = queue.push(flood, "output", None, now);
    queue.push(flood, "run", Some(second), now);
    assert_eq!(queue.next(now), Next::Sleep(Some(second)));
    let later = now + second;
    assert_eq!(queue.next(later), Next::Batch(vec![(flood, "run")]));

    queue.release(held, later);
    queue.push(flood, "gone", Some(Duration::ZERO), later);
    assert_eq!(queue.next(later), Next::Batch(vec![(flood, "output")]));
    assert_eq!(queue.next(later), Next::Batch(vec![(flood, "gone")]));
    assert_eq!(queue.next(later), Next::Sleep(None));
}

#[test]
fn an_origin_that_has_stopped_flooding_has_its_allowance_again() {
    let (mut usage, now) = (Usage::default(), Instant::now());
    let flood = origin(1, Priority::Background, 1);
    usage.charge(flood, 150 * MILLISECOND, now);
    usage.pay_off(now + Duration::from_secs(1));
    assert!(usage.of_origin(flood).is_flooding);
    usage.charge(flood, 50 * MILLISECOND, now + Duration::from_secs(5));
    assert!(!usage.of_origin(flood).is_flooding);
}

#[test]
fn a_call_goes_before_floods_that_have_only_just_begun() {
    let floods = (0..10).map(|key| origin(1, Priority::Background, key));
    let mut daemon = Daemon::flooded_by(floods, 40 * MILLISECOND);
    assert_eq!(daemon.run(2, &[origin(1, Priority::Call, 100)]).1, 0);
}

#[test]
fn only_a_flood_pays_for_the_engines_wait_for_a_cpu() {
    let (mut queue, now) = (FairQueue::<()>::new(|_| true), Instant::now());
    let [quiet, flood, beginning] = [1, 2, 3].map(|key| origin(1, Priority::Background, key));
    queue.charge(flood, 101 * MILLISECOND, now);
    let timing = Timing {
        elapsed: 400 * MILLISECOND,
        own: 2 * MILLISECOND,
    };
    queue.charge_batch(&[quiet, flood], timing, now);
    assert_eq!(queue.usage.of_origin(quiet).debt, MILLISECOND);
    assert_eq!(queue.usage.of_origin(flood).debt, 201 * MILLISECOND);

    queue.push(beginning, (), None, now);
    queue.charge_batch(&[beginning], timing, now);
    assert!(queue.usage.of_origin(beginning).is_flooding);
}

#[test]
fn a_scripts_own_other_calls_do_not_hold_it_back() {
    let (mut queue, mut now) = (FairQueue::new(|_| true), Instant::now());
    let [list, get] = [1, 2].map(|key| origin(1, Priority::Call, key));
    for (origin, cost) in [(list, 50 * MILLISECOND), (get, CALL_COST)].repeat(50) {
        queue.push(origin, (), None, now);
        assert_eq!(queue.next(now), Next::Batch(vec![(origin, ())]));
        now += cost;
        let (elapsed, own) = (cost, cost);
        queue.charge_batch(&[origin], Timing { elapsed, own }, now);
    }

    // A call that arrives while the engine works on the script's call does hold the script back.
    queue.push(list, (), None, now);
    queue.next(now);
    queue.push(origin(2, Priority::Call, 1), (), None, now);
    assert!(!queue.floods_alone(list, now));
}

#[test]
fn calls_that_only_read_are_taken_one_by_one() {
    let mut daemon = Daemon::flooded_by([origin(1, Priority::Call, 1); 40], 40 * MILLISECOND);
    daemon.queue.may_write = |_| false;
    assert_near(daemon.run(2, &[]).0, 1.0);
    assert_eq!(daemon.step(Duration::ZERO).len(), 1);
}

#[test]
fn a_long_stall_holds_its_origin_back_for_seconds_only() {
    let (mut queue, now) = (FairQueue::new(|_| true), Instant::now());
    let unlucky = origin(1, Priority::Background, 1);
    queue.charge(unlucky, Duration::from_secs(30), now);
    queue.push(unlucky, (), None, now);
    let later = now + Duration::from_secs(3);
    assert_eq!(queue.next(later), Next::Batch(vec![(unlucky, ())]));
}
