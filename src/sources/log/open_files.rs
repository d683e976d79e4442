//! The files of one log that are being read, through its rotations.
//!
//! After a rename the old file is read on, since its writer may not have moved yet. After a truncation
//! the lines that were not read in time are taken from the copy, if there is one. Each `path` here is
//! the log's, with its links resolved.

use std::collections::VecDeque;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::reader::{Position, Progress, Reader};
use super::rotated::{self, Newest};
use super::search::Search;

/// How many rotated files are kept open for late writers.
const ROTATED_FILES: usize = 2;
/// A file's times may lag this far behind the clock that the wait was armed by, in microseconds.
const CLOCK_LAG: u64 = 1_000_000;
/// Lines that do not match move the stored positions only this often, since each move is a write.
const BYTES_PER_CHECKPOINT: u64 = 64 << 20;

pub struct OpenFiles {
    /// Oldest first.
    rotated: Vec<Reader>,
    /// The file that the path leads to.
    current: Option<Reader>,
    newest: Newest,
}

/// [`OpenFiles`] as a checkpoint stores them.
#[derive(Serialize, Deserialize)]
pub struct Positions {
    rotated: Vec<Position>,
    current: Option<Position>,
    newest: Newest,
}

impl Positions {
    /// Whether both lead to the same files, and only a little more would be read again from one.
    pub fn is_near(&self, other: &Self) -> bool {
        let place = |all: &Self| {
            all.current
                .map(|at| (at.file, at.offset / BYTES_PER_CHECKPOINT))
        };
        (place(self), self.rotated.len(), &self.newest)
            == (place(other), other.rotated.len(), &other.newest)
    }
}

impl OpenFiles {
    /// Starts at the end of what is there now.
    pub fn at_end(path: &Path, armed_at: Timestamp, buffer: &mut [u8]) -> io::Result<Self> {
        let mut newest = Newest::at(
            armed_at
                .as_microsecond()
                .cast_unsigned()
                .saturating_sub(CLOCK_LAG),
        );
        let mut current = Reader::open(path)?;
        for file in rotated::since(path, &newest).iter().chain(&current) {
            newest.advance(file.position.file);
        }
        current
            .iter_mut()
            .try_for_each(|file| file.skip_to_end(buffer))?;
        Ok(Self {
            rotated: Vec::new(),
            current,
            newest,
        })
    }

    /// Opens the files again, whatever they are called by now. `None` while the log is gone and has no
    /// successor, since its disk may not be mounted yet.
    pub fn reopen(path: &Path, positions: &Positions) -> io::Result<Option<Self>> {
        let mut at_path = Reader::open(path)?;
        let mut find = |position: &Position| {
            let unmoved = at_path.take_if(|file| file.position.file == position.file);
            let mut file = unmoved.or_else(|| rotated::find(path, position.file))?;
            file.continue_from(*position);
            Some(file)
        };
        let mut files = Self {
            current: positions.current.as_ref().and_then(&mut find),
            rotated: positions.rotated.iter().filter_map(find).collect(),
            newest: positions.newest.clone(),
        };
        if let Some(lost) = positions.current.filter(|_| files.current.is_none()) {
            let Some(mut file) = Reader::open(path)? else {
                return Ok(None);
            };
            // Some file systems give out new inodes at each mount.
            match file.position.file.born == lost.file.born && file.starts_as(&lost)? {
                true => file.continue_from(lost),
                false => files.take_rotated(path, Some(lost), Some(&file))?,
            }
            files.make_current(file);
        }
        Ok(Some(files))
    }

    pub fn positions(&self) -> Positions {
        Positions {
            rotated: self.rotated.iter().map(|old| old.position).collect(),
            current: self.current.as_ref().map(|current| current.position),
            newest: self.newest.clone(),
        }
    }

    pub fn has_current(&self) -> bool {
        self.current.is_some()
    }

    pub fn readers(&self) -> impl Iterator<Item = &Reader> {
        self.rotated.iter().chain(&self.current)
    }

    /// A file that was moved away and back goes on from where it was.
    fn make_current(&mut self, file: Reader) {
        let id = file.position.file;
        self.newest.advance(id);
        let returned = self
            .rotated
            .extract_if(.., |old| old.position.file == id)
            .next();
        self.current = Some(returned.unwrap_or(file));
    }

