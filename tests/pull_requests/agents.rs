//! Real agents arm a watch unasked, and are woken by it.

use serde_json::json;

use super::user::{SHORT_INTERVALS, life, step, user};
use crate::sessions::user::SessionUser;
use crate::support::agents::real::RealAgent;
use crate::support::mocks::github::{GhVersion, MockGitHub};
use crate::support::mocks::model::MockModel;
use crate::support::shell::{assert_has, notices, quote};
use crate::support::test_bed::TestBed;

const PORT: u16 = 8099;
const WATCH: &str = "RUN: stib pr watch 7 --repo acme/widgets";

#[test]
#[ignore = "needs the test bed, real gh and GitHub's schema; run tests/real-system.sh"]
fn claude_is_woken_by_a_failure_a_review_and_the_merge_across_a_reboot_and_not_by_its_reply() {
    let bed = TestBed::with_service("");
    let (alice, github) = (
        bed.person("alice"),
        MockGitHub::serve_pull(&bed.mounted, &life()),
    );
    github.log_in_inside(&alice, &bed.mounted);
    let model = MockModel::start(&alice, PORT);
    alice.write(
        "~/.config/stib/env",
        &(model.claude_variables() + "GH_TELEMETRY=false\n"),
    );
    alice.write("~/.config/stib/pr.toml", SHORT_INTERVALS);
    let card = alice.stib(&format!("run {}", quote(WATCH)))["id"]
        .as_i64()
        .unwrap();
    let waiting = alice.until_quiet(card);
    assert_eq!(
        [&waiting["agent"], &waiting["state"], &waiting["waits"]],
        [&json!("claude"), &json!("success"), &json!(1)]
    );

    github.set_clock(70.0);
    model.await_request("belt slipped");
    alice.until_quiet(card);
    step(&github, 140);
    assert_eq!(bed.scopes(), format!("Stib poller of card {card} (alice)"));

    bed.reboot();
    drop(model);
    let model = MockModel::start(&alice, PORT);
    github.set_clock(210.0);
    let review = model.await_request("This name misleads.");
    assert_has(review["everything"].as_str().unwrap(), "belt slipped");
    alice.until_quiet(card);
    step(&github, 280);
    assert_eq!(alice.until_quiet(card)["waits"], 1);
    github.set_clock(350.0);
    assert_eq!(
        alice.wait(card, "done")["conversation"],
        waiting["conversation"]
    );

    let mut wakes = model.requests_with("<stib-follow-up id=");
    wakes.retain(|request| request["tools"][0].is_string());
    let told: Vec<Vec<&str>> = wakes
        .iter()
        .map(|wake| notices(wake["text"].as_str().unwrap()))
        .collect();
    let reviewed =
        "reviewer-1 requested changes. End each reply that you post on GitHub with <!-- stib -->";
    assert_eq!(
        told,
        [
            ["1 check failed on aaaaaaa."],
            [reviewed],
            ["It was merged."]
        ]
    );
    bed.assert_no_failed_unit();
}

#[test]
#[ignore = "needs Claude Code, tmux, real gh and GitHub's schema; run tests/real-system.sh"]
fn a_session_in_a_terminal_becomes_a_card_and_is_woken_there() {
    let (user, github) = (
        SessionUser::new(RealAgent::Claude),
        MockGitHub::serve_pull(&std::env::temp_dir(), &life()),
    );
    github.log_in(&user.daemon.home.join(".config/gh"));
    user.run(&format!(
        "mkdir ~/bin; ln -s {} ~/bin/gh; echo GH_TELEMETRY=false >>~/.config/stib/env",
        GhVersion::New.program().display()
    ));
    user.write("~/.config/stib/pr.toml", SHORT_INTERVALS);
    let terminal = user.start("env PATH=$HOME/bin:$PATH claude");
    assert_has(
        &terminal.tool(&format!("{WATCH} --trust zoe")),
        "only a person can",
    );
    let said = terminal.tool(WATCH);
    assert_has(&said, "this session is card 1");
    assert_has(&said, "Checks: 1 running");
    github.set_clock(70.0);
    terminal.await_text("belt slipped");
}

#[test]
#[ignore = "needs real Pi, gh and GitHub's schema; run tests/real-system.sh"]
fn pis_tool_arms_a_watch_that_resumes_its_session() {
    let user = user(GhVersion::New, &life());
    let model = MockModel::start(&user, 0);
    RealAgent::Pi.set_up(&user, &model);
    user.run("stib setup pi");
    let prompt = quote(r#"TOOL: github_pr_watch {"pull_request": "feature", "tail": 3}"#);
    let said = user.run(&format!("PI_OFFLINE=1 PI_TELEMETRY=0 pi -p {prompt}"));
    assert_has(&said, "Armed wait 1: Stib wakes you");
    assert_has(&said, "<!-- stib -->");
    assert_eq!(user.until_quiet(1)["waits"], 1);
    user.github.set_clock(70.0);
    let request = model.await_request("belt slipped");
    assert_has(request["everything"].as_str().unwrap(), "Armed wait 1");
    assert_eq!(user.until_quiet(1)["state"], "success");
}
