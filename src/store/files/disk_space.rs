//! Free disk space, the file that reserves some of it, and the `holds-waits` file.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use rustix::fs::{FallocateFlags, fallocate, statvfs};

use crate::store::Store;
use crate::sys::paths::HOLDS_WAITS_FILE;
use crate::sys::remove_if_exists;

/// With less free space than this, nothing new starts. A few runs with the largest allowed output
/// must still fit.
const MIN_FREE_BYTES: u64 = 32 * 1024 * 1024;
/// The space that is reserved while the disk has room and freed when it is full, so that a person
/// can still remove things.
const RESERVE_BYTES: u64 = 4 * 1024 * 1024;
const RESERVE_FILE: &str = "reserve";

impl Store {
    pub fn has_room(&self) -> bool {
        let disk = self.folder().and_then(|folder| statvfs(folder).ok());
        disk.is_none_or(|disk| disk.f_bavail.saturating_mul(disk.f_frsize) >= MIN_FREE_BYTES)
    }

    pub fn hold_reserve(&self, hold: bool) -> io::Result<()> {
        if let Some(folder) = self.folder() {
            let file = File::create(folder.join(RESERVE_FILE))?;
            if hold {
                fallocate(file, FallocateFlags::empty(), 0, RESERVE_BYTES)?;
            }
        }
        Ok(())
    }

    /// Creates or removes the file that tells the CLI that this daemon holds waits.
    pub fn update_waits_marker(&self, holds: bool) -> io::Result<()> {
        self.holds_waits.set(holds);
        match self.waits_marker() {
            Some(marker) if holds => File::create(marker).map(drop),
            Some(marker) => remove_if_exists(&marker),
            None => Ok(()),
        }
    }

    fn waits_marker(&self) -> Option<PathBuf> {
        Some(self.folder()?.join(HOLDS_WAITS_FILE))
    }

    pub(crate) fn lacks_waits_marker(&self) -> bool {
        self.holds_waits.get() && self.waits_marker().is_some_and(|marker| !marker.exists())
    }
}
