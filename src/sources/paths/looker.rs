//! The thread that looks at paths. A file system that does not answer blocks only this thread, which
//! is then left to finish while a new one serves the other waits.

use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use super::inotify::{Inotify, Watch};
use super::path_wait::{Looked, PathWait};

pub struct LookResult<W> {
    pub wait: Box<W>,
    pub looked: Looked,
    pub watches: Vec<Watch>,
    /// The watches tell of every change, so the path need not be polled.
    pub is_watched: bool,
}

pub struct Looker<W> {
    waits: Sender<Box<W>>,
    pub results: Receiver<LookResult<W>>,
}

impl<W: PathWait> Looker<W> {
    /// The thread ends when this is dropped.
    pub fn start(inotify: Option<Arc<Inotify>>) -> io::Result<Self> {
        let ((waits, to_look_at), (sender, results)) = (mpsc::channel(), mpsc::channel());
        std::thread::Builder::new().spawn(move || {
            (to_look_at.iter())
                .try_for_each(|wait| sender.send(look(wait, inotify.as_deref())).ok())
        })?;
        Ok(Self { waits, results })
    }

    pub fn begin(&self, wait: Box<W>) {
        // The thread takes waits for as long as `self` exists.
        let _ = self.waits.send(wait);
    }
}

fn look<W: PathWait>(mut wait: Box<W>, inotify: Option<&Inotify>) -> LookResult<W> {
    // The watches are set before the look, so that no change falls between the two.
    let (mut watches, mut is_watched) = inotify
        .map(|inotify| inotify.watch(wait.path()))
        .unwrap_or_default();
    let looked = wait.look(is_watched);
    for file in wait.open_files() {
        let link = format!("/proc/self/fd/{}", file.as_raw_fd());
        let watch = inotify.and_then(|inotify| inotify.watch_one(Path::new(&link), None));
        is_watched &= watch.is_some();
        watches.extend(watch);
    }
    watches.sort_unstable();
    watches.dedup();
    watches.shrink_to_fit();
    LookResult {
        wait,
        looked,
        watches,
        is_watched,
    }
}
