//! Waits over Varlink and MCP.

use serde_json::{Value, json};

use super::{each, final_notices};
use crate::cli::socket::call;
use crate::sessions::mcp::ask;
use crate::support::shell::assert_has;
use crate::support::standalone::Standalone;

fn arm(stib: &Standalone, kind: &str, options: Value) -> Value {
    let wait = json!({"kind": kind, "options": options});
    call(stib, "ArmWait", json!({"card": "1", "wait": wait}))["parameters"].clone()
}

#[test]
fn one_varlink_call_arms_any_kind_once() {
    let stib = Standalone::new();
    let (card, _target) = (stib.idle_card(), stib.start("await never"));
    for (kind, options) in [
        (
            "monitor",
            json!({"command": "true", "intervalMs": 60_000, "allowUnsandboxed": true}),
        ),
        ("card", json!({"target": "APP-2", "until": "done"})),
        ("time", json!({"cron": "@daily"})),
        ("file", json!({"path": "out"})),
    ] {
        let [first, again] = [(); 2].map(|()| arm(&stib, kind, options.clone()));
        assert!(
            first["armed"] == true && first["existing"] == false && first["wait"]["kind"] == kind,
            "{first}"
        );
        assert!(
            again["existing"] == true && again["wait"]["id"] == first["wait"]["id"],
            "{again}"
        );
    }
    assert_eq!(
        arm(&stib, "file", json!({"path": "out", "gone": true}))["armed"],
        false
    );
    let listed = call(&stib, "GetWaits", json!({}))["parameters"].clone();
    assert_eq!(each(&listed["waits"], "id"), json!([1, 2, 3, 4]));

    let cancelled = call(&stib, "CancelWaits", json!({"ids": [1, 2, 3]}));
    assert_eq!(
        each(&cancelled["parameters"]["cancelled"], "id"),
        json!([1, 2, 3])
    );
    // A relative path starts from the card's directory.
    stib.run("touch out");
    assert_eq!(final_notices(&stib, card).len(), 1);
}

#[test]
fn an_unknown_kind_and_options_that_do_not_suit_are_refused() {
    let stib = Standalone::new();
    stib.idle_card();
    for (kind, options, words) in [
        ("weather", json!({}), "no kind of wait called \"weather\""),
        (
            "file",
            json!({"path": "x", "command": "id"}),
            "unknown field `command`",
        ),
        (
            "file",
            json!({"path": "x", "gone": true, "changed": true}),
            "at most one",
        ),
        ("time", json!({}), "either a time or --cron"),
        ("time", json!(5), "do not suit a time wait"),
    ] {
        let refusal = arm(&stib, kind, options);
        assert_eq!(refusal["code"], "WAIT_INVALID");
        assert_has(refusal["message"].as_str().unwrap(), words);
    }
    assert_eq!(stib.stib("waits"), json!([]));
}

#[test]
fn an_agent_arms_lists_and_cancels_over_mcp() {
    let stib = Standalone::new();
    let card = stib.start("echo $STIB_NONCE >~/nonce; await go");
    let agent = stib.with_prelude(&format!(
        "export STIB_CARD={card} STIB_NONCE={}",
        stib.until("grep . ~/nonce")
    ));
    let calls = [
        (
            "when_file",
            json!({"path": "-out", "changed": true, "description": "the build"}),
            "Armed wait 1: Stib wakes you",
        ),
        (
            "when_time",
            json!({"time": "tomorrow 9:00", "expires": "3d"}),
            "End your turn now.",
        ),
        (
            "when_time",
            json!({"cron": "0 9 * * mon-fri"}),
            "Armed wait 3",
        ),
        ("waits", json!({}), "the build"),
        ("waits_show", json!({"id": 1}), "/app/-out changes"),
        (
            "cancel",
            json!({"id": "2, 3"}),
            "cancelled wait 2\ncancelled wait 3",
        ),
    ];
    let requests = calls
        .clone()
        .map(|(name, arguments, _)| ("tools/call", json!({"name": name, "arguments": arguments})));
    for (result, (.., words)) in ask(&agent, &requests).iter().zip(calls) {
        assert_has(result["content"][0]["text"].as_str().unwrap(), words);
        assert_eq!(result["isError"], false);
    }
    stib.run("touch ~/go ./-out");
    assert_has(&final_notices(&stib, card).concat(), "-out was created");
}

#[test]
fn options_too_deep_to_read_back_are_refused() {
    let stib = Standalone::new();
    stib.idle_card();
    let input = (0..120).fold(json!(1), |inner, _| json!([inner]));
    assert_eq!(
        arm(
            &stib,
            "actions",
            json!({"targetKey": "key", "input": input})
        )["code"],
        "WAIT_INVALID"
    );
    assert_eq!(stib.stib("status")["setAside"], json!([]));
}
