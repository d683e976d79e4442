//! The line in which a person types a message or an answer, or confirms a removal.

use ratatui::crossterm::event::Event;
use tui_input::Input;
use tui_input::backend::crossterm::EventHandler;

use super::board::{Target, Wait};
use crate::api::calls::Call;
use crate::api::replies::CardView;
use crate::model::agent::{Request, RequestKind};
use crate::model::ids::CardId;
use crate::model::text::{clean_line, count};

/// A call that changes something, and what to say when it has.
#[derive(Debug)]
pub struct Order {
    pub call: Call,
    pub done: String,
}

#[derive(Debug)]
pub struct Confirmation {
    pub question: String,
    pub order: Order,
}

impl Confirmation {
    pub fn of_removal(target: &Target, of: &CardView) -> Self {
        let (name, card) = (&of.reference, Some(of.id.to_string()));
        let (what, call) = match target.wait.clone() {
            Some(Wait::Monitor(id)) => (format!("monitor {id}"), Call::RemoveMonitor { card, id }),
            Some(Wait::Watch(id)) => (format!("watch {id}"), Call::Unwatch { card, id }),
            Some(Wait::Actions(id)) => {
                let (watch_id, all) = (Some(id.clone()), None);
                (
                    id,
                    Call::StopActions {
                        card,
                        watch_id,
                        all,
                    },
                )
            }
            None => return Self::of_trashing(of),
        };
        let done = format!("removed {what}");
        Self {
            question: format!("Remove {what} of {name}?"),
            order: Order { call, done },
        }
    }

    fn of_trashing(card: &CardView) -> Self {
        let name = &card.reference;
        Self {
            question: match card.waits {
                0 => format!("Trash {name}?"),
                waits => format!("Trash {name}, and end {} for good?", count(waits, "wait")),
            },
            order: Order {
                call: Call::TrashCard {
                    card: card.id.to_string(),
                },
                done: format!("trashed {name}; `stib cards restore {name}` brings it back"),
            },
        }
    }

    pub fn of_stop(card: &CardView) -> Self {
        let name = &card.reference;
        Self {
            question: format!("Stop and park {name}?"),
            order: Order {
                call: Call::Stop {
                    card: card.id.to_string(),
                },
                done: format!("{name} is parked; a message starts it again"),
            },
        }
    }
}

#[derive(Debug)]
pub struct Prompt {
    card: CardId,
    name: String,
    /// As it was when the person began to answer, so that no later one is answered unread.
    pub request: Option<Request>,
    /// To the questions before the present one.
    replies: Vec<String>,
    pub input: Input,
    /// The text stays until the daemon has taken it.
    pub is_sent: bool,
}

impl Prompt {
    /// For an answer to `request`, or without one for a message.
    pub fn new(card: &CardView, request: Option<Request>) -> Self {
        Self {
            card: card.id,
            name: card.reference.clone(),
            request,
            replies: Vec::new(),
            input: Input::default(),
            is_sent: false,
        }
    }

    pub fn label(&self) -> String {
        let Some(request) = &self.request else {
            return format!("to {}", self.name);
        };
        match (request.kind, request.questions.len()) {
            (RequestKind::Question, ..=1) => "reply".into(),
            (RequestKind::Question, all) => format!("reply {} of {all}", self.replies.len() + 1),
            _ => request.usage(),
        }
    }

    pub fn edit(&mut self, event: &Event) {
        let Event::Paste(pasted) = event else {
            self.input.handle_event(event);
            return;
        };
        // Terminals paste a line break as a carriage return.
        let pasted = pasted.replace("\r\n", "\n");
        let pasted: Vec<String> = pasted.split(['\r', '\n']).map(clean_pasted).collect();
        let mut letters = self.input.value().chars();
        let mut text: String = letters.by_ref().take(self.input.cursor()).collect();
        text += &pasted.join("\n");
        let cursor = text.chars().count();
        self.input = Input::new(text + letters.as_str()).with_cursor(cursor);
    }

    /// `None` while the line is empty, or a question is still open.
    pub fn submit(&mut self) -> Option<Order> {
        let text = Some(self.input.value().trim().to_owned()).filter(|text| !text.is_empty())?;
        let card = self.card.to_string();
        let Some(request) = &self.request else {
            let automation = None;
            return Some(Order {
                call: Call::Send {
                    card,
                    text,
                    automation,
                },
                done: format!("sent to {}", self.name),
            });
        };
        let mut words: Vec<String> = text.split_whitespace().map(String::from).collect();
        if request.kind == RequestKind::Question && !words[0].eq_ignore_ascii_case("deny") {
            if self.replies.len() + 1 < request.questions.len() {
                self.replies.push(text);
                self.input.reset();
                return None;
            }
            words = [self.replies.clone(), vec![text]].concat();
        }
        let request = Some(request.id.clone());
        Some(Order {
            call: Call::Answer {
                card,
                words,
                request,
            },
            done: format!("answered {}", self.name),
        })
    }
}

/// Keeps the spaces at the end, since typing may go on after them.
fn clean_pasted(line: &str) -> String {
    clean_line(line) + &line[line.trim_end_matches(' ').len()..]
}
