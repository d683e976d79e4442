//! The waits that Stib arms by itself: for a later start, a used-up quota and a full context
//! window.

use crate::support::shell::{assert_has, data_lines};
use crate::support::standalone::Standalone;

#[test]
fn a_later_start_survives_a_crash() {
    let mut stib = Standalone::new();
    let card = stib.start_with("echo started", "--at 2h");
    let planned = stib.card(card);
    stib.crash_and_restart();
    let second = |card: &serde_json::Value| {
        let time: jiff::Timestamp = card["resumesAt"].as_str().unwrap().parse().unwrap();
        time.as_second()
    };
    assert!((second(&stib.card(card)) - second(&planned)).abs() <= 1);
    stib.stib("cards set 1 --at 100ms");
    assert_eq!(stib.wait(card, "done")["lastReply"], "started");
}

#[test]
fn a_used_up_quota_resumes_at_its_reset_and_then_delivers_what_came_meanwhile() {
    let stib = Standalone::new();
    let card = stib.start(
        r#"await go; report "{\"state\": \"waiting_quota\", \"resetsAt\": \"$(date -uIns -d '1 second' | tr , .)\"}""#,
    );
    stib.monitor(card, "echo meanwhile", "--once");
    stib.run("touch ~/go");
    assert_eq!(stib.wait(card, "done")["state"], "success");
    let inbox = stib.run("cat ~/inbox.1");
    let [_, resumed, follow_up, ""] = inbox.split('\0').collect::<Vec<_>>()[..] else {
        panic!("{inbox}");
    };
    assert_has(resumed, "Your quota ran out");
    assert_eq!(data_lines(follow_up), ["meanwhile"]);
}

#[test]
fn a_fresh_session_is_told_the_task_the_last_reply_and_what_is_armed() {
    let stib = Standalone::new();
    let card = stib.start("echo primed # Paint the shed");
    stib.monitor(card, "true", "--description weather");
    stib.write("~/on-resume.1", "echo \"$message\" >~/fresh");
    stib.as_agent(card, "report '{\"state\": \"waiting_fresh_session\"}'");
    let fresh = stib.run("cat ~/fresh");
    for part in ["Paint the shed", "last reply:\n> primed", "\"weather\""] {
        assert_has(&fresh, part);
    }
}

#[test]
fn a_fresh_session_that_was_stopped_before_it_answered_gets_the_task_with_the_next_message() {
    let stib = Standalone::new();
    let card = stib.start("echo primed # Paint the shed");
    stib.wait(card, "done");
    stib.write("~/on-resume.1", "touch ~/briefed; await never");
    stib.stib(r#"send 1 "report '{\"state\": \"waiting_fresh_session\"}'""#);
    stib.until("test -e ~/briefed");
    stib.stib("stop 1");
    stib.write("~/on-resume.1", "true");
    for message in ["echo blue", "echo twice"] {
        stib.stib(&format!("send 1 '{message}'"));
        assert_eq!(stib.wait(card, "done")["state"], "success");
    }
    let inbox = stib.run("cat ~/inbox.1");
    let [.., first, second, ""] = inbox.split('\0').collect::<Vec<_>>()[..] else {
        panic!("{inbox}");
    };
    assert_has(first, "Paint the shed");
    assert!(first.ends_with("</stib-resume>\n\necho blue"), "{first}");
    assert_eq!(second, "echo twice");
}

#[test]
fn a_session_that_is_full_from_its_start_ends_as_an_error() {
    let stib = Standalone::new();
    let full = "report '{\"state\": \"waiting_fresh_session\"}'";
    stib.write("~/on-resume.1", full);
    assert_eq!(stib.wait(stib.start(full), "done")["state"], "error");
}

#[test]
fn a_start_time_outlasts_a_stay_in_a_passive_column() {
    let stib = Standalone::new();
    let created = stib.stib("cards create hello --at 1h --agent command -- cat");
    assert_eq!(created["state"], "idle");
    for column in ["Doing", "Backlog", "Doing"] {
        stib.stib(&format!("cards move 1 {column}"));
        assert_eq!(stib.card(1)["state"] == "deferred", column == "Doing");
    }
    stib.stib("cards move 1 Backlog");
    stib.stib("cards set 1 --at 1ms");
    stib.stib("cards move 1 Doing");
    assert_eq!(stib.wait(1, "done")["lastReply"], "hello");
}

#[test]
fn messages_that_wait_for_a_start_time_outlast_any_moves() {
    let stib = Standalone::new();
    let card = stib.start_with("echo A >>~/order", "--at 2h");
    stib.stib("send 1 'echo B >>~/order'");
    for column in ["Backlog", "Done", "Doing", "Done"] {
        stib.stib(&format!("cards move 1 {column}"));
    }
    stib.stib("send 1 'echo C >>~/order'");
    for column in ["Backlog", "Doing"] {
        stib.stib(&format!("cards move 1 {column}"));
    }
    assert_eq!(stib.card(card)["state"], "deferred");
    stib.stib("cards set 1 --at 1ms");
    stib.wait(card, "done");
    assert_eq!(stib.run("cat ~/order"), "A\nB\nC");
}
