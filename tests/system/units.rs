//! `stib when unit`, on real units.

use crate::support::shell::{Shell, assert_has, quote, until_file};
use crate::support::test_bed::TestBed;
use crate::waits::arm;

/// A bed with the service, and alice, who may read the journal.
pub fn bed_with_reader(suite: &str) -> (TestBed, Shell) {
    let bed = TestBed::with_service_on(suite, "");
    bed.root.run("usermod -aG systemd-journal alice");
    let alice = bed.person("alice");
    (bed, alice)
}

/// Starts a transient service that runs `script` once the file `~/NAME` exists, and deletes that file.
fn start_held(shell: &Shell, name: &str, options: &str, script: &str) {
    let script = quote(&format!("{}; rm ~/{name}; {script}", until_file(name)));
    shell.run(&format!(
        "systemd-run -q --unit {name} -E HOME=$(echo ~) {options} sh -c {script}"
    ));
}

/// Arms a wait on a new card, does `act`, and returns what the card hears.
#[track_caller]
fn heard_after(alice: &Shell, wait: &str, act: impl FnOnce() -> String) -> String {
    let card = alice.idle_card();
    arm(alice, card, &format!("unit {wait}"));
    act();
    alice.heard_when_done(card)
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn units_that_finish_fail_and_restart_are_told_with_their_last_lines() {
    for suite in ["bookworm", "trixie"] {
        let (bed, alice) = bed_with_reader(suite);
        let root = bed.root.with_prelude("export HOME=/root");
        // A line of a process that has exited may not be known to be its unit's.
        let last_words = "echo last words; until journalctl -g 'last words' -qu $0; do sleep 0.05; done >/dev/null";
        for (name, options, end, until, news) in [
            ("finishes", "", "exit 0", "stopped", "has stopped since "),
            (
                "fails",
                "",
                "exit 3",
                "stopped",
                "with result exit-code, exit status 3",
            ),
            (
                "crashes",
                "-p Restart=always -p RestartSec=0",
                "kill -9 $$$$",
                "failed",
                "with result signal, killed by signal 9",
            ),
            (
                "succeeds",
                "",
                "exit 0",
                "failed",
                "so it will never be failed",
            ),
        ] {
            start_held(
                &root,
                name,
                options,
                &format!("{}; {end}", last_words.replace("$0", name)),
            );
            let heard = heard_after(&alice, &format!("{name} --until {until}"), || {
                root.run(&format!("touch ~/{name}"))
            });
            assert_has(&heard, &format!("! unit {name}.service "));
            assert_has(&heard, news);
            assert_has(&heard, "\n| last words\n");
        }
        assert_has(
            &alice.run("stib when unit fails --card 1"),
            "Not armed: unit fails.service has failed since 20",
        );
        assert_has(
            &alice.refused("when unit absent --card 1", "WAIT_INVALID"),
            "there is no unit absent.service",
        );
        assert_has(
            &alice.refused("when unit fails --user --card 1", "WAIT_INVALID"),
            "cannot ask systemd",
        );

        root.write(
            "/etc/systemd/system/app.service",
            "[Service]\nExecStart=sleep 600\n",
        );
        let heard = heard_after(&alice, "app --until active", || {
            root.run("systemctl start app")
        });
        assert_has(&heard, "! unit app.service is active (running) since ");
        let heard = heard_after(&alice, "app", || {
            root.run("systemctl restart app; systemctl daemon-reexec; systemctl kill -s KILL app")
        });
        assert_has(&heard, "! unit app.service has failed since ");
    }
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn a_users_own_unit_and_what_happened_while_no_daemon_ran_are_told() {
    let (bed, alice) = bed_with_reader("bookworm");
    bed.linger("alice");
    start_held(&alice, "own", "--user", "exit 4");
    assert_has(
        &heard_after(&alice, "own --user", || alice.run("touch ~/own")),
        "! user unit own.service has failed",
    );

    let unit =
        "[Service]\nExecStart=sleep 600\nRestart=always\n[Install]\nWantedBy=default.target\n";
    bed.root.write("/etc/systemd/system/app.service", unit);
    bed.root.run("systemctl enable -q --now app");
    let heard = heard_after(&alice, "app --until failed", || {
        bed.root
            .run("systemctl stop stibd; systemctl kill -s KILL app");
        bed.root
            .until("test $(systemctl show --value -p NRestarts app) = 1 && systemctl is-active app")
    });
    assert_has(
        &heard,
        "ended, and systemd restarted it. It is now active (running)",
    );
    let heard = heard_after(&alice, "app", || {
        bed.crash();
        String::new()
    });
    assert_has(&heard, "! unit app.service ");
    assert_has(&heard, "stopped");
}
