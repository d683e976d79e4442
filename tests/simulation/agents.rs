//! A simulated agent, as its host or its relay shows it to the daemon.

use stib::api::workers::{Role, Up};
use stib::launch::Label;
use stib::model::agent::{
    Cause, Ending, HostOrder, Request, RequestKind, Snapshot, Task, TerminalNews, TurnEnd,
};
use stib::model::ids::CardId;

use crate::ledger::Ledger;

pub fn conversation_of(card: CardId) -> String {
    format!("talk {card}")
}

#[derive(Default)]
pub struct Agent {
    pub snapshot: Snapshot,
    /// The number of the current turn, if Stib started that turn.
    pub turn: Option<u64>,
    /// A turn that Stib sent while the agent was in a turn that it had started itself.
    next_turn: Option<u64>,
    serial: u64,
    /// The agent's background task never ends by itself.
    hangs: bool,
    pub has_unsent_snapshot: bool,
    /// What the person has typed in their terminal, until the daemon acknowledges it.
    news: Vec<(u64, TerminalNews)>,
}

impl Agent {
    /// Whether it can do something without a message. A terminal is closed sooner or later.
    pub fn goes_on(&self, role: Role) -> bool {
        let snapshot = &self.snapshot;
        let has_task = !snapshot.background.is_empty() && !self.hangs;
        let is_active = (snapshot.busy || has_task) && snapshot.request.is_none();
        (is_active || role == Role::Relay) && !snapshot.spent
    }

    pub fn take_messages(&mut self) -> Vec<Up> {
        if !std::mem::take(&mut self.has_unsent_snapshot) {
            return Vec::new();
        }
        let news = self.news.iter().cloned();
        let news = news.map(|(serial, news)| Up::NumberedNews(serial, news));
        news.chain([Up::Snapshot(self.snapshot.clone())]).collect()
    }

    pub fn handle_order(&mut self, order: HostOrder, host: Label, ledger: &mut Ledger) {
        let snapshot = &mut self.snapshot;
        match order {
            HostOrder::Turn { number, .. } if number <= snapshot.accepted || snapshot.spent => {
                return;
            }
            HostOrder::Turn { number, text, .. } => {
                assert_eq!(
                    self.turn.or(self.next_turn),
                    None,
                    "a busy agent got a turn"
                );
                ledger.turn_began(host, number, &text);
                match std::mem::replace(&mut snapshot.busy, true) {
                    true => self.next_turn = Some(number),
                    false => self.turn = Some(number),
                }
                snapshot.accepted = number;
                snapshot.conversation = Some(conversation_of(host.card));
            }
            HostOrder::Answer { request, .. } => {
                snapshot.request.take_if(|open| open.id == request);
            }
            HostOrder::Acknowledge { serial } => {
                return snapshot.ended.retain(|end| end.serial > serial);
            }
            HostOrder::AcknowledgeNews { serial } => {
                return self.news.retain(|(own, _)| *own > serial);
            }
            HostOrder::Abandon { .. } => snapshot.background.tasks.clear(),
        }
        self.has_unsent_snapshot = true;
    }

    /// The person at the terminal answers a request, types a prompt, or closes the terminal.
    pub fn advance_in_terminal(&mut self, dice: u8, relay: Label, ledger: &mut Ledger) {
        match (self.snapshot.busy, dice) {
            _ if self.snapshot.spent => return,
            _ if self.snapshot.request.is_some() => self.snapshot.request = None,
            (true, 47..52) | (false, 94..) => {
                // The daemon sends an unfinished turn of its own again, to the next host.
                (self.turn, self.next_turn) = (None, None);
                (self.snapshot.spent, self.snapshot.busy) = (true, false);
            }
            // A session has no background work that its relay would report.
            (true, 8..22) | (false, 8..) => return,
            (true, _) => return self.advance(dice, relay, ledger),
            (false, _) => {
                self.serial += 1;
                self.news
                    .push((self.serial, TerminalNews::Prompted("typed".into())));
                self.snapshot.busy = true;
                ledger.may_exceed_slots(relay.card);
                ledger
                    .typed_prompts
                    .insert((relay.worker, self.serial), relay.card);
            }
        }
        self.has_unsent_snapshot = true;
    }

    pub fn advance(&mut self, dice: u8, host: Label, ledger: &mut Ledger) {
        if !self.goes_on(host.role) {
            return;
        }
        let snapshot = &mut self.snapshot;
        if !snapshot.busy {
            // The background task is over, and the agent resumes by itself.
            snapshot.busy = snapshot.background.tasks.pop().is_some();
            self.has_unsent_snapshot |= snapshot.busy;
            return;
        }
        self.has_unsent_snapshot = true;
        let ending = match dice {
            0..8 => {
                snapshot.request = Some(Request {
                    id: ledger.name("request"),
                    kind: RequestKind::Approval,
                    text: "May I?".into(),
                    questions: Vec::new(),
                    always: None,
                });
                return ledger.may_exceed_slots(host.card);
            }
            8..22 => {
                self.hangs = dice < 11;
                let (id, description) = (ledger.name("task"), String::new());
                return snapshot.background.tasks = vec![Task { id, description }];
            }
            22..36 => Ending::Error("broken".into()),
            36..39 => Ending::Quota {
                reason: "spent".into(),
                resets_at: None,
            },
            39..42 => Ending::ContextFull("full".into()),
            42..47 => Ending::Outage {
                cause: [Cause::Overloaded, Cause::Login][usize::from(dice % 2)],
                reason: "down".into(),
            },
            _ => Ending::Success,
        };
        self.serial += 1;
        let end = TurnEnd {
            serial: self.serial,
            turn: std::mem::replace(&mut self.turn, self.next_turn.take()),
            ending,
            reply: "reply".into(),
        };
        ledger.turn_ended(host, &end);
        snapshot.ended.push(end);
        snapshot.busy = self.turn.is_some();
    }
}
