//! A watch under the system service, in a container that is rebooted and crashed.

use std::fs;

use serde_json::json;

use crate::support::mocks::github::{MockGitHub, SHA, failing_run};
use crate::support::shell::assert_has;
use crate::support::test_bed::TestBed;

#[test]
#[ignore = "needs the test bed and real gh; run tests/real-system.sh"]
fn a_watch_keeps_its_id_through_a_reboot_and_its_log_through_a_crash() {
    let bed = TestBed::with_service("");
    let alice = bed
        .person("alice")
        .with_prelude("export GH_TELEMETRY=false");
    alice.write("~/.config/stib/env", "GH_TELEMETRY=false\n");
    // The mock runs outside the container, so that it survives the reboot.
    let github = MockGitHub::serve_in(
        &bed.mounted,
        &json!({"runs": [failing_run(SHA)]}).to_string(),
    );
    let folder = github.folder.path();
    github.log_in(folder);
    let opened = std::process::Command::new("chmod")
        .args(["-R", "a+rwX"])
        .arg(folder)
        .status();
    assert!(opened.unwrap().success());
    for file in ["config.yml", "hosts.yml"] {
        let text = fs::read_to_string(folder.join(file)).unwrap();
        let inside = text.replace(bed.mounted.to_str().unwrap(), "/mnt/host");
        alice.write(&format!("~/.config/gh/{file}"), &inside);
    }
    alice.write(
        "~/.config/stib/actions.toml",
        "fast_interval = '200ms'\nslow_interval = '200ms'\nfailure_grace = '100ms'",
    );

    let card = alice.idle_card();
    let watch = format!("actions watch --card {card} --repo acme/widgets --branch main");
    let id = alice.stib(&watch)["watchId"].clone();
    let await_summary = |summary: &str| {
        let status = alice.until_stib(&format!("actions status --card {card}"), |status| {
            status["active"][0]["summary"] == summary
        });
        assert_eq!(status["active"][0]["watchId"], id);
    };
    await_summary("3 jobs running");
    assert_eq!(bed.scopes(), format!("Stib poller of card {card} (alice)"));

    bed.reboot();
    github.set_clock(20.0);
    await_summary("1 job running, 2 passed");
    github.set_clock(60.0);
    assert_has(&alice.await_follow_ups(card, 1)[0], "gear 30 slipped");
    alice.wait(card, "done");

    bed.crash();
    let record = &alice.stib(&format!("actions status {id}"))["settled"][0];
    let log = &record["details"]["failedLogs"][0]["path"];
    assert_eq!(
        alice.run(&format!("stat -c '%U %a' {log}; grep -c 'gear 01' {log}")),
        "alice 600\n1"
    );
    assert_eq!(alice.follow_ups(card).len(), 1);
    bed.assert_no_failed_unit();
}
