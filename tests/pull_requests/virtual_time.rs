//! Runs the code of the blocking command on virtual time, against the mock.

use serde_json::{Value, json};
use stib::sources::github::actions::logs::location::LogLocation;
use stib::sources::github::checkout::Checkout;
use stib::sources::github::problem::Problem;
use stib::sources::github::pulls::blocking::Blocking;
use stib::sources::github::pulls::options::{Input, Options, Pull};
use stib::sources::github::pulls::resolve::resolve;
use stib::sources::github::pulls::settings::Settings;
use stib::sources::github::pulls::watch::Poller;

use crate::actions::virtual_time::{VirtualClient, client_with};
use crate::support::mocks::github::{GhVersion, MockGitHub};

/// A client whose requests go through `gh` of this version, or straight to the mock.
pub fn client(scenario: &Value, version: Option<GhVersion>) -> VirtualClient {
    client_with(
        MockGitHub::serve_pull(&std::env::temp_dir(), scenario),
        Value::Null,
        version,
    )
}

/// Finds the pull request of `input`, from the client's folder.
pub fn find(client: &mut VirtualClient, input: &Value) -> Result<Pull, Problem> {
    let folder = client.backend.folder().to_owned();
    resolve(
        &serde_json::from_value(input.clone()).unwrap(),
        &Checkout(&folder),
        "github.com",
        client,
    )
}

/// A watch of pull request 7, with the further arguments in `input`.
pub fn watch(client: &mut VirtualClient, input: &Value, settings: Settings) -> Blocking {
    let mut input = input.clone();
    input["pull_request"] = "7".into();
    input["repo"] = input.get("repo").cloned().unwrap_or(json!("acme/widgets"));
    let pull = find(client, &input).unwrap();
    let options = Options::new(&pull, &serde_json::from_value::<Input>(input).unwrap());
    let logs = LogLocation::Persistent {
        state: client.backend.folder().join("state"),
        keep: settings.actions.keep_logs,
    };
    Blocking::new(Poller::new(pull, settings, logs), options)
}
