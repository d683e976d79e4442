//! Claude Code's background work, as a card shows it.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::support::agents::real::RealAgent::Claude;
use crate::support::agents::user::{AgentUser, text};
use crate::support::shell::assert_has;

/// A prompt that starts a background task, which runs until `~/go` exists.
pub const TASK: &str =
    "BACKGROUND: sh -c 'echo $$ >../task; until [ -e ../go ]; do sleep 0.05; done'";
pub const ALLOW_BASH: &str = "--allowedTools Bash";

#[test]
#[ignore = "needs Claude Code; run tests/real-system.sh"]
fn a_card_with_a_task_settles_only_after_claude_has_resumed_by_itself() {
    let user = AgentUser::new(Claude);
    let card = user.start_agent_with(TASK, "", ALLOW_BASH);
    let stopped = user.wait(card, "stopped");
    assert_eq!(stopped["background"]["tasks"], 1);
    assert_eq!([&stopped["settled"], &stopped["live"]], [false, true]);

    let settled = user.with_prelude("touch ~/go").wait(card, "settled");
    assert_has(text(&settled["lastReply"]), "<task-notification>");
    user.until_quiet(card);
    assert_eq!(user.agent_processes(card), "");
}

#[test]
#[ignore = "needs Claude Code; run tests/real-system.sh"]
fn a_follow_up_goes_to_the_live_process_and_killing_that_ends_its_task() {
    let user = AgentUser::new(Claude);
    let card = user.start_agent_with(TASK, "", ALLOW_BASH);
    user.wait(card, "stopped");
    let task = user.until("grep . ~/task");
    user.queue_event(card, "meanwhile");
    user.await_follow_up("meanwhile");
    assert_eq!(user.wait(card, "stopped")["background"]["tasks"], 1);
    assert_eq!(user.count_alive(&task), 1);

    let processes = user.agent_processes(card);
    user.run(&format!(
        "for pid in {processes}; do ! grep -qx claude /proc/$pid/comm || kill -KILL $pid; done"
    ));
    let killed = user.until_quiet(card);
    assert_eq!(killed["state"], "error");
    assert_eq!(user.count_alive(&task), 0);
    // On resuming, Claude Code sends an extra result about the unfinished task. Stib must not take
    // that for the end of this turn.
    assert_has(
        text(&user.say(card, "still there?")["lastReply"]),
        "still there?",
    );
}

#[test]
#[ignore = "needs Claude Code; run tests/real-system.sh"]
fn a_sub_agent_keeps_the_card_from_settling() {
    let user = AgentUser::new(Claude);
    let call = json!({"description": "errand", "prompt": "AWAIT: go", "run_in_background": true});
    let card = user.start_agent(&format!("TOOL: Agent {call}"), "");
    let stopped = user.wait(card, "stopped");
    assert_eq!(stopped["background"]["subagents"], 1);
    assert_eq!(stopped["settled"], false);
    let settled = user.with_prelude("touch ~/go").wait(card, "settled");
    assert_has(text(&settled["lastReply"]), "<task-notification>");
}

#[test]
#[ignore = "needs Claude Code; run tests/real-system.sh"]
fn the_earliest_cron_or_wakeup_is_shown_and_keeps_the_process() {
    let user = AgentUser::new(Claude);
    let soon = Timestamp::now() + SignedDuration::from_hours(72);
    let cron = json!({"cron": soon.strftime("%M %H %d %m *").to_string(), "prompt": "look"});
    let card = user.start_agent(&format!("TOOL: CronCreate {cron}"), "");
    let hours_ahead = || {
        let stopped = user.wait(card, "stopped");
        assert_eq!([&stopped["settled"], &stopped["live"]], [false, true]);
        let at: Timestamp = text(&stopped["background"]["wakeupAt"]).parse().unwrap();
        Timestamp::now().duration_until(at).as_hours()
    };
    assert!((48..96).contains(&hours_ahead()));

    let wakeup =
        json!({"delaySeconds": 1200, "reason": "to look", "prompt": "look", "noop": false});
    user.say(card, &format!("TOOL: ScheduleWakeup {wakeup}"));
    assert_eq!(hours_ahead(), 0);
}
