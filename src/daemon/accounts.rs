//! Checks a uid's account before its call is taken and before its worker gets work: whether it is
//! still the account that the stored state belongs to, and whether it may run anything.
//!
//! Only the spawner can see either. Its answer is kept until one of the account files changes,
//! and for work no longer than a second, since a date or a directory service changes no file.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use tokio::io::Interest;
use tokio::sync::{Mutex, watch};
use tokio::time::sleep;

use super::engine::Input;
use super::inbox::{Inbox, Kind, Lane, NO_HOLD};
use crate::api::replies::Mode;
use crate::launch::spawner;
use crate::model::ids::Uid;
use crate::model::refusal::Refusal;
use crate::store::tables::accounts::KnownAccount;
use crate::sys::accounts::SPARE_UIDS;
use crate::sys::accounts::identity::Observation;
use crate::sys::accounts::observer::{FileVersion, PASSWD};
use crate::sys::shared::Shared;
use crate::sys::{descriptors, paths};

const FILES: [&str; 4] = [PASSWD, "/etc/shadow", "/etc/group", paths::SYSTEM_CONFIG];
const ANSWER_LIFETIME: Duration = Duration::from_secs(1);
/// The account tools write several files, one after the other.
const SETTLING_TIME: Duration = Duration::from_millis(100);
const REMOVED: &str =
    "its owner's account was removed. Root can hand the card to someone: see `stib accounts`";

type Versions = [FileVersion; FILES.len()];

/// Why a worker gets no work.
#[derive(Debug)]
pub enum Denial {
    Refused(String),
    /// The account cannot be found or checked, which may pass.
    Unknown {
        why: String,
        since: Instant,
    },
}

impl Denial {
    pub fn into_reason(self) -> String {
        let (Self::Refused(why) | Self::Unknown { why, .. }) = self;
        why
    }
}

#[derive(Clone)]
struct Answer {
    versions: Versions,
    at: Instant,
    observation: Observation,
    refusal: Option<String>,
}

#[derive(Default)]
struct Known {
    /// Locked during a check, so that many askers share one.
    answer: Mutex<Option<Answer>>,
    generation: Shared<u64>,
    unknown_since: Shared<Option<Instant>>,
    /// The version of `/etc/passwd` in which the stored identity was seen.
    stored_passwd: Option<Timestamp>,
}

pub struct Accounts {
    inbox: Arc<Inbox>,
    mode: Mode,
    known: Shared<BTreeMap<Uid, Arc<Known>>>,
    changes: watch::Sender<()>,
}

impl Accounts {
    pub fn new(inbox: Arc<Inbox>, mode: Mode, stored: Vec<(Uid, KnownAccount)>) -> Self {
        let mut known = BTreeMap::new();
        for (uid, account) in stored {
            let entry = Known {
                stored_passwd: account.identity.map(|identity| identity.passwd_changed),
                ..Known::default()
            };
            *entry.generation.lock() = account.generation;
            known.insert(uid, Arc::new(entry));
        }
        let accounts = Self {
            inbox,
            mode,
            known: Shared::default(),
            changes: watch::Sender::new(()),
        };
        *accounts.known.lock() = known;
        accounts
    }

    /// A person's own daemon has one account, and root is never removed.
    fn is_checked(&self, uid: Uid) -> bool {
        self.mode == Mode::System && uid != Uid::ROOT && !SPARE_UIDS.contains(&uid.0)
    }

    fn entry(&self, uid: Uid) -> Arc<Known> {
        Arc::clone(self.known.lock().entry(uid).or_default())
    }

    /// Grows each time that an account with this uid ends.
    pub fn generation(&self, uid: Uid) -> u64 {
        *self.entry(uid).generation.lock()
    }

    /// Tells of each change to the account files.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// Returns once nothing of an earlier account is left under this uid.
    pub async fn confirm(&self, uid: Uid) -> Result<(), Refusal> {
        if !self.is_checked(uid) {
            return Ok(());
        }
        let is_local = |answer: &Answer| {
            (answer.observation.account.as_ref()).is_some_and(|account| account.is_local)
        };
        let Err(error) = self.check(uid, is_local).await else {
            return Ok(());
        };
        // A broken spawner should not keep people from their cards, or from `stib doctor`.
        let known = self.entry(uid);
        let answered = (known.answer.lock().await.as_ref()).map(|it| it.observation.passwd_changed);
        match answered.or(known.stored_passwd) {
            Some(seen) if seen != FileVersion::of(PASSWD).changed => {
                Err(Refusal::AccountNotPermitted(cannot_check(uid, &error)))
            }
            _ => Ok(()),
        }
    }

