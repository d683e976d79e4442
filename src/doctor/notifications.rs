//! Checks that a notification could reach the person. None is sent.

use crate::api::checks::{Check, Health, Subject};
use crate::config::notifications::Channels;
use crate::model::environment::Environment;
use crate::worker::notifier::{desktop, ntfy::Ntfy, web};

pub fn examine(channels: &Channels, variables: &Environment) -> Vec<Check> {
    let desktop = channels.desktop.then(|| desktop(variables)).flatten();
    let ntfy = channels
        .ntfy
        .as_ref()
        .map(|topic| server("ntfy", &topic.server.origin(), variables));
    let webhook = channels
        .webhook
        .as_ref()
        .map(|hook| server("webhook", &hook.origin(), variables));
    let is_unreachable = ntfy
        .as_ref()
        .is_some_and(|check| check.status == Health::Fault);
    let answers = (channels.answers && !is_unreachable).then(|| answers(channels, variables));
    let mut checks: Vec<Check> = [desktop, ntfy, answers, webhook]
        .into_iter()
        .flatten()
        .collect();
    if checks.is_empty() {
        checks.push(match channels.desktop {
            true => Subject::Notifications.warning(
                "you have no desktop session and no other channel, so nothing tells you when an agent needs an answer",
                "Run `stib setup phone`, or set ntfy or webhook under [notifications] in your config.toml",
            ),
            false => Subject::Notifications.ok("turned off"),
        });
    }
    checks
}

/// Checks the desktop's notification service. `None` if there is no desktop.
fn desktop(variables: &Environment) -> Option<Check> {
    match desktop::is_there(variables) {
        Ok(found) => found.then(|| Subject::Notifications.ok("the desktop's service answers")),
        Err(why) => Some(Subject::Notifications.fault(
            format!("the desktop's service fails: {why}"),
            "Restart it, or set desktop = false under [notifications] in your config.toml",
        )),
    }
}

fn answers(channels: &Channels, variables: &Environment) -> Check {
    let Some(topic) = &channels.ntfy else {
        return Subject::Notifications.fault(
            "answers is set, but there is no ntfy topic",
            "Run `stib setup phone`, which makes one",
        );
    };
    match (Ntfy { topic, variables }).try_buttons() {
        Some(fault) => Subject::Notifications.fault(fault.what, fault.fix),
        None => Subject::Notifications.ok("requests on ntfy have buttons"),
    }
}

/// Calls the server's root, since a call to the endpoint itself may have an effect. The rest of the
/// address is private, and is not shown.
fn server(key: &str, root: &str, variables: &Environment) -> Check {
    match web::send(http::Request::head(root), "", variables) {
        Ok(_) => Subject::Notifications.ok(format!("the {key} server {root} answers")),
        Err(why) => Subject::Notifications.fault(
            format!("the {key} server {root} cannot be reached: {why}"),
            format!("Check {key} in your config.toml, the network, and this shell's HTTPS_PROXY, NO_PROXY and SSL_CERT_FILE"),
        ),
    }
}
