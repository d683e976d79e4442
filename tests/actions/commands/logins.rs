//! Watches with an unusual `gh`: one behind a wrapper that prints, or one whose keyring is locked.

use serde_json::{Value, json};

use crate::actions::user::{GitHubUser, usual_scenario};
use crate::actions::virtual_time::head;
use crate::support::mocks::github::{ENTERPRISE_HOST, GH_VERSIONS, MockGitHub, with};
use crate::support::shell::assert_has;
use crate::support::standalone::programs;

/// Wrapper scripts for `gh`. `GH` stands for the real program.
const WRAPPERS: [&str; 4] = [
    r#"printf 'mise: gh is ready\n\nHTTP/2 is on\r\n\r\n\033[0m'; exec GH "$@""#,
    r#"seq 9000 >&2; exec GH "$@""#,
    r#"echo Welcome; GH "$@" 2>&1"#,
    r#"echo Welcome; GH "$@"; echo decade"#,
];

/// The status and message of `stib doctor`'s check of `gh`.
fn gh_check(user: &GitHubUser) -> String {
    // The doctor starts each agent on the PATH, so this PATH has none.
    let script = format!(
        "PATH=~/bin:{}:/usr/bin:/bin stib --json doctor",
        programs().display()
    );
    let printed: Value = serde_json::from_str(&user.try_run(&script).out).unwrap();
    let checks = printed["data"]["checks"].as_array().unwrap();
    let check = checks.iter().find(|check| check["name"] == "gh").unwrap();
    format!("{} {}", check["status"].as_str().unwrap(), check["message"])
}

#[test]
#[ignore = "needs real gh; run tests/real-system.sh"]
fn what_a_wrapper_prints_changes_no_answer_and_no_log() {
    for version in GH_VERSIONS {
        let user = GitHubUser::new(version, &usual_scenario());
        user.github.set_clock(60.0);
        for wrapper in WRAPPERS {
            let script = wrapper.replace("GH", version.program().to_str().unwrap());
            user.run("rm ~/bin/gh");
            user.write("~/bin/gh", &format!("#!/bin/sh\n{script}\n"));
            user.run("chmod +x ~/bin/gh");

            let ran = user.try_run(&format!(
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
                &user.run(&format!("head -n 1 {}", log["path"])),
                "Current runner version",
            );

            assert_has(&gh_check(&user), "ok \"logged in to github.com");
            let on =
                |host| format!("actions watch --run https://{host}/acme/widgets/actions/runs/7");
            user.refused(&on("other.example"), "GH_HOST_UNKNOWN");
            user.refused(&on(ENTERPRISE_HOST), "ACTIONS_TARGET_NOT_FOUND");
            let logged_out = user.with_prelude("export GH_CONFIG_DIR=~/empty");
            logged_out.refused("actions watch", "GH_NOT_LOGGED_IN");
        }
    }
}

#[test]
#[ignore = "needs real gh; run tests/real-system.sh"]
fn a_gh_that_asks_with_no_token_is_not_logged_in() {
    for version in GH_VERSIONS {
        for anonymous in [
            json!("public"),
            json!("private"),
            json!("unmetered"),
            Value::Null,
        ] {
            let user = GitHubUser::new(version, &with(usual_scenario(), "anonymous", anonymous));
            MockGitHub::lock_keyring(&user.daemon.home.join(".config/gh"));
            assert_has(
                &user.refused("actions watch", "GH_NOT_LOGGED_IN"),
                "keyring",
            );
            assert_has(
                &gh_check(&user),
                "fault \"gh is not logged in to github.com",
            );
            let requests = user.github.requests();
            assert!(
                !requests.is_empty()
                    && requests
                        .iter()
                        .all(|request| request["authorized"] == false)
            );
        }
    }
}
