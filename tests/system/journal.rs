//! `stib when log` on the real journal, and on files of other users.

use super::units::bed_with_reader;
use crate::support::shell::{assert_has, data_lines};
use crate::support::test_bed::TestBed;
use crate::waits::arm;

/// Logs each line that is written to the FIFO `NAME` in its runtime folder.
const ECHO_UNIT: &str = "[Service]
ExecStartPre=mkfifo %t/%N
ExecStart=sh -c 'exec cat <>%t/%N'
[Install]
WantedBy=default.target
";

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn a_units_lines_are_told_once_each_across_a_restart_and_a_reboot() {
    for suite in ["bookworm", "trixie"] {
        let (bed, alice) = bed_with_reader(suite);
        bed.root.write("/etc/systemd/system/app.service", ECHO_UNIT);
        bed.root.run("systemctl enable -q --now app");
        let log = |text: &str, word: &str| {
            bed.root
                .until(&format!("test -p /run/app && printf '{text}\\n' >/run/app"));
            bed.root.until(&format!("journalctl -qau app -g {word}"));
        };
        log("ERROR old", "old");
        bed.root.run("echo ERROR of another | systemd-cat");
        let card = alice.idle_card();
        arm(&alice, card, "log --unit app --match ^ERROR");
        log(
            r"ERROR first\nfine\n\033[31mERROR\033[0m coloured",
            "coloured",
        );
        alice.await_heard(card, "coloured");
        alice.wait(card, "stopped");

        bed.root.run("systemctl stop stibd");
        log("ERROR before the reboot", "before");
        bed.reboot();
        log("ERROR after it", "after");
        let heard = alice.await_heard(card, "after it");
        assert_eq!(
            data_lines(&heard),
            [
                "ERROR first",
                "ERROR coloured",
                "ERROR before the reboot",
                "ERROR after it"
            ],
            "{suite}"
        );
        alice.stib("cancel 1");
        bed.root.until("! pgrep -x journalctl");
    }
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn a_person_reads_only_the_journal_and_the_files_that_they_may() {
    let bed = TestBed::with_service("");
    let (alice, bob) = (bed.person("alice"), bed.person("bob"));
    bob.run("chmod 755 ~; umask 077; echo secret >~/private.log");
    let card = alice.idle_card();
    for (arguments, cause) in [
        ("/home/bob/private.log", "Permission denied"),
        ("--unit dbus", "systemd-journal"),
        ("--unit absent", "there is no unit absent.service"),
    ] {
        // Root may arm a wait on the card, and still it is not root who reads.
        assert_has(
            &bed.root.refused(
                &format!("when log {arguments} --match . --card 1"),
                "WAIT_INVALID",
            ),
            cause,
        );
    }

    bed.linger("alice");
    alice.write("~/.config/systemd/user/own.service", ECHO_UNIT);
    alice.run("systemctl --user start own");
    arm(&alice, card, "log --unit own --user --match mine --once");
    alice.run("echo mine >$XDG_RUNTIME_DIR/own");
    assert_eq!(data_lines(&alice.heard_when_done(card)), ["mine"]);
}
