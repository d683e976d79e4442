//! Sequences of Claude Code's messages that the real program sends only by chance.

use stib::agents::Action;
use stib::model::agent::{AgentKind, Ending};

use crate::support::agents::protocol::ProtocolDriver;

const INIT: &str = r#"{"type":"system","subtype":"init","capabilities":["msg_lifecycle_v1"]}"#;
const RUNNING: &str = r#"{"type":"system","subtype":"session_state_changed","state":"running"}"#;
const IDLE: &str = r#"{"type":"system","subtype":"session_state_changed","state":"idle"}"#;
const OUR_RESULT: &str = r#"{"type":"result","num_turns":1,"user_message_uuids":["$UUID"]}"#;
const OWN_RESULT: &str = r#"{"type":"result","num_turns":1,"origin":{"kind":"task-notification"}}"#;
const TASK: &str = r#"{"type":"system","subtype":"background_tasks_changed","tasks":[{"task_id":"t1","task_type":"local_bash"}]}"#;
const SUBAGENT: &str = r#"{"type":"system","subtype":"background_tasks_changed","tasks":[{"task_id":"a1","task_type":"local_agent"}]}"#;
const AMBIENT: &str = r#"{"type":"system","subtype":"background_tasks_changed","tasks":[{"task_id":"t1","ambient":true}]}"#;
const NO_TASKS: &str = r#"{"type":"system","subtype":"background_tasks_changed","tasks":[]}"#;
const WAKEUP: &str = r#"{"type":"control_request","request":{"subtype":"hook_callback","input":{"session_crons":[{"next_fire_at":1800000000000}]}}}"#;
const WOKEN: &str =
    r#"{"type":"command_lifecycle","state":"started","wakeup_source":"loop_wakeup"}"#;

#[track_caller]
fn settles_at_the_last_line_and_no_sooner(lines: &[&str]) {
    let mut driver = ProtocolDriver::new(AgentKind::Claude);
    for (at, line) in lines.iter().enumerate() {
        assert!(!driver.session.is_settled(), "before line {at}, {line}");
        driver.receive(line);
    }
    assert!(driver.session.is_settled());
}

#[test]
fn a_card_is_not_settled_between_a_tasks_end_and_the_turn_that_follows() {
    for first_turn in [
        &[TASK, OUR_RESULT, IDLE, NO_TASKS][..],
        &[TASK, OUR_RESULT, NO_TASKS, IDLE],
        &[TASK, NO_TASKS, OUR_RESULT],
        &[SUBAGENT, OUR_RESULT, NO_TASKS],
        &[WAKEUP, OUR_RESULT, IDLE, WOKEN],
    ] {
        let second_turn = [RUNNING, INIT, OWN_RESULT, IDLE];
        settles_at_the_last_line_and_no_sooner(&[&[INIT], first_turn, &second_turn].concat());
    }
}

#[test]
fn no_turn_is_expected_for_a_task_that_ended_within_one_or_is_no_work() {
    settles_at_the_last_line_and_no_sooner(&[INIT, TASK, NO_TASKS, OUR_RESULT, IDLE]);
    settles_at_the_last_line_and_no_sooner(&[INIT, AMBIENT, OUR_RESULT, NO_TASKS, IDLE]);
    settles_at_the_last_line_and_no_sooner(&[INIT, TASK, OUR_RESULT, IDLE, AMBIENT]);
}

#[test]
fn a_turn_that_claude_starts_by_itself_does_not_end_stibs_turn() {
    settles_at_the_last_line_and_no_sooner(&[INIT, OWN_RESULT, IDLE, INIT, OUR_RESULT, IDLE]);
}

#[test]
fn an_abandoned_task_is_stopped_and_no_turn_is_expected_for_it() {
    let mut driver = ProtocolDriver::new(AgentKind::Claude);
    driver.receive(&[INIT, TASK, OUR_RESULT, IDLE].join("\n"));
    driver.agent.abandon("t1", &mut driver.session);
    let request = &driver.written().pop().unwrap()["request"];
    assert_eq!(
        [&request["subtype"], &request["task_id"]],
        ["stop_task", "t1"]
    );
    for line in [TASK, NO_TASKS] {
        driver.receive(line);
        assert!(driver.session.is_settled(), "{line}");
    }
}

#[test]
fn a_turn_is_over_at_the_timer_if_claude_never_says_that_it_is_idle() {
    let mut driver = ProtocolDriver::new(AgentKind::Claude);
    driver.receive(&[INIT, OUR_RESULT].join("\n"));
    let timer = driver.session.actions.back();
    assert!(matches!(timer, Some(Action::SetTimer(span)) if span.as_secs() < 60));
    driver.agent.timer_expired(&mut driver.session);
    assert_eq!(*driver.ending(), Ending::Success);
    assert!(driver.session.is_settled());
}

#[test]
fn the_timer_does_not_end_a_turn_that_claude_has_begun_since() {
    for beginning in [INIT, WOKEN] {
        let mut driver = ProtocolDriver::new(AgentKind::Claude);
        driver.receive(&[INIT, OUR_RESULT, beginning].join("\n"));
        driver.agent.timer_expired(&mut driver.session);
        assert!(driver.session.snapshot.busy);
    }
}
