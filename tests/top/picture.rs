//! `stib top` over real agents and real `gh`. `docs/top-svg.sh` keeps the screen as `docs/top.svg`.

use serde_json::{Value, json};

use crate::support::agents::real::{RealAgent, with_tools};
use crate::support::mocks::github::{GhVersion, MockGitHub};
use crate::support::mocks::model::{MockModel, tools};
use crate::support::shell::{Shell, assert_has, quote};
use crate::support::standalone::Standalone;
use crate::support::terminal::Terminal;
use crate::top::svg;

const COLUMNS: u16 = 108;

/// A run that began a few minutes ago. Its job `unit` fails at second 10.
fn scenario() -> Value {
    let job = |name, state| json!({"name": name, "state": state, "steps": ["cargo test"]});
    let jobs = [
        job("lint", json!({"-200": "in_progress", "-160": "success"})),
        job("docs", json!({"-200": "in_progress", "-150": "success"})),
        job("unit", json!({"-130": "in_progress", "10": "failure"})),
        job("browser", json!({"-70": "in_progress", "900": "success"})),
    ];
    json!({
        "repo": "acme/shop",
        "refs": {"heads/main": "3f2a91c0".repeat(5)},
        "runs": [{"id": 101, "name": "CI", "sha": "3f2a91c0".repeat(5), "state": {"-205": "in_progress"}, "jobs": jobs}],
    })
}

/// Makes cards in various states, and returns the card that asks for approval.
fn fill_board(person: &Shell) -> i64 {
    let card = |agent: &str, title: &str, rest: &str| {
        let run = format!("run --agent {agent} --title {} {rest}", quote(title));
        person.stib(&run)["id"].as_i64().unwrap()
    };
    let fix = "--worktree 'RUN: seq 42 >rounding.rs'";
    let done = card("pi", "Fix the checkout's rounding", fix);
    card("codex", "Update the dependencies", "hello --at 6h");
    let delegation = "RUN: stib run --worktree --title 'Index the product names' 'SLOW: 600'";
    let delegation = format!("--can-delegate {}", quote(delegation));
    let lead = card("claude", "Ship the new search", &delegation);
    person.wait(lead, "stopped");
    let part = lead + 1;
    let worktree = person.card(part)["worktree"]["path"].clone();
    person.run(&format!("seq 118 >{worktree}/index.rs"));
    let ci = card("pi", "Get main green", "");
    let asking = card("claude", "Tag release 2.4", "'RUN: git tag v2.4.0'");

    let options = "--interval 5m --description 'new review comments'";
    person.monitor(part, "seq 3", options);
    person.watch(lead, part, "done");
    person.stib(&format!(
        "actions watch --card {ci} --repo acme/shop --branch main"
    ));
    person.wait(done, "done");
    person.stib(&format!("cards move {done} Done"));
    asking
}

#[test]
#[ignore = "needs real agents, gh and tmux; run tests/real-system.sh"]
fn ci_jobs_change_in_place_and_an_approval_is_given() {
    let stib = Standalone::new();
    let person =
        with_tools(&stib, &tools()).with_prelude("PATH=~/bin:$PATH; mkdir -p ~/shop; cd ~/shop");
    let model = MockModel::start(&person, 0);
    person.run(&format!(
        "mkdir ~/bin; ln -s {} ~/bin/gh; GH_TELEMETRY=false stib env keep GH_TELEMETRY; git init -q
        git -c user.name=t -c user.email=t@example.org commit -qm Start --allow-empty",
        GhVersion::New.program().display()
    ));
    RealAgent::Claude.set_up(&person, &model);
    RealAgent::Pi.set_up(&person, &model);
    person.write(
        "~/.config/stib/actions.toml",
        "fast_interval = '500ms'\nslow_interval = '500ms'",
    );
    let github = MockGitHub::serve(&scenario());
    github.log_in(&stib.home.join(".config/gh"));

    let top = Terminal::open(&person, (COLUMNS, 25), "stib top");
    let asking = fill_board(&person.with_prelude("export GH_TELEMETRY=false"));
    top.await_text("2 passed (lint, docs)");
    top.await_spinning("unit");
    github.set_clock(10.0);
    top.until(|screen| {
        let parts = [
            "✖ unit",
            "3 events held until its turn ends",
            "1 asking",
            "SHOP / Done",
            "+118 -0",
            "+42 -0",
        ];
        parts.iter().all(|part| screen.contains(part))
    });
    top.press("Home");
    top.await_text("a answer");
    let picture = svg::draw(&top.tmux("capture-pane -p -e"), COLUMNS.into());
    if let Some(file) = std::env::var_os("STIB_PICTURE") {
        std::fs::write(file, picture).unwrap();
    }

    top.press("a");
    assert_has(&top.await_text("allow | deny"), "git tag v2.4.0");
    top.enter("allow");
    top.await_text("answered SHOP-6");
    person.wait(asking, "done");
    assert_eq!(person.run("git tag"), "v2.4.0");
}
