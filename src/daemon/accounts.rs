//! Checks a uid's account before its call is taken and before its worker gets work: whether it is
//! still the account that the stored state belongs to, and whether it may run anything.
//!
//! Only the spawner can see either. Its answer is cached until one of the account files changes.
//! For work, the cache lasts at most a second, since an expiry date or a directory service changes
//! no file.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use tokio::io::Interest;
use tokio::sync::watch;
use tokio::time::sleep;

use super::engine::Input;
use super::inbox::{Inbox, NO_HOLD, Origin, Priority};
use crate::api::replies::Mode;
use crate::launch::spawner;
use crate::model::ids::Uid;
use crate::model::refusal::Refusal;
use crate::store::tables::accounts::KnownAccount;
use crate::sys::accounts::SPARE_UIDS;
use crate::sys::accounts::identity::Observation;
use crate::sys::accounts::observer::{FileVersion, PASSWD};
use crate::sys::{descriptors, paths};

const FILES: [&str; 4] = [PASSWD, "/etc/shadow", "/etc/group", paths::SYSTEM_CONFIG];
const ANSWER_LIFETIME: Duration = Duration::from_secs(1);
/// The pause before a check, since the account tools write several files one after the other.
const WRITE_SETTLE_DELAY: Duration = Duration::from_millis(100);
const REMOVED: &str =
    "its owner's account was removed. Root can hand the card to someone: see `stib accounts`";

type Versions = [FileVersion; FILES.len()];

/// Why a worker gets no work.
#[derive(Debug)]
pub enum Denial {
    Refused(String),
    /// The account cannot be found or checked, which may be temporary.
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

/// The spawner's last answer about a uid.
#[derive(Clone)]
struct CachedCheck {
    versions: Versions,
    at: Instant,
    observation: Observation,
    refusal: Option<String>,
}

/// The checks' state for one uid.
#[derive(Default)]
struct UidState {
    /// Locked during a check, so that concurrent callers share one request to the spawner.
    answer: tokio::sync::Mutex<Option<CachedCheck>>,
    generation: Mutex<u64>,
    unknown_since: Mutex<Option<Instant>>,
    /// The version of `/etc/passwd` in which the stored identity was seen.
    stored_passwd: Option<Timestamp>,
}

pub struct Accounts {
    inbox: Arc<Inbox>,
    mode: Mode,
    known: Mutex<BTreeMap<Uid, Arc<UidState>>>,
    changes: watch::Sender<()>,
}

impl Accounts {
    pub fn new(inbox: Arc<Inbox>, mode: Mode, stored: Vec<(Uid, KnownAccount)>) -> Self {
        let mut known = BTreeMap::new();
        for (uid, account) in stored {
            let entry = UidState {
                stored_passwd: account.identity.map(|identity| identity.passwd_changed),
                generation: Mutex::new(account.generation),
                ..UidState::default()
            };
            known.insert(uid, Arc::new(entry));
        }
        Self {
            inbox,
            mode,
            known: Mutex::new(known),
            changes: watch::Sender::new(()),
        }
    }

    /// Whether `uid` needs checking. A person's own daemon has one account, and root is never
    /// removed.
    fn is_checked(&self, uid: Uid) -> bool {
        self.mode == Mode::System && uid != Uid::ROOT && !SPARE_UIDS.contains(&uid.0)
    }

    fn entry(&self, uid: Uid) -> Arc<UidState> {
        Arc::clone(self.known.lock().entry(uid).or_default())
    }

    /// A counter that grows each time an account with this uid is removed.
    pub fn generation(&self, uid: Uid) -> u64 {
        *self.entry(uid).generation.lock()
    }

    /// Subscribes to changes of the account files.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// Checks a caller's account, and returns once no state of an earlier account is left under
    /// this uid.
    pub async fn confirm(&self, uid: Uid) -> Result<(), Refusal> {
        if !self.is_checked(uid) {
            return Ok(());
        }
        let is_local = |answer: &CachedCheck| {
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

    /// Whether a worker may be given work. `generation` is that of its owner's uid when the worker
    /// started.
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

    /// Returns the cached answer, or asks the spawner. `lasts` says whether an answer stays valid
    /// until the files change, and not only for [`ANSWER_LIFETIME`].
    async fn check(
        &self,
        uid: Uid,
        lasts: impl Fn(&CachedCheck) -> bool,
    ) -> io::Result<CachedCheck> {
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
            let generation = self.store_observation(uid, observation.clone()).await?;
            *known.generation.lock() = generation;
        }
        if observation.account.is_some() {
            *known.unknown_since.lock() = None;
        }
        let answer = CachedCheck {
            versions,
            at: Instant::now(),
            observation,
            refusal,
        };
        Ok(kept.insert(answer).clone())
    }

    /// Passes an observation to the engine, and returns the uid's generation once the result is
    /// stored.
    async fn store_observation(&self, uid: Uid, observation: Observation) -> io::Result<u64> {
        let (call, outcome) = self.inbox.new_call();
        let origin = Origin {
            person: Uid::ROOT,
            priority: Priority::Background,
            key: 0,
        };
        let input = Input::Account(call, uid, Box::new(observation));
        self.inbox.submit(origin, vec![input], NO_HOLD);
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
            sleep(WRITE_SETTLE_DELAY).await;
        }
    }

    /// Makes the workers that run without new orders check their owners again.
    pub fn announce_change(&self) {
        self.changes.send_replace(());
    }
}

fn cannot_check(uid: Uid, error: &io::Error) -> String {
    format!("cannot check the account with the id {uid}: {error}")
}
