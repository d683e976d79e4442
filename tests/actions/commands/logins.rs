//! A `gh` that is not the plain one: behind a wrapper that prints, or with a keyring that is locked.

use serde_json::{Value, json};

use crate::desk::{Desk, usual_scenario};
use crate::github::{BOTH, ENTERPRISE, GitHub, with};
use crate::shell::assert_has;
use crate::simulation::head;
use crate::standalone::programs;

/// Each with `GH` for the real program.
const WRAPPERS: [&str; 4] = [
    r#"printf 'mise: gh is ready\n\nHTTP/2 is on\r\n\r\n\033[0m'; exec GH "$@""#,
    r#"seq 9000 >&2; exec GH "$@""#,
    r#"echo Welcome; GH "$@" 2>&1"#,
    r#"echo Welcome; GH "$@"; echo decade"#,
];

/// The doctor's finding on gh, as its status and its words.
fn gh_check(desk: &Desk) -> String {
    // The doctor would start each agent that is on the PATH.
    let script = format!(
        "PATH=~/bin:{}:/usr/bin:/bin stib --json doctor",
        programs().display()
    );
    let printed: Value = serde_json::from_str(&desk.try_run(&script).out).unwrap();
    let checks = printed["data"]["checks"].as_array().unwrap();
    let check = checks.iter().find(|check| check["name"] == "gh").unwrap();
    format!("{} {}", check["status"].as_str().unwrap(), check["message"])
}

#[test]
#[ignore = "needs real gh; run tests/real-system.sh"]
fn what_a_wrapper_prints_changes_no_answer_and_no_log() {
    for version in BOTH {
        let desk = Desk::new(version, &usual_scenario());
        desk.github.set_clock(60.0);
        for wrapper in WRAPPERS {
            let script = wrapper.replace("GH", version.program().to_str().unwrap());
            desk.run("rm ~/bin/gh");
            desk.write("~/bin/gh", &format!("#!/bin/sh\n{script}\n"));
            desk.run("chmod +x ~/bin/gh");

            let ran = desk.try_run(&format!(
                "stib --json actions watch --commit {}",
                &head()[..7]
            ));
            let printed: Value = serde_json::from_str(&ran.out).unwrap();
            let log = &printed["data"]["details"]["failedLogs"][0];
            assert_eq!(
                (ran.code, &log["available"]),
                (5, &json!(true)),
                "{wrapper}: {ran:?}"
            );
            assert_has(log["excerpt"].as_str().unwrap(), "gear 30 slipped");
            assert_has(
                &desk.run(&format!("head -n 1 {}", log["path"])),
                "Current runner version",
            );

            assert_has(&gh_check(&desk), "ok \"logged in to github.com");
            let on =
                |host| format!("actions watch --run https://{host}/acme/widgets/actions/runs/7");
            desk.refused(&on("other.example"), "GH_HOST_UNKNOWN");
            desk.refused(&on(ENTERPRISE), "ACTIONS_TARGET_NOT_FOUND");
            let logged_out = desk.after("export GH_CONFIG_DIR=~/empty");
            logged_out.refused("actions watch", "GH_NOT_LOGGED_IN");
        }
    }
}

#[test]
#[ignore = "needs real gh; run tests/real-system.sh"]
fn a_gh_that_asks_with_no_token_is_not_logged_in() {
    for version in BOTH {
        for anonymous in [
            json!("public"),
            json!("private"),
            json!("unmetered"),
            Value::Null,
        ] {
            let desk = Desk::new(version, &with(usual_scenario(), "anonymous", anonymous));
            GitHub::lock_keyring(&desk.daemon.home.join(".config/gh"));
            assert_has(
                &desk.refused("actions watch", "GH_NOT_LOGGED_IN"),
                "keyring",
            );
            assert_has(
                &gh_check(&desk),
                "fault \"gh is not logged in to github.com",
            );
            let requests = desk.github.requests();
            assert!(
                !requests.is_empty()
                    && requests
                        .iter()
                        .all(|request| request["authorized"] == false)
            );
        }
    }
}
