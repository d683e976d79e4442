//! Claude Code's approvals, questions and plans. All three arrive as requests to use a tool.

use serde_json::{Map, Value, json};

use super::claude::{list, text};
use crate::model::agent::{Answer, Question, Request, RequestKind};

/// The open requests with their tools' input, oldest first. A person sees one at a time.
#[derive(Default)]
pub struct Requests(Vec<(Request, Value)>);

impl Requests {
    pub fn open(&mut self, id: &str, asked: &Value) {
        let (tool, input) = (text(&asked["tool_name"]), &asked["input"]);
        let mut questions = Vec::new();
        let (kind, text) = match tool {
            "AskUserQuestion" => {
                questions = list(&input["questions"]).map(question).collect();
                let worded: Vec<String> = list(&input["questions"]).map(word_question).collect();
                (RequestKind::Question, worded.join("\n"))
            }
            "ExitPlanMode" => (
                RequestKind::Plan,
                format!("Go ahead with this plan?\n{}", text(&input["plan"])),
            ),
            _ => (RequestKind::Approval, describe_call(tool, input)),
        };
        let id = id.into();
        self.0.push((
            Request {
                id,
                kind,
                text,
                questions,
            },
            input.clone(),
        ));
    }

    pub fn first(&self) -> Option<Request> {
        self.0.first().map(|(request, _)| request.clone())
    }

    pub fn withdraw(&mut self, id: &str) {
        self.0.retain(|(request, _)| request.id != id);
    }

    /// The response for Claude, unless the request has been answered or withdrawn already.
    pub fn answer(&mut self, id: &str, answer: Answer) -> Option<Value> {
        let (request, mut input) = self
            .0
            .remove(self.0.iter().position(|(request, _)| request.id == id)?);
        match answer {
            Answer::Deny(reason) => {
                let message = reason.unwrap_or_else(|| "The person denied this.".into());
                return Some(json!({"behavior": "deny", "message": message}));
            }
            Answer::Reply(replies) => {
                let asked = request.questions.into_iter().map(|question| question.text);
                let answers: Map<String, Value> =
                    asked.zip(replies.into_iter().map(Value::from)).collect();
                if let Some(fields) = input.as_object_mut() {
                    fields.insert("answers".into(), answers.into());
                }
            }
            Answer::Allow => {}
        }
        Some(json!({"behavior": "allow", "updatedInput": input}))
    }
}

/// A tool call for a person to read, with nothing left out that bears on allowing it.
pub fn describe_call(tool: &str, input: &Value) -> String {
    match (tool, input["command"].as_str()) {
        ("Bash", Some(command)) if input["dangerouslyDisableSandbox"] == true => {
            format!("Bash, outside the sandbox: {command}")
        }
        ("Bash", Some(command)) => format!("Bash: {command}"),
        _ => format!("{tool}: {input}"),
    }
}

fn question(asked: &Value) -> Question {
    Question {
        text: text(&asked["question"]).into(),
        options: list(&asked["options"])
            .map(|option| text(&option["label"]).into())
            .collect(),
    }
}

fn word_question(asked: &Value) -> String {
    let mut worded = text(&asked["question"]).to_owned();
    for (option, number) in list(&asked["options"]).zip(1..) {
        let option = format!(
            "\n  {number}. {}: {}",
            text(&option["label"]),
            text(&option["description"])
        );
        worded += option.trim_end_matches([':', ' ']);
    }
    worded
}
