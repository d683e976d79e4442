//! Finds out who can push to the repository. An author's association does not say: a past contributor
//! has one, and a private member may have none.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use super::wire::{self, Nodes};
use crate::sources::github::address::{Repo, encode};
use crate::sources::github::backend::Backend;
use crate::sources::github::client::Client;
use crate::sources::github::fault::{Fault, Stopped};
use crate::sources::github::pulls::trust::{Rights, Trust};

/// The most logins to ask about in one poll. The rest stay unverified until the next.
const MAX_LOOKUPS: usize = 100;

/// The rights that come with reviews. A login that cannot push may be refused any others.
pub fn of_reviewers(reviews: &Value) -> Rights {
    let reviews = Nodes::<Value>::of(reviews).read;
    let right = |review: &Value| {
        let author = wire::author(&review["author"]).filter(|author| !author.is_bot)?;
        Some((
            author.login,
            trust_if(review["authorCanPushToRepository"].as_bool()?),
        ))
    };
    reviews.iter().filter_map(right).collect()
}

/// Asks for the rights of `logins`. Those that GitHub does not answer for are left out.
pub fn look_up(
    client: &mut Client<impl Backend>,
    repo: &Repo,
    logins: BTreeSet<&str>,
) -> Result<Rights, Stopped> {
    #[derive(Deserialize)]
    struct Answer {
        permission: String,
    }
    let mut rights = Rights::new();
    for login in logins.into_iter().take(MAX_LOOKUPS) {
        let can_push = match client.json::<Answer>(
            repo,
            &format!("/collaborators/{}/permission", encode(login)),
        ) {
            Ok(answer) => matches!(answer.permission.as_str(), "admin" | "maintain" | "write"),
            Err(Fault::Status(400..500, _)) => false,
            Err(Fault::Stopped) => return Err(Stopped),
            Err(Fault::Status(..)) => continue,
            // The other requests would fail in the same way, perhaps each after a timeout.
            Err(_) => break,
        };
        rights.insert(login.into(), trust_if(can_push));
    }
    Ok(rights)
}

fn trust_if(can_push: bool) -> Trust {
    if can_push {
        Trust::Trusted
    } else {
        Trust::Stranger
    }
}
