//! A watch under the system service, in a container that is rebooted and crashed.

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

    let github = MockGitHub::serve_in(
        &bed.mounted,
        &json!({"runs": [failing_run(SHA)]}).to_string(),
    );
    github.log_in_inside(&alice, &bed.mounted);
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
