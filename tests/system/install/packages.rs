//! The .deb and the .rpm, from their installation to their removal.

use std::path::PathBuf;
use std::sync::OnceLock;

use crate::support::shell::{Shell, assert_has, data_lines};
use crate::support::standalone::settings;
use crate::support::test_bed::{SOURCE_DIR, TestBed, host, scratch, stripped_programs};

/// Builds the packages once, and returns a folder with a subfolder for each of the revisions 1 and
/// 2.
fn packages() -> &'static PathBuf {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    BUILT.get_or_init(|| {
        let (folder, programs) = (scratch("packages"), stripped_programs().display());
        host().run(&format!(
            "for revision in 1 2; do
                '{SOURCE_DIR}/packaging/build.sh' --programs '{programs}' --quick --revision $revision \
                    --out '{}'/$revision || exit
            done",
            folder.display()
        ));
        folder
    })
}

pub fn bed_with_packages(suite: &str) -> TestBed {
    let (packages, bed) = (packages().display(), TestBed::bare(suite));
    host().run(&format!("cp -r '{packages}' '{}'", bed.mounted.display()));
    bed
}

/// Installs revision 1 with the command `install`, upgrades to revision 2 under load, and returns
/// alice's shell. She then has a running agent.
fn install_and_upgrade(bed: &TestBed, install: &str) -> Shell {
    let install = |revision: &str| {
        let ran = bed.root.try_run(&install.replace("REVISION", revision));
        assert_eq!(ran.code, 0, "{ran:?}");
        assert!(!ran.err.to_lowercase().contains("fail"), "{ran:?}");
    };
    install("/mnt/host/packages/1");
    let alice = bed.person("alice");
    let first = alice.start("echo hello");
    assert_eq!(alice.wait(first, "done")["lastReply"], "hello");
    let before = alice.stib("status");
    assert_eq!(
        (&before["launcher"], &before["via"]),
        (&"system".into(), &"bus".into())
    );

    bed.root.write("/etc/stib/stibd.toml", &settings(""));
    bed.root.run("systemctl reload stibd");
    let card = alice.start("touch ~/begun; await go; echo finished");
    // The follow-up's turn gives the same reply, since the watch quotes the last reply and may fire
    // after that turn.
    alice.write(&format!("~/on-follow-up.{card}"), "echo finished");
    alice.until("test -e ~/begun");
    alice.monitor(card, "echo early", "--once");
    alice.monitor(card, "cat late", "--interval 2s --once --ok-exit 0,1");
    alice.watch(first, card, "stopped");

    bed.linger("bob");
    let bob = bed.person("bob");
    let bob = bob.with_prelude("export STIB_SOCKET=$XDG_RUNTIME_DIR/stib/stibd.sock");
    // The package has the units, so none is written.
    assert_eq!(bob.stib("setup service")["changed"].to_string(), "[]");
    bob.start("await never");
    let bobs = bob.stib("status")["pid"].clone();

    install("/mnt/host/packages/2");
    assert_ne!(bob.stib("status")["pid"], bobs);
    assert_ne!(alice.stib("status")["pid"], before["pid"]);
    assert_eq!(
        bed.root.run("cat /etc/stib/stibd.toml"),
        settings("").trim_end()
    );
    assert_eq!(alice.card(card)["state"], "running");
    alice.write("late", "late\n");
    alice.until_card(card, |card| card["queuedEvents"] == 2);
    alice.run("touch ~/go");
    let follow_up = &alice.await_follow_ups(card, 1)[0];
    assert_eq!(data_lines(follow_up), ["early", "late"]);
    assert_has(&alice.await_follow_ups(first, 1)[0], "| finished");
    assert_eq!(alice.run(&format!("grep -ac begun ~/inbox.{card}")), "1");
    bed.assert_no_failed_unit();

    alice.monitor(first, "true", "--interval 1s");
    alice.start("sh ~/tree.sh left hang");
    alice.await_process_tree("left");
    alice
}

