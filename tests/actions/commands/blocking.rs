//! `stib actions watch` with no card: its refusals, its output and its end.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::actions::user::{GitHubUser, usual_scenario};
use crate::support::mocks::github::{ENTERPRISE_HOST, GH_VERSIONS, GhVersion, SHA, run};
use crate::support::shell::assert_has;
use crate::support::standalone::{Standalone, programs};

#[test]
fn a_missing_gh_is_reported_plainly() {
    let stib = Standalone::new();
    let without_gh = stib.with_prelude(&format!("PATH={}", programs().display()));
    assert_has(
        &without_gh.refused(
            "actions watch --repo acme/widgets --run 1",
            "GH_NOT_INSTALLED",
        ),
        "gh, is not on PATH",
    );
}

#[test]
fn wrong_usage_and_wrong_settings_are_named() {
    let stib = Standalone::new();
    for (arguments, cause) in [
        ("watch --branch main --run 1", "cannot be used with"),
        ("watch --run 1 --workflow CI", "cannot be used with"),
        ("watch --tail many", "whole number"),
        ("watch --branch ' '", "it is empty"),
        ("stop", "<ID>"),
    ] {
        let ran = stib.try_run(&format!("stib actions {arguments}"));
        assert_eq!(ran.code, 2, "{ran:?}");
        assert_has(&ran.err, cause);
    }
    stib.write(
        "~/.config/stib/actions.toml",
        "\u{feff}\r\nfast_interval = '0s'\r\n",
    );
    let message = stib.refused("actions watch", "CONFIG_INVALID");
    assert_has(&message, "line 2");
    assert_has(&message, "at least 1ms");
}

#[test]
#[ignore = "needs real gh; run tests/real-system.sh"]
fn each_odd_target_gets_its_result_or_its_cause_through_both_versions_of_gh() {
    let names = ["--help", "-X", "fix/#2-{repo}%41&é"];
    let refs: serde_json::Map<_, _> = names
        .iter()
        .map(|name| (format!("heads/{name}"), SHA.into()))
        .collect();
    let runs = [
        run(101, "CI", json!("success")),
        json!({"id": 102, "sha": crate::actions::virtual_time::head(), "state": "success"}),
    ];
    for version in GH_VERSIONS {
        let user = GitHubUser::new(version, &json!({"refs": refs, "runs": runs}));
        let watched = |arguments: &str| {
            user.stib(&format!("actions watch {arguments}"))["details"]["runs"][0]["id"].clone()
        };
        for name in names {
            assert_eq!(
                watched(&format!("--branch '{name}'")),
                101,
                "{version:?} {name}"
            );
        }
        user.run("git checkout --quiet --detach");
        assert_eq!(watched(""), 102);
        assert_eq!(
            watched(&format!(
                "--run ' https://{ENTERPRISE_HOST}/acme/widgets/actions/runs/101/job/5 '"
            )),
            101
        );
        assert_eq!(
            user.github.requests().last().unwrap()["host"],
            ENTERPRISE_HOST
        );

        let before = user.github.requests().len();
        let with_token = user.with_prelude("export GH_ENTERPRISE_TOKEN=dummy");
        with_token.refused(
            "actions watch --run https://other.example/acme/widgets/actions/runs/101",
            "GH_HOST_UNKNOWN",
        );
        user.refused("actions watch --run https://github.com/acme/widgets/actions/runs/101 --repo acme/other", "ACTIONS_REPO_CONFLICT");
        user.refused(
            "actions watch --run https://github.com/acme",
            "ACTIONS_TARGET_INVALID",
        );
        assert_eq!(user.github.requests().len(), before);
        assert_has(
            &user.refused("actions watch --branch mian", "ACTIONS_TARGET_NOT_FOUND"),
            "no branch \"mian\"",
        );

        user.run("git remote set-url origin https://forge.example/acme/widgets");
        user.refused("actions watch", "ACTIONS_NO_GITHUB_REMOTE");
        user.run("rm ~/.config/gh/hosts.yml");
        assert_has(
            &user.refused(
                "actions watch --repo acme/widgets --run 101",
                "GH_NOT_LOGGED_IN",
            ),
            "gh auth login",
        );
    }
}

#[test]
#[ignore = "needs real gh; run tests/real-system.sh"]
fn a_piped_watch_prints_a_line_for_each_change_and_needs_no_daemon() {
    let mut user = GitHubUser::usual();
    user.daemon.end_daemon(rustix::process::Signal::TERM);
    let mut watch = user
        .command("CLAUDECODE=1 stib actions watch --tail 2 >~/out 2>~/err")
        .spawn()
        .unwrap();
    user.until("grep 'CI / unit: running' ~/out");
    user.github.set_clock(20.0);
    user.until("grep 'CI / docs: passed' ~/out");
    user.github.set_clock(60.0);
    assert_eq!(watch.wait().unwrap().code(), Some(5));
    let out = user.run("cat ~/out");
    for once in [
        "CI / unit: running",
        "CI / lint: passed",
        "CI / unit: failed",
        "failure (1 job failed, 2 passed)",
        "gear 30 slipped",
    ] {
        assert_eq!(out.matches(once).count(), 1, "{once} in {out}");
    }
    assert!(!out.contains('\x1b') && !out.contains("gear 29"), "{out}");
    assert_has(&user.run("cat ~/err"), "stib setup claude");

    let ran = user.try_run("stib --json actions watch --wait --tail 999");
    let record = &serde_json::from_str::<Value>(&ran.out).unwrap()["data"];
    assert_eq!(
        (ran.code, &record["details"]["outcome"], &record["input"]),
        (5, &json!("failure"), &json!({"tail": 200}))
    );
    assert_has(
        record["artifactPath"].as_str().unwrap(),
        "/tmp/stib-actions-",
    );
}

