//! A job's log: the start and the end of its output, with a marker between them.
//!
//! Output is written in parts of `kept_bytes` each. Part 0 is the log itself, and part 7 is `LOG.7`. Of
//! the later parts only the last two are kept, and when the job ends they are joined to the log. The
//! job's worker holds a lock on the log until then.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::OFlags;

use crate::api::workers::WatchOrder;
use crate::model::environment::SAVED_FILE;
use crate::model::wait::source::JobLog;
use crate::sys::{self, Context, if_exists, paths};

const MARKER_START: &str = "\n[... ";
const MARKER_END: &str = " bytes left out ...]\n";

/// Where a new job's log goes: in the state folder that has its card's saved variables. The job's own
/// variables do not count, since an agent chooses them.
pub fn location(order: &WatchOrder, kept_bytes: u32) -> JobLog {
    let saved = order
        .environment
        .get(SAVED_FILE)
        .and_then(|file| Path::new(file).ancestors().nth(2));
    let folder = saved
        .map_or_else(paths::state_folder, Path::to_owned)
        .join(JobLog::FOLDER);
    let log = folder.join(JobLog::file_name(order.id, order.armed_at));
    JobLog {
        log: log.to_string_lossy().into(),
        kept_bytes,
    }
}

fn part_path(log: &JobLog, part: u64) -> PathBuf {
    match part {
        0 => log.log.clone().into(),
        part => format!("{}.{part}", log.log).into(),
    }
}

/// The numbers of the parts after the first, in order.
fn later_parts(log: &JobLog) -> Vec<u64> {
    let path = Path::new(&log.log);
    let prefix = format!("{}.", path.file_name().unwrap_or_default().display());
    let entries = path
        .parent()
        .into_iter()
        .flat_map(fs::read_dir)
        .flatten()
        .flatten();
    let mut parts: Vec<u64> = entries
        .filter_map(|entry| {
            entry
                .file_name()
                .to_str()?
                .strip_prefix(&prefix)?
                .parse()
                .ok()
        })
        .collect();
    parts.sort_unstable();
    parts
}

/// Opens one of a job's files. This runs outside an agent's sandbox, so it accepts no link or device
/// in the file's place.
pub(super) fn open(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits().cast_signed();
    let file = options
        .mode(0o600)
        .custom_flags(flags)
        .open(path)
        .context(path.display())?;
    match file.metadata()?.is_file() {
        true => Ok(file),
        false => Err(io::Error::other(format!("{} is no file", path.display()))),
    }
}

fn open_to_read(log: &JobLog, part: u64) -> io::Result<File> {
    open(&part_path(log, part), OpenOptions::new().read(true))
}

fn marker(left_out: u64) -> String {
    format!("{MARKER_START}{left_out}{MARKER_END}")
}

pub struct LogWriter {
    log: JobLog,
    /// Part 0, which holds the lock.
    first: File,
    later: Option<(u64, File)>,
    written: u64,
}

impl LogWriter {
    /// Fails if the log exists, so that no job can run twice.
    pub fn create(log: &JobLog) -> io::Result<Self> {
        let folder = Path::new(&log.log).parent().unwrap_or(Path::new("/"));
        sys::create_private_folder(folder).context(folder.display())?;
        let first = open(
            &part_path(log, 0),
            OpenOptions::new().write(true).create_new(true),
        )?;
        // Without the lock, as on some network file systems, `job logs -f` merely ends early.
        let _ = first.lock();
        Ok(Self {
            log: log.clone(),
            first,
            later: None,
            written: 0,
        })
    }

    /// Writes some of `bytes`, and returns how many.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let kept = u64::from(self.log.kept_bytes);
        let (part, room) = (self.written / kept, kept - self.written % kept);
        let mut file = match &mut self.later {
            _ if part == 0 => &self.first,
            Some((current, file)) if *current == part => file,
            later => {
                if part > 2 {
                    sys::remove_if_exists(&part_path(&self.log, part - 2))?;
                }
                let file = open(
                    &part_path(&self.log, part),
                    OpenOptions::new().write(true).create_new(true),
                )?;
                &later.insert((part, file)).1
            }
        };
        let length = file.write(&bytes[..bytes.len().min(room as usize)])?;
        self.written += length as u64;
        Ok(length)
    }

    /// Tells those who follow the log that no more will come.
    pub fn unlock(&self) {
        // The lock also goes when this process ends.
        let _ = self.first.unlock();
    }
}

