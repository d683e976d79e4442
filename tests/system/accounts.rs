//! Accounts that are shut out, deleted, renamed or briefly missing.

use serde_json::{Value, json};

use crate::support::shell::{Shell, assert_has};
use crate::support::standalone::settings;
use crate::support::test_bed::TestBed;

const STOP: &str = "systemctl stop stibd.socket stibd";
/// Starts the service. `reset-failed` clears the start counter, since systemd would refuse the
/// socket's sixth start in ten seconds.
const START: &str = "systemctl reset-failed; systemctl start stibd";
/// Deletes the stored account identities, as in the state of a release that knew an account only by
/// its uid.
const FORGET_IDENTITIES: &str = "setpriv --reuid stib --regid stib --clear-groups python3 -c \"
import sqlite3
with sqlite3.connect('/var/lib/stib/stib.db') as database:
    database.execute('DELETE FROM meta WHERE key GLOB ?', ['account:*'])\"";

/// Arms a monitor that adds a line with its user's name to `file` at each run.
fn counting_monitor(person: &Shell, card: i64, file: &str) -> Value {
    let command = format!("id -un >>{file} || true");
    person.monitor(card, &command, "--interval 1s")["id"].clone()
}

fn until_run_fails_with(root: &Shell, monitor: &Value, words: &str) {
    root.until_stib(&format!("monitor show {monitor}"), |shown| {
        shown["lastRun"]["error"].to_string().contains(words)
    });
}

fn until_run_succeeds(root: &Shell, monitor: &Value) {
    root.await_fresh_run(monitor);
    root.until_stib(&format!("monitor show {monitor}"), |shown| {
        shown["lastRun"]["status"] == "success"
    });
}

