//! An agent's requests to its person, and the answers that the person types.

use serde::{Deserialize, Serialize};

use crate::model::refusal::Refusal;
use crate::model::text::count;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RequestKind {
    Approval,
    Question,
    Plan,
}

/// An approval or an answer that an agent needs from a person before it can continue.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub id: String,
    pub kind: RequestKind,
    /// The tool call, the questions or the plan, for a person to read.
    pub text: String,
    #[serde(default)]
    pub questions: Vec<Question>,
    /// The agent's own rule that the answer `always` would add, if it has one for this request.
    #[serde(default)]
    pub always: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    pub text: String,
    pub options: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Allow,
    /// Allow the request, and those that its rule covers for the rest of the card.
    Always,
    Deny(Option<String>),
    /// One reply for each question.
    Reply(Vec<String>),
}

impl Request {
    /// Parses a person's answer. Only an explicit word such as `allow` approves a request.
    pub fn read_answer(&self, words: &[String]) -> Result<Answer, Refusal> {
        let first = words.first().map(|word| word.trim().to_lowercase());
        let rest = words.get(1..).unwrap_or_default().join(" ");
        let reason = Some(rest.trim().to_owned()).filter(|reason| !reason.is_empty());
        match (self.kind, first.as_deref()) {
            (_, Some("deny")) => Ok(Answer::Deny(reason)),
            (RequestKind::Question, _) => self.read_replies(words).map(Answer::Reply),
            (_, Some("no" | "reject")) => Ok(Answer::Deny(reason)),
            (_, Some("allow" | "yes" | "approve")) if reason.is_none() => Ok(Answer::Allow),
            (_, Some("always")) if self.always.is_none() => Err(Refusal::AnswerInvalid(
                "the agent has no rule for requests like this one, so `always` cannot be given. \
                 Answer `allow` for this once, or `deny`"
                    .into(),
            )),
            (_, Some("always")) if reason.is_none() => Ok(Answer::Always),
            _ => Err(Refusal::AnswerInvalid(format!(
                "the agent asks for approval. Answer `allow`, {}or `deny` with an optional reason",
                self.always.as_ref().map_or("", |_| "`always`, ")
            ))),
        }
    }

    fn read_replies(&self, words: &[String]) -> Result<Vec<String>, Refusal> {
        let replies = match self.questions.len() {
            1 => vec![words.join(" ")],
            _ => words.to_vec(),
        };
        if replies.len() != self.questions.len() || replies.iter().any(|r| r.trim().is_empty()) {
            return Err(Refusal::AnswerInvalid(format!(
                "the agent asks {}. Give one quoted reply to each, or `deny`",
                count(self.questions.len(), "question")
            )));
        }
        let pairs = self.questions.iter().zip(&replies);
        Ok(pairs
            .map(|(question, reply)| question.choose(reply.trim()))
            .collect())
    }

    /// How to answer, as the words that follow `stib answer REF`.
    pub fn choices(&self) -> String {
        match (self.kind, &self.always) {
            (RequestKind::Question, _) => vec!["'REPLY'"; self.questions.len()].join(" "),
            (_, Some(_)) => "allow | deny [REASON] | always".into(),
            (_, None) => "allow | deny [REASON]".into(),
        }
    }

    /// The choices, and what `always` would allow.
    pub fn choices_with_rule(&self) -> String {
        match &self.always {
            Some(rule) => format!("{} (allows {rule})", self.choices()),
            None => self.choices(),
        }
    }
}

impl Question {
    /// The option that `reply` names, by its text or else its number; otherwise the reply itself.
    fn choose(&self, reply: &str) -> String {
        let named = |option: &&String| option.to_lowercase() == reply.to_lowercase();
        let numbered = || {
            self.options
                .get(reply.parse::<usize>().ok()?.checked_sub(1)?)
        };
        let option = self.options.iter().find(named).or_else(numbered);
        option.map_or(reply, String::as_str).to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(kind: RequestKind, questions: usize, words: &[&str]) -> Option<Answer> {
        let question = Question {
            text: "Which?".into(),
            options: vec!["Red".into(), "Blue".into()],
        };
        let request = Request {
            id: "r".into(),
            kind,
            text: String::new(),
            questions: vec![question; questions],
            always: None,
        };
        let words: Vec<String> = words.iter().map(|word| word.to_string()).collect();
        request.read_answer(&words).ok()
    }

    #[test]
    fn only_an_explicit_word_allows() {
        let approval = |words| read(RequestKind::Approval, 0, words);
        assert_eq!(approval(&["Allow "]), Some(Answer::Allow));
        assert_eq!(approval(&["no"]), Some(Answer::Deny(None)));
        let reason = Some("too risky".into());
        assert_eq!(
            approval(&["deny", "too", "risky"]),
            Some(Answer::Deny(reason))
        );
        assert_eq!(approval(&["yes", "but", "not", "that"]), None);
        assert_eq!(approval(&["hmm"]), None);
        assert_eq!(approval(&["always"]), None);
    }

    #[test]
    fn a_reply_picks_an_option_or_is_free_text() {
        let replies =
            |list: &[&str]| Some(Answer::Reply(list.iter().map(|r| r.to_string()).collect()));
        let question = |number, words| read(RequestKind::Question, number, words);
        assert_eq!(question(2, &["2", "red"]), replies(&["Blue", "Red"]));
        assert_eq!(question(1, &["no", "colour"]), replies(&["no colour"]));
        assert_eq!(question(2, &["1"]), None);
    }
}
