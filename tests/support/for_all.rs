//! Runs a property with `proptest` from a fixed seed, so that each run tries the same cases.
//! `PROPTEST_CASES=100000` tries more of them, and `PROPTEST_RNG_SEED=2` others.

use std::cell::RefCell;

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestRunner, contextualize_config};

/// Panics with the smallest failing value that `proptest` can find.
#[track_caller]
pub fn for_all<S: Strategy>(cases: u32, strategy: S, check: impl FnMut(S::Value)) {
    let config = contextualize_config(Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    });
    let check = RefCell::new(check);
    let outcome = TestRunner::new(config).run(&strategy, |value| {
        check.borrow_mut()(value);
        Ok(())
    });
    if let Err(failure) = outcome {
        panic!("{failure}");
    }
}
