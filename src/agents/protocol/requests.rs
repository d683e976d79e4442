//! The requests that an agent has open. An agent may have several, but a person sees one at a time.

use serde_json::Value;

use super::json::{list, text};
use crate::model::agent::{Question, Request, RequestKind};

/// The open requests, oldest first, each with the data that its protocol needs for the response.
pub struct Requests<T>(Vec<(Request, T)>);

impl<T> Default for Requests<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Requests<T> {
    pub fn open(&mut self, draft: RequestDraft, context: T) {
        self.0.push((draft.into_request(), context));
    }

    pub fn first(&self) -> Option<Request> {
        self.0.first().map(|(request, _)| request.clone())
    }

    pub fn withdraw(&mut self, is_withdrawn: impl Fn(&T) -> bool) {
        self.0.retain(|(_, context)| !is_withdrawn(context));
    }

    /// Closes a request, unless it has been answered or withdrawn already.
    pub fn take(&mut self, id: &str) -> Option<T> {
        let at = self.0.iter().position(|(request, _)| request.id == id)?;
        Some(self.0.remove(at).1)
    }
}

/// A request as a person will read it, before it has an id.
pub struct RequestDraft {
    kind: RequestKind,
    text: String,
    questions: Vec<Question>,
}

/// A question's option: its label and its description.
pub type Choice<'a> = (&'a str, &'a str);

impl RequestDraft {
    /// Gives the request an id of Stib's own. An agent counts from zero in each process, so with
    /// its ids a late answer to an earlier process's request could allow a different request.
    pub fn into_request(self) -> Request {
        Request {
            id: uuid::Uuid::new_v4().to_string(),
            kind: self.kind,
            text: self.text,
            questions: self.questions,
            always: None,
        }
    }

    pub fn approval(text: String) -> Self {
        Self {
            kind: RequestKind::Approval,
            text,
            questions: Vec::new(),
        }
    }

    pub fn plan(plan: &str) -> Self {
        Self {
            kind: RequestKind::Plan,
            ..Self::approval(format!("Go ahead with this plan?\n{plan}"))
        }
    }

    pub fn questions<'a>(asked: impl IntoIterator<Item = (&'a str, Vec<Choice<'a>>)>) -> Self {
        let (mut lines, mut questions) = (Vec::new(), Vec::new());
        for (question, choices) in asked {
            lines.push(question.to_owned());
            for ((label, more), number) in choices.iter().zip(1..) {
                let colon = if more.is_empty() { "" } else { ": " };
                lines.push(format!("  {number}. {label}{colon}{more}"));
            }
            questions.push(Question {
                text: question.into(),
                options: choices.iter().map(|(label, _)| (*label).into()).collect(),
            });
        }
        Self {
            kind: RequestKind::Question,
            text: lines.join("\n"),
            questions,
        }
    }

    /// Reads questions in the form that Claude Code and Codex share.
    pub fn listed_questions(asked: &Value) -> Self {
        Self::questions(list(asked).map(|question| {
            let choices = list(&question["options"])
                .map(|option| (text(&option["label"]), text(&option["description"])));
            (text(&question["question"]), choices.collect())
        }))
    }
}
