//! Following one log file through its rotations.
//!
//! After a rename the old file is read on, since its writer may not have moved yet. After a truncation
//! the lines that were not read in time are taken from the copy, if there is one.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::links;
use super::reader::{BUFFER_BYTES, Position, Progress, Reader};
use super::rotated::{self, Newest};
use super::search::Search;
use crate::api::updates::Report;
use crate::api::workers::WatchOrder;
use crate::sources::paths::{Looked, PathWait, shown};

/// The status of a wait whose file is not there.
pub const ABSENT: &str = "does not exist yet";
/// One look reads for about this long, so that a burst in one log holds up no other.
const READING_TIME: Duration = Duration::from_millis(25);
/// Lines that do not match move the stored checkpoint only this often, since each move is a write.
const BYTES_PER_CHECKPOINT: u64 = 64 << 20;
/// How many rotated files are kept open for late writers.
const ROTATED_FILES: usize = 2;
/// A file's times may lag this far behind the clock that the wait was armed by, in microseconds.
const CLOCK_LAG: u64 = 1_000_000;

#[derive(Clone, Serialize, Deserialize)]
struct Checkpoint {
    /// See [`links::resolve`].
    first_target: Option<u64>,
    rotated: Vec<Position>,
    current: Option<Position>,
    newest: Newest,
}

pub struct LogFile {
    path: PathBuf,
    /// Where `path` led at the latest look.
    resolved: PathBuf,
    first_target: Option<u64>,
    search: Search,
    /// The latest checkpoint that was reported. `None` before the first look.
    checkpoint: Option<Checkpoint>,
    /// The files of `checkpoint` have been opened.
    is_open: bool,
    /// Oldest first.
    rotated: Vec<Reader>,
    /// The file that the path leads to.
    current: Option<Reader>,
    newest: Newest,
}

impl LogFile {
    pub fn new(path: PathBuf, search: Search, order: &WatchOrder) -> Self {
        let armed_at = order.armed_at.as_microsecond().cast_unsigned();
        let checkpoint = Checkpoint::deserialize(&order.checkpoint).ok();
        Self {
            resolved: PathBuf::new(),
            path,
            first_target: checkpoint
                .as_ref()
                .and_then(|checkpoint| checkpoint.first_target),
            search,
            checkpoint,
            is_open: false,
            rotated: Vec::new(),
            current: None,
            newest: Newest::at(armed_at.saturating_sub(CLOCK_LAG)),
        }
    }

    /// Starts at the end of what is there now.
    fn start(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        self.current = Reader::open(&self.resolved)?;
        for file in rotated::since(&self.resolved, &self.newest)
            .iter()
            .chain(&self.current)
        {
            self.newest.advance(file.position.file);
        }
        self.current
            .as_mut()
            .map_or(Ok(()), |current| current.skip_to_end(buffer))
    }

    /// Opens the files of a checkpoint again, whatever they are called by now. Returns false, and
    /// changes nothing, while the log is gone and has no successor: its disk may not be mounted yet.
    fn reopen(&mut self, checkpoint: &Checkpoint) -> io::Result<bool> {
        let mut at_path = Reader::open(&self.resolved)?;
        let find = |position: &Position| {
            let mut file = rotated::find(&self.resolved, position.file)?;
            file.continue_from(*position);
            Some(file)
        };
        let found = match (
            &checkpoint.current,
            at_path
                .take_if(|file| Some(file.position.file) == checkpoint.current.map(|at| at.file)),
        ) {
            (Some(position), Some(mut file)) => {
                file.continue_from(*position);
                Some(file)
            }
            (position, _) => position.as_ref().and_then(find),
        };
        let lost = checkpoint.current.filter(|_| found.is_none());
        if lost.is_some() && at_path.is_none() {
            return Ok(false);
        }
        self.rotated = checkpoint.rotated.iter().filter_map(find).collect();
        (self.current, self.newest) = (found, checkpoint.newest.clone());
        if let (Some(position), Some(mut file)) = (lost, at_path) {
            // Some file systems give out new inodes at each mount.
            match file.position.file.born == position.file.born && file.starts_as(&position)? {
                true => file.continue_from(position),
                false => self.take_rotated(Some(position), Some(&file))?,
            }
            self.newest.advance(file.position.file);
            self.current = Some(file);
        }
        Ok(true)
    }

    /// Makes `current` the file that the path leads to now.
    fn follow_path(&mut self) -> io::Result<()> {
        let id = |reader: &Reader| reader.position.file;
        let at_path = Reader::open(&self.resolved)?;
        if at_path.is_some() && at_path.as_ref().map(id) == self.current.as_ref().map(id) {
            // With nothing read yet, only a copy can show that the file was truncated.
            let is_unread =
                (self.current.as_ref()).is_some_and(|current| current.position.offset == 0);
            return if is_unread {
                self.take_rotated(None, None)
            } else {
                Ok(())
            };
        }
        self.rotated.extend(self.current.take());
        self.take_rotated(None, at_path.as_ref())?;
        if let Some(new) = at_path {
            self.newest.advance(id(&new));
            let returned = self
                .rotated
                .extract_if(.., |old| id(old) == id(&new))
                .next();
            self.current = Some(returned.unwrap_or(new));
        }
        Ok(())
    }

