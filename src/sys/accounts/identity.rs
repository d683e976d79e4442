//! Whether the account that has a uid now is the one that had it before.
//!
//! Unix keeps no permanent id for an account, so this module compares its name, its home folder and
//! the journal. An account that is merely missing is never taken for deleted: its directory service
//! may be down.

use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::history::History;

/// How far apart a new home and its change of `/etc/passwd` may be. `useradd` makes the home just
/// after it has written the file, and `adduser` writes again once its questions are answered.
const CREATION_TIME: SignedDuration = SignedDuration::from_mins(10);

/// The state of a uid at one moment, as read by root.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    pub account: Option<Account>,
    pub history: History,
    /// When `/etc/passwd` last changed.
    pub passwd_changed: Timestamp,
    /// A digest of the machine's id.
    pub machine: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Account {
    pub name: String,
    pub home: PathBuf,
    /// `None` if the home is missing or not mounted.
    pub home_id: Option<FolderId>,
    /// The account is in `/etc/passwd`, and not from a directory service.
    pub is_local: bool,
}

/// Identifies a folder across renames. An inode alone is not enough, since it is soon reused.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct FolderId {
    pub inode: u64,
    pub born: Option<Timestamp>,
}

/// The stored record of the account that a uid's state belongs to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub account: Account,
    pub passwd_changed: Timestamp,
    /// The journal's entries up to here are about this account or earlier ones.
    journal_read_through: Timestamp,
    machine: String,
}

impl Observation {
    /// The identity to store, for an account that was `known` before or is new.
    pub fn identity(&self, known: Option<&Identity>) -> Option<Identity> {
        let mut identity = Identity {
            account: self.account.clone()?,
            passwd_changed: self.passwd_changed,
            journal_read_through: self.history.read_through,
            machine: self.machine.clone(),
        };
        // `userdel` logs before it writes. If the account is still there, its deletion must stay
        // unread for the next check.
        let is_being_deleted = |known: &Identity| {
            let since = known.journal_read_through;
            identity.account.is_local && self.history.has_deleted(&known.account.name, since)
        };
        if let Some(known) = known
            && (known.passwd_changed == self.passwd_changed || is_being_deleted(known))
        {
            identity.journal_read_through = known.journal_read_through;
        }
        // A home that is being made or moved is compared with the old one once it is there.
        if let Some(known) = known
            && known.account.home_id.is_some()
            && identity.account.home_id.is_none()
        {
            identity.account.home_id = known.account.home_id;
            identity.passwd_changed = known.passwd_changed;
        }
        Some(identity)
    }

    /// Whether the `known` account was deleted, or another has its uid.
    pub fn ends(&self, known: &Identity) -> bool {
        let (before, since) = (&known.account, known.journal_read_through);
        let has_same_name = (self.account.as_ref()).is_some_and(|now| now.name == before.name);
        // Where state is restored on another machine, every account there is new, so the name
        // decides.
        if has_same_name && self.machine != known.machine {
            return false;
        }
        let was_deleted = self.history.has_deleted(&before.name, since);
        let Some(now) = &self.account else {
            return was_deleted;
        };
        let was_created = self.history.created.is_some_and(|at| at > since);
        let has_same_home = match (before.home_id, now.home_id) {
            (Some(before), Some(now)) => before == now,
            _ => before.home == now.home,
        };
        // One entry alone may be about another account of that name, as in a chroot that logs to
        // this journal.
        if has_same_name && has_same_home {
            return was_deleted && was_created;
        }
        if was_deleted || was_created {
            return true;
        }
        if has_same_name {
            return self.was_recreated_unlogged(known, now);
        }
        !has_same_home && !self.history.earlier_names.contains(&before.name)
    }

    /// Whether a new home came at the old path together with a change of `/etc/passwd` that the
    /// journal does not explain, as after a reboot that has lost the journal.
    fn was_recreated_unlogged(&self, known: &Identity, now: &Account) -> bool {
        let born = |account: &Account| account.home_id?.born;
        let (Some(old_birth), Some(birth)) = (born(&known.account), born(now)) else {
            return false;
        };
        now.is_local
            && now.home == known.account.home
            && birth != old_birth
            && self.passwd_changed != known.passwd_changed
            && birth.duration_since(self.passwd_changed).abs() < CREATION_TIME
            && (self.history.last_entry).is_none_or(|at| at <= known.journal_read_through)
    }

    /// For state with no stored identity: the uid's previous account and when it was deleted, if
    /// the journal shows that there may have been one.
    pub fn predecessor_deleted(&self) -> Option<(String, Timestamp)> {
        let created = self.history.created?;
        let mut deleted = self.history.deleted.iter();
        deleted.rfind(|(_, at)| *at < created).cloned()
    }