#[track_caller]
fn assert_nothing_runs(bed: &TestBed) {
    let left = "systemctl list-units --all --no-legend '*stib*'; systemctl list-unit-files --no-legend '*stib*'
        ls -d /run/stib* /usr/*/stib*; grep stib /proc/net/unix; pgrep -a -u alice,stib; pgrep -a stib; pgrep -a -u bob -x sh";
    // A killed process is listed until it is reaped, so this polls.
    crate::support::shell::eventually(|| match bed.root.try_run(left).out {
        nothing if nothing.is_empty() => Ok(()),
        left => Err(left),
    });
    bed.assert_no_failed_unit();
}

fn check_deb_lifecycle(suite: &str) {
    let bed = bed_with_packages(suite);
    let alice = install_and_upgrade(&bed, "apt-get install -y REVISION/*.deb");
    bed.root
        .run("systemd-analyze verify --man=no /usr/lib/systemd/system/stib*");
    // The threshold is in tenths: the exposure score must be 1.5 or lower.
    bed.root
        .run("systemd-analyze security --threshold=15 stibd");

    bed.root.run("dpkg --remove stib");
    bed.root.until("! pgrep -u alice,stib");
    bed.root.run("dpkg -i /mnt/host/packages/2/*.deb");
    assert_eq!(alice.card(1)["waits"], 1);

    alice.start("sh ~/tree.sh again hang");
    alice.await_process_tree("again");
    bed.root.run("dpkg --purge stib");
    assert_nothing_runs(&bed);
    assert_eq!(bed.root.run("find /etc /var/lib -name '*stib*'"), "");
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn the_deb_installs_upgrades_and_purges_on_systemd_252() {
    check_deb_lifecycle("bookworm");
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn the_deb_installs_upgrades_and_purges_on_systemd_257() {
    check_deb_lifecycle("trixie");
}

/// rpm knows nothing of what dpkg has installed, hence `--nodeps`.
fn check_rpm_lifecycle(suite: &str) {
    let bed = bed_with_packages(suite);
    let alice = install_and_upgrade(&bed, "rpm --upgrade --nodeps REVISION/*.rpm");
    bed.root.run("rpm --erase stib");
    assert_nothing_runs(&bed);
    bed.root
        .run("rpm --install --nodeps /mnt/host/packages/2/*.rpm");
    assert_eq!(alice.card(1)["waits"], 1);
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn the_rpm_installs_upgrades_and_erases_on_systemd_252() {
    check_rpm_lifecycle("bookworm");
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn the_rpm_installs_upgrades_and_erases_on_systemd_257() {
    check_rpm_lifecycle("trixie");
}

#[test]
#[ignore = "needs lintian and rpmlint; run tests/real-system.sh"]
fn the_packages_pass_their_linters_and_hold_what_an_admin_looks_for() {
    let there = host().with_prelude(&format!("set -e; cd '{}'", packages().display()));
    there.run("lintian --allow-root --fail-on error,warning 1/*.deb");
    there.run(&format!(
        "rpmlint --strict --config '{SOURCE_DIR}/packaging/rpm/rpmlint.toml' 1/*.rpm"
    ));
    for listing in ["dpkg-deb --contents 1/*.deb", "rpm -qpl 1/*.rpm"] {
        let files = there.run(listing);
        for file in [
            "/usr/lib/systemd/user/stibd.socket",
            "/usr/lib/tmpfiles.d/stib.conf",
            "/usr/share/man/man1/stib.1.gz",
            "/usr/share/man/man5/stibd.toml.5.gz",
            "/usr/share/man/man8/stibd.8.gz",
            "/usr/share/bash-completion/completions/stib",
            "/_stib",
            "/usr/share/stib/pi/extensions/github-actions.ts",
            "/usr/share/stib/claude/hooks/hooks.json",
        ] {
            assert_has(&files, file);
        }
    }
}
