//! Reads the journal entries that `useradd`, `usermod` and `userdel` have written about a uid.

use std::collections::BTreeMap;
use std::io;
use std::process::{Command, Stdio};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::ids::Uid;

const TOOLS: [&str; 3] = ["useradd", "usermod", "userdel"];
const IMAGE_OPTIONS: [&str; 4] = ["--prefix", "--root", "-P", "-R"];
/// How many of the latest deletions and names a [`History`] keeps.
const ENTRIES_KEPT: usize = 64;
/// An entry reaches the journal within this time, and before the change that it reports.
const LOGGING_TIME: SignedDuration = SignedDuration::from_mins(1);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// When the account that has the uid now was made.
    pub created: Option<Timestamp>,
    pub earlier_names: Vec<String>,
    /// Deleted accounts, except those that are known to have had another uid.
    pub deleted: Vec<(String, Timestamp)>,
    /// The time of the last entry from any of the tools, about any account.
    pub last_entry: Option<Timestamp>,
    /// The journal is complete up to this time: a later reading finds nothing new before it.
    pub read_through: Timestamp,
}

impl History {
    pub fn has_deleted(&self, name: &str, since: Timestamp) -> bool {
        (self.deleted.iter()).any(|(deleted, at)| deleted == name && *at > since)
    }
}

/// The tools' messages, oldest first.
#[derive(Debug, Default)]
pub struct Log {
    entries: Vec<(Timestamp, String)>,
    read_at: Timestamp,
}

#[derive(Deserialize)]
struct JournalEntry {
    #[serde(rename = "__REALTIME_TIMESTAMP")]
    microseconds: String,
    #[serde(rename = "MESSAGE")]
    message: String,
    /// Missing if the tool had exited before the journal looked, and not a string if it is not
    /// text.
    #[serde(rename = "_CMDLINE", default)]
    command_line: Value,
}

impl JournalEntry {
    /// Whether the tool edited the accounts of an image in some folder, which it logs in the same
    /// words.
    fn is_about_an_image(&self) -> bool {
        let mut words = self.command_line.as_str().unwrap_or_default().split(' ');
        words.any(|word| IMAGE_OPTIONS.iter().any(|it| word.starts_with(it)))
    }
}

/// One account, as far as the log follows it.
#[derive(Default)]
struct LoggedAccount {
    uid: Option<Uid>,
    created: Option<Timestamp>,
    earlier_names: Vec<String>,
}

impl Log {
    /// Reads the journal, which needs root. A journal that cannot be read counts as an empty one.
    pub fn read() -> Self {
        let read_at = Timestamp::now();
        let printed = print_entries().unwrap_or_else(|error| {
            tracing::warn!("cannot read the journal for changes of accounts: {error}");
            Vec::new()
        });
        let entries = printed.split(|byte| *byte == b'\n').filter_map(|line| {
            let entry: JournalEntry = serde_json::from_slice(line).ok()?;
            let at = Timestamp::from_microsecond(entry.microseconds.parse().ok()?).ok()?;
            (!entry.is_about_an_image()).then_some((at, entry.message))
        });
        let entries = entries.collect();
        Self { entries, read_at }
    }

