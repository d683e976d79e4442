//! A test user who runs a real agent in tmux terminals.

use std::cell::Cell;
use std::ops::Deref;

use rustix::process::Signal;
use serde_json::{Value, json};
use stib::sys::process;

use crate::support::agents::real::RealAgent;
use crate::support::agents::user::{ARM_MONITOR, AgentUser};
use crate::support::shell::{eventually, quote};
use crate::support::standalone::processes_with_home;

pub struct SessionUser {
    pub agent_user: AgentUser,
    terminals: Cell<usize>,
}

impl SessionUser {
    pub fn new(agent: RealAgent) -> Self {
        let user = Self::before_setup(agent);
        user.run(&format!("stib setup {}", user.name()));
        user
    }

    /// A user who has not run `stib setup`. The agent's first-run dialogs are marked as answered.
    pub fn before_setup(agent: RealAgent) -> Self {
        let agent_user = AgentUser::new(agent);
        let app = agent_user.run("git init -q; pwd");
        match agent {
            RealAgent::Claude => {
                let state = json!({
                    "hasCompletedOnboarding": true,
                    "theme": "dark",
                    "hasSeenAutoDefaultNudge": true,
                    "customApiKeyResponses": {"approved": ["dummy"], "rejected": []},
                    "projects": {&app: {"hasTrustDialogAccepted": true}},
                });
                agent_user.write("~/.claude.json", &state.to_string());
            }
            RealAgent::Codex => {
                // By default Codex's server keeps a thread for a minute after the last terminal has
                // left.
                let own = agent_user.run("cat ~/.codex/config.toml");
                let trust = format!("[projects.'{app}']\ntrust_level = 'trusted'\n");
                let settings = format!("thread_unload_delay_secs = 0\n{own}\n{trust}");
                agent_user.write("~/.codex/config.toml", &settings);
                // Codex runs commands in a login shell, which would otherwise reset PATH.
                agent_user.run("echo \"export PATH=$PATH\" >~/.profile");
            }
            _ => {}
        }
        let terminals = Cell::new(0);
        Self {
            agent_user,
            terminals,
        }
    }

    pub fn name(&self) -> &'static str {
        match self.agent {
            RealAgent::Claude => "claude",
            RealAgent::Codex => "codex",
            _ => "pi",
        }
    }

    /// Runs `command` in a new terminal, and does not wait for it.
    pub fn launch(&self, command: &str) -> Terminal<'_> {
        let number = self.terminals.replace(self.terminals.get() + 1);
        let script = format!("set -a; . ~/.config/stib/env; LANG=C.UTF-8; exec {command}");
        self.run(&format!(
            "tmux -u -S ~/tmux -f /dev/null set -g remain-on-exit on \\; new-session -d -s t{number} -x 160 -y 100 sh -c {}",
            quote(&script)
        ));
        Terminal { user: self, number }
    }

    /// Runs `command` in a new terminal, and waits until the agent takes input.
    #[track_caller]
    pub fn start(&self, command: &str) -> Terminal<'_> {
        let terminal = self.launch(command);
        terminal.await_text(match self.agent {
            RealAgent::Claude => " mode on",
            RealAgent::Codex => "mock default",
            _ => "m1",
        });
        terminal
    }

    #[track_caller]
    pub fn session(&self) -> Terminal<'_> {
        self.start(self.name())
    }

    /// The command with which a person resumes a card's conversation without Stib.
    pub fn resume_command(&self, card: i64) -> String {
        let flag = match self.agent {
            RealAgent::Claude => "--resume",
            RealAgent::Codex => "resume",
            _ => "--session",
        };
        format!("{} {flag} {}", self.name(), self.card(card)["conversation"])
    }

    /// Waits until the card's session is idle in a terminal, with nothing queued.
    #[track_caller]
    pub fn until_idle(&self, card: i64) -> Value {
        self.until_card(card, |card| {
            card["terminal"] == true && card["settled"] == true && card["queuedEvents"] == 0
        })
    }
}

impl Deref for SessionUser {
    type Target = AgentUser;

    fn deref(&self) -> &AgentUser {
        &self.agent_user
    }
}

/// Also kills Codex's shared server, which outlives its terminals.
impl Drop for SessionUser {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let screens = "for name in $(tmux -S ~/tmux ls -F '#S'); do echo \"== $name\"; tmux -S ~/tmux capture-pane -p -t $name | grep .; done; cat ~/.local/state/stib/sessions/*.json";
            eprintln!("{}", self.try_run(screens).out);
        }
        self.try_run("tmux -S ~/tmux kill-server");
        for id in processes_with_home(&self.daemon.home) {
            let variables = process::variables(id.pid).unwrap_or_default();
            if variables.get("LANG").is_some_and(|lang| lang == "C.UTF-8") {
                process::signal(id, Signal::KILL);
            }
        }
    }
}

