//! A person's own daemon: its limit on open files, and an older systemd.

use rustix::process::{Pid, Signal, kill_process};

use crate::support::shell::{Shell, assert_has, data_lines};
use crate::support::standalone::{Standalone, settings};
use crate::support::test_bed::{TestBed, host};

/// Checks that the daemon has raised its soft limit on open files, and that its agents and monitors
/// start and still have `soft`.
#[track_caller]
fn assert_only_the_daemons_limit_is_raised(person: &Shell, soft: &str) {
    let pid = person.stib("status")["pid"].clone();
    let limits = person.run(&format!("grep 'open files' /proc/{pid}/limits"));
    let limits: Vec<&str> = limits.split_whitespace().collect();
    assert_eq!(limits[3], limits[4]);
    assert_ne!(limits[3], soft);

    let (card, expected) = (person.idle_card(), format!("{soft} {}", limits[4]));
    let print = "echo $(ulimit -Sn) $(ulimit -Hn)";
    assert_eq!(person.as_agent(card, print), expected);
    person.monitor(card, print, "");
    assert_eq!(data_lines(&person.await_follow_ups(card, 1)[0]), [expected]);
}

fn with_user_service(bed: &TestBed) -> Shell {
    let alice = bed.person("alice");
    bed.linger("alice");
    alice.write("~/.config/stib/stibd.toml", &settings(""));
    alice.run("/mnt/host/systemd/install.sh user /mnt/host/programs");
    alice
}

#[test]
fn a_standalone_daemon_raises_its_limit_on_open_files_and_not_its_workers() {
    let mut person = Standalone::new();
    person.end_daemon(Signal::TERM);
    let start = "ulimit -Sn 200; exec stibd --state-dir ~/state 2>>~/stibd.log";
    let mut daemon = person.command(start).spawn().unwrap();
    person.until("stib status");
    let checked =
        std::panic::catch_unwind(|| assert_only_the_daemons_limit_is_raised(&person, "200"));
    kill_process(Pid::from_child(&daemon), Signal::TERM).unwrap();
    daemon.wait().unwrap();
    checked.unwrap();
}

/// A fake systemd user manager that knows only the scope properties of systemd 249.
const OLD_MANAGER: &str = r#"
from jeepney import HeaderFields, MessageType, new_error, new_method_return, new_signal, DBusAddress
from jeepney.bus_messages import message_bus
from jeepney.io.blocking import open_dbus_connection
KNOWN = {"Description", "PIDs", "Slice", "Before", "CollectMode", "TimeoutStopUSec"}
manager = DBusAddress("/org/freedesktop/systemd1", interface="org.freedesktop.systemd1.Manager")
bus = open_dbus_connection()
bus.send_and_get_reply(message_bus.RequestName("org.freedesktop.systemd1"))
print("ready", flush=True)
while call := bus.receive():
    if call.header.message_type != MessageType.method_call:
        continue
    if call.header.fields[HeaderFields.member] != "StartTransientUnit":
        bus.send(new_method_return(call))
    elif unknown := {name for name, _ in call.body[2]} - KNOWN:
        print("refused", flush=True)
        why = f"Cannot set property {unknown.pop()}, or unknown property."
        bus.send(new_error(call, "org.freedesktop.DBus.Error.PropertyReadOnly", "s", (why,)))
    else:
        bus.send(new_method_return(call, "o", ("/job",)))
        bus.send(new_signal(manager, "JobRemoved", "uoss", (1, "/job", call.body[0], "done")))
"#;

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn the_user_service_raises_its_limit_and_gives_scopes_an_oom_policy_where_it_can() {
    let bed = TestBed::bare("bookworm");
    let alice = with_user_service(&bed);
    assert_only_the_daemons_limit_is_raised(&alice, "1024");
    alice.start("await never");
    alice.until("systemctl --user show -p OOMPolicy 'stib-agent-2-*' | grep continue");
    let pid = alice.stib("status")["pid"].clone();
    let restarted = alice.stib("daemon restart");
    assert!(restarted["pid"] != pid && restarted["launcher"] == "user");
    alice.stib("daemon stop");
    assert_eq!(
        alice.try_run("systemctl --user is-active stibd").out,
        "inactive\n"
    );
    assert_eq!(alice.stib("status")["launcher"], "user");
    assert_eq!(alice.card(2)["state"], "running");

    let bob = bed.person("bob").with_prelude(
        "export PATH=/mnt/host/programs:$PATH DBUS_SESSION_BUS_ADDRESS=unix:path=$HOME/bus STIB_SOCKET=~/sock",
    );
    bob.write("~/manager.py", OLD_MANAGER);
    bob.run("unset XDG_RUNTIME_DIR; dbus-daemon --session --fork --address $DBUS_SESSION_BUS_ADDRESS >/dev/null");
    bob.run("python3 ~/manager.py >~/manager 2>&1 &");
    bob.until("grep ready ~/manager");
    bob.run("stibd --launcher user --socket ~/sock >~/log 2>&1 &");
    bob.until("stib cards list");
    for _ in 0..2 {
        assert_eq!(bob.wait(bob.start("true"), "stopped")["state"], "success");
    }
    assert_eq!(bob.run("cat ~/manager"), "ready\nrefused");
}

#[test]
#[ignore = "needs a Debian 11 root; run OLD_SYSTEMD=1 tests/real-system.sh"]
fn both_services_work_on_systemd_247() {
    let bed = TestBed::bare("bullseye");
    // The programs need the C library of the machine that built them.
    host().run(&format!(
        "cd '{}' && mkdir libc && cp -L $(dpkg -L libc6 | grep -E '/x86_64-linux-gnu/[^/]*[.]so') libc",
        bed.mounted.display()
    ));
    bed.root.run(
        "cd /lib/x86_64-linux-gnu && cp --remove-destination /mnt/host/libc/* .
        ./ld-linux-x86-64.so.2 /bin/ln -sf $PWD/ld-linux-x86-64.so.2 /lib64",
    );
    bed.reboot();
    assert_has(&bed.root.run("systemctl --version"), "systemd 247");

    let alice = with_user_service(&bed);
    let limits = "resources.monitor = {memory = '64M', tasks = 20, cpu = '50%'}";
    alice.write("~/.config/stib/stibd.toml", &settings(limits));
    alice.run("systemctl --user reload stibd");
    assert_only_the_daemons_limit_is_raised(&alice, "1024");
    let held = alice.start("await never");
    alice.until("systemctl --user list-units 'stib-agent-2-*' | grep running");
    alice.run("systemctl --user restart stibd");
    alice.stib(&format!("stop {held}"));
    assert_eq!(alice.run("systemctl --user --failed --no-legend"), "");

    bed.install_service(limits);
    let bob = bed.person("bob");
    let card = bob.idle_card();
    bob.monitor(card, "id -un", "");
    assert_eq!(data_lines(&bob.await_follow_ups(card, 1)[0]), ["bob"]);
    let complaints = "journalctl -q | grep -iE 'unknown (key|lvalue|section)|failed to parse'";
    assert_eq!(bed.root.try_run(complaints).out, "");
    bed.assert_no_failed_unit();
}
