//! The system service as systemd runs it.

use crate::support::shell::assert_has;
use crate::support::test_bed::TestBed;

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn the_journal_has_card_and_monitor_fields_and_nothing_of_a_quiet_run() {
    let bed = TestBed::with_service("");
    let alice = bed.person("alice");
    let card = alice.idle_card();
    let monitor = alice.monitor(card, "true", "--interval 1s")["id"].clone();
    let armed = bed
        .root
        .until("journalctl -o cat STIB_CARD=1 STIB_MONITOR=1 | grep .");
    assert_eq!(armed, "card 1: monitor 1 armed");

    let lines = || {
        bed.root
            .run("journalctl --sync; journalctl -q | grep -ci stib")
    };
    let before = lines();
    alice.await_fresh_run(&monitor);
    alice.await_fresh_run(&monitor);
    assert_eq!(lines(), before);
    assert_eq!(bed.scopes(), "Stib monitor of card 1 (alice)");
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn the_socket_starts_the_daemon_and_the_watchdog_or_root_restarts_it() {
    let bed = TestBed::with_service("");
    let alice = bed.person("alice");
    bed.root.write(
        "/etc/systemd/system/stibd.service.d/quick.conf",
        "[Service]\nWatchdogSec=3s\nWatchdogSignal=KILL\n",
    );
    bed.root
        .run("systemctl daemon-reload && systemctl stop stibd");
    let pid = alice.stib("status")["pid"].clone();

    // A healthy daemon keeps pinging the watchdog.
    let pinged = || {
        bed.root
            .run("systemctl show --value -p WatchdogTimestampMonotonic stibd")
    };
    let first = pinged();
    crate::support::shell::eventually(|| (pinged() != first).then_some(()).ok_or("no ping"));
    assert_eq!(alice.stib("status")["pid"], pid);

    bed.root.run(&format!("kill -STOP {pid}"));
    // This call is made while the daemon is frozen, and answered by the next one.
    assert_ne!(alice.stib("status")["pid"], pid);
    assert_has(&bed.root.run("journalctl -u stibd"), "Watchdog timeout");

    assert_has(
        &alice.refused("daemon stop", "FORBIDDEN"),
        "sudo systemctl stop",
    );
    bed.root.stib("daemon stop");
    assert_eq!(alice.try_run("stib status").code, 3);
    let pids = [(); 2].map(|()| bed.root.stib("daemon restart")["pid"].clone());
    assert!(pids[0] != pids[1] && alice.stib("status")["pid"] == pids[1]);
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn a_turn_that_a_reboot_cuts_short_is_an_error_and_a_follow_up_is_repeated() {
    let bed = TestBed::with_service("");
    let alice = bed.person("alice");
    let (working, woken) = (alice.start("touch ~/begun; await never"), alice.idle_card());
    alice.write(&format!("~/on-follow-up.{woken}"), "await rebooted");
    alice.monitor(woken, "echo news", "--once");
    alice.until("test -e ~/begun");
    alice.await_follow_ups(woken, 1);

    bed.reboot();
    alice.run("touch ~/rebooted");
    assert_has(
        alice.wait(working, "stopped")["error"].as_str().unwrap(),
        "the machine was restarted",
    );
    assert_eq!(alice.wait(woken, "done")["state"], "success");
    let follow_ups = alice.follow_ups(woken);
    assert_eq!(follow_ups.len(), 2);
    assert_has(&follow_ups[1], "This is a repeat");
    assert_has(&follow_ups[1], "| news");
}
