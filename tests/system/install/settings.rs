//! The system service's settings and backup, checked with systemd's own tools.

use serde_json::{Value, json};

use crate::support::shell::assert_has;
use crate::support::standalone::settings;
use crate::support::test_bed::TestBed;
use crate::system::bus::CALL;

const FILE: &str = "/etc/stib/stibd.toml";

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn a_reload_applies_good_settings_and_keeps_the_old_after_bad_ones() {
    let bed = TestBed::with_service("");
    let alice = bed.person("alice");
    let card = alice.start("await never");
    let monitor = alice.monitor(card, "true", "--interval 1s")["id"].clone();
    bed.root
        .until("systemctl status stibd | grep -F 'Status: \"1 wait armed, 1 live agent\"'");
    let tree = bed.root.run("systemd-cgls --unit stib.slice");
    assert_has(&tree, "stib-monitor-1-alice-");
    assert_has(&tree, "stib-agent-1-alice-");
    let pid = alice.stib("status")["pid"].clone();

    let limits = "resources.monitor = {memory = '64M', tasks = 20, cpu = '50%'}";
    bed.root
        .write(FILE, &settings(&format!("monitors.per_card = 1\n{limits}")));
    bed.root.run("systemctl reload stibd");
    let add = format!("monitor add --card {card} --cmd true --interval 1h --allow-unsandboxed");
    alice.refused(&add, "MONITOR_LIMIT_REACHED");
    alice.await_fresh_run(&monitor);
    let shown = "systemctl show 'stib-monitor-*' --value -p CPUQuotaPerSecUSec,MemoryMax,TasksMax";
    bed.root.until(&format!(
        "test \"$({shown} | xargs)\" = '500ms 67108864 20'"
    ));

    bed.root.write(FILE, "[monitors]\nper_crad = 5\n");
    assert_ne!(bed.root.try_run("systemctl reload stibd").code, 0);
    bed.root.until("journalctl -u stibd | grep 'line 2'");
    assert_eq!(bed.root.try_run("stibd --check-config").code, 78);
    alice.refused(&add, "MONITOR_LIMIT_REACHED");
    assert_eq!(alice.wait(alice.start("true"), "done")["state"], "success");
    assert_eq!(alice.stib("status")["pid"], pid);

    // When the service cannot start, callers get an error at once, and no standalone daemon in its
    // place.
    assert_ne!(bed.root.try_run("systemctl restart stibd").code, 0);
    let refused = alice.try_run("stib run true --agent command -- sh");
    assert_eq!(refused.code, 3);
    assert_has(&refused.err, "stibd cannot start");
    assert_has(&alice.try_run("stib --bus cards list").err, "cannot start");
    bed.root.write(FILE, "");
    assert_eq!(alice.card(card)["state"], "running");
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn root_narrows_who_may_use_the_service() {
    let bed = TestBed::with_service("");
    bed.root.run("groupadd crew && usermod -aG crew alice");
    let (alice, bob) = (bed.person("alice"), bed.person("bob"));
    bob.monitor(bob.idle_card(), "true", "--interval 1s");

    bed.root.write(FILE, &settings("accounts.only = ['@crew']"));
    bed.root.run("systemctl reload stibd");
    assert_has(
        &bob.refused("cards list", "ACCOUNT_NOT_PERMITTED"),
        "[accounts] only",
    );
    assert_has(&bob.try_run(&format!("{CALL} Status")).err, "bob may not");
    bed.root.until_stib("monitor show 1", |shown| {
        shown["lastRun"]["error"]
            .to_string()
            .contains("bob may not")
    });
    assert_eq!(alice.wait(alice.start("true"), "done")["state"], "success");

    bed.root.write(FILE, &settings("accounts.only = ['bob']"));
    bed.root.run("systemctl reload stibd");
    assert_eq!(bob.card(1)["owner"], "bob");
    alice.refused("status", "ACCOUNT_NOT_PERMITTED");
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn the_spawner_serves_only_the_daemon_and_only_for_permitted_accounts() {
    let bed = TestBed::with_service("accounts.only = ['alice', 'root', 'daemon']");
    let ask = |caller: &str, owner: u32| {
        let label = json!({"role": "runner", "worker": 1, "owner": owner, "card": 1});
        let order = json!({"start": {"label": label, "ticket": "", "socket": "/run/stib/none"}});
        let script = format!(
            "setpriv --reuid {caller} --regid {caller} --clear-groups python3 -c '
import socket, sys
spawner = socket.socket(socket.AF_UNIX)
spawner.connect(\"/run/stib/spawn.sock\")
spawner.send(sys.stdin.buffer.read() + bytes(1))
print(spawner.recv(4096).decode()[:-1], end=\"\")'"
        );
        bed.root
            .run_with_input(&script, order.to_string().as_bytes())
    };
    let answer = |owner| ask("stib", owner).out.parse::<Value>().unwrap();

    assert_has(&ask("alice", 1000).err, "Permission denied");
    assert_eq!(ask("root", 1000).out, "");
    bed.root
        .until("journalctl -u stib-spawn | grep 'refused a caller'");
    // A mistake in the settings must not lift the restriction on accounts.
    bed.root.write(FILE, "[accounts\n");
    for (owner, why) in [
        (0, "the superuser"),
        (1, "a system account"),
        (1001, "bob may not"),
        (4242, "no account"),
    ] {
        assert_has(answer(owner)["Err"].as_str().unwrap(), why);
    }
    assert_eq!(bed.root.try_run("journalctl | grep 'Stib monitor'").out, "");
    assert!(answer(1000)["Ok"]["pid"].is_number());
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn the_system_services_backup_is_roots_and_restores_as_documented() {
    let bed = TestBed::with_service("");
    let alice = bed.person("alice");
    let card = alice.start("echo before");
    alice.monitor(card, "cat news", "--interval 2s --once --ok-exit 0,1");
    alice.until_quiet(card);
    assert_has(&alice.refused("backup ~/mine", "FORBIDDEN"), "root");
    assert_eq!(bed.root.stib("backup /var/backups/stib.db")["cards"], 1);
    alice.stib(&format!("cards delete {card}"));

    let manual = include_str!("../../../docs/setup/state.md");
    let steps = manual.split("```").find(|block| block.contains("stib.old"));
    bed.root.run(&format!(
        "set -e{}",
        steps.unwrap().trim_start_matches("sh")
    ));
    assert_has(&alice.run(&format!("stib logs {card}")), "before");
    alice.write("news", "after\n");
    assert_has(&alice.await_follow_ups(card, 1)[0], "| after");
}
