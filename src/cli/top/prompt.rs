//! Typing a message or an answer on the bottom line.

use ratatui::crossterm::event::Event;
use tui_input::Input;
use tui_input::backend::crossterm::EventHandler;

use crate::api::calls::Call;
use crate::api::replies::CardView;
use crate::model::agent::{Request, RequestKind};
use crate::model::ids::CardId;
use crate::model::text::clean_line;

/// A call that changes something, and the notice to show if it succeeds.
#[derive(Debug)]
pub struct PendingCall {
    pub call: Call,
    pub success_text: String,
}

/// A message or an answer that the person is typing for one card.
#[derive(Debug)]
pub struct Prompt {
    card: CardId,
    name: String,
    /// The request as it was when the person began to answer. If the agent has asked something
    /// else since, the answer must not go to that newer request.
    pub request: Option<Request>,
    /// The replies to the questions before the current one.
    replies: Vec<String>,
    pub input: Input,
    /// Whether the call is in flight. The text is kept until the daemon has accepted it.
    pub is_sent: bool,
}

impl Prompt {
    /// A prompt for an answer to `request`, or for a message if there is no request.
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
            _ => request.choices(),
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
        let mut characters = self.input.value().chars();
        let mut text: String = characters.by_ref().take(self.input.cursor()).collect();
        text += &pasted.join("\n");
        let cursor = text.chars().count();
        self.input = Input::new(text + characters.as_str()).with_cursor(cursor);
    }

    /// The call to make on Enter. `None` if the line is empty, or more questions remain.
    pub fn submit(&mut self) -> Option<PendingCall> {
        let text = Some(self.input.value().trim().to_owned()).filter(|text| !text.is_empty())?;
        let card = self.card.to_string();
        let Some(request) = &self.request else {
            let automation = None;
            return Some(PendingCall {
                call: Call::Send {
                    card,
                    text,
                    automation,
                },
                success_text: format!("sent to {}", self.name),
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
        Some(PendingCall {
            call: Call::Answer {
                card,
                words,
                request,
            },
            success_text: format!("answered {}", self.name),
        })
    }
}

/// Cleans a pasted line. Trailing spaces are kept, since typing may continue after them.
fn clean_pasted(line: &str) -> String {
    clean_line(line) + &line[line.trim_end_matches(' ').len()..]
}
