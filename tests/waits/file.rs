//! `stib when file`: its three conditions, and what happens when a process is lost on the way.

use rustix::process::Signal;
use serde_json::json;

use super::{arm, each, final_notices};
use crate::support::mocks::webhook::Webhook;
use crate::support::shell::assert_has;
use crate::support::standalone::Standalone;

/// A command that prints the pids of the daemon's watchers.
pub fn watchers(stib: &Standalone) -> String {
    let children = format!("cat /proc/{}/task/*/children", stib.stib("status")["pid"]);
    format!(
        "for pid in $({children}); do grep -ls stib-worker-ful /proc/$pid/comm; done | cut -d/ -f3"
    )
}

#[test]
fn an_agent_is_woken_by_a_file_in_folders_that_come_later() {
    let stib = Standalone::new();
    let (card, path) = (stib.idle_card(), stib.home.join("app/out/2027/report.pdf"));
    assert_eq!(
        stib.as_agent(card, "stib when file out/2027/report.pdf 2>/dev/null"),
        format!(
            "Armed wait 1: Stib wakes you when {} exists. End your turn now.",
            path.display()
        )
    );
    stib.run("mkdir -p out/2027 && touch out/2027/report.pdf");
    let notices = final_notices(&stib, card);
    assert!(
        notices.len() == 1 && notices[0].starts_with(&format!("{} exists", path.display())),
        "{notices:?}"
    );
}

#[test]
fn a_file_or_a_folder_counts_once_it_is_left_alone() {
    for (write, waited_for) in [
        ("echo more >>out", "out"),
        ("mkdir -p dir; echo more >>dir/part", "dir"),
    ] {
        let stib = Standalone::new();
        let card = stib.idle_card();
        stib.run(&format!(
            "{{ until [ -e ~/enough ]; do {write}; sleep 0.02; done; }} >/dev/null 2>&1 &"
        ));
        stib.until(&format!("test -e {waited_for}"));
        arm(&stib, card, &format!("file {waited_for}"));
        // A timer on another card shows that more than the quiet second has passed.
        let other = stib.idle_card();
        arm(&stib, other, "time 1500ms");
        stib.wait(other, "done");
        assert_eq!(
            each(&stib.stib("waits"), "status"),
            json!(["exists, and is still being written"])
        );
        stib.run("touch ~/enough");
        assert_eq!(final_notices(&stib, card).len(), 1);
    }
}

#[test]
fn a_condition_that_holds_arms_nothing_and_says_since_when() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    stib.run("touch fresh");
    for (arguments, holds) in [
        ("fresh", "/app/fresh exists, unchanged since 20"),
        ("/usr", "/usr exists, unchanged since 20"),
        (
            "lock --gone",
            "/app/lock does not exist, and has not since 20",
        ),
    ] {
        let text = stib.run(&format!("stib when file {arguments} --card {card}"));
        assert!(text.starts_with("Not armed: "), "{text}");
        assert_has(&text, holds);
    }
    let reply = stib.stib("when file fresh --card 1");
    assert!(
        reply["id"].is_number() && reply["kind"] == "file" && reply["armed"] == false,
        "{reply}"
    );
    assert_eq!(final_notices(&stib, card), [""; 0]);
}

/// What is there at first, the wait, the change that fires it, and a part of its event.
const CHANGES: [(&str, &str, &str, &str); 11] = [
    ("true", "it", "touch it", "exists"),
    ("touch it", "it --gone", "rm it", "does not exist"),
    (
        "mkdir a; touch a/it",
        "a/it --gone",
        "mv a b",
        "does not exist",
    ),
    ("echo 1 >it", "it --changed", "echo 2 >it", "changed at"),
    (
        "echo 1 >it",
        "it --changed",
        "cp -p it new; mv new it",
        "changed at",
    ),
    ("touch it", "it --changed", "chmod +x it", "changed at"),
    ("touch it", "it --changed", "rm it", "was removed"),
    ("true", "it --changed", "touch it", "was created"),
    ("mkdir it", "it --changed", "touch it/new", "changed at"),
    (
        "mkdir it; touch it/old",
        "it --changed",
        "echo 1 >>it/old",
        "changed at",
    ),
    (
        "mkdir it; touch it/old",
        "it --changed",
        "rm it/old",
        "changed at",
    ),
];

/// Arms each of [`CHANGES`] in a folder of its own, calls `around` with a script that makes all the
/// changes, and checks each wait's one event.
fn check_changes(around: impl FnOnce(&mut Standalone, &str)) {
    let mut stib = Standalone::new();
    let card = stib.idle_card();
    let mut script = String::from("set -e");
    for (index, (before, arguments, change, _)) in CHANGES.iter().enumerate() {
        let there = stib.with_prelude(&format!("mkdir -p {index}; cd {index}"));
        there.run(before);
        arm(&there, card, &format!("file {arguments}"));
        script += &format!("; (cd {index}; {change})");
    }
    around(&mut stib, &script);
    let notices = final_notices(&stib, card);
    assert_eq!(notices.len(), CHANGES.len(), "{notices:?}");
    for (index, (.., event)) in CHANGES.iter().enumerate() {
        let own = notices
            .iter()
            .find(|notice| notice.contains(&format!("/app/{index}/")));
        assert_has(own.unwrap(), event);
    }
}