/// Arms an Actions watch on a run that never ends.
fn watch_endless_run(person: &Shell, card: i64) {
    let run = r#"{"runs": [{"id": 7, "state": {"0": "in_progress"}}]}"#;
    person.write("~/github.json", run);
    let gh = format!(
        "version: \"1\"\nhttp_unix_socket: {}/github\n",
        person.run("echo ~")
    );
    person.write("~/.config/gh/config.yml", &gh);
    let login = "github.com:\n    user: mock-user\n    oauth_token: dummy\n";
    person.write("~/.config/gh/hosts.yml", login);
    person.write("~/.config/stib/env", "GH_TELEMETRY=false\n");
    person.run("python3 $SUPPORT/mock_github.py ~/github.json --socket ~/github >~/mock 2>&1 &");
    person.until("grep ready ~/mock");
    let watching = format!("actions watch --card {card} --repo acme/widgets --run 7");
    person
        .with_prelude("export GH_TELEMETRY=false")
        .stib(&watching);
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn the_workers_of_an_account_that_is_shut_out_get_no_more_work() {
    let bed = TestBed::bare("bookworm");
    let root = &bed.root;
    root.run("groupadd crew && usermod -aG crew alice");
    bed.install_service("accounts.only = ['@crew']");
    let alice = bed.person("alice");
    let card = alice.idle_card();
    alice.stib(&format!("stop {card}"));
    let monitor = counting_monitor(&alice, card, "~/runs");
    let runs = || root.run("wc -l </home/alice/runs");

    let idle = alice.start("task never");
    alice.wait(idle, "stopped");
    watch_endless_run(&alice, card);
    let poller = "systemctl list-units --state running 'stib-poller-*' | grep scope";
    root.until(poller);
    root.run("usermod -e 1 alice");
    root.stib(&format!("send {idle} 'touch ~/ran'"));
    let failed = root.until_card(idle, |card| card["state"] == "error");
    assert_has(failed["error"].as_str().unwrap(), "an expired account");
    root.run("test ! -e /home/alice/ran");
    root.until(&format!("! {poller}"));
    root.run("usermod -e '' alice");

    // The daemon is not reloaded for any of these.
    let file = "/etc/stib/stibd.toml";
    root.write("/tmp/narrow", &settings("accounts.only = ['bob']"));
    let narrow = format!("cp {file} /tmp/wide && cp /tmp/narrow {file}");
    for (shut, why, open) in [
        ("usermod -e 1 alice", "expired", "usermod -e '' alice"),
        (
            "chsh -s /usr/sbin/nologin alice",
            "cannot log in",
            "chsh -s /bin/sh alice",
        ),
        (
            "gpasswd -d alice crew",
            "may not use",
            "gpasswd -a alice crew",
        ),
        (&narrow, "may not use", &format!("cp /tmp/wide {file}")),
    ] {
        until_run_succeeds(root, &monitor);
        let before = root.run(&format!("{shut} >/dev/null && wc -l </home/alice/runs"));
        until_run_fails_with(root, &monitor, why);
        // One run may have been sent before the change.
        let more = runs().parse::<u32>().unwrap() - before.parse::<u32>().unwrap();
        assert!(more <= 1, "{shut}: {more} more runs");
        root.run(open);
    }
    until_run_succeeds(root, &monitor);
}

/// Makes a project of bob's with two cards: his, which he shares with alice, and hers, with a
/// monitor and a running turn. Returns her card and its monitor.
fn share_a_project(bed: &TestBed) -> (i64, Value) {
    bed.root
        .run("install -d -m 777 -o bob /srv/team; install -m 666 /dev/null /srv/runs");
    let [alice, bob] = ["alice", "bob"].map(|name| bed.person(name).with_prelude("cd /srv/team"));
    let his = bob.idle_card();
    bob.stib("projects add-member alice");
    bob.stib(&format!("cards share {his} alice"));
    let hers = alice.start("echo a secret; await never");
    alice.until(&format!("stib logs {hers} | grep -x '.*a secret'"));
    (hers, counting_monitor(&alice, hers, "/srv/runs"))
}

#[track_caller]
fn assert_inherits_nothing(bed: &TestBed, name: &str, (card, monitor): &(i64, Value)) {
    let heir = bed.person(name);
    assert_eq!(heir.run("id -u"), "1000");
    assert_eq!(heir.stib("cards list"), json!([]));
    assert_eq!(heir.stib("projects list"), json!([]));
    assert_eq!(heir.stib("status")["monitors"], 0);
    heir.refused(&format!("logs {card}"), "CARD_NOT_FOUND");
    heir.refused("send 1 true", "CARD_NOT_FOUND");
    heir.refused("accounts list", "FORBIDDEN");
    until_run_fails_with(&bed.root, monitor, "account was removed");
    bed.root.until("! pgrep -u 1000 stib-worker");
    let shared = bed.person("bob").card(1)["sharedWith"].clone();
    assert_eq!(shared, json!(["alice (removed)"]));
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn the_next_account_with_a_uid_inherits_nothing_until_root_hands_it_over() {
    let bed = TestBed::with_service("");
    let (root, hers) = (&bed.root, share_a_project(&bed));
    root.run("userdel -f alice");
    root.until("! pgrep -u 1000 stib-worker");
    root.run("useradd -m -u 1000 carol");
    assert_inherits_nothing(&bed, "carol", &hers);
    root.run("! grep carol /srv/runs");
    let carol = bed.person("carol");
    assert_eq!(carol.wait(carol.start("true"), "done")["state"], "success");

    let removed = &root.stib("accounts")[0];
    let figures = ["name", "uid", "cards", "projects"].map(|key| removed[key].clone());
    assert_eq!(json!(figures), json!(["alice", 1000, 1, 1]));
    root.refused(
        "accounts restore alice --to nobody-at-all",
        "USER_NOT_FOUND",
    );
    root.stib("accounts restore alice --to carol");
    assert_has(&carol.run(&format!("stib logs {}", hers.0)), "a secret");
    assert_eq!(carol.card(1)["sharedWith"], json!(["carol"]));
    root.until("grep carol /srv/runs");

    assert_eq!(root.stib("accounts remove carol")["cards"], 2);
    root.until("userdel carol");
    root.stib("accounts purge carol");
    assert_eq!(root.stib("accounts list"), json!([]));
    assert_eq!(root.stib("cards list --all").as_array().unwrap().len(), 1);
    assert_eq!(root.card(1)["sharedWith"], json!([]));
    root.run("! grep -rq 'a secret' /var/lib/stib/transcripts");
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn an_account_that_is_replaced_while_the_daemon_is_down_is_detected() {
    let bed = TestBed::with_service("");
    let (root, hers) = (&bed.root, share_a_project(&bed));
    let same_home = "userdel -f alice; useradd -u 1000 alice";
    let no_journal = "userdel -rf alice; useradd -m -u 1000 alice
        journalctl --sync; journalctl --rotate; journalctl --vacuum-time=1us";
    let from_the_last_release = format!("{FORGET_IDENTITIES}; {same_home}");
    for replace in [same_home, &from_the_last_release, no_journal] {
        root.run(&format!("set -e; {STOP}; {replace}; {START}"));
        assert_inherits_nothing(&bed, "alice", &hers);
        root.stib("accounts restore alice --to alice");
        assert_eq!(bed.person("alice").card(hers.0)["owner"], "alice");
    }
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn a_renamed_moved_or_briefly_missing_account_loses_nothing() {
    let bed = TestBed::with_service("");
    let (root, (card, monitor)) = (&bed.root, share_a_project(&bed));

    // Alice's account vanishes for a moment, as when a directory service is down. The message must
    // wait for it.
    let other = bed.person("alice").idle_card();
    root.run("cp /etc/passwd /root && sed -i /^alice:/d /etc/passwd");
    root.stib(&format!("send {other} true"));
    assert_eq!(root.stib("accounts list"), json!([]));
    root.run("cp /root/passwd /etc");
    assert_eq!(root.wait(other, "done")["state"], "success");
    until_run_succeeds(root, &monitor);
    let runs = root.stib(&format!("monitor show {monitor}")).to_string();
    assert!(!runs.contains("failure"), "{runs}");

    root.stib(&format!("stop {card}"));
    let copy_home = "cp -a /home/alicia /home/new; rm -r /home/alicia; mv /home/new /home/alicia";
    let namesake_in_an_image = "mkdir -p /srv/image/etc; cd /srv/image/etc
        touch passwd shadow group gshadow; useradd --prefix /srv/image -u 1000 ali; useradd erin";
    for (change, name) in [
        (
            "usermod -l alicia -d /home/alicia -m alice; groupmod -n alicia alice",
            "alicia",
        ),
        (
            &format!("{copy_home}; useradd dave; userdel dave"),
            "alicia",
        ),
        (
            &format!("{FORGET_IDENTITIES}; usermod -l ali alicia"),
            "ali",
        ),
        ("usermod -d /srv/ali -m ali", "ali"),
        (namesake_in_an_image, "ali"),
    ] {
        root.run(STOP);
        root.until("! pgrep -u 1000");
        root.run(&format!("set -e; {change}; {START}"));
        assert_eq!(root.stib("accounts list"), json!([]), "{change}");
        assert_eq!(root.card(card)["owner"], name);
        assert_eq!(root.card(1)["sharedWith"], json!([name]));
    }
    root.until("grep -x ali /srv/runs");
}
