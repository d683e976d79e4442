//! Inspects an account. This needs root, who alone sees homes and the journal.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use jiff::Timestamp;
use parking_lot::Mutex;
use rustix::fs::{AtFlags, CWD, StatxFlags, statx};

use super::history::Log;
use super::identity::{Account, FolderId, Observation};
use crate::model::digest::digest;
use crate::model::ids::Uid;

pub const PASSWD: &str = "/etc/passwd";

/// A value that changes whenever a file is written or replaced.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct FileVersion {
    inode: u64,
    pub changed: Timestamp,
}

impl FileVersion {
    /// Needs no right to read the file. All missing files have the same version.
    pub fn of(file: &str) -> Self {
        let version = |found: fs::Metadata| Self {
            inode: found.ino(),
            changed: Timestamp::new(found.ctime(), found.ctime_nsec() as i32).unwrap_or_default(),
        };
        fs::metadata(file).map(version).unwrap_or_default()
    }
}

/// Observes accounts, and reads the journal again only after `/etc/passwd` has changed.
#[derive(Default)]
pub struct Observer(Mutex<Option<(FileVersion, Log)>>);

impl Observer {
    /// Observes a uid. Blocks for as long as a directory service takes.
    pub fn observe(&self, uid: Uid) -> Observation {
        loop {
            let passwd = FileVersion::of(PASSWD);
            let account = account(uid);
            let mut read = self.0.lock();
            read.take_if(|(version, _)| *version != passwd);
            let (_, log) = read.get_or_insert_with(|| (passwd, Log::read()));
            // If the file changed meanwhile, try again: the journal may already be about the next
            // account.
            if FileVersion::of(PASSWD) == passwd {
                let machine = fs::read_to_string("/etc/machine-id").unwrap_or_default();
                return Observation {
                    history: log.history(uid, account.as_ref().map(|it| it.name.as_str())),
                    account,
                    passwd_changed: passwd.changed,
                    machine: digest(&["stib", machine.trim()]),
                };
            }
        }
    }
}

fn account(uid: Uid) -> Option<Account> {
    let user = super::find(uid).ok()?;
    let passwd = fs::read(PASSWD).unwrap_or_default();
    let start = format!("{}:", user.name);
    Some(Account {
        is_local: (passwd.split(|byte| *byte == b'\n')).any(|it| it.starts_with(start.as_bytes())),
        home_id: folder_id(&user.dir),
        // Made lossy, since the path is stored as JSON, which has only text.
        home: user.dir.to_string_lossy().into_owned().into(),
        name: user.name,
    })
}

fn folder_id(folder: &Path) -> Option<FolderId> {
    // These flags avoid mounting a home, and asking a file server that may be down.
    let flags = AtFlags::NO_AUTOMOUNT | AtFlags::STATX_DONT_SYNC;
    let found = statx(CWD, folder, flags, StatxFlags::INO | StatxFlags::BTIME).ok()?;
    let born = Timestamp::new(found.stx_btime.tv_sec, found.stx_btime.tv_nsec as i32).ok();
    Some(FolderId {
        inode: found.stx_ino,
        born: born.filter(|_| found.stx_mask & StatxFlags::BTIME.bits() != 0),
    })
}
