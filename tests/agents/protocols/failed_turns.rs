//! How each agent's error messages are classified.

use serde_json::{Value, json};
use stib::agents::claude::hooks;
use stib::agents::errors::provider::ending_of;
use stib::agents::terminal::record::Event;
use stib::model::agent::AgentKind::{self, Acp, Claude, Codex, Pi};
use stib::model::agent::Ending;
use stib::model::wait::exit::Exit;

use crate::support::agents::protocol::{ProtocolDriver, STREAMS, assignment};

/// Each class of error, followed by its messages as Pi and ACP agents pass them on.
const ERROR_MESSAGES: &str = include_str!("errors.txt");

pub fn error_class(ending: &Ending) -> String {
    match ending {
        Ending::Outage { cause, .. } => json!(cause).as_str().unwrap().into(),
        Ending::Quota { .. } => "quota".into(),
        Ending::ContextFull(_) => "context".into(),
        Ending::ConversationLost(_) => "lost".into(),
        Ending::Error(_) => "error".into(),
        Ending::Success | Ending::Interrupted => "no failure".into(),
    }
}

/// The class of error with which a turn ends, if the agent opens its conversation and then sends
/// `messages`.
fn ends(kind: AgentKind, messages: &[Value]) -> String {
    let (_, stream) = STREAMS.iter().find(|(other, _)| *other == kind).unwrap();
    let mut driver = ProtocolDriver::new(kind);
    let opening = stream.lines().take(if kind == Claude { 1 } else { 2 });
    opening.for_each(|line| driver.receive(line));
    for message in messages {
        driver.receive(&message.to_string());
    }
    assert!(!driver.session.snapshot.model_answered, "{messages:?}");
    error_class(driver.ending())
}

fn acp_error(error: Value) -> String {
    ends(Acp, &[json!({"id": "session/prompt", "error": error})])
}

