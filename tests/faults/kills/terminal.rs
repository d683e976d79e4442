//! The part of the kills' load that is a session in a terminal, with a wait for emits.

use serde_json::json;

use crate::support::agents::scripted_session::{BELLS_RUNG, Session};
use crate::support::load::Load;
use crate::support::shell::{Shell, eventually};

pub struct TerminalLoad {
    shell: Shell,
    session: Session,
    card: i64,
    emits: usize,
    follow_ups: Vec<String>,
}

impl TerminalLoad {
    pub fn start(shell: &Shell) -> Self {
        let session = Session::start(shell, "startup");
        session.run("stib when event typed");
        let cards = shell.stib("cards list");
        let card = cards
            .as_array()
            .unwrap()
            .iter()
            .find(|card| card["terminal"] == true);
        Self {
            shell: shell.clone(),
            session,
            card: card.unwrap()["id"].as_i64().unwrap(),
            emits: 0,
            follow_ups: Vec::new(),
        }
    }

    pub fn step(&mut self, load: &mut Load) {
        self.emits += 1;
        load.emit("typed", format!("terminal-{}.", self.emits));
        self.take_turn();
    }

    /// Takes a follow-up if one is ready, and returns all so far.
    pub fn take_turn(&mut self) -> &[String] {
        let bell = self.shell.try_run(BELLS_RUNG).out;
        // A relay that was killed has withdrawn its follow-up.
        if let Some(text) = (!bell.is_empty())
            .then(|| self.session.answer_bell(bell.trim()))
            .flatten()
        {
            self.session
                .hook("UserPromptSubmit", json!({"prompt": text}));
            self.session
                .hook("Stop", json!({"last_assistant_message": "seen"}));
            self.follow_ups.push(text);
        }
        &self.follow_ups
    }

    /// Ends the wait and then the session.
    pub fn close(mut self) {
        self.shell
            .stib(&format!("cancel --all --card {}", self.card));
        eventually(|| {
            self.take_turn();
            let card = self.shell.card(self.card);
            (card["done"] == true).then_some(()).ok_or(card)
        });
    }
}