    /// The history of `uid`. `name` is that of the account that has the uid now.
    pub fn history(&self, uid: Uid, name: Option<&str>) -> History {
        let (mut accounts, mut deleted) = (BTreeMap::<&str, LoggedAccount>::new(), Vec::new());
        for (at, message) in &self.entries {
            if let Some((name, uid)) = creation(message) {
                let account = LoggedAccount {
                    uid: Some(uid),
                    created: Some(*at),
                    earlier_names: Vec::new(),
                };
                accounts.insert(name, account);
            } else if let Some((old, new)) = change(message, "change user name '", "' to '") {
                let mut account = accounts.remove(old).unwrap_or_default();
                account.earlier_names.push(old.into());
                accounts.insert(new, account);
            } else if let Some((name, uids)) = change(message, "change user '", "' UID from '") {
                let new = uids.rsplit('\'').next().and_then(|it| it.parse().ok());
                accounts.entry(name).or_default().uid = new.map(Uid);
            } else if let Some(name) = deletion(message) {
                let account = accounts.remove(name).unwrap_or_default();
                if account.uid.is_none_or(|its| its == uid) {
                    let names = account.earlier_names.into_iter().chain([name.into()]);
                    deleted.extend(names.map(|name| (name, *at)));
                }
            }
        }
        let account = name
            .and_then(|name| accounts.remove(name))
            .unwrap_or_default();
        let last_entry = self.entries.iter().map(|(at, _)| *at).max();
        let surely_logged = self.read_at.checked_sub(LOGGING_TIME).ok();
        History {
            created: account.created.filter(|_| account.uid == Some(uid)),
            earlier_names: latest(account.earlier_names),
            deleted: latest(deleted),
            last_entry,
            read_through: last_entry.max(surely_logged).unwrap_or_default(),
        }
    }
}

fn print_entries() -> io::Result<Vec<u8>> {
    let journalctl = || {
        let mut command = Command::new("journalctl");
        command.stdin(Stdio::null()).stderr(Stdio::null());
        command
    };
    // `--sync` returns once all that was logged so far can be read.
    journalctl().arg("--sync").status()?;
    let printed = journalctl()
        .args(["--quiet", "--output=json"])
        .arg("--output-fields=MESSAGE,_CMDLINE")
        // Anyone can log under a tool's name, but the kernel tells the journal who did.
        .arg("_UID=0")
        .args(TOOLS.map(|tool| format!("SYSLOG_IDENTIFIER={tool}")))
        .output()?;
    Ok(printed.stdout)
}

fn latest<T>(mut items: Vec<T>) -> Vec<T> {
    items.split_off(items.len().saturating_sub(ENTRIES_KEPT))
}

fn creation(message: &str) -> Option<(&str, Uid)> {
    let (name, rest) = message
        .strip_prefix("new user: name=")?
        .split_once(", UID=")?;
    Some((name, Uid(rest.split(',').next()?.parse().ok()?)))
}

fn change<'a>(message: &'a str, start: &str, middle: &str) -> Option<(&'a str, &'a str)> {
    let quoted = message.trim_end().strip_prefix(start)?.strip_suffix('\'')?;
    quoted.split_once(middle)
}

fn deletion(message: &str) -> Option<&str> {
    let quoted = message.trim_end().strip_prefix("delete user '")?;
    quoted
        .strip_suffix('\'')
        .filter(|name| !name.contains('\''))
}

#[test]
fn a_history_follows_one_uid_through_renames_and_deletions() {
    let at = |second: i64| Timestamp::from_second(second).unwrap();
    let messages = [
        "new user: name=ann, UID=1000, GID=1000, home=/home/ann, shell=/bin/sh, from=none",
        "new user: name=bo, UID=1001, GID=1001, home=/home/bo, shell=/bin/sh",
        "change user name 'ann' to 'anna'",
        "delete user 'anna'",
        "delete user 'bo'",
        "delete user 'older'",
        "new user: name=cy, UID=1000, GID=1000, home=/home/cy, shell=/bin/sh",
        "change user name 'cy' to 'cyd'",
        "delete 'cyd' from group 'crew'",
        "new user: name=di, UID=1000, GID=1000, home=/home/di, shell=/bin/sh",
        "change user 'di' UID from '1000' to '1005'",
        "delete user 'di'",
    ];
    let log = Log {
        entries: (1..).map(at).zip(messages.map(String::from)).collect(),
        read_at: at(20),
    };
    let expected = History {
        created: Some(at(7)),
        earlier_names: vec!["cy".into()],
        deleted: [("ann", 4), ("anna", 4), ("older", 6)]
            .map(|(name, second)| (name.into(), at(second)))
            .into(),
        last_entry: Some(at(12)),
        read_through: at(12),
    };
    assert_eq!(log.history(Uid(1000), Some("cyd")), expected);
    assert_eq!(log.history(Uid(1001), Some("cyd")).created, None);
}
