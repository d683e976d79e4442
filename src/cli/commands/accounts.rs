//! `stib accounts`: removing a user's account from the system service, and restoring or purging
//! what it had.

use clap::Subcommand;
use serde::Deserialize;

use crate::api::calls::{Call, RemovedAccountView};
use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::layout::{relative, table};
use crate::client::daemon::Daemon;
use crate::model::text::count;

#[derive(Debug, Default, Subcommand)]
#[command(defer = true)]
pub enum AccountsVerb {
    /// List the removed accounts whose cards, shares and memberships are set aside
    #[default]
    List,
    /// End a user's agents and monitors and set aside all that they have, before you delete the account
    Remove {
        /// A name or a uid
        user: String,
    },
    /// Give all that a removed account had to a user; its monitors then run as that user
    Restore {
        /// The removed account's name or id
        account: String,
        /// Who gets it
        #[arg(long, value_name = "USER")]
        to: String,
    },
    /// Delete a removed account's cards and transcripts for good, and end its memberships
    Purge {
        /// The removed account's name or id
        account: String,
    },
}

#[derive(Deserialize)]
struct OneAccount {
    account: RemovedAccountView,
}

#[derive(Deserialize)]
struct Accounts {
    accounts: Vec<RemovedAccountView>,
}

pub fn perform(verb: AccountsVerb) -> Outcome {
    let mut daemon = Daemon::find()?;
    match verb {
        AccountsVerb::List => {
            let Accounts { accounts } = daemon.call(&Call::ListRemovedAccounts {})?;
            Ok(Printed::new(&accounts, listing(&accounts)))
        }
        AccountsVerb::Remove { user } => {
            let OneAccount { account } = daemon.call(&Call::RemoveAccount { user })?;
            let (what, id) = (describe_data(&account), account.id);
            let text = format!("set aside {what}. To delete them: stib accounts purge {id}");
            Ok(Printed::new(account, text))
        }
        AccountsVerb::Restore { account, to } => {
            let user = to.clone();
            let OneAccount { account } = daemon.call(&Call::RestoreAccount { account, user })?;
            let text = format!(
                "gave {} to {to}. `stib send` starts a card that was parked meanwhile",
                describe_data(&account)
            );
            Ok(Printed::new(account, text))
        }
        AccountsVerb::Purge { account } => {
            let purge = Call::PurgeAccount { account };
            loop {
                let OneAccount { account } = daemon.call(&purge)?;
                if account.cards == 0 {
                    let text = format!("deleted the cards of {}", account.name);
                    return Ok(Printed::new(account, text));
                }
            }
        }
    }
}

fn describe_data(account: &RemovedAccountView) -> String {
    let cards = count(account.cards, "card");
    let memberships = count(account.projects, "membership");
    format!("{}'s {cards} and {memberships}", account.name)
}

fn listing(accounts: &[RemovedAccountView]) -> String {
    if accounts.is_empty() {
        return "nothing is set aside".into();
    }
    let rows = accounts.iter().map(|account| {
        [
            account.id.to_string(),
            account.uid.to_string(),
            relative(account.removed_at),
            account.cards.to_string(),
            account.projects.to_string(),
            account.name.clone(),
        ]
    });
    table(["ID", "UID", "REMOVED", "CARDS", "PROJECTS", "NAME"], rows)
}
