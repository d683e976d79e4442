//! `stib doctor` on the agents and `gh`.

use serde_json::json;

use crate::github::{BOTH, GitHub};
use crate::model::{Model, tools};
use crate::patient::{Patient, Report};
use crate::real_agents::RealAgent;

fn install(patient: &Patient, name: &str, script: &str) {
    patient.write(&format!("~/bin/{name}"), &format!("#!/bin/sh\n{script}"));
    patient.run(&format!("chmod +x ~/bin/{name}"));
}

#[test]
fn an_agent_that_starts_only_in_the_shell_is_a_fault_until_its_variable_is_kept() {
    let patient = Patient::new();
    let script =
        r#"[ "$RUNTIME_TOKEN" ] || { printf '\033[31mno runtime' >&2; exit 9; }; echo 2.1.358"#;
    install(&patient, "claude", script);
    let shell = patient.after("export RUNTIME_TOKEN=of-the-shell");
    Report::of(&shell).has("fault agents", "9: no runtime", "stib env keep NAME");
    shell.run("stib env keep RUNTIME_TOKEN");
    Report::of(&shell).has("ok agents", "claude 2.1.358 at", "");
}

#[test]
fn releases_are_compared_by_their_numbers() {
    let patient = Patient::new();
    install(&patient, "codex", "echo codex-cli 0.9.0-alpha");
    install(&patient, "pi", "echo 1.100.0");
    patient
        .report()
        .has("warning agents", "codex 0.9.0-alpha", "update codex")
        .has("warning agents", "pi 1.100.0", "update Stib");
}

#[test]
fn a_profile_with_a_flag_that_is_refused_is_a_fault() {
    let patient = Patient::new();
    let profile = "[profiles.old]\nagent = 'codex'\nargs = ['--full-auto']";
    patient.write("~/.config/stib/config.toml", profile);
    (patient.report()).has("fault agents", "profile old", "--sandbox workspace-write");
}

#[test]
fn whatever_undoes_a_part_of_a_setup_is_found_and_setup_mends_it() {
    let patient = Patient::new();
    for name in ["claude", "codex", "pi"] {
        install(&patient, name, "echo 1.0.0");
        let (message, fix) = (
            format!("{name} is not set up"),
            format!("stib setup {name}"),
        );
        patient.report().has("warning agents", &message, &fix);
        patient.run(&fix);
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
            "sed -i '/stib why/d'",
            ".claude/settings.json",
            "warning",
            "settings.json",
        ),
        ("codex", "rm", rules, "fault", "lacks"),
        (
            "codex",
            "sed -i 's,\"/,\"/old/,'",
            rules,
            "fault",
            "is gone",
        ),
        (
            "codex",
            "sed -i /watch-card/d",
            ".codex/AGENTS.md",
            "warning",
            "AGENTS.md",
        ),
        ("pi", "sed -i 1d", extension, "warning", "session.ts"),
    ] {
        let (is_set_up, fix) = (format!("{name} is set up"), format!("stib setup {name}"));
        patient.report().has("ok agents", &is_set_up, "");
        patient.run(&format!("{damage} ~/{file}"));
        (patient.report()).has(&format!("{status} agents"), message, &fix);
        patient.run(&fix);
    }
    patient.run(r#"sed -i '1a "disableAllHooks": true,' ~/.claude/settings.json"#);
    (patient.report()).has("fault agents", "hooks off", "disableAllHooks");
}

#[test]
#[ignore = "needs real agents; run tests/real-system.sh"]
fn each_real_agent_says_whether_it_is_logged_in() {
    let patient = Patient::new();
    let tools = tools().display().to_string();
    patient.run(&format!(
        "for name in claude codex pi node; do ln -s {tools}/bin/$name ~/bin; done"
    ));
    patient
        .report()
        .has("ok agents", "claude 2.", "")
        .has("ok agents", "codex 0.", "")
        .has("ok agents", "pi 1.", "")
        .has("warning credentials", "claude is not", "claude auth login")
        .has("warning credentials", "codex is not", "codex login")
        .has("warning credentials", "pi is not", "/login");

    let model = Model::start(&patient, 0);
    RealAgent::Claude.set_up(&patient, &model);
    RealAgent::Pi.set_up(&patient, &model);
    patient.run("echo dummy | PATH=~/bin codex login --with-api-key");
    patient
        .report()
        .has("ok credentials", "claude has", "")
        .has("ok credentials", "codex has", "")
        .has("ok credentials", "pi has", "")
        .keeps_quiet_about("dummy");
    assert!(model.requests().is_empty());
}

#[test]
#[ignore = "needs real gh; run tests/real-system.sh"]
fn each_way_in_which_gh_can_fail_has_its_own_fix() {
    for version in BOTH {
        let patient = Patient::new();
        patient.run(&format!("ln -s {} ~/bin/gh", version.program().display()));
        patient.keep("GH_TELEMETRY=false");
        Report::of(&patient.after("export GH_TOKEN=only-in-the-shell")).has(
            "warning gh",
            "not logged in",
            "gh auth login",
        );

        let github = GitHub::serve(&json!({
            "rate_limit": {"remaining": 0, "reset": 10},
            "faults": [
                {"kind": "error", "status": 401, "from": 20, "until": 30},
                {"kind": "html", "status": 502, "from": 30},
            ],
        }));
        github.log_in(&patient.0.home.join(".config/gh"));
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
            patient.report().has(which, message, fix);
        }
        assert_eq!(github.counted(), 0);
        drop(github);
        patient.report().has("fault gh", "", "Check the network");
    }
}