/// Gives the log of a job that is over its final form. It is kept for its full time from now, also if
/// the job was long silent.
pub fn finish(log: &JobLog) {
    // If the parts cannot be joined, they are read as they are.
    let _ = join(log);
    let _ = open_to_read(log, 0).and_then(|file| file.set_modified(SystemTime::now()));
}

/// Joins the later parts to the log. This can be done again if it was interrupted.
fn join(log: &JobLog) -> io::Result<()> {
    let (parts, kept) = (later_parts(log), u64::from(log.kept_bytes));
    let Some(&last) = parts.last() else {
        return Ok(());
    };
    let total = last * kept + open_to_read(log, last)?.metadata()?.len();
    let start = (total - kept).max(kept).max(parts[0] * kept);
    let mut joined = open(&part_path(log, 0), OpenOptions::new().write(true))?;
    joined.set_len(kept)?;
    joined.seek(SeekFrom::End(0))?;
    if start > kept {
        joined.write_all(marker(start - kept).as_bytes())?;
    }
    for part in start / kept..=last {
        let mut file = open_to_read(log, part)?;
        file.seek(SeekFrom::Start(start.saturating_sub(part * kept)))?;
        io::copy(&mut file, &mut joined)?;
    }
    parts
        .iter()
        .try_for_each(|part| fs::remove_file(part_path(log, *part)))
}

/// Deletes the files beside `log` that are older than `age`, except those of jobs that still run.
pub fn prune_beside(log: &JobLog, age: Duration) {
    let folder = Path::new(&log.log).parent();
    for entry in folder
        .into_iter()
        .flat_map(fs::read_dir)
        .flatten()
        .flatten()
    {
        let modified = entry.metadata().and_then(|file| file.modified());
        let is_old = modified.is_ok_and(|time| time.elapsed().is_ok_and(|elapsed| elapsed > age));
        if is_old
            && let Some((stem, _)) = entry.path().to_string_lossy().rsplit_once(".log")
            && !is_being_written(&JobLog {
                log: format!("{stem}.log"),
                ..log.clone()
            })
        {
            // The next job tries again.
            let _ = fs::remove_file(entry.path());
        }
    }
}

pub fn is_being_written(log: &JobLog) -> bool {
    let locked = open_to_read(log, 0).map(|file| file.try_lock_shared());
    matches!(locked, Ok(Err(fs::TryLockError::WouldBlock)))
}

/// Reads a job's output, while the job runs or after it. What the log has left out reads as its marker.
pub struct LogReader<'a> {
    log: &'a JobLog,
    /// In the job's output, and not in any one file.
    offset: u64,
}

impl<'a> LogReader<'a> {
    pub fn new(log: &'a JobLog) -> Self {
        Self { log, offset: 0 }
    }

    /// A reader of about the last `bytes` of the output.
    pub fn near_end(log: &'a JobLog, bytes: u64) -> io::Result<Self> {
        let kept = u64::from(log.kept_bytes);
        let last = later_parts(log).pop();
        let last =
            last.map(|part| if_exists(open_to_read(log, part)).map(|file| Some((part, file?))));
        let total = match last.transpose()?.flatten() {
            Some((part, file)) => part * kept + file.metadata()?.len(),
            None => {
                let file = open_to_read(log, 0)?;
                let (left_out, marker_bytes) = gap(&file, kept)?;
                file.metadata()?.len() - marker_bytes + left_out
            }
        };
        Ok(Self {
            log,
            offset: total.saturating_sub(bytes),
        })
    }

    fn read_from(&mut self, file: &File, position: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let length = file.read_at(buffer, position)?;
        self.offset += length as u64;
        Ok(length)
    }

