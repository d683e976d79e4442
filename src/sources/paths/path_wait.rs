//! The interface between one wait on a path and the loop that serves all of them.

use std::os::fd::BorrowedFd;
use std::path::Path;
use std::time::Instant;

use crate::api::updates::Report;

pub trait PathWait: Send + 'static {
    fn path(&self) -> &Path;

    /// Looks at the path. This may block, since it runs on a thread of its own. `is_watched` says that
    /// the path is on a local file system, and that the kernel tells of each change to it.
    fn look(&mut self, is_watched: bool) -> Looked;

    /// Files whose changes matter although the path may no longer lead to them.
    fn open_files(&self) -> Vec<BorrowedFd<'_>> {
        Vec::new()
    }
}

/// The result of one look.
#[derive(Default)]
pub struct Looked {
    pub report: Option<Report>,
    /// When to look again even if nothing changes.
    pub again_at: Option<Instant>,
}
