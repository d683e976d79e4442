//! Whose text may reach the agent.

use std::collections::BTreeMap;

use super::snapshot::{Author, Remark};
use crate::model::text::{shorten, trimmed};

/// Any workflow can make this bot say anything, also one that a stranger's comment starts.
pub const ACTIONS_APP: &str = "github-actions";
const BOT_SUFFIX: &str = "[bot]";
const LOGIN_BYTES: usize = 100;

/// Ordered from the most to the least trusted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trust {
    Trusted,
    /// GitHub did not answer when asked for the author's rights, and is asked again at the next poll.
    Unverified,
    Stranger,
}

/// What GitHub has said of each login's right to push.
pub type Rights = BTreeMap<String, Trust>;

/// Reads a login as people write it, such as `@Zoe`. The result is in lower case.
pub fn parse_login(typed: &str) -> Result<String, String> {
    let login = trimmed(typed).trim_start_matches('@').to_ascii_lowercase();
    let name = login.strip_suffix(BOT_SUFFIX).unwrap_or(&login);
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    match (1..=LOGIN_BYTES).contains(&name.len()) && name.chars().all(is_plain) {
        true => Ok(login),
        false => Err(format!(
            "\"{}\" is no GitHub login. Write it as in the address of its profile",
            shorten(typed, 60)
        )),
    }
}

/// Decides whom one watch trusts.
pub struct Policy<'a> {
    /// The logins that the person has named.
    pub named: &'a [String],
    pub rights: &'a Rights,
}

impl Policy<'_> {
    /// A remark is trusted only as far as both its author and its last editor are.
    pub fn of(&self, remark: &Remark) -> Trust {
        let of = |author: &Author| {
            let by_rights = || self.rights.get(&author.login).copied();
            self.without_rights(author)
                .or_else(by_rights)
                .unwrap_or(Trust::Unverified)
        };
        remark.writers().map(of).max().unwrap_or(Trust::Stranger)
    }

    pub fn trusts(&self, remark: &Remark) -> bool {
        self.of(remark) == Trust::Trusted
    }

    /// The logins whose rights must be read before the remark can be judged.
    pub fn unjudged<'r>(&self, remark: &'r Remark) -> impl Iterator<Item = &'r str> {
        let is_unjudged = |author: &&Author| {
            self.without_rights(author).is_none() && !self.rights.contains_key(&author.login)
        };
        remark
            .writers()
            .filter(is_unjudged)
            .map(|author| author.login.as_str())
    }

    fn names(&self, author: &Author) -> bool {
        self.named.iter().any(|named| {
            let as_bot = named.strip_suffix(BOT_SUFFIX).filter(|_| author.is_bot);
            as_bot.unwrap_or(named).eq_ignore_ascii_case(&author.login)
        })
    }

    fn without_rights(&self, author: &Author) -> Option<Trust> {
        match author {
            Author { is_own: true, .. } => Some(Trust::Trusted),
            _ if self.names(author) => Some(Trust::Trusted),
            Author {
                is_bot: true,
                login,
                ..
            } if login != ACTIONS_APP => Some(Trust::Trusted),
            Author { is_bot, login, .. } => {
                (*is_bot || login.is_empty()).then_some(Trust::Stranger)
            }
        }
    }
}
