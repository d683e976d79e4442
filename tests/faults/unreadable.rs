//! Database rows whose JSON cannot be read.

use rusqlite::Connection;
use rustix::process::Signal;
use serde_json::json;

use crate::support::shell::{assert_has, data_lines, notices};
use crate::support::standalone::Standalone;

fn edit(stib: &Standalone, sql: &str) {
    let database = Connection::open(stib.home.join("state/stib.db")).unwrap();
    database.execute_batch(sql).unwrap();
    assert!(database.changes() > 0, "{sql}");
}

/// Damages the database with `sql`, and runs `check`: once with the daemon stopped during the
/// damage, and once with it running.
fn check_stopped_and_running(
    prepare: impl Fn(&Standalone),
    sql: &str,
    check: impl Fn(&Standalone),
) {
    for is_stopped in [true, false] {
        let mut stib = Standalone::new();
        prepare(&stib);
        if is_stopped {
            stib.end_daemon(Signal::TERM);
        }
        edit(&stib, sql);
        if is_stopped {
            stib.start_daemon();
        }
        check(&stib);
        assert_eq!(stib.wait(stib.start("true"), "done")["state"], "success");
        let status = stib.stib("status");
        assert_eq!(status["setAside"].as_array().unwrap().len(), 1, "{status}");
        assert_has(&stib.run("stib status"), "set aside");
        let log = stib.run("cat ~/stibd.log");
        assert_has(&log, "is set aside in");
        assert!(!log.contains("try again"), "a batch failed: {log}");
    }
}

#[test]
fn an_unreadable_monitor_wakes_its_agent_and_the_other_goes_on() {
    let prepare = |stib: &Standalone| {
        let card = stib.idle_card();
        stib.monitor(card, "true", "--interval 1s");
        stib.monitor(card, "cat ~/news || true", "--interval 1s --once");
    };
    let sql = "UPDATE waits SET body = '{}' WHERE id = 1";
    check_stopped_and_running(prepare, sql, |stib| {
        stib.until("grep -a '^! is no longer armed' ~/inbox.1");
        assert_has(&stib.run("stib logs 1"), "set-aside/");
        assert_eq!(stib.stib("status")["monitors"], 1);
        stib.write("~/news", "news");
        stib.wait(1, "done");
        assert_eq!(data_lines(&stib.follow_ups(1).concat()), ["news"]);
    });
}

#[test]
fn an_unreadable_card_ends_its_agent_and_tells_its_watchers() {
    let prepare = |stib: &Standalone| {
        let lost = stib.start("echo $$ >~/agent; await never");
        stib.monitor(lost, "echo queued", "");
        stib.watch(stib.idle_card(), lost, "done");
        stib.until("test -s ~/agent");
    };
    let sql = "UPDATE cards SET body = substr(body, 1, 99) WHERE id = 1";
    check_stopped_and_running(prepare, sql, |stib| {
        assert_has(&stib.await_follow_ups(2, 1)[0], "could not be read");
        stib.until_dead(&stib.run("cat ~/agent"));
        assert_has(&stib.run("stib logs 1"), "undelivered events, monitor 1");
        assert_eq!(stib.stib("status")["monitors"], 0);
        assert_has(&stib.run("cat ~/state/set-aside/*/cards-1-*"), "queued");
        stib.stib("cards delete 1");
    });
}

#[test]
fn an_unreadable_event_becomes_a_notice_in_its_place() {
    let prepare = |stib: &Standalone| {
        let card = stib.idle_card();
        stib.stib(&format!("stop {card}"));
        stib.monitor(card, "seq 3", "--once");
    };
    let sql = "UPDATE events SET body = 'x' WHERE sequence = 2";
    check_stopped_and_running(prepare, sql, |stib| {
        stib.stib("send 1 true");
        let follow_up = &stib.await_follow_ups(1, 1)[0];
        assert_eq!(data_lines(follow_up), ["1", "3"]);
        assert_has(notices(follow_up)[0], "an event is missing");
        stib.wait(1, "done");
        assert_eq!(stib.stib("why 1")["queued"], json!([]));
    });
}

#[test]
fn an_unreadable_project_keeps_its_cards_and_numbers() {
    let prepare = |stib: &Standalone| drop(stib.monitor(stib.idle_card(), "true", ""));
    check_stopped_and_running(prepare, "UPDATE projects SET body = 'null'", |stib| {
        assert_eq!(stib.card(1)["waits"], 1);
        assert_eq!(stib.card(stib.idle_card())["ref"], "APP-2");
        assert_has(&stib.run("stib logs 1"), "project APP could not be read");
    });
}

#[test]
fn cards_whose_project_is_gone_get_another() {
    let prepare = |stib: &Standalone| drop(stib.monitor(stib.idle_card(), "true", ""));
    let sql = "PRAGMA foreign_keys = OFF; DELETE FROM projects";
    check_stopped_and_running(prepare, sql, |stib| {
        let card = stib.card(1);
        assert!(card["ref"] == "LOST1-1" && card["waits"] == 1, "{card}");
    });
}

#[test]
fn a_large_database_is_checked_while_the_daemon_goes_on() {
    let mut stib = Standalone::new();
    stib.idle_card();
    stib.end_daemon(Signal::TERM);
    edit(
        &stib,
        "INSERT INTO meta VALUES ('filler', hex(zeroblob(4000000)));
         INSERT INTO history (card, body) VALUES (1, '{}')",
    );
    stib.start_daemon();
    stib.until("stib logs 1 | grep 'could not be read'");
}

#[test]
fn a_repaired_card_can_be_put_back_with_its_waits() {
    let mut stib = Standalone::new();
    stib.monitor(stib.idle_card(), "true", "");
    edit(&stib, "UPDATE cards SET body = 'spoilt' || body");
    stib.until_card(1, |card| card["shelf"] == "archived" && card["waits"] == 0);
    stib.end_daemon(Signal::TERM);
    edit(
        &stib,
        &stib.run("sed s/spoilt// ~/state/set-aside/*/cards-1-*"),
    );
    stib.start_daemon();
    let card = stib.card(1);
    assert!(card["shelf"].is_null() && card["waits"] == 1, "{card}");
}
