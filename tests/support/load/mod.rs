//! A workload of waits and agents that keeps running through faults. It records what the daemon has
//! acknowledged, and checks at the end that all of it was delivered. Its own records are directly in
//! the home folder.

pub mod tokens;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use serde_json::Value;

use crate::support::shell::{Shell, eventually, quote};
use tokens::{Told, kind_of, tokens};

/// Settings with limits so high that none parks a card or holds its events back.
pub const SETTINGS: &str = "
monitors.concurrent = 8
monitors.per_card = 1000
jobs.per_card = 1000
watches.per_card = 1000
watches.when_per_card = 1000
delivery.wakes_per_hour = 1000000
delivery.wakes_per_day = 1000000
delivery.max_failures = 1000
";

/// After this many steps, each kind of wait has had its turn.
pub const STEPS_IN_CYCLE: usize = 8;
const CYCLES_PER_ROTATION: usize = 5;

/// A monitor's command. It prints a greater number at each run, even if the run before was killed.
const COUNTER_COMMAND: &str = "[ ! -e ~/quiet ] && echo >>~/count.$CARD && echo tick-$CARD-$(wc -c <~/count.$CARD). && sleep 0.05";

pub struct Load {
    shell: Shell,
    cards: [i64; 3],
    /// The card whose agent starts others.
    lead: i64,
    steps: usize,
    /// The tokens of the events that must reach an agent.
    pub owed: BTreeSet<String>,
    /// The tokens that jobs print. A job that is cut short may not get that far.
    pub job_output: BTreeSet<String>,
    armed: VecDeque<i64>,
    removed: Vec<i64>,
}

impl Load {
    pub fn start(shell: &Shell) -> Self {
        Self::start_at_pace(shell, Duration::from_millis(200))
    }

    /// `pace` is the interval of the monitors that print all the time.
    pub fn start_at_pace(shell: &Shell, pace: Duration) -> Self {
        let interval = |times| format!("--interval {}ms", times * pace.as_millis());
        let cards = [(); 3].map(|()| shell.idle_card());
        for card in cards {
            shell.write(&format!("~/on-follow-up.{card}"), "sleep 0.05");
            let command = format!("CARD={card}; {COUNTER_COMMAND}");
            shell.monitor(card, &command, &(interval(1) + " --description counter"));
        }
        shell.monitor(cards[0], "sh ~/tree.sh escapees hang", &interval(3));
        shell.run("touch app.log ~/groups ~/jobs-run");
        shell.stib(&format!(
            r"when log app.log --match 'line-\d+\.' --card {}",
            cards[1]
        ));
        shell.stib(&format!("when event news --card {}", cards[2]));
        Self {
            shell: shell.clone(),
            cards,
            lead: shell.start_with("true", "--can-delegate"),
            steps: 0,
            owed: BTreeSet::new(),
            job_output: BTreeSet::new(),
            armed: VecDeque::new(),
            removed: Vec::new(),
        }
    }

    /// Runs a verb and returns its `data`, or `None` if a fault came before its reply.
    pub fn attempt(&self, arguments: &str) -> Option<Value> {
        let ran = self.shell.try_run(&format!("stib --json {arguments}"));
        let printed: Value = serde_json::from_str(&ran.out).unwrap_or_default();
        let data = printed.get("data").cloned();
        if data.is_none() {
            // Or most of the steps would be spent on a daemon that is not there.
            self.shell.until("stib status");
        }
        data
    }

    /// Arms a wait whose event has `token`.
    fn arm(&mut self, arguments: &str, token: String) {
        let armed = self.attempt(arguments);
        self.owed.extend(armed.map(|_| token));
    }

    /// Makes the next move of the workload.
    pub fn step(&mut self) {
        self.steps += 1;
        let (cycle, number) = (self.steps / STEPS_IN_CYCLE, self.steps);
        let card = self.cards[cycle % self.cards.len()];
        match number % STEPS_IN_CYCLE {
            0 => {
                let options = "--allow-unsandboxed --once --interval 2s --description once";
                let add =
                    format!("monitor add --card {card} --cmd 'echo once-{number}.' {options}");
                self.arm(&add, format!("once-{number}."));
            }
            1 => self.watch(card, number),
            2 => self.replace_monitor(),
            3 => self.start_job(card, number),
            4 => self.write_log(cycle, number),
            5 => self.emit("news", format!("emit-{number}.")),
            6 => {
                let token = format!("timer-{number}.");
                // The same span would be the same wait.
                let span = 100 + cycle % 900;
                self.arm(
                    &format!("when time {span}ms --card {card} --description {token}"),
                    token,
                );
            }
            _ => self.delegate(number),
        }
    }

    fn watch(&mut self, card: i64, number: usize) {
        let run = format!("run 'await gate.{number}' --agent command -- sh \"$SUPPORT/agent.sh\"");
        if let Some(target) = self.attempt(&run) {
            let token = format!("watch-{number}.");
            let watch = format!(
                "monitor watch-card {} --card {card} --description {token}",
                target["id"]
            );
            self.arm(&watch, token);
        }
        // The test bed's shell fails while its machine is down.
        self.shell.until(&format!("touch ~/gate.{number}"));
    }

    fn start_job(&mut self, card: i64, number: usize) {
        let command = format!("echo {number} >>~/jobs-run; echo output-{number}.; sleep 0.3");
        let options = "--allow-unsandboxed --match output --tail 0 --description job";
        let start = format!(
            "job start --card {card} --cmd {} {options}",
            quote(&command)
        );
        if let Some(job) = self.attempt(&start) {
            self.owed.insert(format!("jobs/{}-", job["id"]));
            self.job_output.insert(format!("output-{number}."));
        }
    }

