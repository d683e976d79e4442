//! An upgrade from the last release's own package, while its host and its client are running.

use serde_json::json;

use super::packages::bed_with_packages;
use crate::support::mocks::model::{MockModel, tools};
use crate::support::shell::{assert_has, data_lines, quote, until_file};
use crate::support::standalone::settings;
use crate::support::test_bed::host;

/// Claude Code's turn lasts until the test makes the file `~/go`.
const LONG_TURN: &str = "Remember the word apricot.
RUN: touch ~/begun; until [ -e ~/go ]; do sleep 0.1; done; ~/old/stib monitor add --cmd 'echo armed late' --once --interval 1h --allow-unsandboxed";

#[test]
#[ignore = "needs the test bed and Claude Code; run tests/real-system.sh"]
fn the_releases_hosts_clients_and_waits_go_on_through_an_upgrade_on_debian_12() {
    upgrade_in_mid_turn("bookworm");
}

#[test]
#[ignore = "needs the test bed and Claude Code; run tests/real-system.sh"]
fn the_releases_hosts_clients_and_waits_go_on_through_an_upgrade_on_debian_13() {
    upgrade_in_mid_turn("trixie");
}

fn upgrade_in_mid_turn(suite: &str) {
    let bed = bed_with_packages(suite);
    host().run(&format!(
        "cp -r '{}/released' '{}'",
        tools().display(),
        bed.mounted.display()
    ));
    bed.root.run("dpkg -i /mnt/host/released/*.deb");
    bed.root.write("/etc/stib/stibd.toml", &settings(""));
    bed.root.run("systemctl reload-or-restart stibd");
    let alice = bed.person("alice");
    alice.run("mkdir ~/old && cp /usr/bin/stib ~/old");
    let old = alice.with_prelude("PATH=~/old:$PATH");
    assert_eq!(old.try_run("stib waits").code, 2);

    let model = MockModel::start(&alice, 8099);
    alice.write("~/.config/stib/env", &model.claude_variables());
    let run = format!("run {} -- --dangerously-skip-permissions", quote(LONG_TURN));
    let card = old.stib(&run)["id"].as_i64().unwrap();
    alice.until("test -e ~/begun");
    old.monitor(card, "echo early", "--once");
    old.monitor(card, "cat late", "--interval 2s --once --ok-exit 0,1");
    let watching = old.idle_card();
    old.watch(watching, card, "done");
    let processes = "pgrep -x claude; pgrep -u alice -o stib-worker";
    let before = alice.run(processes);

    bed.root
        .run("dpkg -i --force-confold /mnt/host/packages/1/*.deb");
    let kinds = alice
        .stib("waits")
        .as_array()
        .unwrap()
        .iter()
        .map(|wait| wait["kind"].clone())
        .collect::<Vec<_>>();
    assert_eq!(kinds, ["monitor", "card"]);
    assert_eq!(alice.run(processes), before);

    // The old client still works, on a card that has kinds of wait which it does not know.
    let timer = alice.stib(&format!("when time 1d --card {card}"))["id"].clone();
    alice.stib(&format!("when file report --card {card}"));
    for verb in [
        "status",
        "cards list",
        "why 1",
        "logs 1",
        "monitor list --card 1",
        "monitor show 2",
        "actions status --card 1",
        "top",
    ] {
        old.run(&format!("stib {verb}"));
    }
    assert_eq!(old.card(card)["waits"], 3);
    alice.stib(&format!("cancel {timer}"));
    alice.write("late", "late\n");
    alice.run("touch report");
    old.until_card(card, |card| card["queuedEvents"] == 3);
    for verb in ["why 1", "cards get 1", "top"] {
        old.run(&format!("stib {verb}"));
    }

    // The release has no jobs, so a job goes through the upgrade after that one.
    let building = old.idle_card();
    alice.job(
        building,
        &format!("echo ran >>~/runs; {}", until_file("go")),
        "",
    );
    bed.root
        .run("dpkg -i --force-confold /mnt/host/packages/2/*.deb");

    alice.run("touch ~/go");
    assert_has(&alice.heard_when_done(building), "exit status 0");
    assert_eq!(alice.run("cat ~/runs"), "ran");
    let done = old.wait(card, "done");
    assert_eq!(
        [&done["state"], &done["done"]],
        [&json!("success"), &json!(true)]
    );
    let woken = model.requests_with("<stib-follow-up");
    assert_eq!(woken.len(), 1);
    let follow_up = woken[0]["text"].as_str().unwrap();
    assert_eq!(data_lines(follow_up), ["early", "late", "armed late"]);
    assert_has(follow_up, "/home/alice/app/report exists");
    assert_has(
        woken[0]["everything"].as_str().unwrap(),
        "Remember the word apricot",
    );
    old.run("stib why 1 && stib logs 1");
    assert_eq!(old.await_follow_ups(watching, 1).len(), 1);
    bed.assert_no_failed_unit();
}
