//! `stib setup phone`: gives the person a private ntfy topic whose notifications have buttons.

use std::path::Path;

use serde_json::json;
use toml_edit::{DocumentMut, Item, Table, Value};

use crate::agents::setup::edits;
use crate::api::WORKER_VARIABLE;
use crate::cli::caller::{agent_process, identity};
use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::layout::{lines, path};
use crate::client::failure::Failure;
use crate::config::notifications::{Endpoint, Topic};
use crate::config::person::PersonConfig;
use crate::config::variables::add_env_file;
use crate::model::environment::Environment;
use crate::model::refusal::Refusal;
use crate::model::text::trimmed;
use crate::sys::{self, paths};
use crate::worker::notifier::ntfy::{Fault, Ntfy, is_refusal};
use crate::worker::notifier::{Urgency, web};

const PUBLIC_SERVER: &str = "https://ntfy.sh";
const TABLE: &str = "notifications";
/// The comment behind each value that was set here. Any earlier value follows it, for `--undo`.
const MARK: &str = " # stib setup phone";
const EARLIER: &str = ", in place of";

pub fn perform(server: Option<String>, undo: bool) -> Outcome {
    if identity::can_arm()
        || sys::variable(WORKER_VARIABLE).is_some()
        || agent_process::find().is_some()
    {
        return Err(Refusal::PersonOnly("set up a phone").into());
    }
    let folder = paths::config_folder(&sys::variable);
    match (undo, server) {
        (true, Some(_)) => Err(Failure::usage("--undo takes no --server. Leave it out")),
        (true, None) => take_out(&folder),
        (false, server) => set_up(server.as_deref(), &folder),
    }
}

fn set_up(server: Option<&str>, folder: &Path) -> Outcome {
    let server = server.map(read_server).transpose()?;
    let config = PersonConfig::load(folder).map_err(Failure::config)?;
    // Only a kept token counts, since a notification is sent without this shell's secrets.
    let shell = sys::variables().filter(|(name, _)| name != "NTFY_TOKEN");
    let mut variables: Environment = shell.collect();
    add_env_file(&mut variables).map_err(Failure::config)?;
    let (earlier, variables) = (config.notifications.ntfy, &variables);
    let topic = choose_topic(server, earlier.clone(), variables)?;
    let ntfy = Ntfy {
        topic: &topic,
        variables,
    };

    let server = topic.anonymous_address("");
    let server = server.trim_end_matches('/');
    let text = "Notifications from Stib arrive here.";
    let status = (ntfy.tell("Stib is set up", text, Urgency::Normal))
        .and_then(|status| match is_refusal(status) {
            true => Ok(status),
            false => web::check(status).map(|()| status),
        })
        .map_err(|why| {
            let message = format!(
                "the ntfy server {server} did not take a test: {why}. Nothing was changed. Check \
                 the address, the network, and this shell's HTTPS_PROXY, NO_PROXY and SSL_CERT_FILE"
            );
            Failure::new("NTFY_FAILED", message)
        })?;

    // The topic is saved even if the server refuses it, so that access is given to the right name.
    let is_new = earlier.as_ref() != Some(&topic);
    let is_changed = edit(folder, |table| {
        if is_new {
            set(table, "ntfy", topic.address(&topic.name, "").into());
        }
        if !config.notifications.answers {
            set(table, "answers", true.into());
        }
    })?;
    let (file, name) = (PersonConfig::file(folder), &topic.name);
    let saved = match (is_new, earlier) {
        (true, None) => format!("made a topic, saved it in {}", path(&file)),
        (true, Some(_)) => format!("made a topic, which replaces yours in {}", path(&file)),
        (false, _) => format!("kept the topic in {}", path(&file)),
    };
    let fault = match is_refusal(status) {
        true => Some("the ntfy server does not let you post to it"),
        false => ntfy.try_buttons().map(|Fault { what, .. }| what),
    };
    if let Some(what) = fault {
        let answers = topic.for_answers();
        let message = format!(
            "{saved}, but {}. On the server, with your ntfy account for USER, run:\n  \
             ntfy access USER {name} read-write\n  \
             ntfy access USER {answers} read-only\n  \
             ntfy access everyone {answers} write-only\n\
             Here, keep that account's token with `NTFY_TOKEN=... stib env keep NTFY_TOKEN`, and run \
             `stib setup phone` again",
            what.replace("TOPIC", name)
        );
        return Err(Failure::new("NTFY_FAILED", message));
    }
    let text = [
        format!("{saved}, and sent a test\n"),
        "On your phone, install the ntfy app and subscribe to:".into(),
        format!("  server  {server}"),
        format!("  topic   {name}\n"),
        "Whoever can read this topic can answer your agents' requests, an agent with a network included."
            .into(),
        "Keep its name to yourself. To take this out: stib setup phone --undo".into(),
    ];
    let changed = Vec::from_iter(is_changed.then(|| file.to_string_lossy()));
    let data = json!({"installed": true, "changed": changed, "server": server, "topic": name});
    Ok(Printed::new(data, lines(text)))
}

