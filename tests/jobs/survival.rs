//! A job outlives the daemon, and never runs twice.

use rustix::process::Signal;

use crate::support::shell::{Shell, assert_has, data_lines, notices, until_file};
use crate::support::standalone::Standalone;

/// A job on a card of its own. It starts a tree of processes, and runs until it is released.
pub struct HeldJob {
    person: Shell,
    pub card: i64,
    name: String,
    pub pids: String,
}

impl HeldJob {
    pub fn start(person: &Shell, name: &str) -> Self {
        let card = person.idle_card();
        let hold = until_file(&format!("{name}.go"));
        let command = format!(
            "echo $PPID >>~/{name}.runs; echo before; sh ~/tree.sh {name}; {hold}; echo after; exit 7"
        );
        person.job(card, &command, "");
        Self {
            person: person.clone(),
            card,
            name: name.into(),
            pids: person.await_process_tree(name),
        }
    }

    /// The pid of the job's worker. Also checks that the job has run only once.
    #[track_caller]
    pub fn worker(&self) -> u32 {
        self.person
            .run(&format!("cat ~/{}.runs", self.name))
            .parse()
            .unwrap()
    }

    pub fn release(&self) {
        self.person.run(&format!("touch ~/{}.go", self.name));
    }

    /// Checks that the job has made one event, which starts with `notice`, and has left nothing.
    #[track_caller]
    pub fn assert_ended(&self, notice: &str, lines: &[&str]) {
        let heard = self.person.heard_when_done(self.card);
        assert_eq!(
            (notices(&heard).len(), data_lines(&heard).as_slice()),
            (1, lines),
            "{heard}"
        );
        assert_has(&heard, &format!("! {notice}"));
        self.worker();
    }

    #[track_caller]
    pub fn assert_finishes(&self) {
        assert_eq!(self.person.count_alive(&self.pids), 5);
        self.release();
        self.assert_ended("exit status 7", &["before", "after"]);
        assert_eq!(self.person.count_alive(&self.pids), 0);
    }
}

pub const QUICK_STOP: &str = "jobs.stop_timeout = '200ms'";

#[test]
fn it_runs_on_through_a_crash_and_a_stop_of_the_daemon() {
    let mut stib = Standalone::with(QUICK_STOP);
    let job = HeldJob::start(&stib, "job");
    for signal in [Signal::KILL, Signal::TERM] {
        stib.end_daemon(signal);
        stib.start_daemon();
        stib.until("stib waits | grep 's: before'");
    }
    job.assert_finishes();
}

#[test]
fn a_result_from_when_no_daemon_ran_is_delivered_later() {
    let mut stib = Standalone::with(QUICK_STOP);
    let job = HeldJob::start(&stib, "job");
    stib.end_daemon(Signal::KILL);
    job.release();
    stib.until_dead(&format!("{} {}", job.worker(), job.pids));
    stib.start_daemon();
    job.assert_ended("exit status 7", &["before", "after"]);
}

#[test]
fn its_timeout_holds_while_no_daemon_runs() {
    let mut stib = Standalone::new();
    let card = stib.idle_card();
    stib.job(card, "echo $$ >pid; exec sleep 600", "--timeout 2s");
    stib.end_daemon(Signal::KILL);
    stib.until_dead(&stib.until("grep . pid"));
    stib.start_daemon();
    assert_has(&stib.heard_when_done(card), "! timed out after 2s");
}

#[test]
fn a_job_whose_worker_is_killed_is_cut_short_and_not_started_again() {
    let mut stib = Standalone::with(QUICK_STOP);
    for (name, signal, is_daemon_away) in [
        ("killed", "KILL", false),
        ("ended", "TERM", false),
        ("unseen", "KILL", true),
    ] {
        let job = HeldJob::start(&stib, name);
        if is_daemon_away {
            stib.end_daemon(Signal::KILL);
        }
        stib.run(&format!("kill -{signal} {}", job.worker()));
        if is_daemon_away {
            stib.start_daemon();
        }
        let heard = stib.heard_when_done(job.card);
        assert_has(
            &heard,
            "! cut short, as its worker was killed. It is not started again. Log: ",
        );
        assert_eq!(
            (data_lines(&heard)[0], stib.count_alive(&job.pids)),
            ("before", 0),
            "{name}"
        );
        job.worker();
    }
}

#[test]
fn a_cancel_reaches_a_job_that_an_earlier_daemon_started() {
    let mut stib = Standalone::with(QUICK_STOP);
    let job = HeldJob::start(&stib, "job");
    stib.crash_and_restart();
    stib.stib("cancel 1");
    assert_eq!(stib.count_alive(&job.pids), 0);
}

#[test]
fn jobs_that_start_while_the_daemon_is_killed_run_at_most_once_and_each_run_is_told() {
    let mut stib = Standalone::with("jobs.per_card = 1000\ndelivery.wakes_per_hour = 1000");
    let card = stib.idle_card();
    let starts = "for n in $(seq 60); do
        stib job start --card 1 --allow-unsandboxed --cmd \"echo $n >>runs; echo $n\" && echo $n >>started
        done >/dev/null 2>&1";
    let mut starting = stib.command(starts).spawn().unwrap();
    while starting.try_wait().unwrap().is_none() {
        stib.crash_and_restart();
        stib.run("stib waits");
    }
    let heard = stib.heard_when_done(card);
    let mut told = data_lines(&heard);
    told.sort_unstable();
    assert_eq!(told.join("\n"), stib.run("LC_ALL=C sort runs"));
    assert_eq!(
        stib.run("sort runs | uniq -d; ! grep -vxFf runs started"),
        ""
    );
}
