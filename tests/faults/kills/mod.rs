//! SIGKILL at random moments, under load. `KILLS=1000` sets how many.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use fastrand::Rng;
use rusqlite::Connection;
use rustix::process::{Pid, Signal, kill_process};

use crate::support::load::{Delivered, Load, SETTINGS};
use crate::support::shell::{Shell, eventually};
use crate::support::standalone::Standalone;

/// The kills go on until this many events were stored, since fewer would prove nothing.
const MIN_STORED_EVENTS: usize = 20;

fn kills() -> usize {
    std::env::var("KILLS").map_or(50, |count| count.parse().unwrap())
}

/// Runs the workload while another thread calls `kill` again and again. `kill` returns the lines
/// that it found in the database, which must then be delivered.
fn run_load_with_kills(
    shell: &Shell,
    mut kill: impl FnMut(&mut Rng) -> Vec<String> + Send,
) -> Delivered {
    let mut load = Load::start(shell);
    let (count, stored) = std::thread::scope(|scope| {
        let killer = scope.spawn(|| {
            let (mut random, mut stored, mut count) = (Rng::with_seed(7), BTreeSet::new(), 0);
            while count < kills() || stored.len() < MIN_STORED_EVENTS {
                stored.extend(kill(&mut random));
                count += 1;
            }
            (count, stored)
        });
        while !killer.is_finished() {
            load.step();
        }
        killer.join().unwrap()
    });
    let acknowledged = load.expected.len();
    load.expected.extend(stored);
    let delivered = load.finish();
    println!(
        "{count} kills; {acknowledged} waits acknowledged, {} events owed; {delivered:?}",
        load.expected.len()
    );
    delivered
}

fn stored_lines(state: &Path) -> Vec<String> {
    let database = Connection::open(state.join("stib.db")).unwrap();
    let integrity: String = database
        .pragma_query_value(None, "integrity_check", |row| row.get(0))
        .unwrap();
    assert_eq!(integrity, "ok");
    let sql = "SELECT '| ' || (body ->> 'text') FROM events WHERE body ->> 'kind' = 'output'";
    let mut query = database.prepare(sql).unwrap();
    let lines = query.query_map([], |row| row.get(0)).unwrap();
    lines.map(Result::unwrap).collect()
}

/// The pid and command line of each descendant of this test's daemon, found by the scratch home in
/// its environment.
fn processes(home: &Path) -> Vec<(i32, String)> {
    let mark = format!("HOME={}", home.display());
    let own = |entry: std::fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let variables = std::fs::read(entry.path().join("environ")).ok()?;
        let command = std::fs::read_to_string(entry.path().join("cmdline")).ok()?;
        let mut variables = variables.split(|byte| *byte == 0);
        let is_daemon = command.contains("--state-dir");
        (variables.any(|variable| variable == mark.as_bytes()) && !is_daemon)
            .then_some((pid, command))
    };
    let entries = std::fs::read_dir("/proc").unwrap().flatten();
    entries.filter_map(own).collect()
}

fn assert_nothing_is_left(stib: &Standalone) {
    eventually(|| match processes(&stib.home) {
        none if none.is_empty() => Ok(()),
        left => Err(left),
    });
}

#[test]
fn killing_the_daemon_loses_repeats_and_orphans_nothing() {
    let mut stib = Standalone::with(SETTINGS);
    let (shell, home) = (Shell::clone(&stib), stib.home.clone());
    let delivered = run_load_with_kills(&shell, |random| {
        stib.end_daemon(Signal::KILL);
        // Read a copy, since opening the database itself would recover it in the daemon's place.
        stib.run("rm -rf ~/copy; mkdir ~/copy; cp ~/state/stib.db* ~/copy");
        let stored = stored_lines(&home.join("copy"));
        if random.u8(..4) == 0 {
            stib.spawn_daemon();
            std::thread::sleep(Duration::from_micros(random.u64(..20_000)));
            stib.end_daemon(Signal::KILL);
        }
        stib.start_daemon();
        std::thread::sleep(Duration::from_micros(random.u64(..400_000)));
        stored
    });
    assert_eq!(delivered.repeats, 0, "{}", stib.run("stib why 1"));
    let cards = stib.stib("cards list");
    let mut cards = cards.as_array().unwrap().iter();
    assert_eq!(cards.find(|card| card["state"] == "error"), None);
    assert_nothing_is_left(&stib);
}

#[test]
fn killing_workers_and_agents_loses_and_orphans_nothing() {
    let stib = Standalone::with(SETTINGS);
    run_load_with_kills(&stib, |random| {
        std::thread::sleep(Duration::from_micros(random.u64(..200_000)));
        let stored = stored_lines(&stib.home.join("state"));
        // Choose the kind first: runners are many and long-lived, so they would get nearly every
        // kill.
        let kind = ["stib-worker", "agent.sh"][random.usize(..2)];
        let victim = eventually(|| {
            let mut victims = processes(&stib.home);
            victims.retain(|(_, command)| command.contains(kind) && !command.contains("--json"));
            random.choice(victims).ok_or(kind)
        });
        // The process may have ended by itself meanwhile.
        let _ = kill_process(Pid::from_raw(victim.0).unwrap(), Signal::KILL);
        stored
    });
    assert_nothing_is_left(&stib);
}
