//! Real Claude Code arms a wait, exits and is woken: by the system service, the user service and a
//! standalone daemon.

use super::install::packages::bed_with_packages;
use crate::support::mocks::model::MockModel;
use crate::support::shell::{Shell, assert_has, quote};
use crate::support::standalone::settings;
use crate::support::test_bed::TestBed;

const PORT: u16 = 8099;

/// A wait that Claude Code arms, and that writing a file fires.
struct Scenario {
    command: &'static str,
    run_flags: &'static str,
    file: &'static str,
    /// A part of the follow-up that only this wait's event has.
    news: &'static str,
}

const MONITOR: Scenario = Scenario {
    command: "stib monitor add --cmd 'cat news' --ok-exit 0,1 --once --interval 2s --allow-unsandboxed",
    run_flags: "--allow-monitors",
    file: "news",
    news: "| the deploy is over",
};
/// The card is granted nothing, so a request for approval would leave it in `waiting_input`.
const WHEN_FILE: Scenario = Scenario {
    command: "stib when file out/report.pdf",
    run_flags: "",
    file: "out/report.pdf",
    news: "/home/alice/app/out/report.pdf exists, unchanged",
};

/// Checks that Claude Code is woken by its wait. `between` runs while the card waits with no
/// process, and returns the mock model to go on with.
fn assert_claude_is_woken(
    alice: &Shell,
    scenario: &Scenario,
    launcher: &str,
    between: impl FnOnce(MockModel) -> MockModel,
) {
    let model = MockModel::start(alice, PORT);
    alice.write("~/.config/stib/env", &model.claude_variables());
    let prompt = quote(&format!(
        "Remember the word apricot.\nRUN: {}",
        scenario.command
    ));
    let card = alice.stib(&format!("run {prompt} {}", scenario.run_flags));
    assert_eq!(card["agent"], "claude");
    let card = card["id"].as_i64().unwrap();
    let waiting = alice.until_quiet(card);
    assert_eq!(
        (&waiting["state"], &waiting["waits"]),
        (&"success".into(), &1.into()),
        "{waiting}"
    );
    assert_eq!(alice.try_run("pgrep -x claude").code, 1);
    assert_eq!(alice.stib("status")["launcher"], launcher);

    let model = between(model);
    // The test makes no call until the wake, so the daemon must have started by itself.
    alice.write(scenario.file, "the deploy is over\n");
    let request = model.await_request(scenario.news);
    assert_has(
        request["everything"].as_str().unwrap(),
        "Remember the word apricot",
    );
    let done = alice.wait(card, "done");
    assert_eq!(
        (&done["state"], &done["conversation"]),
        (&waiting["state"], &waiting["conversation"])
    );
    assert_eq!(model.requests_with(scenario.news).len(), 1);
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn the_system_service_wakes_claude_after_a_reboot() {
    let bed = TestBed::with_service("");
    let alice = bed.person("alice");
    assert_claude_is_woken(&alice, &MONITOR, "system", |before| {
        bed.reboot();
        drop(before);
        MockModel::start(&alice, PORT)
    });
    bed.assert_no_failed_unit();
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn claude_arms_when_file_unasked_and_the_package_resumes_it_after_a_reboot() {
    let bed = bed_with_packages("bookworm");
    bed.root.run("dpkg -i /mnt/host/packages/1/*.deb");
    let alice = bed.person("alice");
    assert_claude_is_woken(&alice, &WHEN_FILE, "system", |before| {
        bed.reboot();
        drop(before);
        let model = MockModel::start(&alice, PORT);
        bed.root.until("pgrep -u alice stib-worker");
        model
    });
    bed.root.until("! pgrep -u alice stib-worker");
    bed.assert_no_failed_unit();
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn the_user_service_wakes_claude() {
    let bed = TestBed::bare("bookworm");
    let alice = bed.person("alice");
    bed.linger("alice");
    alice.write("~/.config/stib/stibd.toml", &settings(""));
    alice.run("/mnt/host/systemd/install.sh user /mnt/host/programs");
    assert_claude_is_woken(&alice, &MONITOR, "user", |model| {
        assert_has(
            &alice.run("systemctl --user list-units 'stib-*.scope'"),
            "Stib monitor of card 1",
        );
        assert_eq!(alice.stib("status")["via"], "bus");
        alice.run("systemctl --user reload stibd");
        model
    });
    assert_eq!(alice.run("systemctl --user --failed --no-legend"), "");
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn a_standalone_daemon_starts_by_itself_and_wakes_claude() {
    let bed = TestBed::bare("bookworm");
    let alice = bed
        .person("alice")
        .with_prelude("PATH=$PATH:/mnt/host/programs");
    alice.write("~/.config/stib/stibd.toml", &settings(""));
    assert_eq!(alice.try_run("stib status").code, 3);
    assert_claude_is_woken(&alice, &MONITOR, "standalone", |model| model);
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn ones_own_daemon_is_used_for_as_long_as_it_holds_waits() {
    let bed = TestBed::bare("bookworm");
    let alice = bed
        .person("alice")
        .with_prelude("PATH=$PATH:/mnt/host/programs");
    let card = alice.idle_card();
    let armed = alice.try_run(&format!(
        "stib monitor add --card {card} --cmd true --interval 1h --allow-unsandboxed"
    ));
    assert_has(&armed.err, "after a reboot");

    bed.root
        .run("/mnt/host/systemd/install.sh system /mnt/host/programs");
    bed.reboot();
    assert_has(
        &alice.try_run("stib cards list").err,
        "started a standalone daemon",
    );
    assert_eq!(alice.stib("status")["launcher"], "standalone");
    alice.stib("monitor remove 1");
    assert_eq!(alice.stib("status")["launcher"], "system");
}
