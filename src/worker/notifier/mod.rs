//! Sends a notification to a person's desktop, ntfy topic and webhook.

mod proxies;
pub mod web;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use http::Request;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use serde_json::json;
use zbus::Variant;
use zbus::fdo;

use super::timeout::run_with_timeout;
use crate::config::person::{Endpoint, PersonConfig};
use crate::model::delivery::notification::{Channel, Notification, NotificationKind, Receipt};
use crate::model::environment::Environment;
use crate::sys::{accounts, paths};

/// The time limit for one channel. Channels are tried in parallel, so a dead one delays no other.
const CHANNEL_TIMEOUT: Duration = Duration::from_secs(8);
const DESKTOP: &str = "org.freedesktop.Notifications";
const DESKTOP_PATH: &str = "/org/freedesktop/Notifications";

type Sent = Result<(), String>;

/// Tries the channels that `receipt` does not have yet.
pub fn deliver(
    notification: &Notification,
    mut receipt: Receipt,
    variables: &Environment,
) -> Receipt {
    let folder = paths::config_folder(&|name| variables.get(name).cloned());
    let settings = match PersonConfig::load(&folder) {
        Ok(config) => config.notifications,
        // The file's text stays out of the daemon's log, since it holds private addresses.
        Err(_) => {
            return Receipt {
                failure: Some("their config.toml cannot be read; `stib doctor` says why".into()),
                ..receipt
            };
        }
    };
    let send = |channel| match channel {
        Channel::Desktop if settings.desktop => to_desktop(notification, variables),
        Channel::Desktop => Ok(()),
        Channel::Ntfy => settings
            .ntfy
            .as_ref()
            .map_or(Ok(()), |topic| to_ntfy(notification, topic, variables)),
        Channel::Webhook => settings.webhook.as_ref().map_or(Ok(()), |hook| {
            post(
                &hook.0.to_string(),
                &json!(notification),
                variables.get("WEBHOOK_TOKEN"),
                variables,
            )
        }),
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

fn headline(notification: &Notification) -> String {
    format!(
        "{} {}: {}",
        notification.reference,
        notification.kind.words(),
        notification.title
    )
}

fn is_urgent(notification: &Notification) -> bool {
    !matches!(
        notification.kind,
        NotificationKind::Success | NotificationKind::Error
    )
}

/// Posts JSON to the server's root, since ntfy's headers can carry neither line breaks nor all
/// letters.
fn to_ntfy(notification: &Notification, topic: &Endpoint, variables: &Environment) -> Sent {
    let (server, topic) = topic.split_topic().ok_or("the address names no topic")?;
    let message = json!({
        "topic": topic,
        "title": headline(notification),
        "message": if notification.text.is_empty() { notification.kind.words() } else { &notification.text },
        "priority": if is_urgent(notification) { 4 } else { 3 },
    });
    post(&server, &message, variables.get("NTFY_TOKEN"), variables)
}

fn post(
    address: &str,
    body: &serde_json::Value,
    token: Option<&String>,
    variables: &Environment,
) -> Sent {
    let mut request = Request::post(address).header(CONTENT_TYPE, "application/json");
    if let Some(token) = token {
        request = request.header(AUTHORIZATION, format!("Bearer {token}"));
    }
    match web::send(request, &body.to_string(), variables)? {
        status if status.is_success() => Ok(()),
        status => Err(format!("http status: {}", status.as_u16())),
    }
}

/// The addresses at which the person's session bus may be, best first.
fn session_buses(variables: &Environment) -> Vec<String> {
    let runtime = variables.get("XDG_RUNTIME_DIR").map(PathBuf::from);
    let runtime =
        runtime.unwrap_or_else(|| Path::new("/run/user").join(accounts::current().to_string()));
    let usual = format!("unix:path={}", runtime.join("bus").display());
    variables
        .get("DBUS_SESSION_BUS_ADDRESS")
        .cloned()
        .into_iter()
        .chain([usual])
        .collect()
}

/// Calls `then` with the person's session bus and their desktop's capabilities. Returns false if
/// the person has no login session, or no desktop in it.
pub fn with_desktop(
    variables: &Environment,
    then: impl AsyncFnOnce(&zbus::Connection, Vec<String>) -> zbus::Result<()>,
) -> Result<bool, String> {
    let visit = async {
        for address in session_buses(variables) {
            let builder = zbus::connection::Builder::address(address.as_str());
            if let Ok(bus) = builder.build().await {
                let name = Some(DESKTOP);
                let reply = bus.call_method(name, DESKTOP_PATH, name, "GetCapabilities", &());
                then(&bus, reply.await?.body().deserialize()?).await?;
                return Ok(true);
            }
        }
        Ok(false)
    };
    match run_with_timeout(CHANNEL_TIMEOUT, visit).map_err(|error| error.to_string())? {
        Err(zbus::Error::FDO(error)) if matches!(*error, fdo::Error::ServiceUnknown(_)) => {
            Ok(false)
        }
        visited => visited.map_err(|error| error.to_string()),
    }
}

fn to_desktop(notification: &Notification, variables: &Environment) -> Sent {
    let show = async |bus: &_, capabilities| show_on(bus, capabilities, notification).await;
    with_desktop(variables, show).map(drop)
}

async fn show_on(
    bus: &zbus::Connection,
    capabilities: Vec<String>,
    notification: &Notification,
) -> zbus::Result<()> {
    let mut body = notification.text.clone();
    if capabilities
        .iter()
        .any(|capability| capability == "body-markup")
    {
        body = body
            .replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;");
    }
    let hints = HashMap::from([(
        "urgency",
        Variant::from(1 + u8::from(is_urgent(notification))),
    )]);
    let arguments = (
        "Stib",
        0u32,
        "",
        headline(notification),
        body,
        Vec::<&str>::new(),
        hints,
        -1i32,
    );
    bus.call_method(
        Some(DESKTOP),
        DESKTOP_PATH,
        Some(DESKTOP),
        "Notify",
        &arguments,
    )
    .await
    .map(drop)
}
