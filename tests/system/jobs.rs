//! Jobs under real systemd: their scopes, and what they outlive.

use super::install::packages::bed_with_packages;
use crate::jobs::survival::{HeldJob, QUICK_STOP};
use crate::support::shell::{assert_has, data_lines};
use crate::support::standalone::settings;
use crate::support::test_bed::TestBed;

const NO_SCOPE: &str = "list-units --all 'stib-job-*.scope' | { ! grep scope; }";

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn a_job_has_a_scope_and_outlives_a_kill_a_restart_and_an_upgrade() {
    let bed = bed_with_packages("trixie");
    bed.root.run("dpkg -i /mnt/host/packages/1/*.deb");
    bed.root
        .write("/etc/stib/stibd.toml", &settings(QUICK_STOP));
    bed.root.run("systemctl reload-or-restart stibd");
    let alice = bed.person("alice");
    let job = HeldJob::start(&alice, "job");
    assert_eq!(bed.scopes(), "Stib job of card 1 (alice)");
    assert_has(
        &alice.run(&format!("cat /proc/{}/cgroup", job.worker())),
        "/stib-jobs.slice/stib-job-1-alice-",
    );
    for command in [
        "systemctl kill --kill-whom=main --signal=KILL stibd",
        "systemctl restart stibd",
        "dpkg -i --force-confold /mnt/host/packages/2/*.deb",
    ] {
        bed.root.run(command);
        alice.until("stib waits | grep 's: before'");
    }
    job.assert_finishes();
    bed.root.until(&format!("systemctl {NO_SCOPE}"));
    bed.assert_no_failed_unit();

    assert_eq!(
        alice.run("stat -c %U:%a ~/.local/state/stib/jobs/*.log"),
        "alice:600"
    );
    alice.stib("projects add-member bob");
    bed.person("bob").refused("job logs 1", "FORBIDDEN");
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn after_a_reboot_a_job_is_cut_short_and_one_that_had_ended_has_its_result() {
    let bed = TestBed::with_service(QUICK_STOP);
    let alice = bed.person("alice");
    for (name, go_down) in [
        ("reboot", TestBed::reboot as fn(&TestBed)),
        ("crash", TestBed::crash),
    ] {
        let (running, ended) = (
            HeldJob::start(&alice, name),
            HeldJob::start(&alice, &format!("{name}-ended")),
        );
        bed.root.run("systemctl stop stibd");
        ended.release();
        alice.until("test -s ~/.local/state/stib/jobs/*.unsent");
        go_down(&bed);
        let heard = alice.heard_when_done(running.card);
        assert_has(&heard, "! cut short, as the machine went down.");
        assert_eq!(data_lines(&heard)[0], "before");
        running.worker();
        ended.assert_ended("exit status 7", &["before", "after"]);
        alice.run("rm -r ~/.local/state/stib/jobs");
    }
    bed.assert_no_failed_unit();
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn the_user_services_job_outlives_it_and_goes_with_its_scope() {
    let bed = TestBed::bare("bookworm");
    let alice = bed.person("alice");
    bed.linger("alice");
    alice.write("~/.config/stib/stibd.toml", &settings(QUICK_STOP));
    alice.run("/mnt/host/systemd/install.sh user /mnt/host/programs");
    let (kept, killed) = (
        HeldJob::start(&alice, "kept"),
        HeldJob::start(&alice, "killed"),
    );
    for verb in ["kill --kill-whom=main --signal=KILL", "restart"] {
        alice.run(&format!("systemctl --user {verb} stibd"));
        alice.until("test $(stib waits | grep -c 's: before') = 2");
    }
    kept.assert_finishes();
    alice.run(&format!("kill -KILL {}", killed.worker()));
    killed.assert_ended("cut short", &["before"]);
    assert_eq!(alice.count_alive(&killed.pids), 0);
    alice.until(&format!("systemctl --user {NO_SCOPE}"));
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn a_full_disk_does_not_block_a_job_or_hide_its_last_lines() {
    let bed = TestBed::with_service("");
    let alice = bed.person("alice");
    alice.run("mkdir -p ~/.local/state/stib/jobs");
    bed.root.run(
        "mount -t tmpfs -o size=64k,uid=$(id -u alice) small /home/alice/.local/state/stib/jobs",
    );
    let card = alice.idle_card();
    alice.job(card, "seq 2000000", "--tail 2");
    let heard = alice.heard_when_done(card);
    assert_has(&heard, "; its log lacks some output: No space left");
    assert_eq!(data_lines(&heard), ["1999999", "2000000"]);
}
