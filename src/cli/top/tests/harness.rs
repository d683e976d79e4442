//! Sample replies from the daemon, and a harness that presses keys and reads the screen.

use jiff::{SignedDuration, Timestamp};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::crossterm::event::{Event, KeyCode};
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use crate::api::calls::Call;
use crate::cli::render::samples::{NOW, approval, at, card_json, merged, waiting_for};
use crate::cli::top::app::{Action, App};
use crate::cli::top::board::CardStatus;
use crate::cli::top::draw::draw;
use crate::cli::top::feed::parse_clean;
use crate::cli::top::rows::DisplayOptions;
use crate::cli::top::verb::Verb;
use crate::sources::github::actions::view::symbols::{Symbols, UNICODE};

pub fn card(id: u64, title: &str, changes: Value) -> Value {
    json!({"card": card_json(id, merged(json!({"title": title}), changes)), "armed": {}})
}

pub fn asking(id: u64, request: Value) -> Value {
    let changes = json!({"state": "waiting_input", "request": request});
    card(id, "Release 2.4", changes)
}

pub fn monitor(id: u64, card: u64, description: &str, changes: Value) -> Value {
    let monitor = json!({
        "id": id, "card": card, "description": description, "command": "./check --since last",
        "intervalMs": 300_000, "directory": "/srv/shop", "allowUnsandboxed": true, "okExit": [0],
        "onChange": false, "once": false, "createdAt": NOW, "activity": "sleeping",
        "nextRunAt": at(245), "queuedEvents": 0,
    });
    merged(monitor, changes)
}

pub fn actions(card: u64, jobs: &[(&str, Option<&str>)]) -> Value {
    let job = |(name, conclusion): &(&str, Option<&str>)| {
        json!({
            "id": 1, "name": name, "status": conclusion.map_or("in_progress", |_| "completed"),
            "conclusion": conclusion, "startedAt": at(-95), "completedAt": conclusion.map(|_| at(-50)),
        })
    };
    let run = json!({
        "id": 7, "attempt": 1, "repo": {"host": "github.com", "name": "acme/shop"}, "name": "CI",
        "workflowId": 1, "event": "push", "status": "in_progress", "url": "", "startedAt": at(-100),
        "jobs": jobs.iter().map(job).collect::<Vec<_>>(),
    });
    json!({
        "watchId": "actions-4", "card": card, "targetKey": "", "input": {}, "startedAt": NOW,
        "description": "acme/shop main 3f2a91c", "summary": "",
        "details": {"target": "acme/shop main 3f2a91c", "runs": [run]},
    })
}

/// A board with one of each thing that the list can show.
pub fn busy_board() -> Vec<Value> {
    let held = |reason, message, until: Option<Timestamp>| json!({"reason": reason, "message": message, "until": until});
    let failed = json!({"startedAt": Timestamp::now() - SignedDuration::from_mins(210), "durationMs": 9, "status": "failure", "error": "exit status 7", "lines": 0});
    let monitors = [
        monitor(
            1,
            7,
            "new review comments",
            json!({"expiresAt": at(3 * 86_400)}),
        ),
        monitor(
            2,
            7,
            "staging is up",
            json!({"nextRunAt": at(9), "lastRun": failed}),
        ),
    ];
    let jobs = [
        ("lint", Some("success")),
        ("docs", Some("success")),
        ("unit", Some("failure")),
        ("browser", None),
    ];
    let watch = json!({"id": 3, "card": 5, "target": 7, "until": "done", "description": "then merge", "createdAt": NOW});
    let background = json!({"tasks": 2, "subagents": 0, "resumeExpected": false});
    vec![
        asking(1, approval("r1", "Bash: cargo publish")),
        merged(
            card(
                7,
                "Answer the review",
                json!({"state": "running", "waits": 2, "queuedEvents": 5}),
            ),
            json!({
                "armed": {"monitors": monitors},
                "followUp": {"id": 1, "events": 2, "failures": 0},
                "held": held("running", "", None),
            }),
        ),
        merged(
            card(
                6,
                "Get main green",
                json!({"waits": 1, "waitingFor": waiting_for("actions"), "agent": "pi", "owner": "bob"}),
            ),
            json!({"armed": {"actions": [actions(6, &jobs)]}}),
        ),
        merged(
            card(
                5,
                "Lead the release",
                json!({"waits": 1, "waitingFor": waiting_for("card"), "queuedEvents": 1, "background": background}),
            ),
            json!({
                "armed": {"watches": [watch]},
                "held": held("collecting", "more events are being collected", Some(at(7))),
            }),
        ),
        merged(
            card(
                4,
                "Nightly clean-up",
                json!({"state": "deferred", "queuedMessages": 1}),
            ),
            json!({"held": held("deferred", "its start is set for later", Some(at(7500)))}),
        ),
        merged(
            card(
                3,
                "Bump the database",
                json!({"state": "error", "error": "the model refused", "parked": "failures", "queuedEvents": 4}),
            ),
            json!({"held": held("parked", "", None)}),
        ),
        card(
            2,
            "Fix the 日本語 search",
            json!({"done": true, "column": "Done"}),
        ),
    ]
}

