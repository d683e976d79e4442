//! Reading whole lines from one log file, and noticing that it has been truncated.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt};
use std::path::Path;
use std::time::UNIX_EPOCH;

use memchr::{memchr, memrchr};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, SeekFrom, openat2, seek};
use serde::{Deserialize, Serialize};

use crate::model::digest::short_digest;
use crate::sources::lines::LONGEST_LINE;
use crate::sources::paths::if_there;

/// How much of a file's start, and of what precedes the offset, shows that it is still the same text.
const HEAD_BYTES: usize = 1024;
const TAIL_BYTES: usize = 256;
/// The size of the buffer that [`Reader::read`] needs.
pub const BUFFER_BYTES: usize = TAIL_BYTES + LONGEST_LINE;

/// Tells files apart, although a new file often gets the inode of one that was just deleted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileId {
    pub inode: u64,
    /// When the file was made, in microseconds. Zero on a file system that does not say.
    pub born: u64,
}

impl FileId {
    pub fn of(file: &Metadata) -> Self {
        let born = file
            .created()
            .ok()
            .and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        let born = born.and_then(|born| born.as_micros().try_into().ok());
        Self {
            inode: file.ino(),
            born: born.unwrap_or(0),
        }
    }
}

/// How far a file has been read. It is stored in checkpoints, so it has digests and no text.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Position {
    pub file: FileId,
    pub offset: u64,
    /// The offset is inside a line that was too long, whose start has been searched.
    is_inside_line: bool,
    head: u64,
    tail: u64,
}

pub struct Reader {
    pub file: File,
    pub position: Position,
}

pub enum Progress {
    /// Some was read, and there may be more.
    Advanced,
    /// There is no whole line left.
    AtEnd,
    /// The file no longer has the text that was read from it.
    Truncated,
}

fn at_most(length: u64, limit: usize) -> usize {
    usize::try_from(length).map_or(limit, |length| length.min(limit))
}

