//! Opening an ACP agent's session when that takes several calls, such as a login. The real agents
//! in these tests need only one.

use serde_json::{Value, json};
use stib::model::agent::AgentKind::Acp;

use crate::agents::protocols::failed_turns::error_class;
use crate::support::agents::protocol::{ProtocolDriver, assignment};
use crate::support::shell::assert_has;

const NEEDS_LOGIN: &str =
    r#"{"id":"session/new","error":{"code":-32000,"message":"Authentication required"}}"#;
const LOGGED_IN: &str = r#"{"id":"authenticate","result":{}}"#;
const OPENED: &str = r#"{"id":"session/new","result":{"sessionId":"s1"}}"#;

fn offering(methods: &Value, variable: &str) -> ProtocolDriver {
    let mut driver = ProtocolDriver::new(Acp);
    driver
        .session
        .variables
        .insert(variable.into(), "set".into());
    let result = json!({"protocolVersion": 1, "authMethods": methods});
    driver.receive(&json!({"id": "initialize", "result": result}).to_string());
    driver
}

fn calls(driver: &ProtocolDriver) -> Vec<String> {
    let name = |call: Value| {
        let name = call["params"]["methodId"].as_str();
        name.or(call["method"].as_str()).unwrap().to_owned()
    };
    driver.written().into_iter().skip(1).map(name).collect()
}

#[test]
fn the_host_logs_in_only_when_asked_and_then_makes_the_call_again() {
    let methods = json!([{"id": "own_login"}]);
    for refused in [NEEDS_LOGIN, &NEEDS_LOGIN.replace("32000", "32603")] {
        let mut driver = offering(&methods, "");
        driver.receive(&[refused, LOGGED_IN, OPENED].join("\n"));
        assert_eq!(
            calls(&driver),
            ["session/new", "own_login", "session/new", "session/prompt"]
        );
    }

    let mut driver = offering(&methods, "");
    let refused = NEEDS_LOGIN.replace("session/new", "session/prompt");
    driver.receive(&[OPENED, &refused, LOGGED_IN].join("\n"));
    assert_eq!(
        calls(&driver),
        [
            "session/new",
            "session/prompt",
            "own_login",
            "session/prompt"
        ]
    );
    assert_eq!(driver.written()[2], driver.written()[4]);
    driver.receive(&refused);
    assert_eq!(error_class(driver.ending()), "login");
}

#[test]
fn only_login_methods_that_need_no_person_and_have_their_key_are_tried() {
    let methods = json!([
        {"id": "oauth-personal", "name": "Log in with Google"},
        {"id": "gemini-api-key", "name": "Gemini API key"},
        {"id": "other", "description": "Requires setting `OTHER_KEY`"},
        {"id": "listed", "type": "env_var", "vars": [{"name": "LISTED_KEY"}]},
        {"id": "vertex-ai", "name": "Vertex AI"},
        {"id": "paste-token", "type": "terminal"},
        {"id": "cached_token"},
    ]);
    for (variable, tried) in [
        ("HOME", &["cached_token"][..]),
        ("GEMINI_API_KEY", &["gemini-api-key", "cached_token"]),
        ("OTHER_KEY", &["other", "cached_token"]),
        ("LISTED_KEY", &["listed", "cached_token"]),
    ] {
        let mut driver = offering(&methods, variable);
        driver.receive(NEEDS_LOGIN);
        for method in tried {
            assert_eq!(calls(&driver).last().unwrap(), method);
            driver.receive(r#"{"id":"authenticate","error":{"code":-32603,"message":"no"}}"#);
        }
        assert_eq!(error_class(driver.ending()), "login");
        assert_has(&format!("{:?}", driver.ending()), "Log in with Google");
    }
}

#[test]
fn a_login_that_waits_for_a_person_ends_at_the_timer() {
    let mut driver = offering(&json!([{"id": "browser"}]), "");
    driver.receive(NEEDS_LOGIN);
    driver.agent.timer_expired(&mut driver.session);
    assert_eq!(error_class(driver.ending()), "login");
}

#[test]
fn a_session_is_lost_only_if_it_is_on_no_page_of_the_list() {
    for (last, expected_class) in [("s1", "error"), ("s3", "lost")] {
        let mut driver = ProtocolDriver::prompted(&assignment(Acp, Some("s1")), "hello");
        let can = json!({"loadSession": true, "sessionCapabilities": {"list": {}}});
        for message in [
            json!({"id": "initialize", "result": {"protocolVersion": 1, "agentCapabilities": can}}),
            json!({"id": "session/load", "error": {"code": -32603, "message": "Internal error"}}),
            json!({"id": "session/list", "result": {"sessions": [{"sessionId": "s2"}], "nextCursor": "2"}}),
        ] {
            driver.receive(&message.to_string());
        }
        assert_eq!(driver.written().pop().unwrap()["params"]["cursor"], "2");
        let page = json!({"id": "session/list", "result": {"sessions": [{"sessionId": last}]}});
        driver.receive(&page.to_string());
        assert_eq!(error_class(driver.ending()), expected_class);
    }
}

#[test]
fn an_agent_that_can_never_resume_is_told_the_task_with_no_pause() {
    let mut card = assignment(Acp, Some("s0"));
    card.recap = "The task: see @plan".into();
    let mut driver = ProtocolDriver::prompted(&card, "news");
    driver.receive(r#"{"id":"initialize","result":{"protocolVersion":1}}"#);
    driver.receive(OPENED);
    let blocks = &driver.written().pop().unwrap()["params"]["prompt"];
    assert_eq!(
        [&blocks[1]["text"], &blocks[2]["text"]],
        [r"The task: see \@plan", "news"]
    );
    assert!(driver.session.snapshot.ended.is_empty());
}

#[test]
fn a_message_before_a_failure_is_the_models_answer_unless_it_reports_that_failure() {
    for (said, is_answer) in [("I will begin", true), ("API Error: 529", false)] {
        let mut driver = offering(&json!([]), "");
        let update = json!({"sessionUpdate": "agent_message_chunk", "content": {"text": said}});
        driver.receive(OPENED);
        driver.receive(
            &json!({"method": "session/update", "params": {"update": update}}).to_string(),
        );
        driver.receive(
            r#"{"id":"session/prompt","error":{"message":"Internal error: API Error: 529"}}"#,
        );
        assert_eq!(driver.session.snapshot.model_answered, is_answer);
    }
}
