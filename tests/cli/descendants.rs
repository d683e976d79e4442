//! No process that a command or an agent started is left behind, even without a systemd scope.

use rustix::process::Signal;

use crate::support::shell::{Shell, assert_has};
use crate::support::standalone::Standalone;

/// Arms a monitor whose first run hangs, and returns the pids of the processes that it started.
pub fn hanging_tree(stib: &Shell, name: &str) -> String {
    let (card, command) = (
        stib.idle_card(),
        format!("test -e ~/{name} || ~/tree.sh {name} hang"),
    );
    stib.run(&format!("stib monitor add --card {card} --cmd '{command}' --interval 1h --allow-unsandboxed >/dev/null 2>&1 &"));
    let tree = stib.await_process_tree(name);
    assert_eq!(stib.count_alive(&tree), 5);
    tree
}

#[test]
fn the_end_of_a_run_and_a_timeout_leave_nothing() {
    let stib = Standalone::with("monitors.max_run_time = '3s'");
    let card = stib.idle_card();
    for (arguments, status) in [("ended", "success"), ("late hang", "failure")] {
        let added = stib.monitor(card, &format!("~/tree.sh {arguments}"), "");
        assert_eq!(added["firstRun"]["status"], status);
        assert_eq!(
            stib.count_alive(&stib.await_process_tree(arguments.split(' ').next().unwrap())),
            0
        );
    }
}

#[test]
fn when_remove_returns_nothing_is_left() {
    let stib = Standalone::new();
    let tree = hanging_tree(&stib, "tree");
    stib.stib("monitor remove 1");
    assert_eq!(stib.count_alive(&tree), 0);
}

#[test]
fn the_daemons_end_leaves_nothing_and_is_no_failure_of_the_monitor() {
    let mut stib = Standalone::new();
    let tree = hanging_tree(&stib, "stopped");
    stib.end_daemon(Signal::TERM);
    assert_eq!(stib.count_alive(&tree), 0);

    stib.start_daemon();
    let tree = hanging_tree(&stib, "killed");
    stib.end_daemon(Signal::KILL);
    stib.until_dead(&tree);

    stib.start_daemon();
    for card in [1, 2] {
        stib.until_stib(&format!("monitor show {card}"), |shown| {
            shown["lastRun"]["status"] == "success"
        });
        assert_eq!(stib.until_quiet(card)["state"], "idle");
    }
}

#[test]
fn a_killed_runner_leaves_nothing_and_is_a_failure() {
    let stib = Standalone::new();
    let added = stib.monitor(
        stib.idle_card(),
        "~/tree.sh tree; kill -9 $PPID; sleep 600",
        "",
    );
    assert_eq!(
        added["firstRun"]["error"],
        "the process that ran it was killed"
    );
    assert_eq!(stib.count_alive(&stib.await_process_tree("tree")), 0);
}

#[test]
fn an_agent_leaves_nothing_when_it_ends_or_its_host_is_killed() {
    let stib = Standalone::new();
    let card = stib.start("~/tree.sh ended");
    assert_eq!(stib.until_quiet(card)["state"], "success");
    assert_eq!(stib.count_alive(&stib.await_process_tree("ended")), 0);

    let card = stib.start("~/tree.sh killed; kill -9 $PPID; sleep 600");
    assert_has(
        stib.until_quiet(card)["error"].as_str().unwrap(),
        "host was killed",
    );
    assert_eq!(stib.count_alive(&stib.await_process_tree("killed")), 0);
}
