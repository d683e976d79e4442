//! Notices that a file has been deleted, moved or replaced, with no polling.
//!
//! The files themselves are watched, and not the folders that they are in, so that other work in
//! those folders does not wake the daemon.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use tokio::io::unix::AsyncFd;
use tokio::sync::{Notify, mpsc};

use crate::sys::descriptors;

/// The pause after an event. Events come in bursts, and one check covers a whole burst.
const BURST_TIME: Duration = Duration::from_millis(20);

struct Subscription {
    files: Vec<PathBuf>,
    changed: Arc<Notify>,
}

/// All subscribers share one inotify instance, of which a user has only 128.
#[derive(Clone)]
pub struct FileWatcher(mpsc::UnboundedSender<Subscription>);

impl FileWatcher {
    pub fn start() -> Self {
        let (sender, subscriptions) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            if let Err(error) = watch(subscriptions).await {
                tracing::warn!(
                    "a deleted socket will not be made again, since inotify fails: {error}. \
                     Raise fs.inotify.max_user_instances, and restart the daemon"
                );
            }
        });
        Self(sender)
    }

    /// Returns a `Notify` that fires whenever one of `files` may have changed.
    pub fn subscribe(&self, files: Vec<PathBuf>) -> Arc<Notify> {
        let changed = Arc::new(Notify::new());
        // Sending fails only if the task has failed, which it has logged.
        let _ = self.0.send(Subscription {
            files,
            changed: Arc::clone(&changed),
        });
        changed
    }
}

async fn watch(mut new: mpsc::UnboundedReceiver<Subscription>) -> io::Result<()> {
    let inotify = descriptors::watch(inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?)?;
    let (mut subscriptions, mut watches) = (Vec::new(), BTreeSet::new());
    loop {
        tokio::select! {
            subscription = new.recv() => match subscription {
                Some(subscription) => subscriptions.push(subscription),
                None => return Ok(()),
            },
            event = next_event(&inotify) => {
                event?;
                tokio::time::sleep(BURST_TIME).await;
            }
        }
        // Subscribers are notified only after the watches are set, so that they miss no change.
        let files = subscriptions.iter().flat_map(|it| &it.files);
        let current = set_watches(inotify.get_ref(), files);
        for outdated in watches.difference(&current) {
            // The kernel has already removed the watch of a file that is gone.
            let _ = inotify::remove_watch(inotify.get_ref(), *outdated);
        }
        watches = current;
        subscriptions.iter().for_each(|it| it.changed.notify_one());
    }
}

async fn next_event(inotify: &AsyncFd<OwnedFd>) -> io::Result<()> {
    let mut buffer = [MaybeUninit::uninit(); 1024];
    loop {
        let mut ready = inotify.readable().await?;
        let (mut events, mut is_news) =
            (inotify::Reader::new(inotify.get_ref(), &mut buffer), false);
        while let Ok(event) = events.next() {
            is_news |= event.events() != ReadFlags::IGNORED;
        }
        ready.clear_ready();
        if is_news {
            return Ok(());
        }
    }
}

fn set_watches<'a>(inotify: &OwnedFd, files: impl Iterator<Item = &'a PathBuf>) -> BTreeSet<i32> {
    let files: Vec<&Path> = files.map(PathBuf::as_path).collect();
    let mut watches = BTreeSet::new();
    // Repeat until stable: a file that came or went while the watches were being set sends no
    // event.
    let mut set = BTreeMap::new();
    while let wanted = wanted_watches(&files)
        && wanted != set
    {
        let add = |(path, flags): (&&Path, &_)| inotify::add_watch(inotify, *path, *flags).ok();
        watches.extend(wanted.iter().filter_map(add));
        set = wanted;
    }
    watches
}

fn wanted_watches<'a>(files: &[&'a Path]) -> BTreeMap<&'a Path, WatchFlags> {
    let mut wanted = BTreeMap::new();
    for file in files {
        let existing = file.ancestors().skip_while(|path| !path.exists());
        for (index, path) in existing.enumerate() {
            let flags = match index {
                0 if path != *file => WatchFlags::CREATE | WatchFlags::MOVED_TO,
                // Deleting a file that is open shows only as a change of its count of links.
                0 if !path.is_dir() => WatchFlags::ATTRIB | WatchFlags::CLOSE_WRITE,
                _ => WatchFlags::empty(),
            };
            let always = WatchFlags::MOVE_SELF | WatchFlags::DELETE_SELF;
            *wanted.entry(path).or_insert(always) |= flags;
        }
    }
    wanted
}