    fn skip_to(&mut self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let left_out = offset - std::mem::replace(&mut self.offset, offset);
        marker(left_out).as_bytes().read(buffer)
    }
}

impl Read for LogReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let kept = u64::from(self.log.kept_bytes.max(1));
        let (part, within) = (self.offset / kept, self.offset % kept);
        if part == 0 {
            let room = buffer.len().min((kept - within) as usize);
            return self.read_from(&open_to_read(self.log, 0)?, within, &mut buffer[..room]);
        }
        if let Some(file) = if_exists(open_to_read(self.log, part))? {
            return self.read_from(&file, within, buffer);
        }
        match later_parts(self.log)
            .into_iter()
            .find(|later| *later >= part)
        {
            // It was made just now.
            Some(next) if next == part => return self.read(buffer),
            Some(next) => return self.skip_to(next * kept, buffer),
            None => {}
        }
        let joined = open_to_read(self.log, 0)?;
        match gap(&joined, kept)? {
            (left_out, _) if self.offset < kept + left_out => self.skip_to(kept + left_out, buffer),
            (left_out, marker_bytes) => {
                self.read_from(&joined, self.offset - left_out + marker_bytes, buffer)
            }
        }
    }
}

/// How many bytes a joined log has left out, and how long its marker is.
fn gap(joined: &File, kept: u64) -> io::Result<(u64, u64)> {
    let mut bytes = [0; 64];
    let length = joined.read_at(&mut bytes, kept)?;
    let text = String::from_utf8_lossy(&bytes[..length]);
    let number = text
        .strip_prefix(MARKER_START)
        .and_then(|rest| rest.split_once(MARKER_END));
    // No job writes anywhere near 2^63 bytes, so sums with this cannot overflow.
    let left_out = number.and_then(|(number, _)| number.parse::<i64>().ok()?.try_into().ok());
    Ok(left_out.map_or((0, 0), |left_out| (left_out, marker(left_out).len() as u64)))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;

    use super::*;
    use crate::for_all::for_all;

    fn read_on(reader: &mut LogReader, text: &mut String) {
        reader.read_to_string(text).unwrap();
    }

    /// Writes `total` bytes in pieces of these `lengths`, and reads them in every way.
    fn write_and_read(total: usize, lengths: &[usize]) {
        let output: String = ('!'..='~').cycle().take(total).collect();
        let mut lengths = lengths.iter().cycle();
        let folder = tempfile::tempdir().unwrap();
        let log = JobLog {
            log: format!("{}/7.log", folder.path().display()),
            kept_bytes: 10,
        };
        let mut writer = LogWriter::create(&log).unwrap();
        let (mut follower, mut followed, mut left) =
            (LogReader::new(&log), String::new(), output.as_bytes());
        while !left.is_empty() {
            read_on(&mut follower, &mut followed);
            let length = left.len().min(*lengths.next().unwrap());
            left = &left[writer.write(&left[..length]).unwrap()..];
            assert!(fs::read_dir(folder.path()).unwrap().count() <= 3);
        }
        finish(&log);
        assert!(is_being_written(&log));
        drop(writer);
        read_on(&mut follower, &mut followed);
        assert_eq!(followed, output);

        let kept = match total {
            ..=20 => output.clone(),
            _ => format!(
                "{}{}{}",
                &output[..10],
                marker(total as u64 - 20),
                &output[total - 10..]
            ),
        };
        let (mut whole, mut end) = (String::new(), String::new());
        read_on(&mut LogReader::new(&log), &mut whole);
        read_on(&mut LogReader::near_end(&log, 4).unwrap(), &mut end);
        assert_eq!(
            (&whole, &fs::read_to_string(&log.log).unwrap()),
            (&kept, &kept)
        );
        assert_eq!(end, output[total.saturating_sub(4)..]);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn a_log_keeps_its_start_and_its_end_and_a_follower_misses_nothing() {
        for_all(8, vec(1..40_usize, 1..4), |lengths| {
            (0..=101).for_each(|total| write_and_read(total, &lengths));
        });
    }
}