    /// For state with no stored identity and no journal: the name of the home in which a card was
    /// made and found its programs, if that is not this account's and the card is older than this
    /// account's home. Also returns when the latter was made.
    pub fn other_home(
        &self,
        created_at: Timestamp,
        directory: &Path,
        search_path: &str,
    ) -> Option<(String, Timestamp)> {
        let account = self.account.as_ref()?;
        let born = account.home_id?.born.filter(|born| *born > created_at)?;
        let homes = account.home.parent()?;
        let name = directory
            .strip_prefix(homes)
            .ok()?
            .iter()
            .next()?
            .to_str()?;
        let is_in = |home: &Path| std::env::split_paths(search_path).any(|it| it.starts_with(home));
        let is_other = is_in(&homes.join(name))
            && !is_in(&account.home)
            && name != account.name
            && !self.history.earlier_names.iter().any(|own| own == name);
        is_other.then(|| (name.into(), born))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    /// A local account whose home was made at `born`, with `/etc/passwd` last written at `changed`.
    fn seen(name: &str, home: &str, born: i64, changed: i64) -> Observation {
        let born = Some(at(born));
        Observation {
            account: Some(Account {
                name: name.into(),
                home: Path::new("/home").join(home),
                home_id: Some(FolderId { inode: 7, born }),
                is_local: true,
            }),
            passwd_changed: at(changed),
            ..Observation::default()
        }
    }

    fn logged(mut observation: Observation, history: impl FnOnce(&mut History)) -> Observation {
        observation.history.last_entry = Some(at(9000));
        history(&mut observation.history);
        observation
    }

    fn ends_ann(now: &Observation) -> bool {
        now.ends(&seen("ann", "ann", 1, 1).identity(None).unwrap())
    }

    #[test]
    fn a_rename_a_moved_home_and_an_absence_keep_the_account() {
        let renamed = |history: &mut History| history.earlier_names.push("ann".into());
        let another_deleted = |history: &mut History| history.deleted.push(("bo".into(), at(9)));
        let restored_elsewhere = Observation {
            machine: "other".into(),
            ..logged(seen("ann", "ann", 9000, 9000), |it| {
                it.created = Some(at(9))
            })
        };
        for now in [
            seen("anna", "ann", 1, 9000),
            seen("anna", "anna", 1, 9000),
            logged(seen("anna", "anna", 9000, 9000), renamed),
            seen("ann", "disk2/ann", 9000, 9000),
            seen("ann", "ann", 9000, 1),
            seen("ann", "ann", 2000, 9000),
            logged(seen("ann", "ann", 9000, 9000), another_deleted),
            Observation::default(),
            logged(Observation::default(), another_deleted),
            restored_elsewhere,
        ] {
            assert!(!ends_ann(&now), "{now:?}");
        }
    }

    #[test]
    fn a_deleted_account_ends_whatever_the_next_one_is_called() {
        let deleted = |history: &mut History| history.deleted.push(("ann".into(), at(9)));
        for now in [
            logged(Observation::default(), deleted),
            logged(seen("ann", "ann", 9000, 9000), deleted),
            logged(seen("ann", "ann", 1, 9000), |it| {
                deleted(it);
                it.created = Some(at(10));
            }),
            logged(seen("bo", "ann", 1, 9000), |it| it.created = Some(at(9))),
            seen("bo", "bo", 9000, 9000),
            seen("bo", "ann", 9000, 9000),
            seen("ann", "ann", 9000, 9000),
        ] {
            assert!(ends_ann(&now), "{now:?}");
        }
    }

    #[test]
    fn one_entry_does_not_end_an_account_that_is_as_it_was() {
        let deleted = |history: &mut History| {
            history.deleted.push(("ann".into(), at(9)));
            history.read_through = at(9000);
        };
        let as_it_was = || seen("ann", "ann", 1, 9000);
        assert!(!ends_ann(
            &logged(as_it_was(), |it| it.created = Some(at(9)))
        ));
        let still_there = logged(as_it_was(), deleted);
        assert!(!ends_ann(&still_there));

        let known = seen("ann", "ann", 1, 1).identity(None);
        let known = still_there.identity(known.as_ref()).unwrap();
        assert!(logged(Observation::default(), deleted).ends(&known));
    }

    #[test]
    fn a_new_account_is_detected_even_if_first_seen_without_its_home() {
        let known = seen("ann", "ann", 1, 1).identity(None).unwrap();
        let mut half_made = seen("ann", "ann", 0, 9000);
        half_made.account.as_mut().unwrap().home_id = None;
        assert!(!half_made.ends(&known));
        let known = half_made.identity(Some(&known)).unwrap();
        assert!(seen("ann", "ann", 9000, 9000).ends(&known));
    }

    #[test]
    fn an_old_card_from_another_home_is_a_predecessors() {
        let other = |born, directory, path| {
            seen("bo", "bo", born, born).other_home(at(50), Path::new(directory), path)
        };
        let anns = "/home/ann/.local/bin:/bin";
        assert_eq!(
            other(99, "/home/ann/app", anns),
            Some(("ann".into(), at(99)))
        );
        assert_eq!(other(9, "/home/ann/app", anns), None);
        assert_eq!(other(99, "/home/shared/app", "/bin"), None);
        assert_eq!(other(99, "/home/bo/app", "/home/bo/bin"), None);
    }
}
