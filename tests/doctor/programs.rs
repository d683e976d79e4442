//! `stib doctor` on the agents and `gh`.

use serde_json::json;

use crate::doctor::user::{DoctorUser, Report};
use crate::support::agents::real::RealAgent;
use crate::support::mocks::github::{GH_VERSIONS, MockGitHub};
use crate::support::mocks::model::{MockModel, tools};

fn install(user: &DoctorUser, name: &str, script: &str) {
    user.write(&format!("~/bin/{name}"), &format!("#!/bin/sh\n{script}"));
    user.run(&format!("chmod +x ~/bin/{name}"));
}

#[test]
fn an_agent_that_starts_only_in_the_shell_is_a_fault_until_its_variable_is_kept() {
    let user = DoctorUser::new();
    let script =
        r#"[ "$RUNTIME_TOKEN" ] || { printf '\033[31mno runtime' >&2; exit 9; }; echo 2.1.358"#;
    install(&user, "claude", script);
    let shell = user.with_prelude("export RUNTIME_TOKEN=of-the-shell");
    Report::of(&shell).has("fault agents", "9: no runtime", "stib env keep NAME");
    shell.run("stib env keep RUNTIME_TOKEN");
    Report::of(&shell).has("ok agents", "claude 2.1.358 at", "");
}

#[test]
fn releases_are_compared_by_their_numbers() {
    let user = DoctorUser::new();
    install(&user, "codex", "echo codex-cli 0.9.0-alpha");
    install(&user, "pi", "echo 1.100.0");
    user.report()
        .has("warning agents", "codex 0.9.0-alpha", "update codex")
        .has("warning agents", "pi 1.100.0", "update Stib");
}

#[test]
fn a_profile_with_a_flag_that_is_refused_is_a_fault() {
    let user = DoctorUser::new();
    let profile = "[profiles.old]\nagent = 'codex'\nargs = ['--full-auto']";
    user.write("~/.config/stib/config.toml", profile);
    (user.report()).has("fault agents", "profile old", "--sandbox workspace-write");
}

#[test]
fn each_damaged_part_of_a_setup_is_found_and_setup_repairs_it() {
    let user = DoctorUser::new();
    for name in ["claude", "codex", "pi"] {
        install(&user, name, "echo 1.0.0");
        let (message, fix) = (
            format!("{name} is not set up"),
            format!("stib setup {name}"),
        );
        user.report().has("warning agents", &message, &fix);
        user.run(&fix);
    }
    let hooks = ".claude/skills/stib/hooks/hooks.json";
    let rules = ".codex/rules/stib.rules";
    let extension = ".pi/agent/extensions/stib/extensions/session.ts";
    for (name, damage, file, status, message) in [
        ("claude", "rm", hooks, "fault", "lacks"),
        (
            "claude",
            "sed -i /StopFailure/d",
            hooks,
            "warning",
            "hooks.json",
        ),
        (
            "claude",
            "sed -i 's,\"/,\"/old/,'",
            hooks,
            "fault",
            "is gone",
        ),
        (
            "claude",
            "sed -i '/stib when card/d'",
            ".claude/settings.json",
            "warning",
            "settings.json",
        ),
        ("codex", "rm", rules, "fault", "lacks"),
        (
            "codex",
            "sed -i '/\"job\"/d'",
            rules,
            "warning",
            "stib.rules",
        ),
        (
            "codex",
            "sed -i 's,\"/,\"/old/,'",
            rules,
            "fault",
            "is gone",
        ),
        (
            "codex",
            "sed -i '/job start/d'",
            ".codex/AGENTS.md",
            "warning",
            "AGENTS.md",
        ),
        ("pi", "sed -i 1d", extension, "warning", "session.ts"),
    ] {
        let (is_set_up, fix) = (format!("{name} is set up"), format!("stib setup {name}"));
        user.report().has("ok agents", &is_set_up, "");
        user.run(&format!("{damage} ~/{file}"));
        (user.report()).has(&format!("{status} agents"), message, &fix);
        user.run(&fix);
    }
    user.run(r#"sed -i '1a "disableAllHooks": true,' ~/.claude/settings.json"#);
    (user.report()).has("fault agents", "hooks off", "disableAllHooks");
}

#[test]
#[ignore = "needs real agents; run tests/real-system.sh"]
fn each_real_agent_says_whether_it_is_logged_in() {
    let user = DoctorUser::new();
    let tools = tools().display().to_string();
    user.run(&format!(
        "for name in claude codex pi node; do ln -s {tools}/bin/$name ~/bin; done"
    ));
    user.report()
        .has("ok agents", "claude 2.", "")
        .has("ok agents", "codex 0.", "")
        .has("ok agents", "pi 1.", "")
        .has("warning credentials", "claude is not", "claude auth login")
        .has("warning credentials", "codex is not", "codex login")
        .has("warning credentials", "pi is not", "/login");

    let model = MockModel::start(&user, 0);
    RealAgent::Claude.set_up(&user, &model);
    RealAgent::Pi.set_up(&user, &model);
    user.run("echo dummy | PATH=~/bin codex login --with-api-key");
    user.report()
        .has("ok credentials", "claude has", "")
        .has("ok credentials", "codex has", "")
        .has("ok credentials", "pi has", "")
        .does_not_mention("dummy");
    assert!(model.requests().is_empty());
}

#[test]
#[ignore = "needs real gh; run tests/real-system.sh"]
fn each_way_in_which_gh_can_fail_has_its_own_fix() {
    for version in GH_VERSIONS {
        let user = DoctorUser::new();
        user.run(&format!("ln -s {} ~/bin/gh", version.program().display()));
        user.write_env_file("GH_TELEMETRY=false");
        Report::of(&user.with_prelude("export GH_TOKEN=only-in-the-shell")).has(
            "warning gh",
            "not logged in",
            "gh auth login",
        );

        let github = MockGitHub::serve(&json!({
            "rate_limit": {"remaining": 0, "reset": 10},
            "faults": [
                {"kind": "error", "status": 401, "from": 20, "until": 30},
                {"kind": "html", "status": 502, "from": 30},
            ],
        }));
        github.log_in(&user.0.home.join(".config/gh"));
        for (second, which, message, fix) in [
            (
                0.0,
                "warning gh",
                "rate limit on github.com is spent",
                "Wait",
            ),
            (15.0, "ok gh", "with 5000 requests left", ""),
            (25.0, "fault gh", "refuses gh's token", "gh auth login"),
            (35.0, "fault gh", "status 502", "Check the network"),
        ] {
            github.set_clock(second);
            user.report().has(which, message, fix);
        }
        assert_eq!(github.quota_used(), 0);
        drop(github);
        user.report().has("fault gh", "", "Check the network");
    }
}
