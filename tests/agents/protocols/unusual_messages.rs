//! Messages that the tested programs never send, but another release or another ACP agent may.

use serde_json::{Value, json};
use stib::agents::{Action, briefing};
use stib::model::agent::AgentKind::{Acp, Claude, Codex, Pi};
use stib::model::agent::{Answer, EntryKind};
use stib::model::wait::exit::Exit;

use crate::support::agents::protocol::{ProtocolDriver, STREAMS, assignment};
use crate::support::shell::assert_has;

const LOADS: &str = r#"{"id":"initialize","result":{"protocolVersion":1,"agentCapabilities":{"loadSession":true,"sessionCapabilities":{"list":{}}}}}"#;

fn last_written(driver: &ProtocolDriver) -> Value {
    driver.written().pop().unwrap()
}

#[test]
fn an_agent_too_old_or_too_new_is_named_as_such() {
    for (kind, line, tested) in [
        (Claude, r#"{"type":"system","subtype":"init"}"#, "2.1.358"),
        (
            Codex,
            r#"{"id":"initialize","error":{"code":-32600,"message":"Invalid request: unknown variant"}}"#,
            "0.177.3",
        ),
        (
            Pi,
            r#"{"type":"response","command":"prompt","success":true}"#,
            "1.10.0",
        ),
        (
            Acp,
            r#"{"id":"initialize","result":{"protocolVersion":2}}"#,
            "version 1",
        ),
    ] {
        let mut driver = ProtocolDriver::new(kind);
        driver.receive(line);
        assert_has(driver.error(), "too old or too new");
        assert_has(driver.error(), tested);
    }
    let mut driver = ProtocolDriver::new(Codex);
    let usage =
        "error: unrecognized subcommand 'app-server'\n\nFor more information, try '--help'.";
    driver
        .agent
        .exited(&Exit::Status(2), usage, &mut driver.session);
    assert_has(driver.error(), "too old or too new");
    assert_has(driver.error(), "'app-server'");
}

#[test]
fn an_unknown_request_is_refused_so_that_the_agent_goes_on() {
    for kind in [Codex, Acp] {
        let mut driver = ProtocolDriver::new(kind);
        driver.receive(r#"{"id":4,"method":"novelty"}"#);
        let response = last_written(&driver);
        assert_eq!([&response["id"], &response["error"]["code"]], [4, -32601]);
    }
}

#[test]
fn delegation_is_taught_and_allowed_only_to_a_card_that_was_given_it() {
    let mut lead = assignment(Claude, None);
    for can_delegate in [false, true] {
        lead.setup.can_delegate = can_delegate;
        let arguments = ProtocolDriver::prompted(&lead, "hello")
            .arguments()
            .join(" ");
        assert_has(&arguments, "stib when card REF");
        assert_eq!(arguments.contains("--worktree"), can_delegate);
        assert_eq!(arguments.contains("Bash(stib run:*)"), can_delegate);
    }
}

#[test]
fn a_loaded_sessions_history_is_not_transcribed_again() {
    let mut driver = ProtocolDriver::prompted(
        &assignment(Acp, Some("s1")),
        "mail me@example.org, not @file",
    );
    driver.receive(LOADS);
    assert_eq!(last_written(&driver)["method"], "session/load");
    driver.receive(r#"{"method":"session/update","params":{"update":{"sessionUpdate":"agent_message_chunk","content":{"text":"old"}}}}"#);
    driver.receive(r#"{"id":"session/load","result":null}"#);
    let sent = json!([{"type": "text", "text": "mail me@example.org, not \\@file"}]);
    assert_eq!(last_written(&driver)["params"]["prompt"], sent);
    driver.receive(r#"{"id":"session/prompt","result":{"stopReason":"refusal"}}"#);
    assert_has(driver.error(), "refusal");
    let is_reply = |action| matches!(action, &Action::Transcribe(EntryKind::Reply, _));
    assert!(!driver.session.actions.iter().any(is_reply));
}

#[test]
fn a_session_that_exists_but_does_not_load_is_not_given_up_for_a_new_one() {
    let mut driver = ProtocolDriver::prompted(&assignment(Acp, Some("s1")), "hello");
    driver.receive(LOADS);
    driver
        .receive(r#"{"id":"session/load","error":{"code":-32603,"message":"database is locked"}}"#);
    driver.receive(r#"{"id":"session/list","result":{"sessions":[{"sessionId":"s1"}]}}"#);
    assert_has(driver.error(), "database is locked");
    assert_eq!(driver.session.snapshot.conversation.as_deref(), Some("s1"));
}

#[test]
fn only_a_plain_call_of_a_harmless_verb_is_approved_unasked() {
    let codex = |params| json!({"id": 0, "method": "item/commandExecution/requestApproval", "params": params});
    let acp = |call| json!({"id": 0, "method": "session/request_permission", "params": {"toolCall": call}});
    let (plain, input) = (
        "/bin/sh -c 'stib status'",
        json!({"command": "stib status"}),
    );
    for (kind, request, is_asked) in [
        (Codex, codex(json!({"command": plain})), false),
        (
            Codex,
            codex(json!({"command": "/app/sh -c 'stib status'"})),
            true,
        ),
        (
            Codex,
            codex(json!({"command": "/bin/rm -c 'stib status'"})),
            true,
        ),
        (
            Codex,
            codex(json!({"command": plain, "kind": "writeStdin"})),
            true,
        ),
        (
            Codex,
            codex(json!({"command": plain, "additionalPermissions": {}})),
            true,
        ),
        (
            Codex,
            codex(json!({"command": plain, "networkApprovalContext": {}})),
            true,
        ),
        (
            Acp,
            acp(json!({"kind": "execute", "rawInput": input})),
            false,
        ),
        (Acp, acp(json!({"kind": "other", "rawInput": input})), true),
        (
            Acp,
            acp(json!({"kind": "execute", "title": "stib status"})),
            true,
        ),
        (
            Acp,
            acp(json!({"kind": "execute", "rawInput": {"command": "stib status", "env": {}}})),
            true,
        ),
    ] {
        let mut driver = ProtocolDriver::new(kind);
        driver.receive(&request.to_string());
        assert_eq!(
            driver.session.snapshot.request.is_some(),
            is_asked,
            "{request}"
        );
        assert_eq!(last_written(&driver)["id"] != 0, is_asked, "{request}");
    }
}

#[test]
fn an_answer_to_an_earlier_process_allows_nothing() {
    let asked = || {
        let mut driver = ProtocolDriver::new(Codex);
        driver.receive(
            STREAMS[1]
                .1
                .lines()
                .find(|line| line.contains("requestApproval"))
                .unwrap(),
        );
        driver
    };
    let (earlier, mut later) = (asked().session.snapshot.request.unwrap(), asked());
    later
        .agent
        .answer(&earlier.id, Answer::Allow, &mut later.session);
    assert!(later.session.snapshot.request.is_some());
}

#[test]
fn an_agent_that_never_opens_its_conversation_fails_and_one_that_works_long_does_not() {
    for (kind, stream) in STREAMS {
        let (mut silent, mut working) = (ProtocolDriver::new(kind), ProtocolDriver::new(kind));
        let is_timer = |action| matches!(action, &Action::SetTimer(_));
        assert!(silent.session.actions.iter().any(is_timer), "{kind:?}");
        silent.agent.timer_expired(&mut silent.session);
        assert_has(silent.error(), "has not opened the conversation");

        stream
            .lines()
            .take(3)
            .for_each(|line| working.receive(line));
        working.agent.timer_expired(&mut working.session);
        assert!(working.session.snapshot.ended.is_empty(), "{kind:?}");
    }
}

#[test]
fn the_briefing_is_short_and_warns_only_stibs_own_agents_of_their_processes() {
    let mut lead = assignment(Claude, None);
    lead.setup.can_delegate = true;
    let told = briefing::briefing(&lead);
    assert!(told.split_whitespace().count() < 300);
    assert_has(&told, "end with your turn");
    assert!(!briefing::for_terminal().contains("end with your turn"));
}
