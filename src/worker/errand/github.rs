//! Whether an Actions watch could reach GitHub.

use std::os::fd::BorrowedFd;
use std::time::Duration;

use serde_json::Value;

use crate::actions::address::GITHUB;
use crate::actions::gh::Gh;
use crate::actions::machine::{Attendant, await_readable};
use crate::actions::record::Progress;
use crate::actions::world::{Fault, Media, Request, Stopped};
use crate::api::checks::{Check, Subject};
use crate::model::environment::Environment;

const PATIENCE: Duration = Duration::from_secs(20);

struct Unattended;

impl Attendant for Unattended {
    fn idle(&mut self, sources: &[BorrowedFd], limit: Duration) -> Result<(), Stopped> {
        await_readable(sources, limit);
        Ok(())
    }

    fn show(&mut self, _: &Progress) {}
}

/// Asks for the rate limit, which costs none of it. `gh auth status` would blame a spent one on the login.
pub fn examine(variables: &Environment) -> Check {
    let host = variables.get("GH_HOST").map_or(GITHUB, String::as_str);
    let request = Request {
        host,
        path: "rate_limit",
        media: Media::Json,
        etag: None,
        timeout: PATIENCE,
    };
    let mut body = Vec::new();
    let answer = Gh::new(variables.clone(), "/".into()).get(&request, &mut body, &mut Unattended);
    let quota: Value = serde_json::from_slice(&body).unwrap_or_default();
    let left = quota["resources"]["core"]["remaining"].as_u64();
    let log_in = format!(
        "Run `gh auth login --hostname {host}`, or pass on a token: stib env keep GH_TOKEN"
    );
    let connect =
        "Check the network. Workers get a proxy only from the env file: stib env keep HTTPS_PROXY";
    match (answer.map(|head| head.status), left) {
        (Ok(200), Some(0)) => Subject::Gh.warning(
            format!("your rate limit on {host} is spent"),
            "Wait for its reset, within the hour. Watches do so by themselves",
        ),
        (Ok(200), Some(left)) => Subject::Gh.ok(format!(
            "logged in to {host}, with {left} requests left this hour"
        )),
        // An enterprise server that limits nobody.
        (Ok(404), _) => Subject::Gh.ok(format!("logged in to {host}")),
        (Ok(401), _) => Subject::Gh.fault(format!("{host} refuses gh's token"), log_in),
        (Ok(status), _) => Subject::Gh.fault(
            format!("no usable answer from {host}: status {status}"),
            connect,
        ),
        (Err(Fault::NoGh), _) => Subject::Gh.warning(
            "gh is not on PATH, so no Actions watch can work",
            "Install the GitHub CLI, and run `gh auth login`",
        ),
        (Err(Fault::NoLogin(_)), _) => {
            Subject::Gh.warning(format!("gh is not logged in to {host}"), log_in)
        }
        (Err(fault), _) => Subject::Gh.fault(fault, connect),
    }
}
