//! Disk space, and the small files beside the database.

use std::fs::File;
use std::io;

use rustix::fs::{FallocateFlags, fallocate, statvfs};

use super::Store;
use crate::sys::paths::HOLDS_WAITS_FILE;

/// With less than this free, nothing new starts: a few runs at their limit must still fit.
const LOW_BYTES: u64 = 32 * 1024 * 1024;
/// Held back while there is room and given up when there is none, so that removing things works.
const RESERVE_BYTES: u64 = 4 * 1024 * 1024;
const RESERVE_FILE: &str = "reserve";

impl Store {
    pub fn has_room(&self) -> bool {
        let disk = self.folder.as_ref().and_then(|folder| statvfs(folder).ok());
        disk.is_none_or(|disk| disk.f_bavail.saturating_mul(disk.f_frsize) >= LOW_BYTES)
    }

    pub fn hold_reserve(&self, hold: bool) -> io::Result<()> {
        if let Some(folder) = &self.folder {
            let file = File::create(folder.join(RESERVE_FILE))?;
            if hold {
                fallocate(file, FallocateFlags::empty(), 0, RESERVE_BYTES)?;
            }
        }
        Ok(())
    }

    pub fn mark_holds_waits(&self, holds: bool) -> io::Result<()> {
        match self
            .folder
            .as_ref()
            .map(|folder| folder.join(HOLDS_WAITS_FILE))
        {
            Some(marker) if holds => File::create(marker).map(drop),
            Some(marker) if marker.exists() => std::fs::remove_file(marker),
            _ => Ok(()),
        }
    }
}
