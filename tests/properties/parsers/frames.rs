//! Any frame on either socket is read or refused, and what is read can be passed on unchanged.

use serde_json::{Value, json};
use stib::api::frames;
use stib::api::varlink::Request;
use stib::api::workers::Up;

use super::assert_no_control_characters;

const LIMIT: usize = 8192;

/// Takes each line of `input` as a frame, from a client and from a worker.
pub fn check(input: &[u8]) {
    for line in input.split(|byte| *byte == b'\n') {
        let frame = [line, b"\0"].concat();
        if let Ok(request) = frames::read(&mut &frame[..], LIMIT) {
            check_request(request);
        }
        if let Ok(message) = frames::read(&mut &frame[..], LIMIT) {
            check_worker_message(message);
        }
    }
}

fn check_request(request: Request) {
    match request.open() {
        Ok((call, claim)) => {
            let sent = frames::encode(&Request::new(&call, &claim).unwrap()).unwrap();
            let received: Request = frames::read(&mut &sent[..], usize::MAX).unwrap();
            let (again, same_claim) = received.open().unwrap();
            assert_eq!((json!(again), same_claim), (json!(call), claim));
        }
        Err(response) => {
            let message = response.parameters.get("message").and_then(Value::as_str);
            assert_no_control_characters(message.unwrap_or_default());
        }
    }
}

/// The daemon does not trust a worker's text, since the worker runs as the person.
fn check_worker_message(message: Up) {
    let texts: Vec<String> = match message {
        Up::Ran(report) => report.sanitized().lines,
        Up::Entry(entry) => vec![entry.sanitized().text],
        Up::Update(update) => {
            let events = update.sanitized().events;
            events.into_iter().map(|(_, text)| text).collect()
        }
        Up::Snapshot(snapshot) => {
            let ended = snapshot.sanitized().ended;
            ended.into_iter().map(|end| end.reply).collect()
        }
        _ => Vec::new(),
    };
    let lines = texts.iter().flat_map(|text| text.split('\n'));
    lines.for_each(assert_no_control_characters);
}
