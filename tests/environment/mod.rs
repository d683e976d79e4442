//! Which variables agents, waits and notifications get, and whose.
#![allow(clippy::unwrap_used)]

#[path = "../support/shell.rs"]
mod shell;
#[path = "../support/standalone.rs"]
mod standalone;

mod logins;
mod network;
mod shells;
mod unasked;

use stib::api::calls::Call;
use stib::api::client::Client;
use stib::api::varlink::Claim;

/// Calls the daemon as a program other than `stib` would. With a nonce, it is that host's agent.
fn call_api(stib: &standalone::Standalone, nonce: Option<String>, call: &Call) {
    let claim = Claim {
        nonce,
        session: None,
    };
    let mut client = Client::connect(&stib.home.join("state/stibd.sock"), claim).unwrap();
    client.call::<serde_json::Value>(call, None).unwrap();
}
