//! The real rules and store on virtual time, through crashes, reboots, suspends, clock steps, failed
//! commits, reloads, unreliable workers, cancels and random changes of the board, and then a phase
//! without faults in which everything must be delivered.
//!
//! `SEEDS=17..18 cargo test --test simulation` replays a seed, and `TRACE=1` prints its batches.
#![allow(clippy::unwrap_used)]

mod agents;
mod arming;
mod audit;
mod ledger;
mod machine;
mod people;
mod watchers;
mod workers;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use machine::Machine;

const USUAL_SEEDS: Range<u64> = 0..200;
const STEPS_WITH_FAULTS: usize = 200;
const COUNTED: [&str; 16] = [
    "lines delivered",
    "emits heard",
    "card watches fired",
    "groups fired",
    "timers fired",
    "actions waits finished",
    "pr waits finished",
    "file waits finished",
    "log waits finished",
    "job waits finished",
    "jobs cut short",
    "delegated cards",
    "follow-ups in terminals",
    "repeats",
    "cancels",
    "failed commits",
];

/// Returns how often each of [`COUNTED`] has happened.
fn simulate(seed: u64) -> BTreeMap<String, u64> {
    let mut machine = Machine::new(seed);
    for step in 0..STEPS_WITH_FAULTS {
        match machine.random.u8(..100) {
            0..20 => people::act(&mut machine),
            20..23 => machine.inject_fault(),
            23..33 => {
                let longest = [1000, 5000, 15_000, 90_000][machine.random.usize(..4)];
                let span = machine.random.i64(0..longest);
                machine.advance_time(span);
            }
            _ => drop(machine.work()),
        }
        if step % 16 == 0 {
            audit::check_invariants(&mut machine);
        }
    }
    audit::drain_and_check(&mut machine);
    machine.ledger.into_totals()
}

fn seeds() -> Range<u64> {
    std::env::var("SEEDS").map_or(USUAL_SEEDS, |range| {
        let (first, end) = range.split_once("..").expect("SEEDS is like 0..1000");
        first.parse().unwrap()..end.parse().unwrap()
    })
}

#[test]
fn the_promise_holds_for_every_seed() {
    let seeds = seeds();
    let (next, totals) = (
        AtomicU64::new(seeds.start),
        Mutex::new(BTreeMap::<String, u64>::new()),
    );
    let take_seeds = || {
        while let seed = next.fetch_add(1, Ordering::Relaxed)
            && seed < seeds.end
        {
            let counts = std::panic::catch_unwind(|| simulate(seed)).unwrap_or_else(|_| {
                next.store(seeds.end, Ordering::Relaxed);
                panic!(
                    "seed {seed} failed; replay it with SEEDS={seed}..{}",
                    seed + 1
                )
            });
            for (what, count) in counts {
                *totals.lock().unwrap().entry(what).or_default() += count;
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(take_seeds);
        }
    });
    let totals = totals.into_inner().unwrap();
    for what in COUNTED {
        let total = totals.get(what).copied().unwrap_or_default();
        println!("seeds {seeds:?}: {total} {what}");
        // A simulation in which nothing happens would pass too.
        assert!(total >= (seeds.end - seeds.start) / 20, "too few {what}");
    }
}
