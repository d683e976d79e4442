//! The published Varlink file says what the Rust types do. For each method, an example with every
//! field is made from the file, read into the Rust type, and written again: it must come out the same.

use std::collections::BTreeMap;
use std::iter::Peekable;

use regex::Regex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use stib::api::by_kind::{
    ActionsArmed, ActionsList, MonitorAdded, MonitorDetail, MonitorRemoved, OneWatch, WaitsByKind,
};
use stib::api::calls::Call;
use stib::api::replies::{
    CardDetail, CardPage, Changes, LogPage, OneCard, OneProject, Projects, SessionCard, Status,
    Tasks, Waited, Why,
};
use stib::api::varlink::DESCRIPTION;
use stib::api::waits::{Armed, CancelledWaits, Emitted, JobView, WaitDetail, WaitPage, Warned};

/// As many as the largest enum has values, so that the examples cover them all.
const EXAMPLES: usize = 9;

/// Reads one type, and returns an example of it. An enum gives its value number `choice`.
fn example<'a>(
    words: &mut Peekable<impl Iterator<Item = &'a str>>,
    types: &BTreeMap<&str, Value>,
    choice: usize,
) -> Value {
    match words.next().unwrap() {
        "?" => example(words, types, choice),
        "[]" => json!([example(words, types, choice)]),
        "[string]" => json!({"NAME": example(words, types, choice)}),
        // Many strings are times.
        "string" => json!("2027-01-15T09:00:00Z"),
        "int" => json!(7),
        "float" => json!(1.25),
        "bool" => json!(true),
        "object" => json!({}),
        "(" => {
            let (mut fields, mut values) = (Map::new(), Vec::new());
            while let Some(name) = words.next().filter(|word| *word != ")") {
                match words.next_if_eq(&":") {
                    Some(_) => drop(fields.insert(name.into(), example(words, types, choice))),
                    None => values.push(name),
                }
            }
            values
                .get(choice % values.len().max(1))
                .map_or(fields.into(), |value| json!(value))
        }
        name => types[name].clone(),
    }
}

/// Each method, with an example of its parameters and one of its reply.
fn methods(choice: usize) -> Vec<(&'static str, Value, Value)> {
    let word = Regex::new(r"#.*|\[\w*\]|[\w.]+|[?():]").unwrap();
    let words = word.find_iter(DESCRIPTION).map(|found| found.as_str());
    let mut words = words
        .filter(|word| !word.starts_with('#'))
        .skip(2)
        .peekable();
    let (mut types, mut methods) = (BTreeMap::new(), Vec::new());
    while let (Some(keyword), Some(name)) = (words.next(), words.next()) {
        let first = example(&mut words, &types, choice);
        match keyword {
            "method" => methods.push((name, first, example(&mut words, &types, choice))),
            _ => drop(types.insert(name, first)),
        }
    }
    methods
}

fn through<T: Serialize + DeserializeOwned>(example: &Value) -> Value {
    json!(T::deserialize(example).unwrap_or_else(|error| panic!("{error}: {example}")))
}

#[test]
fn each_method_takes_just_the_published_parameters() {
    for (method, mut parameters, _) in (0..EXAMPLES).flat_map(methods) {
        let fields = parameters.as_object_mut().unwrap();
        assert!(
            fields
                .remove("nonce")
                .and(fields.remove("session"))
                .is_some(),
            "{method}"
        );
        // The file leaves it open, as it has the parameters of Run.
        if let Some(adopt) = fields.get_mut("adopt") {
            *adopt = Value::Null;
        }
        let call = json!({"method": method, "parameters": parameters});
        assert_eq!(through::<Call>(&call), call);
    }
}

#[test]
fn each_reply_has_just_the_published_fields() {
    for (method, _, mut reply) in (0..EXAMPLES).flat_map(methods) {
        let through = match method {
            "Status" => through::<Status>,
            "Logs" => through::<LogPage>,
            "Wait" => through::<Waited>,
            "Why" => {
                // An entry of the history has only the fields of its own kind.
                reply["history"] = json!([]);
                through::<Why>
            }
            "GetCard" => through::<CardDetail>,
            "ListCards" => through::<CardPage>,
            "ListTasks" => through::<Tasks>,
            "OpenSession" => through::<SessionCard>,
            "Changes" => through::<Changes>,
            "ListProjects" => through::<Projects>,
            "ArmWait" => through::<Armed>,
            "GetWaits" => through::<WaitPage>,
            "GetWait" => through::<WaitDetail>,
            "CancelWaits" => through::<CancelledWaits>,
            "GetJob" => through::<JobView>,
            "Emit" => through::<Emitted>,
            "MarkWarned" => through::<Warned>,
            "ListWaits" => through::<WaitsByKind>,
            "AddMonitor" => through::<MonitorAdded>,
            "ShowMonitor" => through::<MonitorDetail>,
            "RemoveMonitor" => through::<MonitorRemoved>,
            "WatchCard" => through::<OneWatch>,
            "WatchActions" => through::<ActionsArmed>,
            "ActionsStatus" | "StopActions" => through::<ActionsList>,
            // These replies are a single field, and have no Rust type.
            "Unwatch"
            | "Probe"
            | "ListRemovedAccounts"
            | "RemoveAccount"
            | "RestoreAccount"
            | "PurgeAccount" => continue,
            _ if reply["project"].is_object() => through::<OneProject>,
            _ => through::<OneCard>,
        };
        assert_eq!(through(&reply), reply, "{method}");
    }
}
