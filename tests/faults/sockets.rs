//! Sockets that are deleted, and sockets with long paths.

use rustix::process::Signal;

use crate::support::shell::{Shell, assert_has};
use crate::support::standalone::Standalone;

/// A shell with another home and no `STIB_SOCKET`, where `stib` starts a daemon when it needs one.
/// Dropping this stops that daemon.
struct OwnDaemon(Shell);

impl OwnDaemon {
    fn at_home(stib: &Standalone, name: &str) -> Self {
        stib.run(&format!("mkdir ~/{name}; cp -r ~/.config ~/app ~/{name}"));
        Self(stib.with_prelude(&format!("unset STIB_SOCKET; HOME=~/{name}; cd ~/app")))
    }
}

impl Drop for OwnDaemon {
    fn drop(&mut self) {
        let pid = "stib --json status | sed -n 's/.*\"pid\":\\([0-9]*\\).*/\\1/p'";
        self.0.try_run(&format!(
            "kill $({pid}); flock ~/.local/state/stib/lock true"
        ));
    }
}

#[test]
fn deleted_sockets_are_made_again_while_a_turn_goes_on() {
    let stib = Standalone::new();
    let card = stib.start("touch ~/begun; await go");
    stib.until("test -e ~/begun");
    for harm in [
        "rm stibd.sock",
        "rm workers/stibd.sock",
        "rm -r workers",
        "mv workers moved",
        "rm -r ~/state",
    ] {
        stib.run(&format!("cd ~/state && {harm}"));
        assert_eq!(stib.wait(stib.start("true"), "done")["state"], "success");
    }
    assert_eq!(
        stib.run("stat -c %a ~/state ~/state/stibd.sock"),
        "700\n600"
    );
    stib.run("touch ~/go");
    assert_eq!(stib.wait(card, "done")["state"], "success");
}

#[test]
fn a_second_stib_waits_for_the_socket_and_starts_no_second_daemon() {
    let stib = Standalone::new();
    let own = OwnDaemon::at_home(&stib, "own");
    let card = own.0.idle_card();
    let pid = own.0.stib("status")["pid"].clone();
    for gone in ["stib/stibd.sock", "stib"] {
        own.0.run(&format!("rm -r ~/.local/state/{gone}"));
        assert_eq!(own.0.idle_card(), own.0.stib("status")["cards"]);
        assert_eq!(own.0.stib("status")["pid"], pid);
    }
    assert_eq!(own.0.card(card)["state"], "idle");
}

#[test]
fn a_host_outlasts_the_loss_of_its_socket_while_the_daemon_is_away() {
    let mut stib = Standalone::new();
    let card = stib.start("touch ~/begun; await go; touch ~/ended");
    stib.until("test -e ~/begun");
    stib.end_daemon(Signal::KILL);
    stib.run("rm -r ~/state/workers; touch ~/go");
    stib.until("test -e ~/ended");
    stib.start_daemon();
    assert_eq!(stib.wait(card, "done")["state"], "success");
}

#[test]
fn a_long_home_works_for_the_daemon_its_workers_and_the_demo() {
    let stib = Standalone::new();
    let own = OwnDaemon::at_home(&stib, &"long".repeat(50));
    let person = &own.0;
    let card = person.start("stib status >~/status");
    assert_eq!(person.wait(card, "done")["state"], "success");
    assert_has(&person.run("cat ~/status"), "the agent of card");
    person.monitor(card, "echo news", "--once");
    assert_has(&person.await_follow_ups(card, 1)[0], "| news");
    assert_has(
        &person.run("TMPDIR=~ stib demo"),
        "I will fix this: test_login.py",
    );
}

#[test]
fn only_the_first_standalone_daemon_takes_a_stopped_services_sockets() {
    let stib = Standalone::new();
    stib.run("mkdir -p ~/run/stib/workers");
    let daemons = ["first", "second"].map(|name| OwnDaemon::at_home(&stib, name));
    let runtime = format!("export XDG_RUNTIME_DIR={}/run", stib.home.display());
    for daemon in &daemons {
        daemon.0.with_prelude(&runtime).idle_card();
    }
    for socket in ["stibd.sock", "workers/stibd.sock"] {
        let target = stib.run(&format!("readlink ~/run/stib/{socket}"));
        assert_has(&target, &format!("/first/.local/state/stib/{socket}"));
    }
}
