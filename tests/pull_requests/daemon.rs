//! What the daemon and the command refuse, which takes no GitHub.

use serde_json::{Value, json};

use crate::cli::socket::call;
use crate::support::shell::assert_has;
use crate::support::standalone::Standalone;

/// A daemon with card 1. Its poller never runs `gh`, since it cannot read its settings.
fn daemon() -> Standalone {
    let stib = Standalone::new();
    stib.write("~/.config/stib/pr.toml", "unknown = 1");
    stib
}

fn url(number: u32) -> String {
    format!("https://github.com/acme/widgets/pull/{number}")
}

/// The reply, or the refusal, for a wait on card 1.
fn arm(stib: &Standalone, options: Value) -> Value {
    let wait = json!({"kind": "pr", "options": options});
    call(stib, "ArmWait", json!({"card": "1", "wait": wait}))["parameters"].clone()
}

#[test]
fn a_card_has_three_watches_and_the_same_one_only_once() {
    let stib = daemon();
    stib.idle_card();
    let first = arm(&stib, json!({"url": url(7), "trust": ["b", "a"]}));
    assert_has(
        first["wait"]["failing"]["trouble"].as_str().unwrap(),
        "pr.toml",
    );
    let respelt = json!({"url": " https://x:secret@GitHub.com/Acme/widgets/pull/7/files", "trust": ["@A", "B", "a"], "tail": 15});
    assert_eq!(arm(&stib, respelt)["existing"], true);
    assert_eq!(
        arm(&stib, json!({"url": url(7), "until": "ready"}))["sameAs"],
        1
    );
    assert_eq!(
        arm(
            &stib,
            json!({"url": "https://x:secret@github.com/acme/widgets/pull/8"})
        )["sameAs"],
        Value::Null
    );
    assert_eq!(stib.stib("waits show 3")["options"]["url"], url(8));
    assert_eq!(
        arm(&stib, json!({"url": url(9)}))["code"],
        "WAIT_LIMIT_REACHED"
    );
    assert_eq!(stib.stib("cancel 1")["cancelled"][0]["kind"], "pr");
    assert_eq!(arm(&stib, json!({"url": url(9)}))["armed"], true);
}

#[test]
fn bad_options_are_refused() {
    let stib = daemon();
    stib.idle_card();
    for options in [
        json!({}),
        json!({"url": "7"}),
        json!({"url": url(7), "trust": ["a b"]}),
        json!({"url": url(7), "until": "green"}),
    ] {
        assert_eq!(
            arm(&stib, options.clone())["code"],
            "WAIT_INVALID",
            "{options}"
        );
    }
    let forged = json!({"kind": "file", "options": {"path": "x"}, "checkpoint": {}});
    let refusal = call(&stib, "ArmWait", json!({"card": "1", "wait": forged}));
    assert_eq!(refusal["parameters"]["code"], "WAIT_INVALID");
    for usage in [
        "--trust 'a b'",
        "--until green",
        "--tail many",
        "7 --expires 1h",
        "''",
    ] {
        assert_eq!(
            stib.try_run(&format!("stib pr watch {usage}")).code,
            2,
            "{usage}"
        );
    }
}

#[test]
fn an_agent_cannot_say_whom_to_trust() {
    let stib = daemon();
    let card = stib.start("echo $STIB_NONCE >~/nonce; await never");
    let wait = json!({"kind": "pr", "options": {"url": url(7), "trust": ["zoe"]}});
    let refusal = call(
        &stib,
        "ArmWait",
        json!({"nonce": stib.until("grep . ~/nonce"), "wait": wait}),
    );
    assert_has(
        refusal["parameters"]["message"].as_str().unwrap(),
        "only a person can",
    );
    assert_eq!(stib.card(card)["waits"], 0);

    let command = "pr watch 7 --repo acme/widgets --trust zoe";
    assert_has(
        &stib.as_agent(
            stib.idle_card(),
            &format!("env -i $(command -v stib) {command}"),
        ),
        "only a person can",
    );
    assert_has(
        &stib.try_run(&format!("CLAUDECODE=1 stib {command}")).err,
        "only a person can",
    );
}
