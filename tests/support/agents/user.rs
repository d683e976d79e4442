//! A test user with a shell, one real agent program, a mock model and a standalone daemon.

use std::ops::Deref;
use std::path::Path;

use serde_json::Value;

use crate::support::agents::real::{RealAgent, with_tools};
use crate::support::mocks::model::{MockModel, tools};
use crate::support::shell::{Shell, eventually, quote};
use crate::support::standalone::Standalone;

/// Arms a monitor that prints `~/news` once, whenever that is written.
pub const ARM_MONITOR: &str = "stib monitor add --cmd 'sh ../news.sh' --interval 2s --description 'the news' --allow-unsandboxed";

pub struct AgentUser {
    pub agent: RealAgent,
    pub model: MockModel,
    shell: Shell,
    pub daemon: Standalone,
}

impl AgentUser {
    pub fn new(agent: RealAgent) -> Self {
        Self::with(agent, "")
    }

    pub fn with(agent: RealAgent, settings: &str) -> Self {
        // Codex refuses to put its helper programs in a home that is in the temporary folder.
        let stib = Standalone::in_folder(Path::new("/var/tmp"), settings);
        let shell = with_tools(&stib, &tools());
        let model = MockModel::start(&shell, 0);
        agent.set_up(&shell, &model);
        shell.write("~/news.sh", "! mv ~/news ~/read 2>/dev/null || cat ~/read");
        Self {
            agent,
            model,
            shell,
            daemon: stib,
        }
    }

    /// Starts a card with the real agent, and returns its id. `options` go to `stib run`.
    #[track_caller]
    pub fn start_agent(&self, prompt: &str, options: &str) -> i64 {
        self.start_agent_with(prompt, options, "")
    }

    #[track_caller]
    pub fn start_agent_with(&self, prompt: &str, options: &str, agent_arguments: &str) -> i64 {
        let (prompt, agent) = (quote(prompt), self.agent.run_options());
        let run = format!("run {prompt} {options} {agent} {agent_arguments}");
        self.stib(&run)["id"].as_i64().unwrap()
    }

    /// Sends a message, and returns the card once it has stopped or needs a person.
    #[track_caller]
    pub fn say(&self, card: i64, text: &str) -> Value {
        self.stib(&format!("send {card} {}", quote(text)));
        self.wait(card, "stopped")
    }

    #[track_caller]
    pub fn answer(&self, card: i64, words: &str) -> Value {
        self.stib(&format!("answer {card} {words}"));
        self.wait(card, "stopped")
    }

    /// Queues one event on the card.
    #[track_caller]
    pub fn queue_event(&self, card: i64, line: &str) {
        self.monitor(card, &format!("echo {}", quote(line)), "--once");
    }

    /// The pids of the card's agent and all its descendants, found by `STIB_CARD` in their
    /// environment.
    pub fn agent_processes(&self, card: i64) -> String {
        let find = format!(
            "grep -lzxF \"STIB_SOCKET=$STIB_SOCKET\" /proc/[0-9]*/environ | xargs -r grep -lzx STIB_CARD={card} | cut -d/ -f3"
        );
        self.try_run(&find).out.replace('\n', " ").trim().into()
    }

    /// The model's requests whose newest input has `text`. Those for a title, which have no tools,
    /// and those for a suggested next prompt are no turns, and are left out.
    pub fn turns_with(&self, text: &str) -> Vec<Value> {
        let mut requests = self.model.requests_with(text);
        let is_suggestion =
            |request: &Value| request["text"].to_string().contains("[SUGGESTION MODE");
        requests.retain(|request| request["tools"][0].is_string() && !is_suggestion(request));
        requests
    }

    #[track_caller]
    pub fn await_turn(&self, text: &str) -> Value {
        eventually(|| self.turns_with(text).pop().ok_or(text))
    }

    /// Checks that the card has counted each of the model's answers once, as far as its agent reports
    /// them. `unanswered` of the model's requests were cut short.
    #[track_caller]
    pub fn assert_usage(&self, card: i64, unanswered: usize) {
        let usage = self.until_quiet(card)["usage"].take();
        let requests = self.model.requests_with("");
        let results = requests
            .iter()
            .filter(|sent| sent["tool_output"].is_string());
        let (all, in_turns) = (requests.len(), self.turns_with("").len());
        // The numbers of requests that the tokens and the cost may stand for.
        let (tokens, cost) = match self.agent {
            // No title is reported, and only the tokens of each turn's last answer.
            RealAgent::Opencode => (vec![in_turns - results.count()], vec![in_turns]),
            // Only some of its own calls, such as for a title, are reported.
            RealAgent::ClaudeAcp => ((in_turns..=all).collect(), (in_turns..=all).collect()),
            _ => (vec![all], vec![all]),
        };
        for (figure, counts) in [
            ("inputTokens", &tokens),
            ("outputTokens", &tokens),
            ("cachedTokens", &tokens),
            ("costUsd", &cost),
        ] {
            let expected = |count: &usize| self.agent.usage_of(count - unanswered)[figure].take();
            let expected: Vec<Value> = counts.iter().map(expected).collect();
            assert!(
                expected.contains(&usage[figure]),
                "{figure} of {usage}: {expected:?}"
            );
        }
    }

    #[track_caller]
    pub fn await_follow_up(&self, line: &str) -> Value {
        self.await_turn(&format!("\n| {line}\n"))
    }
}

impl Deref for AgentUser {
    type Target = Shell;

    fn deref(&self) -> &Shell {
        &self.shell
    }
}

impl Drop for AgentUser {
    fn drop(&mut self) {
        let cards =
            "for card in $(stib cards list --json | grep -o '\"id\": *[0-9]*' | tr -dc '0-9\\n')";
        if std::thread::panicking() {
            let logs = self.try_run(&format!("{cards}; do stib logs $card; done"));
            eprintln!("{}", logs.out);
        }
        self.try_run(&format!("{cards}; do stib stop $card; done"));
    }
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("no text: {value}"))
}
