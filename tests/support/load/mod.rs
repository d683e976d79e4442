//! A workload of monitors, watches and agents that keeps running through faults. It records what
//! the daemon has acknowledged, and checks at the end that all of it was delivered.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde_json::Value;

use crate::support::shell::{Shell, data_lines, quote};

/// Settings with limits so high that none parks a card or holds its events back.
pub const SETTINGS: &str = "
monitors.concurrent = 8
monitors.per_card = 1000
watches.per_card = 1000
delivery.wakes_per_hour = 1000000
delivery.wakes_per_day = 1000000
delivery.max_failures = 1000
";

/// A monitor's command. It prints a greater number at each run, even if the run before was killed.
const COUNTER_COMMAND: &str =
    "[ ! -e quiet ] && echo >>count.$CARD && echo tick $CARD $(wc -c <count.$CARD) && sleep 0.05";

pub struct Load {
    shell: Shell,
    cards: Vec<i64>,
    rounds: usize,
    /// Text that is known to have been stored, and so must reach an agent.
    pub expected: BTreeSet<String>,
    armed: VecDeque<i64>,
    removed: Vec<i64>,
}

/// Counts of what was delivered to the agents.
#[derive(Debug, Default)]
pub struct Delivered {
    pub follow_ups: usize,
    pub lines: usize,
    pub repeats: usize,
}

impl Load {
    pub fn start(shell: &Shell) -> Self {
        let cards = Vec::from_iter((0..3).map(|_| shell.idle_card()));
        for card in &cards {
            shell.write(&format!("~/on-follow-up.{card}"), "sleep 0.05");
            shell.monitor(
                *card,
                &format!("CARD={card}; {COUNTER_COMMAND}"),
                "--interval 200ms",
            );
        }
        shell.monitor(cards[0], "sh ~/tree.sh escapees hang", "--interval 500ms");
        Self {
            shell: shell.clone(),
            cards,
            rounds: 0,
            expected: BTreeSet::new(),
            armed: VecDeque::new(),
            removed: Vec::new(),
        }
    }

    /// Runs a verb and returns its `data`, or `None` if a fault came before its reply.
    fn attempt(&self, arguments: &str) -> Option<Value> {
        let ran = self.shell.try_run(&format!("stib --json {arguments}"));
        let printed: Value = serde_json::from_str(&ran.out).ok()?;
        printed.get("data").cloned()
    }

    fn add_monitor(&self, card: i64, command: &str, options: &str) -> Option<Value> {
        self.attempt(&format!(
            "monitor add --card {card} --allow-unsandboxed --cmd {} {options}",
            quote(command)
        ))
    }

    /// Arms the next wait of the workload, whether or not the daemon is running.
    pub fn step(&mut self) {
        self.rounds += 1;
        let (round, card) = (self.rounds, self.cards[self.rounds / 3 % self.cards.len()]);
        match round % 3 {
            0 => self.print_once(card, &format!("once {round}.")),
            1 => self.watch(card, &format!("target {round}.")),
            _ => self.replace_monitor(),
        }
    }

    fn print_once(&mut self, card: i64, line: &str) {
        if self
            .add_monitor(card, &format!("echo {line}"), "--once --interval 2s")
            .is_some()
        {
            self.expected.insert(format!("| {line}"));
        }
    }

    fn watch(&mut self, card: i64, title: &str) {
        let run = format!(
            "run 'await gate.{}' --title '{title}' --agent command -- sh \"$SUPPORT/agent.sh\"",
            self.rounds
        );
        let watch = self.attempt(&run).and_then(|target| {
            self.attempt(&format!(
                "monitor watch-card {} --card {card}",
                target["id"]
            ))
        });
        self.expected
            .extend(watch.map(|_| format!("\"{title}\" stopped")));
        // The test bed's shell fails while its machine is down.
        self.shell.until(&format!("touch ~/gate.{}", self.rounds));
    }

    fn replace_monitor(&mut self) {
        let added = self.add_monitor(self.cards[0], "true", "--interval 24h");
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

    fn monitors(&self, card: i64) -> Vec<Value> {
        let listed = self.shell.stib(&format!("monitor list --card {card}"));
        listed["monitors"].as_array().unwrap().clone()
    }

    /// Stops the monitors' output, waits until all events are delivered, and checks that each
    /// expected event reached an agent once.
    pub fn finish(&self) -> Delivered {
        let listed = self.monitors(self.cards[0]);
        let is_listed = |id: &i64| listed.iter().any(|monitor| monitor["id"] == *id);
        assert!(self.armed.iter().all(is_listed), "a monitor is lost");
        assert!(!self.removed.iter().any(is_listed), "a monitor is back");

        // Removing a monitor drops its events, so they must be delivered first.
        let mut delivered = Delivered::default();
        self.shell.run("touch quiet");
        let mut texts = Vec::new();
        for card in &self.cards {
            self.shell.until_stib(&format!("why {card}"), is_drained);
            for monitor in self.monitors(*card) {
                self.shell
                    .stib(&format!("monitor remove {}", monitor["id"]));
            }
            self.shell.until_quiet(*card);
            texts.extend(without_repeats(
                self.shell.follow_ups(*card),
                &mut delivered,
            ));
        }
        let all = texts.concat();
        let mut times = BTreeMap::<&str, usize>::new();
        for line in all.lines() {
            let watched = line.strip_prefix("! card ").and_then(|rest| {
                let (start, end) = (rest.find('"')?, rest.find("\" stopped")?);
                Some(&rest[start..end + "\" stopped".len()])
            });
            *times.entry(watched.unwrap_or(line)).or_default() += 1;
        }
        for expected in &self.expected {
            assert_eq!(times.get(expected.as_str()), Some(&1), "{expected}");
        }
        delivered
    }
}

fn is_drained(why: &Value) -> bool {
    let monitors = why["armed"]["monitors"].as_array().unwrap();
    let is_over = |monitor: &Value| {
        let is_counter = monitor["command"].as_str().unwrap().contains("tick");
        monitor["once"] == false && (!is_counter || monitor["lastRun"]["error"] == "exit status 1")
    };
    monitors.iter().all(is_over)
        && why["armed"]["watches"] == Value::Array(Vec::new())
        && why["card"]["queuedEvents"] == 0
}

/// Returns the follow-ups without their repeats. Checks that each repeat is marked as one, and that
/// all came in order.
fn without_repeats(follow_ups: Vec<String>, delivered: &mut Delivered) -> Vec<String> {
    let id = |text: &str| text.split('"').nth(1).unwrap().parse::<u64>().unwrap();
    let mut firsts: Vec<String> = Vec::new();
    for text in follow_ups {
        let is_marked = text.contains("This is a repeat");
        delivered.repeats += usize::from(is_marked);
        match firsts.last().filter(|before| id(before) >= id(&text)) {
            Some(before) => {
                assert!(id(before) == id(&text) && is_marked, "{before}\n{text}");
                assert_eq!(data_lines(before), data_lines(&text));
            }
            None => firsts.push(text),
        }
    }
    let lines = Vec::from_iter(firsts.iter().flat_map(|text| data_lines(text)));
    let ticks = lines.iter().filter(|line| line.starts_with("tick"));
    let numbers = ticks.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap());
    assert!(numbers.is_sorted_by(|a, b| a < b), "{lines:?}");
    delivered.follow_ups += firsts.len();
    delivered.lines += lines.len();
    firsts
}