    /// Whether a worker may be given work, if its owner was in this generation at its start.
    pub async fn permit(&self, uid: Uid, generation: u64) -> Result<(), Denial> {
        if self.mode == Mode::System && SPARE_UIDS.contains(&uid.0) {
            return Err(Denial::Refused(REMOVED.into()));
        }
        if !self.is_checked(uid) {
            return Ok(());
        }
        let (checked, known) = (self.check(uid, |_| false).await, self.entry(uid));
        let mut unknown_since = known.unknown_since.lock();
        let why = match checked {
            _ if *known.generation.lock() != generation => {
                return Err(Denial::Refused(REMOVED.into()));
            }
            Ok(answer) if answer.observation.account.is_some() => {
                *unknown_since = None;
                return answer.refusal.map(Denial::Refused).map_or(Ok(()), Err);
            }
            Ok(_) => format!("there is no account with the id {uid}"),
            // Without the spawner nothing new can start either, so there is no point in waiting.
            Err(error) => return Err(Denial::Refused(cannot_check(uid, &error))),
        };
        let since = *unknown_since.get_or_insert_with(Instant::now);
        Err(Denial::Unknown { why, since })
    }

    /// `lasts` says whether an answer holds for as long as the files do not change.
    async fn check(&self, uid: Uid, lasts: impl Fn(&Answer) -> bool) -> io::Result<Answer> {
        let known = self.entry(uid);
        let mut kept = known.answer.lock().await;
        let versions = FILES.map(FileVersion::of);
        let unchanged = kept.clone().filter(|answer| answer.versions == versions);
        if let Some(answer) = &unchanged
            && (answer.at.elapsed() < ANSWER_LIFETIME || lasts(answer))
        {
            return Ok(answer.clone());
        }
        let (observation, refusal) = match spawner::check_account(uid).await {
            Ok(found) => found,
            Err(error) => unchanged
                .map(|it| (it.observation, it.refusal))
                .ok_or(error)?,
        };
        if kept.as_ref().is_none_or(|it| it.observation != observation) {
            let generation = self.tell_engine(uid, observation.clone()).await?;
            *known.generation.lock() = generation;
        }
        if observation.account.is_some() {
            *known.unknown_since.lock() = None;
        }
        let answer = Answer {
            versions,
            at: Instant::now(),
            observation,
            refusal,
        };
        Ok(kept.insert(answer).clone())
    }

    /// Returns the uid's generation, once what follows from the observation is stored.
    async fn tell_engine(&self, uid: Uid, observation: Observation) -> io::Result<u64> {
        let (call, outcome) = self.inbox.new_call();
        let lane = Lane {
            person: Uid::ROOT,
            kind: Kind::Background,
            key: 0,
        };
        let input = Input::Account(call, uid, Box::new(observation));
        self.inbox.submit(lane, vec![input], NO_HOLD);
        let outcome = outcome.await.map_err(io::Error::other)?;
        Ok(serde_json::from_value(outcome.map_err(io::Error::other)?)?)
    }

    /// Checks every account that Stib knows.
    pub async fn confirm_all(&self) {
        let uids: Vec<Uid> = self.known.lock().keys().copied().collect();
        for uid in uids {
            if let Err(error) = self.confirm(uid).await {
                tracing::warn!("{error}");
            }
        }
    }

    /// Checks all accounts now and after each change of their files, so that a removed account's
    /// work ends although nobody calls.
    pub async fn follow_files(self: Arc<Self>) -> io::Result<()> {
        if self.mode != Mode::System {
            return Ok(());
        }
        let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        let written = WatchFlags::MOVED_TO | WatchFlags::CLOSE_WRITE;
        inotify::add_watch(&events, "/etc", written)?;
        let events = descriptors::watch(events)?;
        let mut checked = None;
        loop {
            let versions = FILES.map(FileVersion::of);
            if checked.replace(versions) != Some(versions) {
                self.announce_change();
                self.confirm_all().await;
            }
            let read = |events: &_| Ok(rustix::io::read(events, &mut [0; 4096])?);
            events.async_io(Interest::READABLE, read).await?;
            sleep(SETTLING_TIME).await;
        }
    }

    /// Has the workers that go on by themselves check their owners again.
    pub fn announce_change(&self) {
        self.changes.send_replace(());
    }
}

fn cannot_check(uid: Uid, error: &io::Error) -> String {
    format!("cannot check the account with the id {uid}: {error}")
}