#[test]
fn each_change_fires_its_wait() {
    check_changes(|stib, changes| drop(stib.run(changes)));
}

#[test]
fn each_change_is_found_after_the_daemon_was_down() {
    check_changes(|stib, changes| {
        let watcher = stib.run(&watchers(stib));
        stib.end_daemon(Signal::KILL);
        stib.until_dead(&watcher);
        stib.run(changes);
        stib.start_daemon();
    });
}

#[test]
fn each_change_is_found_after_the_one_watcher_was_killed() {
    check_changes(|stib, changes| {
        let watcher = stib.run(&watchers(stib));
        assert_eq!(watcher.lines().count(), 1);
        stib.run(&format!("kill -KILL {watcher}; {changes}"));
    });
}

#[test]
fn reading_a_file_changing_its_neighbours_and_a_restart_are_no_change() {
    let mut stib = Standalone::new();
    let card = stib.idle_card();
    stib.run("mkdir dir; echo 1 >dir/it");
    let ids = ["dir/it", "dir"].map(|path| arm(&stib, card, &format!("file {path} --changed")));
    stib.run("cat dir/it; ls dir; touch other");
    stib.crash_and_restart();
    // The watcher looks at older waits first.
    arm(&stib, card, "file last");
    stib.run("touch last");
    assert_has(&stib.await_follow_ups(card, 1)[0], "last exists");
    assert_eq!(each(&stib.stib("waits"), "id"), json!(ids));
}

#[test]
fn a_wait_that_cannot_look_says_so_tells_its_person_once_and_recovers() {
    let mut stib = Standalone::with("delivery.outage_notice = '100ms'");
    let (webhook, card) = (Webhook::of(&stib), stib.idle_card());
    stib.run("ln -s loop loop");
    assert_has(
        &stib.run("stib when file loop/out --card 1"),
        "It is failing",
    );
    arm(&stib, card, "file loop/other --gone");
    for verb in ["waits", "waits show 1", "why 1", "top"] {
        let text = stib.run(&format!("stib {verb}"));
        assert_has(&text, "failing");
        assert_has(&text, "cannot look at");
    }
    assert_has(
        webhook.await_posts(1)[0].body["text"].as_str().unwrap(),
        "file wait 1",
    );
    stib.crash_and_restart();
    assert_eq!(webhook.notified(&stib), [(card, "wait_failing".into())]);
    assert_eq!(stib.follow_ups(card).len(), 0);

    stib.run("mkdir new; touch new/other; ln -sfn new link; mv -T link loop");
    stib.until_stib("waits", |waits| {
        each(waits, "failing") == json!([null, null])
    });
    stib.run("mv new/other new/out");
    assert_eq!(final_notices(&stib, card).len(), 2);
}

#[test]
fn an_agent_that_waits_for_its_own_process_is_told_that_this_was_ended() {
    let stib = Standalone::new();
    let card = stib.start("{ await never; touch out; } >/dev/null 2>&1 & stib when file out");
    assert_has(
        &stib.await_follow_ups(card, 1)[0],
        "Stib ended what you left running",
    );
}

#[test]
fn a_change_before_the_first_look_that_works_is_not_lost() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    stib.run("ln -s loop loop");
    arm(&stib, card, "file loop --changed");
    // A file's times come from a coarse clock, so it is written until they are past the arming.
    stib.run("touch armed");
    stib.until("touch new; [ new -nt armed ] && mv -T new loop");
    assert_has(&final_notices(&stib, card)[0], "loop changed at");
}

#[test]
fn a_caller_who_is_told_already_armed_is_woken_by_the_first_look() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    let other = arm(&stib, card, "file never");
    let watcher = stib.run(&watchers(&stib));
    stib.run(&format!(
        "touch out; kill -STOP {watcher}; stib when file out --card 1 >first 2>&1 &"
    ));
    stib.until_card(card, |card| card["waits"] == 2);
    assert_eq!(stib.stib("when file out --card 1")["existing"], true);
    stib.until("grep Armed first");
    stib.run(&format!("kill -CONT {watcher}; stib cancel {other}"));
    assert_has(&final_notices(&stib, card)[0], "out exists");
}

#[test]
fn more_waits_than_one_page_of_orders_all_go_on_after_a_restart() {
    let mut stib = Standalone::with("watches.when_per_card = 200");
    let card = stib.idle_card();
    stib.run("for n in $(seq 130); do stib when file $n --changed --card 1 || exit; done");
    stib.end_daemon(Signal::KILL);
    stib.run("touch $(seq 65)");
    stib.start_daemon();
    stib.until_card(card, |card| card["waits"] == 65);
    stib.run("touch $(seq 66 130)");
    assert_eq!(final_notices(&stib, card).len(), 130);
}
