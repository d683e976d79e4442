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
/// The size of the buffer that [`Reader::peek`] needs.
pub const BUFFER_BYTES: usize = HEAD_BYTES + LONGEST_LINE;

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
    /// Shows that a copy has the same text, if it is too short for `head`.
    #[serde(default)]
    first_line: u64,
    tail: u64,
}

pub struct Reader {
    pub file: File,
    pub position: Position,
}

/// Text of a file from `start` on, which begins with some that has been read before.
pub struct Block<'buffer> {
    start: u64,
    bytes: &'buffer [u8],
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
            tail: short_digest(&self.bytes_at(offset - tail as u64, tail)?),
            ..self.position
        };
        let head = self.bytes_at(0, at_most(offset, HEAD_BYTES))?;
        self.position.set_head(&head);
        Ok(())
    }

    /// Whether this file starts with the text that `position` was reached in, as a copy does. A copy
    /// ends before `position` if lines were written and read after it was made.
    pub fn starts_as(&self, position: &Position) -> io::Result<bool> {
        let length = at_most(position.offset, HEAD_BYTES);
        let head = self.bytes_at(0, length)?;
        Ok(match head.len() < length {
            true => first_line_digest(&head) == position.first_line,
            false => length > 0 && short_digest(&head) == position.head,
        })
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

    /// The next block, without moving on. `None` if the file no longer has the text that was read.
    pub fn peek<'buffer>(&self, buffer: &'buffer mut [u8]) -> io::Result<Option<Block<'buffer>>> {
        let Position {
            offset, head, tail, ..
        } = self.position;
        // One read gets the known text and the new, so no truncation can fall between the two. While
        // the head is incomplete, that read begins at the file's start, to get the rest of it too.
        let known = match offset < HEAD_BYTES as u64 {
            true => at_most(offset, HEAD_BYTES),
            false => TAIL_BYTES,
        };
        let start = offset - known as u64;
        let mut length = self
            .file
            .read_at(&mut buffer[..known + LONGEST_LINE], start)?;
        if length > known && buffer[length - 1] == 0 {
            length = at_most(self.text_length()?.saturating_sub(start), length).max(known);
        }
        let head_now = match start {
            0 => short_digest(&buffer[..known]),
            _ => short_digest(&self.bytes_at(0, HEAD_BYTES)?),
        };
        let is_same_text =
            length >= known && tail_digest(&buffer[..known]) == tail && head_now == head;
        let bytes = &buffer[..length];
        Ok(is_same_text.then_some(Block { start, bytes }))
    }

    /// Gives `search` the new whole lines of what [`Self::peek`] returned, with no line break at their
    /// end. `search` returns the offset of the end of the last line that it has searched.
    pub fn advance(
        &mut self,
        block: Option<Block>,
        search: impl FnOnce(&[u8]) -> usize,
    ) -> Progress {
        let Some(Block { start, bytes }) = block else {
            return Progress::Truncated;
        };
        let known = at_most(self.position.offset - start, bytes.len());
        let (taken, is_inside_line) =
            take_lines(&bytes[known..], self.position.is_inside_line, search);
        if taken == 0 {
            return Progress::AtEnd;
        }
        let read = &bytes[..known + taken];
        self.position = Position {
            offset: start + read.len() as u64,
            is_inside_line,
            tail: tail_digest(read),
            ..self.position
        };
        if start == 0 {
            self.position.set_head(&read[..read.len().min(HEAD_BYTES)]);
        }
        if taken == LONGEST_LINE && read.ends_with(&[0; TAIL_BYTES]) {
            self.skip_hole();
        }
        Progress::Advanced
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
            first_line: nothing,
            tail: nothing,
        }
    }

    fn set_head(&mut self, head: &[u8]) {
        self.head = short_digest(head);
        self.first_line = first_line_digest(head);
    }
}

fn first_line_digest(head: &[u8]) -> u64 {
    short_digest(&head[..memchr(b'\n', head).unwrap_or(head.len())])
}

fn tail_digest(text: &[u8]) -> u64 {
    short_digest(&text[text.len().saturating_sub(TAIL_BYTES)..])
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
