//! Each refusal of `monitor add` has its error code, says what to do, and changes nothing.

use serde_json::json;

use crate::support::shell::{Shell, assert_has};
use crate::support::standalone::Standalone;

#[track_caller]
pub fn assert_refused(stib: &Shell, card: i64, options: &str, code: &str, advice: &str) {
    let before = stib.card(card);
    let message = stib.refused(
        &format!("monitor add --card {card} --cmd 'touch ~/ran' {options}"),
        code,
    );
    assert_has(&message, advice);
    assert_eq!(stib.card(card), before);
    stib.run("test ! -e ~/ran");
}

#[test]
fn bad_options_are_refused() {
    let stib = Standalone::with("monitors.min_interval = '10s'");
    let card = stib.idle_card();
    assert_refused(
        &stib,
        card,
        "--interval 1m",
        "MONITOR_UNSANDBOXED_ACK_REQUIRED",
        "add --allow-unsandboxed",
    );
    let long = format!("--interval 1m --description {}", "x".repeat(201));
    for (options, code, advice) in [
        (
            "--interval 9999ms",
            "MONITOR_INTERVAL_INVALID",
            "Try --interval 10s",
        ),
        (
            "--interval 24h1s",
            "MONITOR_INTERVAL_INVALID",
            "Try --interval 24h",
        ),
        (
            "--interval 1m --match '('",
            "MONITOR_MATCH_INVALID",
            "Correct it",
        ),
        (
            "--interval 1m --expires 0s",
            "INVALID_ARGUMENT",
            "Try --expires",
        ),
        (&long, "INPUT_TOO_LARGE", "Shorten it"),
    ] {
        assert_refused(
            &stib,
            card,
            &format!("--allow-unsandboxed {options}"),
            code,
            advice,
        );
    }
    for interval in ["10s", "24h"] {
        assert_eq!(
            stib.monitor(card, "true", &format!("--interval {interval}"))["armed"],
            true
        );
    }
    assert_has(&stib.refused("monitor list", "CARD_REQUIRED"), "--card");
    assert_has(
        &stib.refused("monitor remove 99", "MONITOR_NOT_FOUND"),
        "stib monitor list",
    );
}

#[test]
fn a_ninth_monitor_is_refused() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    (0..8).for_each(|_| drop(stib.monitor(card, "true", "")));
    assert_refused(
        &stib,
        card,
        "--interval 1m --allow-unsandboxed",
        "MONITOR_LIMIT_REACHED",
        "stib monitor remove",
    );
}

#[test]
fn a_directory_outside_the_card_is_refused_however_it_is_reached() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    stib.run("mkdir ~/app-evil ~/other sub; ln -s ~/other link; ln -s ~/app/sub ~/way-in");
    for outside in ["..", "sub/../../other", "link", "../app-evil"] {
        let there = stib.with_prelude(&format!("cd {outside}"));
        assert_refused(
            &there,
            card,
            "--interval 1m --allow-unsandboxed",
            "MONITOR_CWD_OUTSIDE_CARD",
            "Run this from inside",
        );
    }
    assert_eq!(
        stib.with_prelude("cd ~/way-in").monitor(card, "true", "")["armed"],
        true
    );
}

#[test]
fn a_client_that_does_not_resolve_its_path_is_refused_too() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    stib.run("ln -s ~ link");
    for directory in ["app/link", "app/.."] {
        let directory = stib.home.join(directory);
        let monitor = json!({"command": "touch ~/ran", "intervalMs": 60000, "directory": directory, "allowUnsandboxed": true});
        let reply = crate::cli::socket::call(
            &stib,
            "AddMonitor",
            json!({"card": card.to_string(), "monitor": monitor}),
        );
        assert_eq!(reply["parameters"]["code"], "MONITOR_CWD_OUTSIDE_CARD");
    }
    assert_eq!(
        (&stib.card(card)["done"], stib.home.join("ran").exists()),
        (&json!(true), false)
    );
}

#[test]
fn a_link_that_is_put_in_the_way_later_fails_the_run() {
    let mut stib = Standalone::new();
    let card = stib.idle_card();
    stib.with_prelude("mkdir sub; cd sub")
        .monitor(card, "touch ran", "");
    stib.run("rm -r sub; ln -s ~ sub");
    stib.crash_and_restart();
    assert_has(&stib.await_follow_ups(card, 1)[0], "leads outside the card");
    assert!(!stib.home.join("ran").exists());
}

#[test]
fn a_card_started_in_a_linked_worktree_may_use_it_and_the_repository() {
    let stib = Standalone::new();
    stib.run("git init -q; git -c user.name=t -c user.email=t@localhost commit -q --allow-empty -m start; mkdir sub");
    stib.run("git worktree add -q ~/tree");
    let (in_tree, in_main) = (
        stib.with_prelude("cd ~/tree").idle_card(),
        stib.with_prelude("cd sub").idle_card(),
    );
    assert_eq!(
        [&stib.card(in_tree)["ref"], &stib.card(in_main)["ref"]],
        ["APP-1", "APP-2"]
    );
    stib.with_prelude("cd ~/tree").monitor(in_tree, "true", "");
    stib.monitor(in_tree, "true", "");
    assert_refused(
        &stib.with_prelude("cd ~/tree"),
        in_main,
        "--interval 1m --allow-unsandboxed",
        "MONITOR_CWD_OUTSIDE_CARD",
        "app",
    );
}