    /// Makes `current` the file that the path leads to now.
    pub fn follow(&mut self, path: &Path) -> io::Result<()> {
        let id = |reader: &Reader| reader.position.file;
        let at_path = Reader::open(path)?;
        if at_path.is_some() && at_path.as_ref().map(id) == self.current.as_ref().map(id) {
            return Ok(());
        }
        self.rotated.extend(self.current.take());
        self.take_rotated(path, None, at_path.as_ref())?;
        at_path.into_iter().for_each(|new| self.make_current(new));
        Ok(())
    }

    /// Takes up the rotated files that are new. One of them may be a copy of the text in which
    /// `reached` was reached, which is gone from the log. `next` is about to be the current file.
    fn take_rotated(
        &mut self,
        path: &Path,
        mut reached: Option<Position>,
        next: Option<&Reader>,
    ) -> io::Result<()> {
        let is_before_next = |file: &Reader| {
            let (file, next) = (file.position.file, next.map(|next| next.position.file));
            next.is_none_or(|next| file.born <= next.born && file != next)
        };
        let mut files = VecDeque::from(rotated::since(path, &self.newest));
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
            if let Some(position) = reached
                && file.starts_as(&position)?
            {
                file.continue_from(position);
                reached = None;
            }
            self.rotated.push(file);
        }
        Ok(())
    }

    /// Reads one more block from the oldest file that has one. Returns false if none has.
    pub fn read(
        &mut self,
        path: &Path,
        search: &mut Search,
        buffer: &mut [u8],
    ) -> io::Result<bool> {
        let mut index = 0;
        while let Some(old) = self.rotated.get_mut(index) {
            let is_deleted = old.file.metadata()?.nlink() == 0;
            match old.advance(old.peek(buffer)?, |lines| search.feed(lines)) {
                Progress::Advanced => return Ok(true),
                Progress::AtEnd if !is_deleted && self.rotated.len() - index <= ROTATED_FILES => {
                    index += 1
                }
                Progress::AtEnd | Progress::Truncated => drop(self.rotated.remove(index)),
            }
        }
        self.read_current(path, search, buffer)
    }

    fn read_current(
        &mut self,
        path: &Path,
        search: &mut Search,
        buffer: &mut [u8],
    ) -> io::Result<bool> {
        let Some(current) = &self.current else {
            return Ok(false);
        };
        let block = current.peek(buffer)?;
        // With nothing read yet, only a copy can show that the file was truncated. Copies are looked
        // for after the peek, so that none of a text older than the block's is missed.
        if current.position.offset == 0 {
            let rotated_before = self.rotated.len();
            self.take_rotated(path, None, None)?;
            if self.rotated.len() > rotated_before {
                return Ok(true);
            }
        }
        let Some(current) = &mut self.current else {
            return Ok(false);
        };
        match current.advance(block, |lines| search.feed(lines)) {
            Progress::Advanced => Ok(true),
            Progress::AtEnd => Ok(false),
            Progress::Truncated => {
                let reached = current.position;
                current.rewind();
                self.take_rotated(path, Some(reached), None).map(|()| true)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::api::updates::Report;
    use crate::sources::log::reader::BUFFER_BYTES;

    #[test]
    fn a_rotation_just_before_the_first_read_loses_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let log = folder.path().join("app.log");
        let buffer = &mut vec![0; BUFFER_BYTES];
        fs::write(&log, "").unwrap();
        let mut files = OpenFiles::at_end(&log, Timestamp::now(), buffer).unwrap();

        fs::write(&log, "one\n").unwrap();
        files.follow(&log).unwrap();
        fs::copy(&log, folder.path().join("app.log.1")).unwrap();
        fs::write(&log, "two\n").unwrap();

        let mut search = Search::new(".", false).unwrap();
        while files.read(&log, &mut search, buffer).unwrap() {}
        let events = search.report(Report::waiting("following")).events;
        let lines = Vec::from_iter(events.into_iter().map(|(_, line)| line));
        assert_eq!(lines, ["one", "two"]);
    }
}
