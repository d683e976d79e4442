//! Each file in `scenarios/` has its right outcome under `expect`, which `mock_pulls.py` describes.

use std::fs;
use std::time::Duration;

use serde_json::{Value, json};
use stib::model::time::LONGEST;
use stib::sources::github::client::Client;
use stib::sources::github::pulls::rules::End;
use stib::sources::github::pulls::rules::news::Kind;
use stib::sources::github::pulls::settings::Settings;
use stib::sources::github::pulls::watch::Message;

use super::virtual_time::{client, watch};
use crate::actions::virtual_time::VirtualClient;
use crate::support::mocks::github::GhVersion;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/pull_requests/scenarios");
/// For how many polls a step is held, unless the next follows at once.
const POLLS: usize = 3;
/// The rare scenarios whose result depends on how `gh` behaves.
const THROUGH_GH: [&str; 2] = ["rare/older-enterprise-server", "rare/outages-of-every-kind"];

pub fn scenario(name: &str) -> Value {
    serde_json::from_slice(&fs::read(format!("{FOLDER}/{name}.json")).unwrap()).unwrap()
}

fn names(folder: &str) -> Vec<String> {
    let files = fs::read_dir(format!("{FOLDER}/{folder}")).unwrap();
    let names: Vec<String> = files
        .map(|file| {
            format!(
                "{folder}/{}",
                file.unwrap().path().file_stem().unwrap().display()
            )
        })
        .collect();
    assert!(names.len() >= 15);
    names
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Each message with the step at which it came, and the end. The memory is stored and read back after
/// each poll, as at a restart.
fn run(client: &mut VirtualClient, scenario: &Value) -> (Vec<(u64, Message)>, Option<End>) {
    let timer = |name: &str| match items(&scenario["expect"]["timers"]).any(|timer| timer == name) {
        true => Duration::from_secs(20),
        false => LONGEST,
    };
    let settings = Settings {
        gather_failures: timer("gather_failures"),
        missing_check_after: timer("missing_check_after"),
        ..Settings::default()
    };
    let mut watch = watch(client, &scenario["watch"], settings);
    let steps: Vec<u64> = items(&scenario["steps"])
        .map(|step| step.as_u64().unwrap())
        .collect();
    let mut printed = Vec::new();
    for (index, &step) in steps.iter().enumerate() {
        client.backend.github.set_clock(step as f64);
        let is_brief = steps.get(index + 1).is_some_and(|next| next - step < 15);
        for _ in 0..if is_brief { 1 } else { POLLS } {
            let (messages, end) = watch.next(client).unwrap();
            printed.extend(messages.into_iter().map(|message| (step, message)));
            if end.is_some() {
                return (printed, end);
            }
            if let Some(watch) = &mut watch.watch {
                watch.memory = serde_json::from_value(json!(watch.memory)).unwrap();
            }
        }
    }
    (printed, None)
}

/// What is wrong with `text`, by the `text_has` and `text_lacks` of `expect`.
fn wrong_texts(text: &str, expect: &Value) -> Vec<String> {
    let has = |part: &&Value| text.contains(part.as_str().unwrap());
    let missing = items(&expect["text_has"])
        .filter(|part| !has(part))
        .map(|part| format!("no {part}"));
    missing
        .chain(
            items(&expect["text_lacks"])
                .filter(has)
                .map(|part| format!("has {part}")),
        )
        .collect()
}

/// What is wrong with the watch of one scenario.
fn check(client: &mut VirtualClient, name: &str) -> Option<String> {
    let scenario = scenario(name);
    client.backend.github.replace_scenario(&scenario);
    let (expect, (printed, end)) = (&scenario["expect"], run(client, &scenario));
    let all: String = printed
        .iter()
        .map(|(step, message)| format!("{step} {}: {}\n", message.kind, message.text))
        .collect();
    let mut wrong = wrong_texts(&all, expect);

    let mut events: Vec<_> = printed
        .iter()
        .filter(|(_, message)| message.kind != Kind::Notice)
        .collect();
    let first = events.remove(0);
    let told = events
        .iter()
        .map(|(step, message)| json!([message.kind, step]));
    if first.1.kind != Kind::Status
        || told.ne(items(&expect["events"]).map(|event| json!([event["event"], event["at"]])))
    {
        wrong.push("other events".into());
    }
    for ((_, message), expect) in events.iter().zip(items(&expect["events"])) {
        wrong.extend(wrong_texts(&message.text, expect));
    }
    if end
        != Some(if expect["exit"] == 0 {
            End::GoalReached
        } else {
            End::Closed
        })
    {
        wrong.push(format!("ended as {end:?}"));
    }
    for request in client.backend.github.requests() {
        let is_query = request["path"].as_str().unwrap().ends_with("/graphql");
        let is_bad = |error: &Value| {
            !["FORBIDDEN", "RATE_LIMITED", "INVALID: Field"]
                .iter()
                .any(|kind| error.as_str().unwrap().starts_with(kind))
        };
        if (request["method"] == "GET") == is_query
            || request["cost"].as_u64() > Some(1)
            || items(&request["errors"]).any(is_bad)
        {
            wrong.push(request.to_string());
        }
    }
    (!wrong.is_empty()).then(|| format!("{name}: {wrong:?}\n{all}"))
}

fn check_all(names: &[String], version: Option<GhVersion>) {
    let mut client = client(&json!({}), version);
    client.backend.has_own_clock = true;
    let mut wrong = Vec::new();
    for name in names {
        wrong.extend(check(&mut client, name));
        client = Client::new(client.backend, Settings::default().actions.request_timeout);
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn check_through(version: GhVersion) {
    check_all(
        &[names("usual"), THROUGH_GH.map(String::from).into()].concat(),
        Some(version),
    );
}

#[test]
#[ignore = "needs real gh and GitHub's schema; run tests/real-system.sh"]
fn the_usual_scenarios_hold_through_the_old_gh() {
    check_through(GhVersion::Old);
}

#[test]
#[ignore = "needs real gh and GitHub's schema; run tests/real-system.sh"]
fn the_usual_scenarios_hold_through_the_new_gh() {
    check_through(GhVersion::New);
}

#[test]
#[ignore = "needs GitHub's schema; run tests/real-system.sh"]
fn the_rare_scenarios_hold() {
    check_all(&names("rare"), None);
}
