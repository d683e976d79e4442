//! SIGKILL at random moments, under a load of every kind of wait. `KILLS=1000` sets how many.

mod pull_request;
mod terminal;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use fastrand::Rng;
use rusqlite::Connection;
use rustix::process::{Pid, Signal, kill_process};
use stib::model::ids::ProcessId;
use stib::sys::process;

use crate::support::load::tokens::{Told, tokens};
use crate::support::load::{Load, SETTINGS, STEPS_IN_CYCLE};
use crate::support::shell::{Shell, eventually};
use crate::support::standalone::{Standalone, processes_with_home};
use pull_request::PullRequestLoad;
use terminal::TerminalLoad;

/// The kills go on until each of these kinds has been acknowledged, or the run would prove nothing of it.
const ACKNOWLEDGED_KINDS: [&str; 6] = ["once", "watch", "jobs", "emit", "timer", "terminal"];

fn kills(usual: usize) -> usize {
    std::env::var("KILLS").map_or(usual, |count| count.parse().unwrap())
}

/// Runs the load while another thread calls `kill` again and again. `kill` returns the tokens of
/// the events that it found in the database, which must then be delivered.
fn run_load_with_kills(
    shell: &Shell,
    mut pull_request: Option<PullRequestLoad>,
    mut kill: impl FnMut(&mut Rng) -> Vec<String> + Send,
) -> (Load, Told) {
    let (mut load, mut terminal) = (Load::start(shell), TerminalLoad::start(shell));
    let wanted = kills(if pull_request.is_some() { 10 } else { 40 });
    let (count, has_every_kind) = (AtomicUsize::new(0), AtomicBool::new(false));
    let stored = std::thread::scope(|scope| {
        let killer = scope.spawn(|| {
            let (mut random, mut stored) = (Rng::with_seed(7), BTreeSet::new());
            while count.load(Ordering::Relaxed) < wanted || !has_every_kind.load(Ordering::Relaxed)
            {
                stored.extend(kill(&mut random));
                count.fetch_add(1, Ordering::Relaxed);
            }
            stored
        });
        let _stop_killing = SetOnDrop(&has_every_kind);
        while !killer.is_finished() {
            (0..STEPS_IN_CYCLE).for_each(|_| load.step());
            terminal.step(&mut load);
            let progress = count.load(Ordering::Relaxed) as f64 / wanted as f64;
            pull_request
                .iter_mut()
                .for_each(|pull| pull.step(&mut load, progress));
            let owed = load.owed_by_kind();
            let has_all = ACKNOWLEDGED_KINDS
                .iter()
                .all(|kind| owed.contains_key(kind));
            has_every_kind.store(has_all, Ordering::Relaxed);
        }
        killer.join().unwrap()
    });
    load.owed.extend(stored);
    let told = load.finish(|| {
        let of_pull = pull_request.iter().map(PullRequestLoad::follow_ups);
        of_pull.chain([terminal.take_turn().to_vec()]).collect()
    });
    terminal.close();
    pull_request.into_iter().for_each(PullRequestLoad::close);
    println!("{count:?} kills; {}", load.summary(&told));
    (load, told)
}

/// Lets the killing thread end when the load has failed.
struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

fn stored_tokens(state: &Path) -> Vec<String> {
    let database = Connection::open(state.join("stib.db")).unwrap();
    let integrity: String = database
        .pragma_query_value(None, "integrity_check", |row| row.get(0))
        .unwrap();
    assert_eq!(integrity, "ok");
    let mut query = database
        .prepare("SELECT body ->> 'text' FROM events")
        .unwrap();
    let texts = query.query_map([], |row| row.get(0)).unwrap();
    tokens(
        &texts
            .map(Result::unwrap)
            .collect::<Vec<String>>()
            .join("\n"),
    )
    .collect()
}

/// The pid and command line of each descendant of this test's daemon. A space follows every word, so
/// that a search can tell `stib-worker` from `stib-worker-full`.
fn processes(home: &Path) -> Vec<(i32, String)> {
    let with_command = |id: ProcessId| (id.pid, process::command_line(id).join(" ") + " ");
    let found = processes_with_home(home).into_iter().map(with_command);
    found
        .filter(|(_, command)| !command.contains("--state-dir"))
        .collect()
}

fn assert_nothing_is_left(stib: &Standalone) {
    eventually(|| match processes(&stib.home) {
        none if none.is_empty() => Ok(()),
        left => Err(left),
    });
}

fn kill_the_daemon(mut stib: Standalone, pull_request: Option<PullRequestLoad>) {
    let (shell, home) = (Shell::clone(&stib), stib.home.clone());
    let (load, told) = run_load_with_kills(&shell, pull_request, |random| {
        stib.end_daemon(Signal::KILL);
        // Read a copy, since opening the database itself would recover it in the daemon's place.
        stib.run("rm -rf ~/copy; mkdir ~/copy; cp ~/state/stib.db* ~/copy");
        let stored = stored_tokens(&home.join("copy"));
        if random.u8(..4) == 0 {
            stib.spawn_daemon();
            std::thread::sleep(Duration::from_micros(random.u64(..20_000)));
            stib.end_daemon(Signal::KILL);
        }
        stib.start_daemon();
        std::thread::sleep(Duration::from_micros(random.u64(..400_000)));
        stored
    });
    assert_eq!((told.repeats, told.jobs_cut_short), (0, 0));
    assert_eq!(
        load.job_output
            .iter()
            .find(|it| !told.times.contains_key(*it)),
        None
    );
    let cards = stib.stib("cards list");
    let mut cards = cards.as_array().unwrap().iter();
    assert_eq!(cards.find(|card| card["state"] == "error"), None);
    assert_nothing_is_left(&stib);
}

fn kill_workers_and_agents(stib: Standalone, pull_request: Option<PullRequestLoad>) {
    run_load_with_kills(&stib, pull_request, |random| {
        std::thread::sleep(Duration::from_micros(random.u64(..200_000)));
        let stored = stored_tokens(&stib.home.join("state"));
        // Choose the kind first, or the runners would get nearly every kill. The first of these is
        // a runner, a job's worker or a host, and the second a watcher, a poller or a relay.
        let kind = random
            .choice(["stib-worker ", "stib-worker-full", "agent.sh"])
            .unwrap();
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

#[test]
fn killing_the_daemon_loses_repeats_and_orphans_nothing() {
    kill_the_daemon(Standalone::with(SETTINGS), None);
}

#[test]
fn killing_workers_and_agents_loses_and_orphans_nothing() {
    kill_workers_and_agents(Standalone::with(SETTINGS), None);
}

#[test]
#[ignore = "needs real gh and GitHub's schema; run tests/real-system.sh"]
fn killing_the_daemon_with_a_pull_request_too() {
    let (stib, pull_request) = PullRequestLoad::start();
    kill_the_daemon(stib, Some(pull_request));
}

#[test]
#[ignore = "needs real gh and GitHub's schema; run tests/real-system.sh"]
fn killing_workers_and_agents_with_a_pull_request_too() {
    let (stib, pull_request) = PullRequestLoad::start();
    kill_workers_and_agents(stib, Some(pull_request));
}
