//! The client's interface to the clock and to GitHub, with its requests and response heads.

use std::collections::BTreeMap;
use std::io::Write;
use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use serde_json::{Map, Value};

use super::fault::{Fault, Stopped};
use crate::model::time::{Moment, Now};

/// The client's I/O: the real clocks and `gh` in the programs, and virtual time in tests.
pub trait Backend {
    fn now(&self) -> Now;
    /// The time since the last boot or suspend.
    fn awake_for(&mut self) -> Duration;
    fn sleep(&mut self, until: Moment) -> Result<(), Stopped>;
    /// Sends a request. Any complete answer is `Ok`, whatever its status.
    fn get(&mut self, request: &Request, body: &mut dyn Write) -> Result<Head, Fault>;
    /// Whether the person has set `gh` up for this host.
    fn knows_host(&mut self, host: &str) -> Result<bool, Fault>;
    /// The user that `gh` acts as on this host, if its configuration names one.
    fn account(&mut self, host: &str) -> Result<Option<String>, Fault>;
    /// Reloads `gh`'s environment before a failed poll is retried, in case the person has fixed it.
    fn reload_environment(&mut self) {}
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Media<'a> {
    Json,
    /// A commit's hash alone, without its diff.
    Sha,
    Log,
    /// The answer to a GraphQL query, which is sent with POST. No other request is.
    Graph(Query<'a>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Query<'a> {
    pub document: &'a str,
    /// The name of the document's query that is to be run.
    pub operation: &'a str,
    /// Strings, numbers and booleans. A null is left out.
    pub variables: &'a Map<String, Value>,
}

#[derive(Debug)]
pub struct Request<'a> {
    pub host: &'a str,
    /// The path and query, percent-encoded.
    pub path: &'a str,
    pub media: Media<'a>,
    pub etag: Option<&'a str>,
    pub timeout: Duration,
}

impl Request<'_> {
    pub fn headers(&self) -> Vec<String> {
        let accept =
            (self.media == Media::Sha).then(|| "Accept: application/vnd.github.sha".into());
        let condition = self.etag.map(|etag| format!("If-None-Match: {etag}"));
        accept.into_iter().chain(condition).collect()
    }
}

/// The status and headers of an HTTP response.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Head {
    pub status: u16,
    headers: BTreeMap<String, String>,
}

fn is_unsafe_in_header(c: char) -> bool {
    c != ' ' && !c.is_ascii_graphic()
}

impl Head {
    /// Reads a status line and the headers under it.
    pub fn parse(text: &str) -> Option<Self> {
        let mut lines = text.lines();
        let status = lines.next()?.strip_prefix("HTTP/")?.split(' ').nth(1)?;
        let headers = lines
            .filter_map(|line| line.split_once(':'))
            .map(|(name, value)| (name.to_ascii_lowercase(), value.trim().to_owned()))
            // An ETag goes back in a request, where such a character could end its header.
            .filter(|(_, value)| !value.contains(is_unsafe_in_header));
        Some(Self {
            status: status.parse().ok()?,
            headers: headers.collect(),
        })
    }

    /// GitHub's clock at the time of the answer.
    pub fn date(&self) -> Option<Timestamp> {
        DateTimeParser::new()
            .parse_timestamp(self.header("date")?)
            .ok()
    }

    pub fn header(&self, lower_case_name: &str) -> Option<&str> {
        self.headers.get(lower_case_name).map(String::as_str)
    }
}
