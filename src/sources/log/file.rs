//! One wait on a log file: what each look reads, and what it reports.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::links;
use super::open_files::{OpenFiles, Positions};
use super::reader::BUFFER_BYTES;
use super::search::Search;
use super::syncs::Syncs;
use crate::api::updates::Report;
use crate::api::workers::WatchOrder;
use crate::sources::paths::{Looked, PathWait, shown};

/// The status of a wait whose file is not there.
pub const ABSENT: &str = "does not exist yet";
/// One look reads for about this long, so that a burst in one log holds up no other.
const READING_TIME: Duration = Duration::from_millis(25);

#[derive(Serialize, Deserialize)]
struct Checkpoint {
    /// See [`links::resolve`].
    first_target: Option<u64>,
    #[serde(flatten)]
    positions: Positions,
}

pub struct LogFile {
    path: PathBuf,
    first_target: Option<u64>,
    armed_at: Timestamp,
    search: Search,
    /// The latest checkpoint that was reported. `None` before the first look.
    checkpoint: Option<Checkpoint>,
    files: Option<OpenFiles>,
    syncs: Syncs,
}

impl LogFile {
    pub fn new(path: PathBuf, search: Search, order: &WatchOrder) -> Self {
        let checkpoint = Checkpoint::deserialize(&order.checkpoint).ok();
        Self {
            path,
            first_target: checkpoint
                .as_ref()
                .and_then(|checkpoint| checkpoint.first_target),
            armed_at: order.armed_at,
            search,
            checkpoint,
            files: None,
            syncs: Syncs::default(),
        }
    }

    /// Returns whether there is more to read.
    fn catch_up(&mut self) -> io::Result<bool> {
        let (began, buffer) = (Instant::now(), &mut vec![0; BUFFER_BYTES]);
        let path = &links::resolve(&self.path, &mut self.first_target)?;
        // The first report has no lines, since the arming call would take them for its answer.
        let Some(checkpoint) = &self.checkpoint else {
            self.files = Some(OpenFiles::at_end(path, self.armed_at, buffer)?);
            return Ok(true);
        };
        if self.files.is_none() {
            self.files = OpenFiles::reopen(path, &checkpoint.positions)?;
        }
        let Some(files) = &mut self.files else {
            return Ok(false);
        };
        // What is open is read even while the path cannot be followed.
        let followed = files.follow(path);
        while files.read(path, &mut self.search, buffer)? {
            if self.search.is_full() || began.elapsed() > READING_TIME {
                return Ok(true);
            }
        }
        followed.map(|()| false)
    }

    /// The checkpoint to report, unless the last one is as good.
    fn take_checkpoint(&mut self) -> Option<&Checkpoint> {
        let (positions, first_target) = (self.files.as_ref()?.positions(), self.first_target);
        let is_near =
            (self.checkpoint.as_ref()).is_some_and(|last| last.positions.is_near(&positions));
        (self.search.has_found() || !is_near).then(|| {
            self.syncs
                .sync(self.files.iter().flat_map(OpenFiles::readers));
            &*self.checkpoint.insert(Checkpoint {
                first_target,
                positions,
            })
        })
    }

    /// A log that cannot be read at arming is refused. One that cannot be read later is failing.
    fn failed(&self, error: &io::Error) -> Report {
        let why = format!("cannot read {}: {error}", shown(&self.path));
        match (&self.checkpoint, error.kind()) {
            (None, io::ErrorKind::PermissionDenied) => {
                Report::impossible(format!("{why}. Ask its owner for the right to read it"))
            }
            (None, _) => Report::impossible(why),
            (Some(_), _) => Report::failing(&why, false),
        }
    }
}

impl PathWait for LogFile {
    fn path(&self) -> &Path {
        &self.path
    }

    fn look(&mut self, _: bool) -> Looked {
        let has_more = self.catch_up();
        let mut report = match &has_more {
            Ok(_) if self.files.as_ref().is_some_and(OpenFiles::has_current) => {
                Report::waiting("following")
            }
            Ok(_) => Report::waiting(ABSENT),
            Err(error) => self.failed(error),
        };
        if report.finished.is_none() {
            report = report.with_checkpoint(self.take_checkpoint());
            report = self.search.report(report);
        }
        Looked {
            report: Some(report),
            again_at: has_more.unwrap_or(false).then(Instant::now),
        }
    }

    fn open_files(&self) -> Vec<BorrowedFd<'_>> {
        let readers = self.files.iter().flat_map(OpenFiles::readers);
        readers.map(|reader| reader.file.as_fd()).collect()
    }
}
