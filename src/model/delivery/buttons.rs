//! The buttons by which a person answers a request from its notification.

use serde::{Deserialize, Serialize};

use crate::model::access::Caller;
use crate::model::agent::{Answer, Request, RequestKind};
use crate::model::board::project::Project;
use crate::model::card::Card;
use crate::model::ids::Uid;
use crate::model::text::is_truncated;

/// These two are ntfy's limits for one message.
const MOST_BUTTONS: usize = 3;
pub const PHONE_BYTES: usize = 4096;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Button {
    pub label: String,
    /// What the person would type after `stib answer REF`.
    pub answer: String,
    /// The random secret that stands for this answer. It is all that a press carries.
    pub token: String,
}

/// A notification's text, and the buttons that may go with it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offer {
    pub text: String,
    pub buttons: Vec<Button>,
}

/// The open request that a notification tells one person of.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Asked {
    pub request: String,
    /// The request's number among the card's. An agent may change a request and keep its id.
    pub number: u64,
    /// For a channel that can show the whole request.
    pub whole: Option<Offer>,
    /// For a channel that cannot. It has no button but Deny.
    pub brief: Offer,
}

impl Asked {
    /// `brief` is the notification's own text. A button is left out if `new_token` fails.
    pub fn new(
        card: &Card,
        person: Uid,
        brief: &str,
        new_token: fn() -> Option<String>,
    ) -> Option<Self> {
        let request = card.progress.request.as_ref()?;
        let may_answer = card.takes_answers() && Caller::Person(person).may_manage(card).is_ok();
        let offer = |text: &str, answers: &[(String, String)]| {
            let buttons = answers.iter().filter(|_| may_answer).cloned();
            let buttons = buttons.filter_map(|(label, answer)| {
                new_token().map(|token| Button {
                    label,
                    answer,
                    token,
                })
            });
            Offer {
                text: text.into(),
                buttons: buttons.collect(),
            }
        };
        let fits = request.text.len() < PHONE_BYTES && !is_truncated(&request.text);
        let whole = choices(request).filter(|_| fits && may_answer);
        let how = format!("stib answer {} {}", card.id, request.choices_with_rule());
        Some(Self {
            request: request.id.clone(),
            number: card.progress.requests_made,
            whole: whole.map(|choices| offer(&format!("{}\n{how}", request.text), &choices)),
            brief: offer(brief, &[choice("Deny")]),
        })
    }

    pub fn is_open_on(&self, card: &Card) -> bool {
        let open = card.progress.request.as_ref();
        open.is_some_and(|open| open.id == self.request)
            && card.progress.requests_made == self.number
    }

    pub fn button(&self, token: &str) -> Option<&Button> {
        let offers = self.whole.iter().chain([&self.brief]);
        let mut buttons = offers.flat_map(|offer| &offer.buttons);
        buttons.find(|button| button.token == token)
    }
}

/// Whether a press by `person` counts, by the rules for `stib answer`.
pub fn may_answer(person: Uid, card: &Card, project: &Project) -> bool {
    let caller = Caller::Person(person);
    caller.sees(project) && caller.may_manage(card).is_ok()
}

fn choice(label: &str) -> (String, String) {
    (label.into(), label.to_lowercase())
}

/// The label and answer of each choice. `None` unless there is a button for every one.
fn choices(request: &Request) -> Option<Vec<(String, String)>> {
    let options = match (request.kind, request.questions.as_slice()) {
        (RequestKind::Approval | RequestKind::Plan, _) => {
            return Some(vec![choice("Allow"), choice("Deny")]);
        }
        (RequestKind::Question, [only]) => &only.options,
        (RequestKind::Question, _) => return None,
    };
    if !(1..=MOST_BUTTONS).contains(&options.len()) {
        return None;
    }
    // An option may itself read as another answer, such as `deny` or a different option's number.
    let answer_for = |(option, number): (&String, usize)| {
        let chosen = Answer::Reply(vec![option.clone()]);
        let mut ways = [option.clone(), number.to_string()].into_iter();
        let answer = ways.find(|way| {
            let read = request.read_answer(std::slice::from_ref(way));
            !option.is_empty() && read.is_ok_and(|read| read == chosen)
        });
        Some((option.clone(), answer?))
    };
    options.iter().zip(1..).map(answer_for).collect()
}

#[test]
fn a_questions_button_picks_its_own_option_or_there_are_none() {
    use crate::model::agent::Question;

    let answers = |questions: &[&[&str]]| {
        let question = |options: &&[&str]| Question {
            text: "Which?".into(),
            options: options.iter().map(|option| option.to_string()).collect(),
        };
        let request = Request {
            id: "r".into(),
            kind: RequestKind::Question,
            text: String::new(),
            questions: questions.iter().map(question).collect(),
            always: None,
        };
        let answers = choices(&request)?.into_iter().map(|(_, answer)| answer);
        Some(answers.collect::<Vec<_>>().join(" "))
    };
    assert_eq!(answers(&[&["Red", "Blue"]]).unwrap(), "Red Blue");
    assert_eq!(answers(&[&["2", "Deny", "1"]]), None);
    assert_eq!(answers(&[&["3", "Deny", "1"]]).unwrap(), "3 2 1");
    assert_eq!(answers(&[&["a", "A"]]).unwrap(), "a 2");
    assert_eq!(answers(&[&["a", "b", "c", "d"]]), None);
    assert_eq!(answers(&[&[]]), None);
    assert_eq!(answers(&[&["a"], &["b"]]), None);
}
