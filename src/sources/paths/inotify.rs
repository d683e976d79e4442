//! Learning from the kernel that a path may have changed. All of a person's waits of a kind share one inotify
//! instance, since a user has only 128.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::event::{Timespec, epoll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use super::walk::walk;
use crate::model::ids::WaitId;

/// The file systems that only this kernel writes to, by their `statfs` numbers. Any other, such as
/// NFS, FUSE or /proc, can change with no event.
const LOCAL_FILE_SYSTEMS: [u32; 12] = [
    0xef53,      // ext2, ext3 and ext4
    0x5846_5342, // XFS
    0x9123_683e, // Btrfs
    0x2fc1_2fc1, // ZFS
    0xca45_1a4e, // bcachefs
    0xf2f5_2010, // F2FS
    0x0102_1994, // tmpfs
    0x8584_58f6, // ramfs
    0x794c_7630, // overlayfs
    0x7371_7368, // SquashFS
    0x4d44,      // FAT
    0x2011_bab0, // exFAT
];
/// One call reads no more events than this, so that a flood of them does not hold up the looks.
const EVENTS_AT_ONCE: usize = 4096;

/// An inotify watch, and the hash of the name in its folder that matters. With [`ANY_NAME`], all of
/// its events do. Names that share a hash only cost a needless look.
pub type Watch = (i32, u32);
const ANY_NAME: u32 = 0;

/// Which waits each watch is for.
#[derive(Default)]
pub struct WatchIndex(BTreeSet<(Watch, WaitId)>);

pub struct Inotify {
    instance: OwnedFd,
    /// Readable after a mount or an unmount, which can change what a path leads to with no event.
    mounts: OwnedFd,
    _mount_table: std::fs::File,
}

/// What has happened since the events were last read.
#[derive(Default)]
pub struct Changes {
    events: BTreeSet<Watch>,
    /// Events were lost, or something was mounted, so any path may have changed.
    pub affects_every_path: bool,
}

impl Inotify {
    pub fn new() -> io::Result<Self> {
        let table = std::fs::File::open("/proc/self/mountinfo")?;
        let mounts = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        // The table is always readable, so only the edge says that it has changed.
        let flags = epoll::EventFlags::IN | epoll::EventFlags::ET;
        epoll::add(&mounts, &table, epoll::EventData::new_u64(0), flags)?;
        let instance = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        Ok(Self {
            instance,
            mounts,
            _mount_table: table,
        })
    }

    pub fn descriptors(&self) -> [BorrowedFd<'_>; 2] {
        [self.instance.as_fd(), self.mounts.as_fd()]
    }

    /// Watches each step of the way to `path`. Also returns whether that covers every change.
    pub fn watch(&self, path: &Path) -> (Vec<Watch>, bool) {
        let (mut watches, mut is_complete) = (Vec::new(), true);
        walk(path, |file, name| {
            let watch = self.watch_one(file, name.as_deref());
            is_complete &= watch.is_some() && is_local(file);
            watches.extend(watch);
        });
        (watches, is_complete)
    }

    /// Watches the entry `name` of a folder, or else all of `file`.
    pub fn watch_one(&self, file: &Path, name: Option<&OsStr>) -> Option<Watch> {
        let mut events =
            WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::ATTRIB;
        events |= WatchFlags::DELETE_SELF | WatchFlags::MOVE_SELF | WatchFlags::MASK_ADD;
        // Closing a file is the only sign of what was written to it through mmap.
        events.set(WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE, name.is_none());
        let watch = inotify::add_watch(&self.instance, file, events).ok()?;
        Some((watch, name.map_or(ANY_NAME, |name| hash(name.as_bytes()))))
    }

    pub fn unwatch(&self, watch: i32) {
        // The kernel has already removed the watch of a file that is gone.
        let _ = inotify::remove_watch(&self.instance, watch);
    }

    pub fn read(&self) -> Changes {
        let mut ready = [MaybeUninit::uninit()];
        let mounted = epoll::wait(&self.mounts, &mut ready, Some(&Timespec::default()));
        let mut changes = Changes {
            affects_every_path: mounted.is_ok_and(|(ready, _)| !ready.is_empty()),
            ..Changes::default()
        };
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let (mut events, mut count) = (inotify::Reader::new(&self.instance, &mut buffer), 0);
        while (count < EVENTS_AT_ONCE || !events.is_buffer_empty())
            && let Ok(event) = events.next()
        {
            count += 1;
            changes.affects_every_path |= event.events().contains(ReadFlags::QUEUE_OVERFLOW);
            let name = event
                .file_name()
                .map_or(ANY_NAME, |name| hash(name.to_bytes()));
            changes.events.insert((event.wd(), name));
        }
        changes
    }
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        !self.affects_every_path && self.events.is_empty()
    }
}

impl WatchIndex {
    /// Replaces a wait's watches, and returns those that no wait needs any more.
    pub fn replace(&mut self, id: WaitId, old: &[Watch], new: &[Watch]) -> Vec<i32> {
        for watch in old {
            self.0.remove(&(*watch, id));
        }
        self.0.extend(new.iter().map(|watch| (*watch, id)));
        let unused = old
            .iter()
            .filter(|(watch, _)| self.waits(*watch, ANY_NAME, u32::MAX).next().is_none());
        unused.map(|(watch, _)| *watch).collect()
    }

    /// The waits that the events in `changes` are about.
    pub fn concerned(&self, changes: &Changes) -> BTreeSet<WaitId> {
        let mut waits = BTreeSet::new();
        for &(watch, name) in &changes.events {
            // An event with no name is about the watched file itself, and so about all that is in it.
            let last = if name == ANY_NAME { u32::MAX } else { name };
            waits.extend(
                self.waits(watch, ANY_NAME, ANY_NAME)
                    .chain(self.waits(watch, name, last)),
            );
        }
        waits
    }

    fn waits(&self, watch: i32, first_name: u32, last_name: u32) -> impl Iterator<Item = WaitId> {
        let range = ((watch, first_name), WaitId::NONE)..=((watch, last_name), WaitId(i64::MAX));
        self.0.range(range).map(|(_, id)| *id)
    }
}

fn hash(name: &[u8]) -> u32 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(name) as u32 | 1
}

fn is_local(file: &Path) -> bool {
    let is_listed = |kind| {
        LOCAL_FILE_SYSTEMS
            .iter()
            .any(|local| i128::from(*local) == kind)
    };
    rustix::fs::statfs(file).is_ok_and(|system| is_listed(i128::from(system.f_type)))
}
