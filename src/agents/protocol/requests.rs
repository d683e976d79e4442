//! The requests that an agent has open. An agent may have several, but a person sees one at a time.

use serde_json::Value;

use super::json::{list, text};
use super::scope::Scope;
use super::session::Session;
use crate::agents::tool_calls::visible;
use crate::model::agent::{Answer, EntryKind, Question, Request, RequestKind};

/// The open requests, oldest first.
pub struct Requests<T>(Vec<Open<T>>);

struct Open<T> {
    request: Request,
    scope: Scope,
    /// The data that the protocol needs for the response.
    context: T,
}

impl<T> Default for Requests<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Requests<T> {
    pub fn open(&mut self, draft: RequestDraft, context: T) {
        self.0.push(Open {
            scope: draft.scope.clone(),
            request: draft.into_request(),
            context,
        });
    }

    pub fn first(&self) -> Option<Request> {
        self.0.first().map(|open| open.request.clone())
    }

    pub fn withdraw(&mut self, is_withdrawn: impl Fn(&T) -> bool) {
        self.0.retain(|open| !is_withdrawn(&open.context));
    }

    /// Closes a request, unless it has been answered or withdrawn already. The answer `always` adds
    /// the request's rules to the card's.
    pub fn take(&mut self, id: &str, answer: &Answer, session: &mut Session) -> Option<T> {
        let at = self.0.iter().position(|open| open.request.id == id)?;
        let Open { scope, context, .. } = self.0.remove(at);
        if *answer == Answer::Always {
            (scope.rules.into_iter()).for_each(|rule| session.carried_over().allow(rule));
        }
        Some(context)
    }

    /// Closes the requests that the card's rules cover, for the caller to allow.
    pub fn take_allowed(&mut self, session: &mut Session) -> Vec<T> {
        let allowed = &session.carried_over().rules;
        let covered = self.0.extract_if(.., |open| open.scope.is_within(allowed));
        let covered = Vec::from_iter(covered);
        for Open { request, .. } in &covered {
            let summary = request.text.lines().next().unwrap_or_default();
            let note = format!("allowed by an earlier `always`: {summary}");
            session.transcribe(EntryKind::Note, note);
        }
        covered.into_iter().map(|open| open.context).collect()
    }
}

/// A request as a person will read it, before it has an id.
pub struct RequestDraft {
    kind: RequestKind,
    text: String,
    questions: Vec<Question>,
    scope: Scope,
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
            always: self.scope.describe(),
        }
    }

    pub fn approval(text: String) -> Self {
        Self {
            kind: RequestKind::Approval,
            text: visible(&text),
            questions: Vec::new(),
            scope: Scope::default(),
        }
    }

    pub fn with_scope(self, scope: Scope) -> Self {
        Self { scope, ..self }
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
            scope: Scope::default(),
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
