//! Restarts of the daemon, of systemd and of the bus, in the middle of things.

use crate::support::shell::{Shell, data_lines};
use crate::support::test_bed::TestBed;
use crate::system::bus::CALL;

/// Runs each script over and over, from before `meanwhile` until after it. None may fail.
#[track_caller]
fn throughout(person: &Shell, scripts: &[&str], meanwhile: impl FnOnce()) {
    person.run("rm -f ~/enough ~/loop.*; : >~/failures");
    for (index, script) in scripts.iter().enumerate() {
        person.run(&format!(
            "{{ until [ -e ~/enough ]; do
                said=$({script} 2>&1) || echo \"$said.\" >>~/failures; touch ~/loop.{index}
            done; rm ~/loop.{index}; }} >/dev/null 2>&1 &"
        ));
        person.until(&format!("test -e ~/loop.{index}"));
    }
    meanwhile();
    person.run("touch ~/enough");
    person.until("! ls ~/loop.*");
    assert_eq!(person.run("cat ~/failures"), "");
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn requests_made_during_a_restart_are_answered() {
    let bed = TestBed::with_service("");
    let alice = bed.person("alice");
    alice.monitor(alice.idle_card(), "true", "--interval 1s");
    let over_bus = format!("{CALL} GetCard s 1");
    throughout(&alice, &["stib cards get 1", &over_bus], || {
        bed.root
            .run("for _ in $(seq 8); do systemctl restart stibd || exit; done");
    });
    bed.assert_no_failed_unit();
}

fn outlasts_systemd_and_the_bus(suite: &str) {
    let bed = TestBed::with_service_on(suite, "delivery.wakes_per_hour = 10000");
    let alice = bed.person("alice");
    let (card, busy) = (alice.idle_card(), alice.start("await go; echo finished"));
    let held = "until [ -e ~/go ]; do touch ~/begun; sleep 0.02; done; echo over";
    alice.run(&format!(
        "stib monitor add --card {card} --allow-unsandboxed --interval 1h --once --cmd '{held}' >/dev/null 2>&1 &"
    ));
    alice.until("test -e ~/begun");
    let pid = alice.stib("status")["pid"].clone();

    // Each new monitor needs a new scope, so calls to systemd are in flight all the time.
    let other = alice.idle_card();
    let add = format!(
        "stib monitor add --card {other} --allow-unsandboxed --interval 1h --cmd 'echo new' --once"
    );
    throughout(&alice, &[&add], || {
        for _ in 0..2 {
            bed.root.run("systemctl daemon-reexec");
            bed.root.until("systemctl restart dbus");
            alice.until(&format!("{CALL} Status"));
        }
    });

    alice.run("touch ~/go");
    assert_eq!(alice.wait(busy, "stopped")["lastReply"], "finished");
    assert_eq!(data_lines(&alice.await_follow_ups(card, 1)[0]), ["over"]);
    assert_eq!(alice.wait(other, "done")["state"], "success");
    assert_eq!(alice.stib("status --bus")["pid"], pid);
    assert_eq!(
        bed.root
            .try_run("journalctl -u stibd -o cat | grep failed")
            .out,
        ""
    );
    bed.root
        .until("! systemctl list-units --all 'stib-*.scope' | grep -F .scope");
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn a_reexec_of_systemd_252_and_a_restart_of_the_bus_break_nothing() {
    outlasts_systemd_and_the_bus("bookworm");
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn a_reexec_of_systemd_257_and_a_restart_of_the_bus_break_nothing() {
    outlasts_systemd_and_the_bus("trixie");
}