fn in_terminal(mut input: Value) -> Ending {
    input["hook_event_name"] = json!("StopFailure");
    match hooks::parse(&input) {
        Some(Event::Ended { ending, .. }) => ending,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_providers_words_mean_the_same_through_pi_its_terminal_and_acp() {
    let mut wrong = Vec::new();
    for section in ERROR_MESSAGES.split("\n\n") {
        let (expected_class, errors) = section.split_once(":\n").unwrap();
        for words in errors.lines() {
            let message =
                json!({"role": "assistant", "stopReason": "error", "errorMessage": words});
            let ended = json!({"type": "message_end", "message": message});
            let found = [
                error_class(&ending_of(words, None)),
                ends(Pi, &[ended, json!({"type": "agent_settled"})]),
                error_class(&in_terminal(json!({"error": words}))),
                acp_error(json!({"code": -32603, "message": format!("Internal error: {words}")})),
                acp_error(
                    json!({"code": -32603, "message": "Internal error", "data": {"details": words}}),
                ),
            ];
            if found != [expected_class; 5] {
                wrong.push(format!("{found:?}, not {expected_class}: {words}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn claudes_kind_of_error_decides_where_its_words_are_new() {
    for (kind, expected_class) in [
        ("server_error", "overloaded"),
        ("rate_limit", "overloaded"),
        ("cloud_credential_error", "login"),
        ("billing_error", "quota"),
        ("invalid_request", "error"),
    ] {
        let said = json!({"model": "<synthetic>", "content": [{"type": "text", "text": "Alas"}]});
        let headless = [
            json!({"type": "assistant", "error": kind, "message": said}),
            json!({"type": "result", "is_error": true, "result": "Alas", "terminal_reason": "api_error"}),
            json!({"type": "system", "subtype": "session_state_changed", "state": "idle"}),
        ];
        assert_eq!(ends(Claude, &headless), expected_class);
        let hook = json!({"error": kind, "last_assistant_message": "Alas"});
        assert_eq!(error_class(&in_terminal(hook)), expected_class);
        let error = json!({"code": -32603, "message": "Alas", "data": {"errorKind": kind}});
        assert_eq!(acp_error(error), expected_class);
    }
}

#[test]
fn codexs_kind_of_error_decides_where_its_words_are_new() {
    let with = |kind: &str, status: Value| json!({kind: {"httpStatusCode": status}});
    for (kind, expected_class) in [
        (json!("serverOverloaded"), "overloaded"),
        (json!("unauthorized"), "login"),
        (json!("projectSpendLimitExceeded"), "quota"),
        (json!("cyberPolicy"), "error"),
        (with("httpConnectionFailed", json!(502)), "overloaded"),
        (with("httpConnectionFailed", json!(404)), "error"),
        (
            with("responseStreamDisconnected", json!(null)),
            "unreachable",
        ),
    ] {
        let turn =
            json!({"status": "failed", "error": {"message": "Alas", "codexErrorInfo": kind}});
        let ended = json!({"method": "turn/completed", "params": {"threadId": "s1", "turn": turn}});
        assert_eq!(ends(Codex, &[ended]), expected_class, "{kind}");
    }
}

#[test]
fn an_acp_agent_may_give_a_status_as_its_code_or_an_error_as_a_message() {
    for (code, message, expected_class) in [
        (503, "Alas", "overloaded"),
        (500, "Alas", "error"),
        (-32603, "Internal error", "error"),
        (-32000, "Authentication required", "login"),
        (-32000, "Overloaded", "overloaded"),
    ] {
        let error = json!({"code": code, "message": message});
        assert_eq!(acp_error(error), expected_class, "{code} {message}");
    }
    let update = |update| json!({"method": "session/update", "params": {"update": update}});
    let status = json!({"codex": {"threadStatus": {"type": "systemError"}}});
    let words = json!({"text": "You’ve hit your usage limit."});
    let messages = [
        update(json!({"sessionUpdate": "session_info_update", "_meta": status})),
        update(json!({"sessionUpdate": "agent_message_chunk", "content": words})),
        json!({"id": "session/prompt", "result": {"stopReason": "end_turn"}}),
    ];
    assert_eq!(ends(Acp, &messages), "quota");
}

#[test]
fn a_reply_or_a_tool_call_is_an_answer_of_the_models() {
    for (kind, stream) in STREAMS {
        let mut driver = ProtocolDriver::new(kind);
        driver.receive(stream);
        assert!(driver.session.snapshot.model_answered, "{kind:?}");
    }
}

#[test]
fn only_a_conversation_that_is_not_there_is_lost_and_it_keeps_its_name() {
    let claude = |reason| json!({"type": "result", "is_error": true, "errors": ["Alas"], "startup_failure_reason": reason});
    let codex = |why| json!({"id": "thread/resume", "error": {"code": -32600, "message": why}});
    let pi = json!({"type": "response", "command": "get_state", "success": true, "data": {"sessionFile": "/new", "messageCount": 0}});
    let acp = |code, why| json!({"id": "session/load", "error": {"code": code, "message": why}});
    for (kind, message, expected_class) in [
        (Claude, claude("resume_target_not_found"), "lost"),
        (Claude, claude("session_held_by_background"), "error"),
        (Claude, claude("org_signin_ended"), "login"),
        (Codex, codex("no rollout found for thread id s1"), "lost"),
        (Codex, codex("rollout at /a/b.jsonl is empty"), "lost"),
        (Codex, codex("thread-store internal error: denied"), "error"),
        (Codex, codex("s1 already has an active writer"), "error"),
        (Pi, pi, "lost"),
        (Acp, acp(-32002, "Resource not found"), "lost"),
        (
            Acp,
            acp(-32603, "Invalid session identifier \"s1\"."),
            "lost",
        ),
        (Acp, acp(-32603, "database is locked"), "error"),
        (Acp, acp(-32603, "fetch failed"), "unreachable"),
    ] {
        let mut driver = ProtocolDriver::prompted(&assignment(kind, Some("s1")), "hello");
        driver.receive(&message.to_string());
        driver
            .agent
            .exited(&Exit::Status(1), "", &mut driver.session);
        assert_eq!(error_class(driver.ending()), expected_class, "{message}");
        assert_eq!(driver.session.snapshot.conversation.as_deref(), Some("s1"));
        assert!(driver.session.snapshot.spent);
    }
}
