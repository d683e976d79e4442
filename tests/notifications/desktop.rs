//! Buttons on the desktop.

use std::process::Child;

use rustix::process::Signal;

use super::{ask_to_make, has_made, listeners};
use crate::support::agents::real::RealAgent::Claude;
use crate::support::agents::user::AgentUser;
use crate::support::mocks::model::tools;
use crate::support::shell::{Shell, assert_has, eventually};

const SCRIPT: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/notifications/desktop.sh"
);

struct Dunst {
    shell: Shell,
    process: Child,
}

impl Dunst {
    fn start(shell: &Shell) -> Self {
        let packages = tools().join("desktop").display().to_string();
        let shell = shell.with_prelude(&format!(
            "export PATH=$PATH:{packages}/usr/bin DBUS_SESSION_BUS_ADDRESS=unix:path=$XDG_RUNTIME_DIR/bus"
        ));
        let script = format!("exec sh {SCRIPT} {packages} 2>~/dunst.log");
        let process = shell.command(&script).spawn().unwrap();
        // A call to dunst itself could make the bus start another notification service.
        shell.until(
            "dbus-send --print-reply --dest=org.freedesktop.DBus / org.freedesktop.DBus.GetNameOwner \
             string:org.freedesktop.Notifications || { cat ~/dunst.log; false; }",
        );
        Self { shell, process }
    }

    /// Waits for a notification with this summary, and returns dunst's description of it.
    fn await_shown(&self, summary: &str) -> String {
        eventually(|| {
            let all = self.shell.run("cat ~/shown");
            let mut shown = all.split("\tappname: ");
            let found = shown.find(|it| it.contains(summary) && it.contains("script_count"));
            found.map(String::from).ok_or(all.clone())
        })
    }

    fn await_count(&self, count: usize) {
        let script = format!("[ $(dunstctl count displayed) = {count} ]");
        self.shell.until(&script);
    }

    fn press(&self, label: &str) {
        self.shell.write("~/button", &format!("#{label} "));
        self.await_count(1);
        self.shell.run("dunstctl action 0");
    }
}

impl Drop for Dunst {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
#[ignore = "needs Claude Code and dunst; run tests/real-system.sh"]
fn a_press_on_the_desktop_counts_without_the_daemon_and_only_from_dunst() {
    let mut user = AgentUser::new(Claude);
    user.set_notification_channels("only = ['needs_answer']");
    let dunst = Dunst::start(&user);

    let card = ask_to_make(&user, "first", 0);
    let shown = dunst.await_shown("APP-1 needs an answer: first");
    assert_has(&shown, "touch first &amp;&amp; echo");
    let field = |part: &str| shown.lines().find(|line| line.contains(part)).unwrap();
    let id = field("\tid: ").rsplit(' ').next().unwrap();
    let deny = field("\": \"Deny\"").split('"').nth(1).unwrap();
    dunst.shell.run(&format!(
        "dbus-send --type=signal /org/freedesktop/Notifications \
         org.freedesktop.Notifications.ActionInvoked uint32:{id} string:{deny}"
    ));
    // The listener of one daemon serves the next, and shows nothing twice.
    user.daemon.crash_and_restart();
    user.daemon.end_daemon(Signal::TERM);
    dunst.press("Allow");
    dunst.await_count(0);
    user.daemon.start_daemon();
    assert!(has_made(&user, card, "first"));

    let card = ask_to_make(&user, "second", 700);
    let shown = dunst.await_shown("APP-2 needs an answer: second");
    assert_has(&shown, "\": \"Deny\"");
    assert!(!shown.contains("\"Allow\""), "{shown}");
    dunst.await_count(1);
    user.stib(&format!("answer {card} deny"));
    dunst.await_count(0);
    user.until_dead(&listeners(&user));
    assert_eq!(user.run("grep -c appname ~/shown"), "2");

    user.set_notification_channels("only = 'waiting'");
    user.start("stib job start --cmd 'sleep 600' --allow-unsandboxed");
    let quiet = dunst.await_shown("APP-3 is waiting for a job");
    assert_has(&quiet, "urgency: LOW");
}