/// A new random topic on the server that the person typed.
fn read_server(typed: &str) -> Result<Topic, Failure> {
    let typed = trimmed(typed);
    let address = match typed.contains("://") {
        true => typed.to_owned(),
        false => format!("https://{typed}"),
    };
    let server = Endpoint::try_from(address).map_err(|why| {
        Failure::usage(format!("--server: {why}, such as https://ntfy.example.com"))
    })?;
    Ok(Topic::on(server, format!("stib-{}", sys::secret()?)))
}

/// Keeps the person's server unless they name another, and their topic if it is private.
fn choose_topic(
    named: Option<Topic>,
    earlier: Option<Topic>,
    variables: &Environment,
) -> Result<Topic, Failure> {
    let root = |topic: &Topic| topic.anonymous_address("");
    let is_elsewhere = |topic: &Topic| named.as_ref().is_some_and(|new| root(new) != root(topic));
    let earlier = earlier.filter(|topic| !is_elsewhere(topic));
    let new = named.map_or_else(|| read_server(PUBLIC_SERVER), Ok)?;
    let Some(mut topic) = earlier else {
        return Ok(new);
    };
    let ntfy = Ntfy {
        topic: &topic,
        variables,
    };
    if !ntfy.is_private() {
        topic.name = new.name;
    }
    Ok(topic)
}

fn take_out(folder: &Path) -> Outcome {
    let is_changed = edit(folder, |table| {
        restore(table, "ntfy");
        restore(table, "answers");
    })?;
    let file = PersonConfig::file(folder);
    let text = match is_changed {
        true => format!("took the phone out of {}", path(&file)),
        false => format!("{} has nothing from `stib setup phone`", path(&file)),
    };
    let changed = Vec::from_iter(is_changed.then(|| file.to_string_lossy()));
    let data = json!({"installed": false, "changed": changed});
    Ok(Printed::new(data, lines([text])))
}

/// Changes `[notifications]`, and keeps the rest of the file. Returns whether anything changed.
fn edit(folder: &Path, change: impl FnOnce(&mut Table)) -> Result<bool, Failure> {
    let file = PersonConfig::file(folder);
    let invalid = |why: &str| {
        let message = format!("{}: {why}. Nothing was changed", path(&file));
        Failure::new("CONFIG_INVALID", message)
    };
    let old = edits::read(&file)?.unwrap_or_default();
    let body = old.trim_start_matches('\u{feff}');
    let mut document = (body.parse::<DocumentMut>()).map_err(|error| invalid(error.message()))?;
    let item = document.entry(TABLE).or_insert(toml_edit::table());
    // An inline table can hold no comments.
    let mut table =
        (item.clone().into_table()).map_err(|_| invalid("notifications is no table"))?;
    let before = table.to_string();
    change(&mut table);
    let wanted = table.to_string();
    if wanted == before {
        return Ok(false);
    }
    if edits::is_read_only(&file) {
        return Err(invalid(&format!(
            "it is read-only. Make [{TABLE}] hold these lines:\n{wanted}"
        )));
    }
    let comment = table.decor().prefix().and_then(|prefix| prefix.as_str());
    table.set_implicit(comment.is_none_or(|comment| comment.trim().is_empty()));
    *item = Item::Table(table);
    let mut new = format!("{}{document}", &old[..old.len() - body.len()]);
    if old.contains("\r\n") {
        new = new.replace("\r\n", "\n").replace('\n', "\r\n");
    }
    PersonConfig::write(folder, &new)?;
    Ok(true)
}

/// What follows [`MARK`] behind a value, if it was set here.
fn note_on(value: &Value) -> Option<&str> {
    value.decor().suffix()?.as_str()?.strip_prefix(MARK)
}

fn set(table: &mut Table, key: &str, value: Value) {
    let earlier = table.get(key).and_then(Item::as_value);
    let note = earlier.map(|earlier| match note_on(earlier) {
        Some(note) => note.to_owned(),
        None => format!("{EARLIER} {}", earlier.to_string().trim().replace('\n', "")),
    });
    let value = value.decorated(" ", format!("{MARK}{}", note.unwrap_or_default()));
    table[key] = Item::Value(value);
}

fn restore(table: &mut Table, key: &str) {
    let Some(note) = table.get(key).and_then(Item::as_value).and_then(note_on) else {
        return;
    };
    let earlier = note.strip_prefix(EARLIER);
    match earlier.and_then(|text| format!("{key} ={text}").parse::<DocumentMut>().ok()) {
        Some(earlier) => table[key] = earlier[key].clone(),
        None => drop(table.remove(key)),
    }
}