    /// Like most programs, this does not sync its log. What is in the log at the end is owed.
    fn write_log(&self, cycle: usize, number: usize) {
        let rotation = match cycle % CYCLES_PER_ROTATION {
            1 => format!("mv app.log app.log.{cycle};"),
            _ => String::new(),
        };
        let lines = format!(r"printf 'noise\nline-{number}.\n' >>app.log");
        self.shell.try_run(&format!("{rotation} {lines}"));
    }

    pub fn emit(&mut self, name: &str, token: String) {
        if let Some(emitted) = self.attempt(&format!("emit {name} {token}")) {
            assert_eq!(emitted["heard"], 1, "a wait for {name} is lost");
            self.owed.insert(token);
        }
    }

    /// The lead's agent starts two cards and waits for them. It writes down what it is answered.
    fn delegate(&self, number: usize) {
        // New cards would join a group that is still armed, and keep it from ever firing.
        let lead = self.attempt(&format!("cards get {}", self.lead));
        if lead.is_none_or(|lead| lead["done"] == false) {
            return;
        }
        let start = "until stib run 'sleep 0.5'; do sleep 0.05; done";
        let arm = format!("stib --json when card --description group-{number}. >>~/groups");
        // A fault may cut the arming short, and that is no error of the turn.
        let code = format!("{start}; {start}; {arm} || true");
        self.attempt(&format!("send {} {}", self.lead, quote(&code)));
    }

    fn replace_monitor(&mut self) {
        let add = format!(
            "monitor add --card {} --allow-unsandboxed --cmd true --interval 24h",
            self.cards[0]
        );
        let added = self.attempt(&add);
        self.armed
            .extend(added.and_then(|added| added["id"].as_i64()));
        if self.armed.len() > 3 {
            self.armed.pop_front();
        }
        for spare in self.spare_monitors() {
            // A second removal would hide from `finish` that the first one had been undone.
            assert!(!self.removed.contains(&spare), "a monitor is back");
            let removal = self.attempt(&format!("monitor remove {spare}"));
            self.removed.extend(removal.map(|_| spare));
        }
    }

    /// The monitors that `replace_monitor` added and does not keep in `armed`: the replaced ones,
    /// and those whose `add` was stored but not answered. If they stayed, there would soon be
    /// hundreds, and their runs at each start of the daemon would hold up the rest of the load.
    fn spare_monitors(&self) -> Vec<i64> {
        let listed = self.attempt(&format!("monitor list --card {}", self.cards[0]));
        let monitors = listed
            .iter()
            .flat_map(|it| it["monitors"].as_array().unwrap());
        monitors
            .filter(|monitor| monitor["command"] == "true")
            .map(|monitor| monitor["id"].as_i64().unwrap())
            .filter(|id| !self.armed.contains(id))
            .collect()
    }

    /// Adds what the lead was told is armed, and the lines that are in the logs.
    fn collect_owed(&mut self) {
        self.shell
            .until_card(self.lead, |lead| lead["done"] == true);
        let replies = self.shell.run("cat ~/groups");
        let replies = replies
            .lines()
            .filter_map(|reply| serde_json::from_str::<Value>(reply).ok());
        for reply in replies.filter(|reply| reply["data"]["armed"] == true) {
            self.owed
                .extend(tokens(reply["data"]["description"].as_str().unwrap()));
        }
        self.owed.extend(tokens(&self.shell.run("cat app.log*")));
    }

    /// Waits until all that is owed has been delivered, ends the waits, and checks that no event came
    /// twice and no job ran twice. `more` gives the follow-ups of each card that is not this load's.
    pub fn finish(&mut self, mut more: impl FnMut() -> Vec<Vec<String>>) -> Told {
        let listed = self
            .shell
            .stib(&format!("monitor list --card {}", self.cards[0]));
        let listed = listed["monitors"].as_array().unwrap();
        let is_listed = |id: &i64| listed.iter().any(|monitor| monitor["id"] == *id);
        assert!(self.armed.iter().all(is_listed), "a monitor is lost");
        assert!(!self.removed.iter().any(is_listed), "a monitor is back");

        self.shell.run("touch ~/quiet");
        self.collect_owed();
        let cards = self.cards.into_iter().chain([self.lead]);
        let mut read = || {
            let mut told = Told::default();
            let own = cards.clone().map(|card| self.shell.follow_ups(card));
            own.chain(more())
                .for_each(|follow_ups| told.add(&follow_ups));
            told
        };
        eventually(|| {
            let told = read();
            let mut missing = self.owed.clone();
            missing.retain(|token| !told.times.contains_key(token));
            missing
                .is_empty()
                .then_some(())
                .ok_or(("never told", missing))
        });
        for card in self.cards {
            self.shell.stib(&format!("cancel --all --card {card}"));
            self.shell.until_quiet(card);
        }
        let told = read();
        assert_eq!(
            told.times.iter().find(|(_, times)| **times > 1),
            None,
            "told twice"
        );
        assert_eq!(
            self.shell.run("sort ~/jobs-run | uniq -d"),
            "",
            "a job ran twice"
        );
        told
    }

    pub fn summary(&self, told: &Told) -> String {
        let Told {
            follow_ups,
            repeats,
            jobs_cut_short,
            ..
        } = told;
        format!(
            "{} events owed, of the kinds {:?}; {follow_ups} follow-ups, {repeats} repeats, {jobs_cut_short} jobs cut short",
            self.owed.len(),
            self.owed_by_kind()
        )
    }

    /// How many events of each kind are owed.
    pub fn owed_by_kind(&self) -> BTreeMap<&str, usize> {
        let mut counts = BTreeMap::new();
        for token in &self.owed {
            *counts.entry(kind_of(token)).or_default() += 1;
        }
        counts
    }
}
