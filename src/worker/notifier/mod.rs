//! Sends a notification to a person's desktop, ntfy topic and webhook.

pub mod desktop;
pub mod ntfy;
pub mod presses;
mod proxies;
pub mod web;

use std::io;
use std::time::Duration;

use http::Request;
use serde_json::json;

use crate::config::notifications::{Channels, Endpoint};
use crate::config::person::PersonConfig;
use crate::model::delivery::notification::{
    Appearance, Channel, Notification, NotificationKind, Receipt,
};
use crate::model::environment::Environment;
use crate::sys::paths;
use ntfy::Ntfy;

/// The time limit for one channel. Channels are tried in parallel, so a dead one delays no other.
const CHANNEL_TIMEOUT: Duration = Duration::from_secs(8);

type Sent = Result<(), String>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    /// With no sound.
    Quiet,
    Normal,
    Urgent,
}

/// The file's text stays out of the error, and so out of the daemon's log, since it holds private
/// addresses.
pub fn settings(variables: &Environment) -> io::Result<Channels> {
    let folder = paths::config_folder(&|name| variables.get(name).cloned());
    let config = PersonConfig::load(&folder)
        .map_err(|_| io::Error::other("their config.toml cannot be read; `stib doctor` says why"));
    Ok(config?.notifications)
}

/// Tries the channels that `receipt` does not have yet.
pub fn deliver(
    notification: &Notification,
    appearance: &Appearance,
    mut receipt: Receipt,
    variables: &Environment,
) -> Receipt {
    let settings = match settings(variables) {
        Ok(settings) => settings,
        Err(error) => {
            return Receipt {
                failure: Some(error.to_string()),
                ..receipt
            };
        }
    };
    let (title, urgency) = (
        headline(notification, appearance),
        urgency(notification, appearance),
    );
    let text = &notification.text;
    let send = |channel| match (channel, &settings.ntfy, &settings.webhook) {
        (Channel::Webhook, _, Some(Endpoint(hook))) => {
            let request = web::with_token(Request::post(hook), variables.get("WEBHOOK_TOKEN"));
            web::post_json(request, &json!(notification), variables).and_then(web::check)
        }
        _ if !settings.wants(notification) => Ok(()),
        (Channel::Desktop, ..) if settings.desktop => {
            desktop::tell(&title, text, urgency, variables)
        }
        (Channel::Ntfy, Some(topic), _) => {
            let ntfy = Ntfy { topic, variables };
            match appearance.asked.as_ref().filter(|_| settings.answers) {
                Some(asked) => ntfy.ask(&title, asked),
                None if text.is_empty() => {
                    ntfy.tell(&title, appearance.words(notification), urgency)
                }
                None => ntfy.tell(&title, text, urgency),
            }
            .and_then(web::check)
        }
        _ => Ok(()),
    };
    let mut channels = vec![Channel::Desktop, Channel::Ntfy, Channel::Webhook];
    channels.retain(|channel| !receipt.reached.contains(channel));
    receipt.failure = None;
    std::thread::scope(|scope| {
        let attempts: Vec<_> = channels
            .iter()
            .map(|&channel| (channel, scope.spawn(move || send(channel))))
            .collect();
        for (channel, attempt) in attempts {
            match attempt.join().unwrap_or_else(|_| Err("it crashed".into())) {
                Ok(()) => drop(receipt.reached.insert(channel)),
                Err(why) => {
                    receipt.failure = Some(format!(
                        "{}: {why}",
                        json!(channel).as_str().unwrap_or_default()
                    ))
                }
            }
        }
    });
    receipt
}

pub fn headline(notification: &Notification, appearance: &Appearance) -> String {
    format!(
        "{} {}: {}",
        notification.reference,
        appearance.words(notification),
        notification.title
    )
}

fn urgency(notification: &Notification, appearance: &Appearance) -> Urgency {
    match notification.kind {
        _ if appearance.is_quiet => Urgency::Quiet,
        NotificationKind::Success | NotificationKind::Error => Urgency::Normal,
        _ => Urgency::Urgent,
    }
}

/// Whether all of `text` can be seen in a window of this size.
fn fits(text: &str, (rows, columns): (usize, usize)) -> bool {
    let text = text.replace('\t', "        ");
    // Wrapping drops the spaces at a break, however many there are.
    text.chars().count() <= rows * columns && textwrap::wrap(&text, columns).len() <= rows
}

#[test]
fn neither_lines_nor_spaces_can_push_the_end_of_a_request_out_of_sight() {
    assert!(fits(&"a line\n".repeat(13), (14, 40)));
    for filler in ["\n".repeat(14), " ".repeat(600), "日本".repeat(150)] {
        assert!(!fits(&format!("ls{filler}; rm -r ~"), (14, 40)));
    }
}
