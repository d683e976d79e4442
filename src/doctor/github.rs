//! Checks that a watch could reach GitHub.

use std::os::fd::BorrowedFd;
use std::time::Duration;

use serde_json::Value;

use crate::api::checks::{Check, Subject};
use crate::model::environment::Environment;
use crate::sources::github::address::GITHUB;
use crate::sources::github::backend::{Media, Request};
use crate::sources::github::client::USER;
use crate::sources::github::fault::{Fault, Stopped};
use crate::sources::github::gh::{EventLoop, Gh};
use crate::sources::github::gh_output::leading_json;
use crate::sources::github::refusal::{ANONYMOUS_QUOTA, refusal};
use crate::sys::descriptors::await_readable;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);

struct BlockingLoop;

impl EventLoop for BlockingLoop {
    fn idle(&mut self, sources: &[BorrowedFd], limit: Duration) -> Result<(), Stopped> {
        await_readable(sources, limit);
        Ok(())
    }
}

/// Asks GitHub for the rate limit, which is a free request. `gh auth status` would report a spent
/// limit as a login problem.
pub fn examine(variables: &Environment) -> Check {
    let host = variables.get("GH_HOST").map_or(GITHUB, String::as_str);
    let mut gh = Gh::new(variables.clone(), "/".into());
    let answer = match ask(&mut gh, host, "rate_limit") {
        // An enterprise server without rate limits answers 404 with or without a token.
        Err(Fault::Status(404, _)) => match ask(&mut gh, host, USER) {
            Ok(_) | Err(Fault::Status(403 | 404, _)) => {
                return Subject::Gh.ok(format!("logged in to {host}"));
            }
            refused => refused,
        },
        answer => answer,
    };
    let log_in = format!(
        "Run `gh auth login --hostname {host}`, or pass on a token: stib env keep GH_TOKEN"
    );
    let connect = "Check the network, and any proxy that it needs";
    let left = answer.and_then(|quota| {
        let figure = |name| quota["resources"]["core"][name].as_u64();
        match figure("limit") {
            Some(ANONYMOUS_QUOTA) => Err(Fault::Anonymous(host.into())),
            _ => figure("remaining").ok_or(Fault::Transport("it gave no rate limit".into())),
        }
    });
    match left {
        Ok(0) | Err(Fault::RateLimited { .. }) => Subject::Gh.warning(
            format!("your rate limit on {host} is spent"),
            "Wait for its reset, within the hour. Watches do so by themselves",
        ),
        Ok(left) => Subject::Gh.ok(format!(
            "logged in to {host}, with {left} requests left this hour"
        )),
        Err(Fault::Anonymous(_)) => Subject::Gh.fault(
            format!(
                "gh is not logged in to {host}: it sends no token, as when its keyring is locked"
            ),
            format!("Unlock the keyring. {log_in}"),
        ),
        Err(Fault::Status(401, _)) => {
            Subject::Gh.fault(format!("{host} refuses gh's token"), log_in)
        }
        Err(Fault::Status(status, _)) => Subject::Gh.fault(
            format!("no usable answer from {host}: status {status}"),
            connect,
        ),
        Err(Fault::NoGh) => Subject::Gh.warning(
            "gh is not on PATH, so no watch of GitHub can work",
            "Install the GitHub CLI, and run `gh auth login`",
        ),
        Err(Fault::NoLogin(_)) => {
            Subject::Gh.warning(format!("gh is not logged in to {host}"), log_in)
        }
        Err(fault) => Subject::Gh.fault(fault, connect),
    }
}

fn ask(gh: &mut Gh, host: &str, path: &str) -> Result<Value, Fault> {
    let request = Request {
        host,
        path,
        media: Media::Json,
        etag: None,
        timeout: REQUEST_TIMEOUT,
    };
    let mut body = Vec::new();
    let head = gh.get(&request, &mut body, &mut BlockingLoop)?;
    match refusal(host, &head, &body) {
        None => Ok(leading_json(&body).unwrap_or_default()),
        // A token that is refused is a fault, while having none is a choice.
        Some(Fault::NoLogin(_)) => Err(Fault::Status(head.status, String::new())),
        Some(fault) => Err(fault),
    }
}