pub struct Terminal<'a> {
    user: &'a SessionUser,
    number: usize,
}

impl Terminal<'_> {
    #[track_caller]
    fn tmux(&self, verb: &str, arguments: &str) -> String {
        let number = self.number;
        (self.user).run(&format!(
            "tmux -u -S ~/tmux {verb} -t t{number} {arguments}"
        ))
    }

    pub fn screen(&self) -> String {
        self.tmux("capture-pane", "-p -J -S -")
    }

    #[track_caller]
    pub fn await_text(&self, text: &str) -> String {
        eventually(|| {
            Some(self.screen())
                .filter(|screen| screen.contains(text))
                .ok_or(text)
        })
    }

    pub fn press(&self, key: &str) {
        self.tmux("send-keys", key);
    }

    /// Pastes `text`. If it were typed this fast, Codex would take the next Enter for part of a
    /// paste.
    #[track_caller]
    pub fn type_in(&self, text: &str) {
        let start: String = text.chars().take(40).collect();
        let before = self.screen().matches(&start).count();
        self.user
            .run(&format!("tmux -S ~/tmux set-buffer {}", quote(text)));
        self.tmux("paste-buffer", "-p");
        eventually(|| {
            (self.screen().matches(&start).count() > before)
                .then_some(())
                .ok_or(text)
        });
    }

    #[track_caller]
    pub fn enter(&self, text: &str) {
        self.type_in(text);
        self.press("Enter");
    }

    /// Enters a prompt, and returns the model's request for it.
    #[track_caller]
    pub fn say(&self, text: &str) -> Value {
        self.enter(text);
        self.user.await_turn(text)
    }

    /// Makes the agent run a command that needs no approval, and returns what the command printed.
    #[track_caller]
    pub fn tool(&self, directive: &str) -> String {
        let before = self.tool_outputs().len();
        self.enter(directive);
        self.await_output(before)
    }

    /// Makes the agent run a command, approves it if the agent asks, and returns what the command
    /// printed.
    #[track_caller]
    pub fn approved(&self, directive: &str) -> String {
        let before = self.tool_outputs().len();
        self.enter(directive);
        match self.user.agent {
            RealAgent::Pi => {}
            _ => self.approve(),
        }
        self.await_output(before)
    }

    #[track_caller]
    pub fn await_question(&self) {
        self.await_text("1. ");
    }

    /// Presses Enter until the question is gone, since an agent ignores keys for a moment after
    /// asking.
    #[track_caller]
    pub fn approve(&self) {
        self.await_question();
        eventually(|| {
            self.press("Enter");
            (!self.screen().contains("1. "))
                .then_some(())
                .ok_or("it still asks")
        });
    }

    /// Arms the monitor for `~/news`, and returns what the agent was told once its turn is over.
    #[track_caller]
    pub fn arm(&self, card: i64) -> String {
        let said = self.approved(&self.user.agent.run_stib(ARM_MONITOR));
        self.user
            .until_card(card, |card| card["state"] == "success");
        said
    }

    fn tool_outputs(&self) -> Vec<String> {
        let requests = self.user.model.requests().into_iter();
        let turns = requests.filter(|request| request["tools"][0].is_string());
        turns
            .filter_map(|request| Some(request["tool_output"].as_str()?.into()))
            .collect()
    }

    #[track_caller]
    fn await_output(&self, before: usize) -> String {
        let output = eventually(|| {
            self.tool_outputs()
                .get(before)
                .cloned()
                .ok_or("no tool has run")
        });
        eventually(|| {
            let screen = self.screen();
            let is_working = screen.contains("esc to interrupt") || screen.contains("Working");
            (!is_working).then_some(()).ok_or("the turn goes on")
        });
        output
    }

    pub fn pid(&self) -> String {
        self.tmux("display-message", "-p '#{pane_pid}'")
    }

    /// Quits the agent with its own slash command.
    #[track_caller]
    pub fn quit(self) {
        let pid = self.pid();
        self.enter(if self.user.agent == RealAgent::Claude {
            "/exit"
        } else {
            "/quit"
        });
        self.user.until_dead(&pid);
    }

    /// Closes the window.
    pub fn hang_up(self) {
        let pid = self.pid();
        self.tmux("kill-session", "");
        self.user.until_dead(&pid);
    }

    /// Kills the agent's process group, so that no hook reports the session's end.
    pub fn kill(self) {
        let pid = self.pid();
        self.user.run(&format!("kill -KILL -{pid}"));
        self.user.until_dead(&pid);
    }
}
