//! A crash of the whole machine, a full disk, and a user who floods the socket.

use crate::support::load::{Load, SETTINGS};
use crate::support::shell::{assert_has, data_lines};
use crate::support::test_bed::{INTEGRITY, TestBed};

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn a_crash_of_the_machine_loses_nothing_and_a_cut_follow_up_comes_again() {
    let bed = TestBed::with_service(SETTINGS);
    let alice = bed.person("alice");
    let mut load = Load::start(&alice);
    let (working, woken) = (alice.start("touch ~/began; await never"), alice.idle_card());
    alice.write(&format!("~/on-follow-up.{woken}"), "await go");
    alice.monitor(woken, "echo news", "--once");
    alice.await_follow_ups(woken, 1);
    alice.until("test -e ~/began");

    for steps in [3, 4, 9] {
        (0..steps).for_each(|_| load.step());
        bed.crash();
    }
    assert_eq!(load.owed.len(), 10);
    load.finish(Vec::new);

    alice.run("touch ~/go");
    assert_eq!(alice.wait(woken, "done")["state"], "success");
    let again = alice.follow_ups(woken).pop().unwrap();
    assert_has(&again, "This is a repeat");
    assert_eq!(data_lines(&again), ["news"]);
    assert_eq!(alice.card(working)["state"], "error");
    assert_eq!(bed.root.run(INTEGRITY), "ok");
    bed.assert_no_failed_unit();
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn a_full_disk_refuses_clearly_loses_nothing_and_recovers() {
    let bed = TestBed::bare("bookworm");
    bed.root
        .run("mkdir /var/lib/stib && mount -t tmpfs -o size=48m tmpfs /var/lib/stib");
    bed.install_service("");
    let alice = bed.person("alice");
    let (busy, stopped, deleted) = (
        alice.start("await go"),
        alice.start("await never"),
        alice.idle_card(),
    );
    alice.monitor(busy, "echo before", "--once");
    alice.monitor(busy, "cat later", "--once --ok-exit 0,1 --interval 1s");
    let removed = alice.monitor(stopped, "true", "")["id"].clone();

    // Fill the disk in one step. A gradual fill would also take the reserve that the daemon frees
    // meanwhile.
    bed.root
        .until("cd /var/lib/stib && fallocate -l $(df -B1 --output=avail . | tail -1) filler");
    for verb in [
        "run hello --agent command -- cat".to_owned(),
        format!("monitor add --card {busy} --cmd true --interval 1h --allow-unsandboxed"),
    ] {
        assert_has(&alice.refused(&verb, "STORAGE_FAILED"), "disk");
    }
    assert_eq!(alice.stib("status")["diskFull"], true);
    alice.stib(&format!("monitor remove {removed}"));
    alice.stib(&format!("stop {stopped}"));
    alice.stib(&format!("cards delete {deleted}"));

    // Now the reserve is gone too, so not even the end of a turn can be stored.
    bed.root.run("cat /dev/zero >>/var/lib/stib/filler; true");
    alice.run("touch ~/go; echo after >later");
    bed.root
        .until("journalctl -u stibd | grep 'cannot use the database'");
    bed.root.run("systemctl kill --signal=KILL stibd");
    bed.root
        .until("systemctl show -p NRestarts stibd | grep -v =0");

    bed.root.run("rm /var/lib/stib/filler");
    alice.until("stib status");
    alice.until_card(busy, |card| card["done"] == true);
    assert_eq!(alice.card(busy)["state"], "success");
    let all = alice.follow_ups(busy).concat();
    assert_eq!(data_lines(&all), ["before", "after"]);
    assert_eq!(alice.card(stopped)["waits"], 0);
    alice.refused(&format!("cards get {deleted}"), "CARD_NOT_FOUND");
    assert_eq!(bed.root.run(INTEGRITY), "ok");
}

/// Opens a thousand idle connections, prints how many were refused, and holds the rest until
/// `~/enough` exists.
const FLOOD: &str = r#"
import os, resource, select, socket, time
resource.setrlimit(resource.RLIMIT_NOFILE, (1100, 1100))
held, poll = [], select.poll()
for _ in range(1000):
    held.append(socket.socket(socket.AF_UNIX))
    held[-1].connect("/run/stib/stibd.sock")
    poll.register(held[-1], select.POLLIN)
while len(poll.poll(0)) < 1000 - 256:
    time.sleep(0.02)
replies = [os.read(fd, 4096) for fd, _ in poll.poll(0)]
print(sum(b"CONNECTION_LIMIT_REACHED" in reply for reply in replies), flush=True)
while not os.path.exists("../enough"):
    time.sleep(0.02)
"#;

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn one_users_thousand_connections_do_not_keep_another_out() {
    let bed = TestBed::with_service("");
    let (alice, bob) = (bed.person("alice"), bed.person("bob"));
    alice.write("flood.py", FLOOD);
    alice.run("python3 flood.py >refused 2>&1 </dev/null &");
    assert_eq!(alice.until("grep . refused"), "744");
    assert_eq!(bob.wait(bob.start("true"), "done")["state"], "success");
    alice.refused("cards list", "CONNECTION_LIMIT_REACHED");
    alice.run("touch ~/enough");
    alice.until("stib cards list");
}
