//! A conversation that a person has open in their own terminal. Its host starts no agent: it relays
//! between that session and the daemon, for as long as the session lasts.

use super::progress::Terminal;
use super::turn_end::Finish;
use super::{Card, State};
use crate::model::agent::{AgentKind, AgentSpec, HostOrder, Origin, TerminalNews};
use crate::model::delivery::notification::Audience;
use crate::model::ids::ProcessId;
use crate::model::label::label;
use crate::model::limits::TASK_BYTES;
use crate::model::step::Step;
use crate::model::text::cut;

impl Card {
    /// Hands the conversation to a terminal. A host that held it is ended.
    pub fn open_terminal(&mut self, boot: &str, process: Option<ProcessId>, step: &mut Step) {
        let earlier = self.progress.terminal.replace(Terminal {
            boot: boot.into(),
            process,
            retry_at: None,
        });
        if earlier.is_some() {
            return;
        }
        self.progress.is_typed_turn = false;
        let offered = self.progress.host.as_ref().map(|host| host.offered);
        let is_in_turn = match &self.progress.turn {
            // A turn that no host has accepted yet is passed on to the terminal. But a host may be
            // accepting it just now, and a follow-up then has to say that it is a repeat.
            Some(turn) => {
                turn.text.is_none() || (turn.is_follow_up() && offered == Some(turn.number))
            }
            None => self.state() == State::Running || self.progress.request.is_some(),
        };
        if is_in_turn {
            self.finish_turn(Finish::Stopped, step);
        }
        self.dismiss_host(step);
        step.note("opened in a terminal");
    }

    /// Of the agents in a terminal, only Codex can be answered from outside it.
    pub fn takes_answers(&self) -> bool {
        self.progress.terminal.is_none() || self.setup.agent.kind == AgentKind::Codex
    }

    pub fn close_terminal(&mut self, step: &mut Step) {
        if self.progress.terminal.take().is_some() {
            step.note("the terminal session ended");
            self.dismiss_host(step);
        }
    }

    /// Acknowledges a relay's news. Returns false if the news is a repeat.
    pub fn acknowledge_news(&mut self, serial: u64, step: &mut Step) -> bool {
        self.progress.host.as_mut().is_some_and(|host| {
            step.order(host.worker, HostOrder::AcknowledgeNews { serial });
            let is_new = serial > host.acknowledged_news;
            host.acknowledged_news = host.acknowledged_news.max(serial);
            is_new
        })
    }

    pub fn apply_terminal_news(&mut self, news: TerminalNews, boot: &str, step: &mut Step) {
        let is_open = self.progress.terminal.is_some();
        match news {
            TerminalNews::FoundOpen if self.has_active_host() && !is_open => {
                // The host has turned its offer down.
                self.progress
                    .host
                    .iter_mut()
                    .for_each(|host| host.offered = 0);
                self.open_terminal(boot, None, step)
            }
            TerminalNews::FoundOpen => {}
            _ if !is_open => {}
            TerminalNews::Prompted(text) => {
                self.note_message_from_person(step);
                // The person's prompt replaces Stib's own message about how to continue.
                let messages = &mut self.progress.messages;
                messages.retain(|message| message.origin != Origin::Stib);
                // An adopted card is titled after its agent until its first prompt.
                if self.progress.task.is_none() && self.title == self.setup.agent.name {
                    self.title = label("title", None, &text).unwrap_or(self.title.clone());
                }
                self.progress.audience = Audience::of(self.owner);
                self.progress.is_typed_turn = true;
                self.progress
                    .task
                    .get_or_insert_with(|| cut(text.clone(), TASK_BYTES));
                step.transcribe_message(Origin::Person, text);
            }
            TerminalNews::PermissionMode(mode) => {
                let agent = with_mode(&self.setup.agent, mode);
                if agent.check().is_ok() {
                    self.setup.agent = agent;
                }
            }
        }
    }
}

pub const MODE_FLAG: &str = "--permission-mode";

/// Copies `agent`, replacing all of its permission mode flags with `mode`.
fn with_mode(agent: &AgentSpec, mode: String) -> AgentSpec {
    let (mut args, mut old) = (Vec::new(), agent.args.iter());
    while let Some(argument) = old.next() {
        match argument.split('=').next().unwrap_or_default() {
            MODE_FLAG if argument == MODE_FLAG => drop(old.next()),
            MODE_FLAG | "--dangerously-skip-permissions" => {}
            _ => args.push(argument.clone()),
        }
    }
    args.extend([MODE_FLAG.into(), mode]);
    AgentSpec {
        args,
        ..agent.clone()
    }
}

#[test]
fn a_new_mode_replaces_each_way_of_giving_one_and_nothing_else() {
    let words = |line: &str| line.split(' ').map(String::from).collect::<Vec<_>>();
    let agent = AgentSpec {
        name: "claude".into(),
        kind: AgentKind::Claude,
        program: "npx".into(),
        args: words(
            "claude --permission-mode auto --dangerously-skip-permissions --model=opus --permission-mode=plan",
        ),
    };
    let args = with_mode(&agent, "default".into()).args;
    assert_eq!(args, words("claude --model=opus --permission-mode default"));
}
