//! `stib when time` and `stib when file` under the system service.

use crate::support::shell::{assert_has, notices};
use crate::support::test_bed::{SOURCE_DIR, TestBed, host, mounted_folder};

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn a_file_is_looked_for_with_its_owners_rights_and_an_unreadable_folder_is_no_quiet() {
    let bed = TestBed::with_service("");
    let (alice, bob) = (bed.person("alice"), bed.person("bob"));
    bob.run("chmod 755 ~; mkdir -m 700 ~/private; touch ~/private/secret");
    let card = alice.idle_card();
    // Root may arm a wait on the card, and still it is not root who looks.
    for (caller, arguments) in [(&bed.root, "secret"), (&alice, "absent --gone")] {
        let armed = caller.stib(&format!(
            "when file /home/bob/private/{arguments} --card {card}"
        ));
        assert_eq!(armed["armed"], true, "{armed}");
    }
    for wait in alice.stib("waits").as_array().unwrap() {
        assert_has(&wait["failing"].to_string(), "Permission denied");
    }
    assert_eq!(bed.scopes(), "Stib watcher of card 1 (alice)");

    bob.run("chmod 755 ~/private");
    alice.wait(card, "done");
    let follow_ups = alice.follow_ups(card).concat();
    assert_eq!(notices(&follow_ups).len(), 2, "{follow_ups}");
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn a_file_that_comes_with_a_mount_is_noticed() {
    let bed = TestBed::with_service("");
    let alice = bed.person("alice");
    alice.run("mkdir disk ~/elsewhere && touch ~/elsewhere/backup");
    let card = alice.idle_card();
    alice.stib(&format!("when file disk/backup --card {card}"));
    bed.root
        .run("mount --bind /home/alice/elsewhere /home/alice/app/disk");
    assert_has(&alice.await_follow_ups(card, 1)[0], "disk/backup exists");
}

/// Nothing calls the daemon between the step and the wake, and its own next deadline is a day away.
const STEP_THE_CLOCK: &str = r#"set -e
date -s '2027-01-14 09:00' >/dev/null
/mnt/host/systemd/install.sh system /mnt/host/programs 2>/dev/null
cd /home/alice
alice() { setpriv --reuid alice --regid alice --init-groups env HOME=/home/alice stib "$@" >/dev/null; }
alice run --agent command -- sh /mnt/host/support/agent.sh
alice when time '2027-01-15 09:00' --card 1
alice when time 1d --card 1
date -s '2027-01-15 10:00' >/dev/null
until [ -s inbox.1 ]; do sleep 0.2; done
cat inbox.1; echo
"#;

/// A container shares this machine's clock, so this boots a virtual machine.
#[test]
#[ignore = "needs QEMU and the test bed; run tests/real-system.sh"]
fn a_step_of_the_wall_clock_fires_a_time_of_day_and_not_a_span() {
    let folder = mounted_folder();
    let there = host().with_prelude(&format!("cd '{}'", folder.path().display()));
    there.write("root.sh", STEP_THE_CLOCK);
    let said = there.run(&format!(
        "rm -r bin; '{SOURCE_DIR}/tests/support/vm.sh' root.sh ."
    ));
    assert_eq!(notices(&said).len(), 1, "{said}");
    assert_has(&said, "(to end it: stib cancel 2)");
}