    /// Takes up the rotated files that are new. One of them may be a copy of the text in which
    /// `reached` was reached, which is gone from the log. `next` is about to be the current file.
    fn take_rotated(
        &mut self,
        mut reached: Option<Position>,
        next: Option<&Reader>,
    ) -> io::Result<()> {
        let is_before_next = |file: &Reader| {
            let (file, next) = (file.position.file, next.map(|next| next.position.file));
            next.is_none_or(|next| file.born <= next.born && file != next)
        };
        let mut files = VecDeque::from(rotated::since(&self.resolved, &self.newest));
        files.retain(is_before_next);
        while let Some(mut file) = files.pop_front() {
            let is_copy_of = |other: &Reader| file.is_start_of(other).unwrap_or(false);
            // This copy stays new, since the truncation that goes with it may be still to come.
            if self.current.iter().any(is_copy_of) {
                continue;
            }
            self.newest.advance(file.position.file);
            // A backup of a file that is read anyway has no lines of its own.
            if files.iter().chain(&self.rotated).any(is_copy_of) {
                continue;
            }
            match reached {
                Some(position) if file.starts_as(&position)? => {
                    file.continue_from(position);
                    reached = None;
                }
                // Lines that were written after this copy was made have been read, and so has all of it.
                Some(position) if file.is_shorter_than_head_of(&position)? => continue,
                _ => {}
            }
            self.rotated.push(file);
        }
        Ok(())
    }

    /// Reads one more block from the oldest file that has one. Returns false if none has.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<bool> {
        let mut index = 0;
        while let Some(old) = self.rotated.get_mut(index) {
            let is_deleted = old.file.metadata()?.nlink() == 0;
            let progress = old.read(buffer, |block| self.search.feed(block))?;
            match progress {
                Progress::Advanced => return Ok(true),
                Progress::AtEnd if !is_deleted && self.rotated.len() - index <= ROTATED_FILES => {
                    index += 1
                }
                Progress::AtEnd | Progress::Truncated => drop(self.rotated.remove(index)),
            }
        }
        let Some(current) = &mut self.current else {
            return Ok(false);
        };
        match current.read(buffer, |block| self.search.feed(block))? {
            Progress::Advanced => Ok(true),
            Progress::AtEnd => Ok(false),
            Progress::Truncated => {
                let reached = current.position;
                current.rewind();
                self.take_rotated(Some(reached), None).map(|()| true)
            }
        }
    }

    /// Returns whether there is more to read.
    fn catch_up(&mut self) -> io::Result<bool> {
        let (began, buffer) = (Instant::now(), &mut vec![0; BUFFER_BYTES]);
        self.resolved = links::resolve(&self.path, &mut self.first_target)?;
        match (self.is_open, self.checkpoint.clone()) {
            (true, _) => {}
            // The first report has no lines, since the arming call would take them for its answer.
            (false, None) => {
                return self.start(buffer).map(|()| {
                    self.is_open = true;
                    true
                });
            }
            (false, Some(checkpoint)) if self.reopen(&checkpoint)? => {}
            (false, Some(_)) => return Ok(false),
        }
        self.is_open = true;
        // What is open is read even while the path cannot be followed.
        let followed = self.follow_path();
        while self.read(buffer)? {
            if self.search.is_full() || began.elapsed() > READING_TIME {
                return Ok(true);
            }
        }
        followed.map(|()| false)
    }

    /// The checkpoint to report, unless the last one is as good: it leads to the same files, and only
    /// a little that did not match would be read again.
    fn take_checkpoint(&mut self) -> Option<&Checkpoint> {
        let new = Checkpoint {
            first_target: self.first_target,
            rotated: self.rotated.iter().map(|old| old.position).collect(),
            current: self.current.as_ref().map(|current| current.position),
            newest: self.newest.clone(),
        };
        let place = |checkpoint: &Checkpoint| {
            let current = checkpoint
                .current
                .map(|at| (at.file, at.offset / BYTES_PER_CHECKPOINT));
            (current, checkpoint.rotated.len(), checkpoint.newest.clone())
        };
        let is_needed =
            self.search.has_found() || self.checkpoint.as_ref().map(place) != Some(place(&new));
        (self.is_open && is_needed).then(|| &*self.checkpoint.insert(new))
    }
}

impl PathWait for LogFile {
    fn path(&self) -> &Path {
        &self.path
    }

    fn look(&mut self, _: bool) -> Looked {
        let has_more = self.catch_up();
        let report = match &has_more {
            Ok(_) if self.current.is_some() => Report::waiting("following"),
            Ok(_) => Report::waiting(ABSENT),
            Err(error) => {
                let why = format!("cannot read {}: {error}", shown(&self.path));
                match (&self.checkpoint, error.kind()) {
                    (None, io::ErrorKind::PermissionDenied) => {
                        Report::impossible(format!("{why}. Ask its owner for the right to read it"))
                    }
                    (None, _) => Report::impossible(why),
                    (Some(_), _) => Report::failing(&why, false),
                }
            }
        };
        let report = report.with_checkpoint(self.take_checkpoint());
        Looked {
            report: Some(if report.finished.is_some() {
                report
            } else {
                self.search.report(report)
            }),
            again_at: has_more.is_ok_and(|has_more| has_more).then(Instant::now),
        }
    }

    fn open_files(&self) -> Vec<BorrowedFd<'_>> {
        let readers = self.rotated.iter().chain(&self.current);
        readers.map(|reader| reader.file.as_fd()).collect()
    }
}
