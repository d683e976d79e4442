//! `stib doctor` on the socket, the versions, the launcher and the disks.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixListener;

use rustix::process::Signal;
use serde_json::json;

use crate::doctor::user::{DoctorUser, Report};
use crate::support::shell::assert_has;
use crate::support::test_bed::TestBed;

#[test]
fn what_not_everyone_needs_is_only_a_warning() {
    let user = DoctorUser::new();
    let report = user.report();
    report
        .has("ok socket", "stibd.sock answers", "")
        .has("ok versions", env!("CARGO_PKG_VERSION"), "")
        .has("ok launcher", "a standalone daemon starts workers", "")
        .has("warning launcher", "after a reboot", "service")
        .has("ok settings", ".config/stib", "")
        .has("warning agents", "none of claude, codex and pi", "Install")
        .has("warning gh", "not on PATH", "Install the GitHub CLI")
        .has("ok credentials", "no variables", "")
        .has("warning notifications", "no desktop session", "ntfy")
        .has("ok disk", "has room", "");
    assert_eq!(report.exit, 0);

    let text = user.text();
    assert_has(
        &text,
        "warning  gh             gh is not on PATH, so no watch of GitHub can work\n                   fix  Install",
    );
    assert_has(&text, "\n\n0 faults, ");
}

#[test]
fn without_a_daemon_the_doctor_exits_3_and_skips_the_other_checks() {
    let mut user = DoctorUser::new();
    user.0.end_daemon(Signal::TERM);
    let report = user.report();
    report.has("fault socket", "cannot reach", "unset STIB_SOCKET");
    let skipped = |check: &&serde_json::Value| check["status"] == "skipped";
    assert_eq!(report.checks.iter().filter(skipped).count(), 8);
    assert_eq!((report.exit, report.checks.len()), (3, 9));
}

#[test]
fn a_frozen_daemon_is_distinguished_from_a_missing_one() {
    let user = DoctorUser::new();
    let pid = user.stib("status")["pid"].clone();
    user.run(&format!("kill -STOP {pid}"));
    let report = user.report();
    user.run(&format!("kill -CONT {pid}"));
    report.has("fault socket", "no answer in 10s", "Restart it");
}

#[test]
fn a_daemon_of_another_release_is_a_fault() {
    let user = DoctorUser::new();
    let mut status = user.stib("status");
    status["version"] = json!("0.0.1");
    let listener = UnixListener::bind(user.0.home.join("old.sock")).unwrap();
    std::thread::spawn(move || {
        let (stream, _) = listener.accept().unwrap();
        for request in BufReader::new(&stream).split(0) {
            let reply = match String::from_utf8(request.unwrap()).unwrap() {
                request if request.contains(".Status") => json!({"parameters": status}),
                _ => json!({"error": "org.varlink.service.MethodNotFound", "parameters": {}}),
            };
            write!(&stream, "{reply}\0").unwrap();
        }
    });
    Report::of(&user.with_prelude("STIB_SOCKET=~/old.sock"))
        .has(
            "fault versions",
            "the running stibd is 0.0.1",
            "stib daemon restart",
        )
        .has("fault launcher", "too old", "Update Stib")
        .has("skipped agents", "needs a worker", "");
}

#[test]
fn a_folder_that_cannot_be_written_to_is_a_fault() {
    let user = DoctorUser::new();
    user.run("touch ~/.local");
    user.report().has(
        "fault disk",
        ".local/share",
        "a folder that you can write to",
    );
}

#[test]
fn an_agent_gets_no_worker_to_look_at_its_owners_set_up() {
    let user = DoctorUser::new();
    let said = user.as_agent(user.idle_card(), "stib doctor");
    assert_has(&said, "ok       socket");
    assert_has(&said, "skipped  launcher       only a person");
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn each_fault_of_the_system_service_is_found() {
    let bed = TestBed::with_service("");
    let alice = bed.person("alice");
    let well = Report::of(&alice);
    well.has(
        "ok launcher",
        "the system service starts workers as alice",
        "",
    );
    assert_eq!(well.exit, 0);
    Report::of(&bed.root).has("fault launcher", "the superuser", "also_allow");

    bed.linger("alice");
    Report::of(&alice).has("warning notifications", "no desktop session", "ntfy");
    alice.run("systemd-run --user -u desktop python3 $SUPPORT/desktop.py 8001");
    alice.until("busctl --user status org.freedesktop.Notifications");
    Report::of(&alice).has("ok notifications", "the desktop's service answers", "");

    alice.run("systemctl --user kill -s STOP desktop");
    Report::of(&alice).has("fault notifications", "no answer in 8s", "Restart it");
    alice.run("systemctl --user kill -s KILL desktop; mkdir -p ~/.local/share");
    bed.root.run(
        "mount -t tmpfs -o size=8m,uid=$(id -u alice) none ~alice/.local/share
        systemctl stop stibd.socket stibd
        mount -t tmpfs -o size=16m,mode=700,uid=$(id -u stib) none /var/lib/stib
        systemctl start stibd.socket stibd",
    );
    Report::of(&alice)
        .has("fault disk", "daemon's disk is nearly full", "Free space")
        .has("warning disk", "only 8 MiB", "Free some space");

    bed.root
        .run("systemctl stop stib-spawn.socket stib-spawn.service");
    Report::of(&alice)
        .has(
            "fault launcher",
            "cannot start a worker",
            "stib-spawn.socket",
        )
        .has("skipped gh", "needs a worker", "");
}
