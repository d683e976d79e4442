//! Tests of when lines are counted.

use std::time::{Duration, Instant};

use serde_json::json;

use super::harness::{Harness, card};
use crate::cli::render::samples::{at, merged, worktree};
use crate::cli::top::line_counter::LineCounter;

#[test]
fn only_cards_on_the_screen_are_counted_and_idle_ones_only_once() {
    let with = |id, changes| card(id, "Work", merged(json!({"worktree": worktree()}), changes));
    let mut top = Harness::new((1..=50).map(|id| with(id, json!({}))));
    let running = json!({"state": "running", "settled": false, "live": true});
    top.receive([with(50, running)]);
    top.screen(80, 7);
    let (mut counter, start) = (LineCounter::default(), Instant::now());
    let mut counted_at = |top: &Harness, seconds| {
        let now = start + Duration::from_secs(seconds);
        let due = counter.start(top.app.cards_on_screen(), now);
        counter.finish(now);
        Vec::from_iter(due.iter().map(|card| card.id.0))
    };
    assert_eq!(counted_at(&top, 0), [50, 49, 48, 47]);
    assert!(counted_at(&top, 1).is_empty());
    assert_eq!(counted_at(&top, 6), [50]);
    top.receive([with(50, json!({"endedAt": at(7)}))]);
    assert_eq!(counted_at(&top, 7), [50]);
    assert!(counted_at(&top, 600).is_empty());
}
