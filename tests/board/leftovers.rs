//! Work that an agent leaves running, and that Stib ends.
//!
//! Each agent here is a shell script. Its commands `task` and `await` are in `support/agent.sh`.

use crate::support::shell::{assert_has, notices};
use crate::support::standalone::Standalone;

/// Stands in for a long build that the agent leaves running, detached from its shell.
const BUILD: &str = "nohup setsid sleep 601 >/dev/null 2>&1 &";
const ARM_MONITOR: &str =
    "stib monitor add --cmd 'cat result' --ok-exit 0,1 --interval 1h --allow-unsandboxed";

#[test]
fn an_agent_that_waits_for_what_was_ended_is_woken_once() {
    let stib = Standalone::new();
    let card = stib.start(&format!("{BUILD}\n{ARM_MONITOR}"));
    let follow_up = &stib.await_follow_ups(card, 1)[0];
    assert_has(notices(follow_up)[0], "ended what you left running");
    assert_has(follow_up, "\n| sleep 601\n");
    stib.until_quiet(card);
    assert_eq!(stib.follow_ups(card).len(), 1);
    assert_has(
        &stib.run("stib logs 1"),
        "ended what the agent left running",
    );
}

#[test]
fn an_agent_that_armed_no_wait_in_that_turn_is_told_with_its_next_follow_up() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    stib.monitor(card, "true", "");
    stib.as_agent(card, BUILD);
    stib.until_quiet(card);
    assert!(stib.follow_ups(card).is_empty());
    for _ in 0..2 {
        stib.monitor(card, "echo news", "--once");
        stib.until_quiet(card);
    }
    let is_told = |follow_up: &String| follow_up.contains("| sleep 601");
    let told: Vec<bool> = stib.follow_ups(card).iter().map(is_told).collect();
    assert_eq!(told, [true, false]);
}

#[test]
fn work_that_ends_by_itself_is_not_named() {
    let stib = Standalone::new();
    let card = stib.start(&format!("{ARM_MONITOR}; task go"));
    stib.wait(card, "stopped");
    stib.run("touch ~/go");
    stib.until_quiet(card);
    assert!(!stib.run("stib logs 1").contains("ended what"));
    assert!(stib.follow_ups(card).is_empty());
}

#[test]
fn background_work_past_its_time_limit_wakes_the_agent_unless_its_column_is_passive() {
    let stib = Standalone::with("watches.background_ceiling = '300ms'");
    let (active, passive) = (stib.start("task never"), stib.start("await go; task never"));
    stib.stib(&format!("cards move {passive} Done"));
    stib.run("touch ~/go");
    let follow_up = &stib.await_follow_ups(active, 1)[0];
    assert_has(notices(follow_up)[0], "abandoned after 300ms");
    assert_has(follow_up, "\n| task t1: build\n");
    stib.wait(passive, "done");
    assert!(stib.follow_ups(passive).is_empty());
}
