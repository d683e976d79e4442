//! GraphQL replies, and a document of queries that adapts to a server with an older schema.

use std::fmt;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::fault::Fault;
use crate::model::text::shorten;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Reply {
    /// Null if the query did not run. Otherwise each error has left a null in it.
    pub data: Value,
    pub errors: Vec<QueryError>,
    /// GitHub's clock.
    #[serde(skip)]
    pub date: Option<Timestamp>,
    /// The size of the answer.
    #[serde(skip)]
    pub bytes: usize,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct QueryError {
    #[serde(rename = "type")]
    kind: Option<String>,
    message: String,
    path: Vec<Value>,
    locations: Vec<Location>,
}

#[derive(Debug, Deserialize)]
struct Location {
    line: usize,
}

impl QueryError {
    /// The place in the data, as a JSON pointer.
    pub fn pointer(&self) -> String {
        let step = |step: &Value| match step {
            Value::String(name) => format!("/{name}"),
            index => format!("/{index}"),
        };
        self.path.iter().map(step).collect()
    }

    fn is(&self, kind: &str) -> bool {
        self.kind.as_deref() == Some(kind)
    }
}

impl Reply {
    /// A spent quota and a secondary limit both come with the status 200.
    pub fn is_rate_limited(&self) -> bool {
        let says_so = |error: &QueryError| {
            error.is("RATE_LIMITED") || error.message.to_lowercase().contains("rate limit")
        };
        self.errors.iter().any(says_so)
    }

    /// Whether an error has spoilt the value at `pointer`, or something within it.
    pub fn is_refused(&self, pointer: &str) -> bool {
        let is_within =
            |inner: &str, outer: &str| format!("{inner}/").starts_with(&format!("{outer}/"));
        let mut places = self.errors.iter().map(QueryError::pointer);
        places.any(|place| is_within(&place, pointer) || is_within(pointer, &place))
    }

    /// Why the reply lacks what was asked for, as the fault that REST would give.
    pub fn fault(&self) -> Fault {
        let Some(error) = self.errors.first() else {
            return Fault::Transport("the answer has no data".into());
        };
        let message = shorten(&error.message, 300);
        match error.kind.as_deref() {
            Some("NOT_FOUND") => Fault::Status(404, message),
            Some("FORBIDDEN" | "INSUFFICIENT_SCOPES") => Fault::Status(403, message),
            _ => Fault::Transport(message),
        }
    }
}

/// The text of a set of queries. Each field that a server may lack is on a line of its own, and a block
/// that starts on a line ends on that line or on one of its own.
pub struct Document(Vec<&'static str>);

impl Document {
    pub fn new(text: &'static str) -> Self {
        let lines = text.lines().map(str::trim);
        Self(
            lines
                .filter(|line| !line.is_empty() && !line.starts_with('#'))
                .collect(),
        )
    }

    /// If the server has rejected the query for fields that it does not know, leaves those out from now
    /// on. Returns whether another try is worth it.
    pub fn drop_rejected(&mut self, reply: &Reply) -> bool {
        let errors = reply
            .errors
            .iter()
            .filter(|error| reply.data.is_null() && error.kind.is_none());
        let before = self.0.clone();
        for location in errors.filter_map(|error| error.locations.first()) {
            self.drop_field(location.line.saturating_sub(1));
        }
        self.0 != before
    }

    /// The lines keep their numbers, and `__typename` keeps the block around the field from being empty.
    fn drop_field(&mut self, index: usize) {
        let is_field = |line: &&&str| {
            !["query ", "fragment ", "}"]
                .iter()
                .any(|start| line.starts_with(start))
        };
        if self
            .0
            .get(index)
            .filter(is_field)
            .is_none_or(|line| line.is_empty())
        {
            return;
        }
        let mut depth = 0;
        for line in &mut self.0[index..] {
            depth += line.matches('{').count();
            depth -= line.matches('}').count();
            *line = "";
            if depth == 0 {
                break;
            }
        }
        self.0[index] = "__typename";
    }
}

impl fmt::Display for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("\n"))
    }
}
