//! Which variables agents, waits and notifications get, and whose.

mod logins;
mod network;
mod shells;
mod unapproved_verbs;

use stib::api::calls::Call;
use stib::api::varlink::Claim;
use stib::client::socket::Client;

use crate::support::standalone::Standalone;

/// Calls the daemon as a program other than `stib` would. With a host's nonce, the daemon takes the
/// caller for that host's agent.
fn call_api(stib: &Standalone, nonce: Option<String>, call: &Call) {
    let claim = Claim {
        nonce,
        session: None,
    };
    let mut client = Client::connect(&stib.home.join("state/stibd.sock"), claim).unwrap();
    client.call::<serde_json::Value>(call, None).unwrap();
}