#[test]
#[ignore = "needs real gh; run tests/real-system.sh"]
fn a_closed_pipe_ends_the_watch_with_no_success() {
    let user = GitHubUser::usual();
    let (_, closed) = std::io::pipe().unwrap();
    let mut watch = user.command("timeout 60 stib actions watch --wait");
    assert_eq!(watch.stdout(closed).status().unwrap().code(), Some(5));
    assert_eq!(user.watchers(), [""; 0]);
}

#[test]
#[ignore = "needs real gh; run tests/real-system.sh"]
fn ctrl_c_ends_a_gh_that_hangs() {
    let mut scenario = usual_scenario();
    scenario["faults"] = json!([{"kind": "stall", "path": "/jobs"}]);
    let user = GitHubUser::new(GhVersion::Old, &scenario);
    user.write("~/.config/stib/actions.toml", "request_timeout = '1h'");
    let watch = user
        .command("exec stib --json actions watch")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    user.await_stall();
    user.await_watcher(" gh api ");
    user.run(&format!("kill -INT {}", watch.id()));
    user.await_no_watchers();
    let output = watch.wait_with_output().unwrap();
    let printed: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        (output.status.code(), &printed["data"]["terminalState"]),
        (Some(5), &json!("cancelled"))
    );
}

#[test]
#[ignore = "needs real gh and tmux; run tests/real-system.sh"]
fn on_a_terminal_one_card_changes_in_place() {
    let user = GitHubUser::usual();
    let terminal = user.terminal("echo before; NO_COLOR=1 stib actions watch");
    terminal.await_text("3 jobs running");
    user.github.set_clock(20.0);
    terminal.await_text("✔ 2 passed (lint, docs)");
    user.github.set_clock(60.0);
    let screen = terminal.await_text("exit 5");
    assert!(
        screen.starts_with("before\n╭─ ⎇ acme/widgets main@"),
        "{screen}"
    );
    for once in [
        "╭",
        "╰─ failure (1 job failed, 2 passed)",
        "✖ unit",
        "gear 30 slipped",
    ] {
        assert_eq!(screen.matches(once).count(), 1, "{once} in {screen}");
    }
}

#[test]
#[ignore = "needs real gh and tmux; run tests/real-system.sh"]
fn the_spinner_causes_no_request_and_ctrl_c_ends_the_sleep() {
    let user = GitHubUser::usual();
    user.write("~/.config/stib/actions.toml", "fast_interval = '1h'");
    let terminal = user.terminal("trap : INT; stib actions watch");
    terminal.await_text("3 jobs running");
    let requests = user.github.requests().len();
    terminal.await_spinning("unit");
    terminal.press("C-c");
    let screen = terminal.await_text("exit 5");
    assert_has(&screen, "╰─ watch stopped");
    assert_eq!(
        (screen.matches('╭').count(), user.github.requests().len()),
        (1, requests)
    );
}

#[test]
#[ignore = "needs real gh and tmux; run tests/real-system.sh"]
fn typing_and_a_suspension_spoil_neither_the_card_nor_the_terminals_modes() {
    let user = GitHubUser::usual();
    // Unlike bash, dash does not restore the terminal's modes after a job, so the test sees what
    // Stib left.
    let terminal = user.terminal("PS1='ready> ' dash -i");
    let modes = || {
        user.run(&format!(
            "stty -g -F {}",
            terminal.tmux("display -p '#{pane_tty}'")
        ))
    };
    terminal.await_text("ready>");
    let usual = modes();
    terminal.enter("stib actions watch");
    terminal.await_text("3 jobs running");
    terminal.press("Enter Enter");
    terminal.await_spinning("unit");
    assert_eq!(terminal.screen().matches('╭').count(), 1);

    terminal.press("C-z");
    terminal.await_text("Stopped");
    assert_eq!(modes(), usual);
    terminal.enter("bg; echo kept$((1 + 1))");
    terminal.await_text("kept2");
    terminal.enter("fg; echo ended $?");
    terminal.until(|screen| screen.matches('╰').count() == 2);
    terminal.press("Enter");
    terminal.await_spinning("unit");
    terminal.press("C-c");
    let screen = terminal.await_text("ended 5");
    assert_has(&screen, "kept2");
    assert_eq!(
        (screen.matches('╭').count(), modes()),
        (2, usual),
        "{screen}"
    );
}

#[test]
#[ignore = "needs real gh and ssh; run tests/real-system.sh"]
fn a_remote_behind_an_ssh_alias_is_on_github() {
    let user = GitHubUser::usual();
    user.github.set_clock(100.0);
    user.run("git remote set-url origin work:acme/widgets");
    // ssh reads its configuration from the account's home, not from HOME, so a wrapper names the
    // file.
    user.write(
        "~/bin/ssh",
        "#!/bin/sh\nexec /usr/bin/ssh -F ~/ssh_config \"$@\"\n",
    );
    user.run("chmod +x ~/bin/ssh && touch ~/ssh_config");
    user.refused("actions watch --run 102", "ACTIONS_NO_GITHUB_REMOTE");
    user.write("~/ssh_config", "Host work\n  HostName github.com\n");
    assert_eq!(
        user.stib("actions watch --run 102")["details"]["outcome"],
        "success"
    );
}
