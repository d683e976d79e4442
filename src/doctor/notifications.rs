//! Checks that a notification could reach the person. None is sent.

use crate::api::checks::{Check, Subject};
use crate::config::person::{Channels, Endpoint};
use crate::model::environment::Environment;
use crate::worker::notifier::{web, with_desktop};

pub fn examine(channels: &Channels, variables: &Environment) -> Vec<Check> {
    let desktop = channels.desktop.then(|| desktop(variables)).flatten();
    let endpoints = [("ntfy", &channels.ntfy), ("webhook", &channels.webhook)].into_iter();
    let servers = endpoints.filter_map(|(key, at)| Some(server(key, at.as_ref()?, variables)));
    let mut checks: Vec<Check> = desktop.into_iter().chain(servers).collect();
    if checks.is_empty() {
        checks.push(match channels.desktop {
            true => Subject::Notifications.warning(
                "you have no desktop session and no other channel, so nothing tells you when an agent needs an answer",
                "Set ntfy or webhook under [notifications] in your config.toml",
            ),
            false => Subject::Notifications.ok("turned off"),
        });
    }
    checks
}

/// Checks the desktop's notification service. `None` if there is no desktop.
fn desktop(variables: &Environment) -> Option<Check> {
    match with_desktop(variables, async |_, _| Ok(())) {
        Ok(found) => found.then(|| Subject::Notifications.ok("the desktop's service answers")),
        Err(why) => Some(Subject::Notifications.fault(
            format!("the desktop's service fails: {why}"),
            "Restart it, or set desktop = false under [notifications] in your config.toml",
        )),
    }
}

/// Calls the server's root, since a call to the endpoint itself may have an effect. The rest of the
/// address is private, and is not shown.
fn server(key: &str, Endpoint(address): &Endpoint, variables: &Environment) -> Check {
    let port = address.port().map(|port| format!(":{port}"));
    let root = format!(
        "{}://{}{}",
        address.scheme_str().unwrap_or_default(),
        address.host().unwrap_or_default(),
        port.unwrap_or_default()
    );
    match web::send(http::Request::head(&root), "", variables) {
        Ok(_) => Subject::Notifications.ok(format!("the {key} server {root} answers")),
        Err(why) => Subject::Notifications.fault(
            format!("the {key} server {root} cannot be reached: {why}"),
            format!("Check {key} in your config.toml, the network, and this shell's HTTPS_PROXY, NO_PROXY and SSL_CERT_FILE"),
        ),
    }
}
