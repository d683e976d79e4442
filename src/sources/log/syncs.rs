//! Syncing a log before a checkpoint in it is stored. Few programs sync their logs, so a power cut
//! would leave the file shorter than the checkpoint. That looks like a truncation, and every line
//! would be told again.

use std::time::{Duration, Instant};

use super::reader::Reader;

/// A log that grows by more than this between two checkpoints is left to the kernel for a while,
/// since writing it out would hold up the event, and the daemon's own commits too.
const BURST_BYTES: u64 = 16 << 20;
/// By default, the kernel starts to write a page out after half of this time.
const BURST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Syncs {
    /// The length of all the files at the last checkpoint.
    length: Option<u64>,
    burst_at: Option<Instant>,
}

impl Syncs {
    pub fn sync<'a>(&mut self, readers: impl Iterator<Item = &'a Reader>) {
        let files = Vec::from_iter(readers.map(|reader| &reader.file));
        let sizes = files.iter().flat_map(|file| file.metadata());
        let length = sizes.map(|found| found.len()).sum();
        if (self.length.replace(length)).is_some_and(|before| length > before + BURST_BYTES) {
            self.burst_at = Some(Instant::now());
        }
        if self.burst_at.is_none_or(|at| at.elapsed() > BURST_PAUSE) {
            // A file that cannot be synced, as in /proc, is still to be followed.
            files.iter().for_each(|file| drop(file.sync_data()));
        }
    }
}