impl Reader {
    /// A reader at the start of the regular file at `path`. `None` if nothing is there. The path must
    /// have no links, so that none can be slipped in after it was checked.
    pub fn open(path: &Path) -> io::Result<Option<Self>> {
        // Opening a device may do something, and opening a FIFO lets its writer go on.
        let Some(()) = if_there(path.metadata().and_then(|found| check_regular(&found)))? else {
            return Ok(None);
        };
        let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOCTTY;
        let opened = openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS);
        let Some(file) = if_there(opened.map(File::from).map_err(Into::into))? else {
            return Ok(None);
        };
        let opened = file.metadata()?;
        check_regular(&opened)?;
        Ok(Some(Self {
            file,
            position: Position::start(FileId::of(&opened)),
        }))
    }

    /// Moves to the end of the last whole line.
    pub fn skip_to_end(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        let start = self.text_length()?.saturating_sub(LONGEST_LINE as u64);
        let length = self.file.read_at(buffer, start)?;
        let line_start = memrchr(b'\n', &buffer[..length]).map(|end| end + 1);
        let is_inside_line = line_start.is_none() && start > 0;
        let offset = start + line_start.unwrap_or(0) as u64;
        let tail = at_most(offset, TAIL_BYTES);
        self.position = Position {
            offset,
            is_inside_line,
            head: short_digest(&self.bytes_at(0, at_most(offset, HEAD_BYTES))?),
            tail: short_digest(&self.bytes_at(offset - tail as u64, tail)?),
            ..self.position
        };
        Ok(())
    }

    /// Whether this file starts with the text that `position` was reached in, as a copy does.
    pub fn starts_as(&self, position: &Position) -> io::Result<bool> {
        let head = self.bytes_at(0, at_most(position.offset, HEAD_BYTES))?;
        Ok(position.offset > 0 && short_digest(&head) == position.head)
    }

    /// Whether [`Self::starts_as`] cannot recognize this file, for lack of text.
    pub fn is_shorter_than_head_of(&self, position: &Position) -> io::Result<bool> {
        Ok(self.file.metadata()?.len() < position.offset.min(HEAD_BYTES as u64))
    }

    /// Whether this file has only the start of the text of `other`, as far as its two ends show.
    pub fn is_start_of(&self, other: &Self) -> io::Result<bool> {
        let length = self.file.metadata()?.len();
        let (head, tail) = (at_most(length, HEAD_BYTES), at_most(length, TAIL_BYTES));
        let ends = |file: &Self| {
            io::Result::Ok([
                file.bytes_at(0, head)?,
                file.bytes_at(length - tail as u64, tail)?,
            ])
        };
        Ok(ends(self)? == ends(other)?)
    }

    /// The file's length, without the NULs at the end of one that is made larger before it is written.
    fn text_length(&self) -> io::Result<u64> {
        let is_nul = |offset| self.bytes_at(offset, 1).map(|byte| byte == [0]);
        let (mut low, mut high) = (0, self.file.metadata()?.len());
        if high == 0 || !is_nul(high - 1)? {
            return Ok(high);
        }
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if is_nul(middle)? {
                (low, middle)
            } else {
                (middle + 1, high)
            };
        }
        Ok(low)
    }

    /// Goes on in this file from a position that was reached in the same text.
    pub fn continue_from(&mut self, position: Position) {
        self.position = Position {
            file: self.position.file,
            ..position
        };
    }

    pub fn rewind(&mut self) {
        self.position = Position::start(self.position.file);
    }

    /// Gives `search` the next whole lines, with no line break at their end. It returns the offset of
    /// the end of the last line that it has searched.
    pub fn read(
        &mut self,
        buffer: &mut [u8],
        search: impl FnOnce(&[u8]) -> usize,
    ) -> io::Result<Progress> {
        let Position {
            offset, head, tail, ..
        } = self.position;
        let known = at_most(offset, TAIL_BYTES);
        let start = offset - known as u64;
        let mut first_bytes = self.bytes_at(0, HEAD_BYTES)?;
        // One read gets the known text and the new, so no truncation can fall between the two.
        let mut length = self
            .file
            .read_at(&mut buffer[..known + LONGEST_LINE], start)?;
        if length > known && buffer[length - 1] == 0 {
            length = at_most(self.text_length()?.saturating_sub(start), length).max(known);
        }
        let bytes = &buffer[..length];
        if start == 0 {
            first_bytes = bytes[..length.min(HEAD_BYTES)].into();
        }
        let head_until = |offset| short_digest(&first_bytes[..at_most(offset, first_bytes.len())]);
        if length < known || short_digest(&bytes[..known]) != tail || head_until(offset) != head {
            return Ok(Progress::Truncated);
        }
        let (taken, is_inside_line) =
            take_lines(&bytes[known..], self.position.is_inside_line, search);
        if taken == 0 {
            return Ok(Progress::AtEnd);
        }
        let (end, offset) = (known + taken, offset + taken as u64);
        // The start may have been read before the new text was written.
        if first_bytes.len() < at_most(offset, HEAD_BYTES) {
            first_bytes = self.bytes_at(0, HEAD_BYTES)?;
        }
        self.position = Position {
            offset,
            is_inside_line,
            head: short_digest(&first_bytes[..at_most(offset, first_bytes.len())]),
            tail: short_digest(&bytes[end.saturating_sub(TAIL_BYTES)..end]),
            ..self.position
        };
        if taken == LONGEST_LINE && bytes[end - TAIL_BYTES..end] == [0; TAIL_BYTES] {
            self.skip_hole();
        }
        Ok(Progress::Advanced)
    }

    /// Moves past a hole, which reads as NULs and may be gigabytes long.
    fn skip_hole(&mut self) {
        if let Ok(data) = seek(&self.file, SeekFrom::Data(self.position.offset)) {
            self.position.offset = data;
        }
    }

    fn bytes_at(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        let length = self.file.read_at(&mut bytes, offset)?;
        bytes.truncate(length);
        Ok(bytes)
    }
}

impl Position {
    fn start(file: FileId) -> Self {
        let nothing = short_digest(&[]);
        Self {
            file,
            offset: 0,
            is_inside_line: false,
            head: nothing,
            tail: nothing,
        }
    }
}

/// Returns how many of `bytes` are dealt with, and whether that ends inside a line.
fn take_lines(
    bytes: &[u8],
    is_inside_line: bool,
    search: impl FnOnce(&[u8]) -> usize,
) -> (usize, bool) {
    // A writer that does not append keeps its offset at a truncation, which leaves NULs before its text.
    let nuls = bytes.iter().take_while(|byte| **byte == 0).count();
    if nuls > 0 {
        return (nuls, is_inside_line);
    }
    if is_inside_line {
        return memchr(b'\n', bytes).map_or((bytes.len(), true), |end| (end + 1, false));
    }
    match memrchr(b'\n', bytes) {
        Some(end) => (search(&bytes[..end]) + 1, false),
        None if bytes.len() == LONGEST_LINE => (search(bytes), true),
        None => (0, false),
    }
}

fn check_regular(file: &Metadata) -> io::Result<()> {
    let what = match file.file_type() {
        kind if kind.is_file() => return Ok(()),
        kind if kind.is_dir() => "a folder. Name a file in it, or use `stib when file --changed`",
        kind if kind.is_fifo() => "a FIFO, and no file. Read it with `stib job start --match`",
        _ => "a device or a socket, and no file. Read it with `stib job start --match`",
    };
    Err(io::Error::other(format!("it is {what}")))
}
