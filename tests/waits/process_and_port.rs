//! `stib when exit` and `stib when port`.

use std::net::TcpListener;
use std::process::Command;

use jiff::Timestamp;
use rustix::process::Signal;
use serde_json::json;

use super::{arm, final_notices};
use crate::support::shell::assert_has;
use crate::support::standalone::Standalone;

#[test]
fn a_process_that_ends_is_told_also_if_no_daemon_saw_it() {
    let mut stib = Standalone::new();
    for is_daemon_away in [false, true] {
        let mut process = Command::new("sleep").arg("600").spawn().unwrap();
        let (card, pid) = (stib.idle_card(), process.id());
        arm(&stib, card, &format!("exit ' {pid} '"));
        stib.crash_and_restart();
        assert_eq!(stib.stib("waits")[0]["status"], "running");
        if is_daemon_away {
            stib.end_daemon(Signal::KILL);
        }
        process.kill().unwrap();
        process.wait().unwrap();
        if is_daemon_away {
            stib.start_daemon();
        }
        assert_eq!(
            final_notices(&stib, card),
            [format!("process {pid} has ended")]
        );
    }
}

#[test]
fn a_pid_that_has_come_to_mean_another_process_counts_as_ended() {
    let mut stib = Standalone::new();
    let card = stib.idle_card();
    arm(&stib, card, &format!("exit {}", std::process::id()));
    stib.end_daemon(Signal::TERM);
    let database = rusqlite::Connection::open(stib.home.join("state/stib.db")).unwrap();
    let earlier =
        "UPDATE source_progress SET body = json_replace(body, '$.checkpoint.start_ticks', 1)";
    assert_eq!(database.execute(earlier, []), Ok(1));
    drop(database);
    stib.start_daemon();
    assert_has(&final_notices(&stib, card)[0], "has ended");
}

#[test]
fn a_pid_that_does_not_exist_is_refused_and_a_zombie_has_ended() {
    let stib = Standalone::new();
    stib.idle_card();
    assert_has(
        &stib.refused("when exit 2147483647 --card 1", "WAIT_INVALID"),
        "stib job start",
    );
    stib.refused("when exit 0 --card 1", "WAIT_INVALID");
    let mut zombie = Command::new("true").spawn().unwrap();
    stib.until_dead(&zombie.id().to_string());
    assert_eq!(
        stib.stib(&format!("when exit {} --card 1", zombie.id()))["armed"],
        false
    );
    zombie.wait().unwrap();
}

#[test]
fn a_port_is_seen_to_open_and_to_close_with_no_connection() {
    let stib = Standalone::new();
    // A socket that is bound and does not listen keeps the port from other tests.
    let socket = rustix::net::socket_with(
        rustix::net::AddressFamily::INET,
        rustix::net::SocketType::STREAM,
        rustix::net::SocketFlags::CLOEXEC,
        None,
    )
    .unwrap();
    rustix::net::bind(
        &socket,
        &"127.0.0.1:0".parse::<std::net::SocketAddr>().unwrap(),
    )
    .unwrap();
    let listener = TcpListener::from(socket);
    let (card, port) = (stib.idle_card(), listener.local_addr().unwrap().port());
    let holds = stib.stib(&format!("when port {port} --gone --card 1"));
    assert_eq!(holds["armed"], json!(false));
    let since = holds["holds"]
        .as_str()
        .unwrap()
        .split(' ')
        .find_map(|word| word.parse::<Timestamp>().ok());
    assert!(since.is_some(), "{holds}");

    arm(&stib, card, &format!("port :{port}"));
    rustix::net::listen(&listener, 8).unwrap();
    assert_has(
        &final_notices(&stib, card)[0],
        &format!("something listens on TCP port {port}"),
    );
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());

    arm(&stib, card, &format!("port {port} --gone"));
    drop(listener);
    assert_has(
        &final_notices(&stib, card)[1],
        &format!("nothing listens on TCP port {port}"),
    );
    stib.refused("when port 0 --card 1", "WAIT_INVALID");
    assert_has(
        &stib.try_run("stib when port example.org:80").err,
        "on this machine",
    );
}
