//! Nothing that a command started is left, however its run ends.

use crate::support::shell::Shell;
use crate::support::test_bed::TestBed;

/// Arms a monitor whose first run hangs, and returns the pids of the processes that it started.
fn hanging_tree(person: &Shell, card: i64, name: &str) -> String {
    person.run(&format!(
        "stib monitor add --card {card} --allow-unsandboxed --interval 1h \
         --cmd '[ -e ~/{name} ] || sh ~/tree.sh {name} hang' >/dev/null 2>&1 &"
    ));
    let pids = person.await_process_tree(name);
    assert_eq!(person.count_alive(&pids), 5);
    pids
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn a_timeout_and_a_removal_leave_nothing() {
    let bed = TestBed::with_service("");
    let alice = bed.person("alice");
    let card = alice.idle_card();

    let pids = hanging_tree(&alice, card, "removed");
    alice.stib("monitor remove 1");
    assert_eq!(alice.count_alive(&pids), 0);

    let added = alice.monitor(
        card,
        "[ -e ~/late ] || sh ~/tree.sh late hang",
        "--interval 3s",
    );
    assert_eq!(added["firstRun"]["error"], "timed out after 3s");
    assert_eq!(alice.count_alive(&alice.await_process_tree("late")), 0);
    alice.stib("monitor remove 2");
    bed.root
        .until("! systemctl list-units --all 'stib-*.scope' | grep scope");
    bed.assert_no_failed_unit();
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn what_a_killed_runner_leaves_goes_with_its_scope() {
    let bed = TestBed::with_service("");
    let alice = bed.person("alice");
    let card = alice.idle_card();
    let pids = alice.run(&format!(
        "stib monitor add --card {card} --allow-unsandboxed --interval 1h \
         --cmd 'env -i HOME=$HOME sh ~/tree.sh orphans; kill -KILL $PPID' >/dev/null 2>&1; cat ~/orphans"
    ));
    assert_eq!(
        (
            pids.lines().count(),
            alice.count_alive(&pids.replace('\n', " "))
        ),
        (5, 0)
    );
    bed.assert_no_failed_unit();
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn a_stop_a_restart_and_a_kill_end_commands_and_spare_an_agents_turn() {
    let bed = TestBed::with_service("");
    let alice = bed.person("alice");
    let watcher = alice.idle_card();
    let ways = [
        ("restarted", "systemctl restart stibd"),
        (
            "killed",
            "systemctl kill --kill-whom=main --signal=KILL stibd",
        ),
        ("stopped", "systemctl stop stibd"),
    ];
    for (name, command) in ways {
        let worker = alice.start(&format!(
            "echo $$ >~/{name}.agent; await {name}.go; echo finished"
        ));
        let agent = alice.until(&format!("grep . ~/{name}.agent"));
        let pids = hanging_tree(&alice, watcher, name);
        bed.root.run(command);
        match name {
            "killed" => alice.until_dead(&pids),
            _ => assert_eq!(alice.count_alive(&pids), 0, "{name}"),
        }
        assert_eq!(alice.count_alive(&agent), 1, "{name}");
        if name == "stopped" {
            // The agent's host keeps trying to connect, and that must not start the service again.
            alice.run("touch ~/stopped.go");
            alice.until_dead(&agent);
            assert_eq!(
                bed.root.try_run("systemctl is-active stibd").out,
                "inactive\n"
            );
            bed.assert_no_failed_unit();
        }
        alice.run(&format!("touch ~/{name}.go"));
        let card = alice.wait(worker, "stopped");
        assert_eq!(
            (&card["state"], &card["lastReply"]),
            (&"success".into(), &"finished".into()),
            "{name}"
        );
        assert_eq!(
            alice.run(&format!("tr -cd '\\0' <~/inbox.{worker} | wc -c")),
            "1"
        );
    }
    bed.assert_no_failed_unit();
}
