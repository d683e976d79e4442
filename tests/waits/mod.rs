//! What holds for every kind of wait, and the verbs of `stib when`.

mod cards;
mod event;
mod every_kind;
mod file;
mod file_paths;
mod interfaces;
mod log;
mod log_rotation;
mod process_and_port;
mod time;
mod until_success;

use serde_json::Value;

use crate::support::shell::{Shell, notices};

/// Runs `stib when` as a person, checks that it armed a wait, and returns that wait's id.
#[track_caller]
pub fn arm(stib: &Shell, card: i64, arguments: &str) -> i64 {
    let armed = stib.stib(&format!("when {arguments} --card {card}"));
    assert_eq!(armed["armed"], true, "{armed}");
    armed["id"].as_i64().unwrap()
}

/// Waits until the card is done, and returns the notices of all its follow-ups.
#[track_caller]
fn final_notices(stib: &Shell, card: i64) -> Vec<String> {
    let follow_ups = stib.heard_when_done(card);
    notices(&follow_ups).into_iter().map(String::from).collect()
}

/// One field of each item of a JSON array.
fn each(items: &Value, field: &str) -> Value {
    let items = items.as_array().unwrap().iter();
    items.map(|item| item[field].clone()).collect()
}
