//! Who is notified of a run on a board that two Unix users share.

use serde_json::Value;

use crate::support::agents::real::RealAgent::Claude;
use crate::support::mocks::model::{MockModel, tools};
use crate::support::ntfy::Ntfy;
use crate::support::shell::{Shell, assert_has, eventually, quote};
use crate::support::test_bed::TestBed;

/// A person with a desktop on their own session bus, and a webhook.
fn person_with_desktop(bed: &TestBed, name: &str, port: u16) -> Shell {
    bed.linger(name);
    let person = bed.person(name);
    person.set_notification_channels(&format!("webhook = 'http://127.0.0.1:{port}/'"));
    person.run(&format!(
        "systemd-run --user -p StandardOutput=append:$HOME/told python3 $SUPPORT/desktop.py {port}"
    ));
    person.until("busctl --user status org.freedesktop.Notifications");
    person
}

fn notifications(person: &Shell, channel: &str) -> Vec<Value> {
    let lines = person.run("cat ~/told");
    // The other lines are the HTTP server's own log.
    let notes = lines
        .lines()
        .filter(|line| line.starts_with('{'))
        .map(|line| serde_json::from_str(line).unwrap());
    notes
        .filter(|note: &Value| note["channel"] == channel)
        .collect()
}

/// Waits until both channels have received exactly the `expected` texts.
#[track_caller]
fn assert_notified(person: &Shell, expected: &[&str]) {
    for channel in ["desktop", "webhook"] {
        eventually(|| {
            let notes = notifications(person, channel);
            let mut texts: Vec<&Value> = notes.iter().map(|note| &note["text"]).collect();
            texts.sort_by_key(|text| text.as_str());
            (texts == expected)
                .then_some(())
                .ok_or(format!("{texts:?}"))
        });
    }
}

fn arm(event: &str) -> String {
    quote(&format!(
        "stib monitor add --cmd 'test -e ~/{event} && echo {event}' --ok-exit 0,1 --interval 2s \
         --once --allow-unsandboxed >/dev/null; echo armed-{event}"
    ))
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn a_follow_up_notifies_whose_run_armed_the_wait_while_they_are_a_member() {
    let bed = TestBed::with_service("");
    let (alice, bob) = (
        person_with_desktop(&bed, "alice", 8001),
        person_with_desktop(&bed, "bob", 8002),
    );
    let card = alice.start_with("true", "--automation --title '\"A\" <b>&\n日本語'");
    alice.write(
        "~/on-follow-up.1",
        "echo \"$message\" | sed -n 's/^| /saw-/p'",
    );
    alice.stib("projects add-member bob");
    alice.stib("cards share 1 bob");
    bob.stib(&format!("send 1 {}", arm("first")));
    bob.stib(&format!("send 1 {}", arm("second")));
    alice.stib(&format!("send 1 --automation {}", arm("third")));
    alice.until_card(card, |card| card["lastReply"] == "armed-third");
    let raise = |event: &str| {
        alice.run(&format!("touch ~/{event}"));
        alice.until_card(card, |card| card["lastReply"] == format!("saw-{event}"));
    };

    raise("first");
    let bobs = ["armed-first", "armed-second", "saw-first"];
    assert_notified(&bob, &bobs);
    assert_eq!(
        notifications(&bob, "webhook")[0]["title"],
        "\"A\" <b>& 日本語"
    );
    let on_desktop = notifications(&bob, "desktop");
    let last = on_desktop.iter().find(|note| note["text"] == "saw-first");
    assert_eq!(
        last.unwrap()["title"],
        "APP-1 is waiting for a monitor: \"A\" <b>& 日本語"
    );

    alice.stib("projects remove-member bob");
    raise("second");
    raise("third");
    alice.stib("send 1 'echo \"<i>last\"'");
    eventually(|| notifications(&alice, "webhook").pop().ok_or("nothing"));
    bed.root
        .until("! systemctl list-units 'stib-*.scope' | grep -F .scope");
    assert_eq!(notifications(&alice, "webhook").len(), 1);
    assert_eq!(notifications(&alice, "desktop")[0]["text"], "&lt;i&gt;last");
    assert_notified(&bob, &bobs);
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn a_press_answers_as_the_person_notified_while_they_may_answer() {
    let bed = TestBed::with_service("");
    std::fs::hard_link(tools().join("ntfy/bin/ntfy"), bed.mounted.join("bin/ntfy")).unwrap();
    let (alice, bob) = (bed.person("alice"), bed.person("bob"));
    let (model, ntfy) = (MockModel::start(&alice, 0), Ntfy::start(&bob));
    Claude.set_up(&alice, &model);
    let topic = ntfy.set_up_phone(&bob);
    alice.stib("run --agent claude");
    alice.stib("projects add-member bob");
    alice.stib("cards share 1 bob");
    let ask = |name: &str| {
        bob.stib(&format!("send 1 'RUN: touch {name}'"));
        let message = ntfy.await_message(&topic, &format!("touch {name}"));
        ntfy.await_connections(1);
        message
    };

    let first = ask("first");
    assert_has(&bed.scopes(), "Stib listener of card 1 (bob)");
    bed.root.run("systemctl stop stibd.socket stibd");
    ntfy.press(&first, "Allow");
    ntfy.await_connections(0);
    bed.root.run("systemctl start stibd.socket stibd");
    alice.until_card(1, |card| card["done"] == true);
    alice.run("test -e first");

    let second = ask("second");
    alice.stib("cards share 1 bob --revoke");
    ntfy.press(&second, "Allow");
    bed.root
        .until("! systemctl list-units 'stib-listener-*' | grep -F .scope");
    assert_eq!(alice.card(1)["state"], "waiting_input");
    bed.assert_no_failed_unit();
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn a_member_watches_and_runs_nothing_as_the_owner_until_the_owner_agrees() {
    let bed = TestBed::with_service("");
    let alice = bed.person("alice");
    alice.run("chmod a+rx ~ ~/app; mkdir ~/moved");
    let bob = bed.person("bob").with_prelude("cd /home/alice/app");
    let hers = alice.start("await go; echo merged");
    assert_has(
        &bob.refused("run true --agent command -- sh", "NOT_A_MEMBER"),
        "Ask alice",
    );
    alice.stib("projects add-member bob");
    let his = bob.idle_card();
    bob.watch(his, hers, "done");
    bob.refused(&format!("send {hers} true"), "FORBIDDEN");
    alice.run("touch ~/go");
    assert_has(&bob.await_follow_ups(his, 1)[0], "| merged");

    bob.stib("columns add Review --prompt 'echo as $(id -un)'");
    let enter = || {
        alice.stib(&format!("cards move {hers} Doing"));
        alice.stib(&format!("cards move {hers} Review"));
        alice.wait(hers, "done")["lastReply"].clone()
    };
    assert_eq!(enter(), "merged");
    assert_has(&alice.run("stib logs 1"), "stib projects accept APP");
    alice.stib("projects accept");
    assert_eq!(enter(), "as alice");

    alice.stib("projects set --path ~/moved");
    assert_eq!(
        bob.stib("projects list")[0]["earlierPath"],
        "/home/alice/app"
    );

    bob.monitor(his, "true", "");
    bob.stib("projects remove-member bob");
    assert_eq!(alice.card(his)["waits"], 0);
    bob.refused(&format!("cards get {hers}"), "CARD_NOT_FOUND");
}