pub struct Harness {
    pub app: App,
    pub symbols: &'static Symbols,
    pub now: Timestamp,
}

impl Harness {
    pub fn new(cards: impl IntoIterator<Item = Value>) -> Self {
        let column = |name, active| json!({"name": name, "active": active, "accepted": true, "handOff": false});
        let columns = [("Backlog", false), ("Doing", true), ("Done", false)];
        let project = json!({
            "key": "SHOP", "path": "/srv/shop", "creator": "alice", "members": [],
            "columns": columns.map(|(name, active)| column(name, active)),
        });
        let mut top = Self {
            app: App::default(),
            symbols: &UNICODE,
            now: NOW,
        };
        top.app.board.projects = vec![parse_clean(project).unwrap()];
        top.receive(cards);
        top
    }

    pub fn receive(&mut self, cards: impl IntoIterator<Item = Value>) {
        for card in cards {
            let status: CardStatus = parse_clean(card).unwrap();
            self.app.board.update(status.card.id, Some(status));
        }
        self.app.select(0);
    }

    /// The call that the key makes, if any.
    pub fn press(&mut self, key: KeyCode) -> Option<Call> {
        match self.app.handle(&Event::Key(key.into())) {
            Some(Action::Call(pending)) => Some(pending.call),
            _ => None,
        }
    }

    /// The verb that the key runs, if any.
    pub fn verb_of(&mut self, key: char) -> Option<Verb> {
        match self.app.handle(&Event::Key(KeyCode::Char(key).into())) {
            Some(Action::Run(verb)) => Some(verb),
            _ => None,
        }
    }

    /// The call that the last key makes, if any. A line break is Enter.
    pub fn type_text(&mut self, text: &str) -> Option<Call> {
        let key = |letter| match letter {
            '\n' => KeyCode::Enter,
            _ => KeyCode::Char(letter),
        };
        text.chars().fold(None, |_, letter| self.press(key(letter)))
    }

    pub fn screen(&mut self, width: u16, height: u16) -> String {
        let options = DisplayOptions {
            viewer: "alice",
            home: Some("/srv".as_ref()),
            symbols: self.symbols,
            width: 0,
            now: self.now,
        };
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        let frame = terminal.draw(|frame| draw(frame, &mut self.app, options));
        let buffer = frame.unwrap().buffer;
        let row = |y| {
            let mut text = String::new();
            while text.width() < width.into() {
                text += buffer[(text.width() as u16, y)].symbol();
            }
            text.trim_end().to_owned()
        };
        (0..height).map(row).collect::<Vec<_>>().join("\n")
    }
}
