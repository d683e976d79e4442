//! Waiting for a press on the phone, which arrives as a message on the topic for answers.

use std::io::{self, BufRead, BufReader, Read};
use std::time::{Duration, Instant};

use http::Method;
use serde::Deserialize;

use super::ntfy::Ntfy;
use super::web;
use crate::config::notifications::{Channels, Topic};
use crate::model::delivery::backoff::doubled;
use crate::model::delivery::buttons::Asked;
use crate::model::environment::Environment;

/// ntfy writes a line every 45 s, so a connection that is silent for this long is dead.
const SILENCE_LIMIT: Duration = Duration::from_secs(120);
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// A press is far shorter. A longer line is read in pieces, none of which is a message.
const LINE_BYTES: u64 = 2048;

#[derive(Deserialize)]
struct Posted {
    id: String,
    message: String,
}

/// Returns the token of the first press, through any number of lost connections. Returns `None`
/// if the person takes no answers from a phone, or no longer does on this topic. `load` reads their
/// settings and variables.
pub fn wait(
    asked: &Asked,
    load: impl Fn() -> io::Result<(Channels, Environment)>,
) -> Option<String> {
    let (settings, mut variables) = load().ok()?;
    let has_buttons = !asked.brief.buttons.is_empty();
    let topic = settings.answer_topic().filter(|_| has_buttons)?;
    // A time would depend on this machine's clock, and the topic holds little but presses.
    let (mut since, mut failures) = (String::from("all"), 0);
    loop {
        let started = Instant::now();
        let token = listen(asked, topic, &variables, &mut since);
        // A file that cannot be read just now withdraws nothing.
        if let Ok((settings, current)) = load() {
            settings.answer_topic().filter(|now| *now == topic)?;
            variables = current;
        }
        if token.is_some() {
            return token;
        }
        failures = match started.elapsed() < LONGEST_PAUSE {
            true => failures + 1,
            false => 1,
        };
        std::thread::sleep(doubled(FIRST_PAUSE, failures).min(LONGEST_PAUSE));
    }
}

/// Reads one connection, up to a press or its end, and keeps the last message's id in `since`.
fn listen(
    asked: &Asked,
    topic: &Topic,
    variables: &Environment,
    since: &mut String,
) -> Option<String> {
    let (path, query) = (
        format!("{}/json", topic.for_answers()),
        format!("since={since}"),
    );
    let request = Ntfy { topic, variables }.request(Method::GET, &path, &query);
    let (status, body) = web::open(request, "", Some(SILENCE_LIMIT), variables).ok()?;
    web::check(status).ok()?;
    let (mut body, mut line) = (BufReader::new(body), Vec::new());
    while (&mut body)
        .take(LINE_BYTES)
        .read_until(b'\n', &mut line)
        .ok()?
        > 0
    {
        if let Ok(Posted { id, message }) = serde_json::from_slice(&line) {
            if let Some(button) = asked.button(message.trim()) {
                return Some(button.token.clone());
            }
            if id.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
                *since = id;
            }
        }
        line.clear();
    }
    None
}
