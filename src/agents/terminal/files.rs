//! A session's two files in the person's state folder. Hooks and the relay change the record under
//! a lock. The agent watches the wake file, and runs its hook when that file changes.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::record::Record;
use crate::model::digest::digest;
use crate::model::ids::ProcessId;
use crate::sys::paths::{self, Lookup};
use crate::sys::{self, Context, process};

const RECORD_EXTENSION: &str = "json";

pub struct SessionFiles(PathBuf);

fn folder(lookup: Lookup) -> PathBuf {
    paths::state_folder_of(lookup).join("sessions")
}

impl SessionFiles {
    pub fn of(conversation: &str, lookup: Lookup) -> Self {
        let file = folder(lookup).join(digest(&[conversation]));
        Self(file.with_extension(RECORD_EXTENSION))
    }

    /// The files of each of this person's sessions.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::all_of(&sys::variable)
    }

    pub fn all_of(lookup: Lookup) -> impl Iterator<Item = Self> + use<> {
        let entries = fs::read_dir(folder(lookup)).into_iter().flatten();
        let files = entries.flatten().map(|entry| entry.path());
        files
            .filter(|file| file.extension().is_some_and(|end| end == RECORD_EXTENSION))
            .map(Self)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn wake_file(&self) -> PathBuf {
        self.0.with_extension("bell")
    }

    pub fn touch_wake_file(&self) -> io::Result<()> {
        fs::write(self.wake_file(), sys::secret()?)
    }

    pub fn read(&self) -> Option<Record> {
        let file = File::open(&self.0).ok()?;
        file.lock_shared().ok()?;
        serde_json::from_str(&io::read_to_string(file).ok()?).ok()
    }

    /// Records that `process` has switched to this conversation, and removes the sessions that are
    /// over. `describe` fills in the record.
    pub fn enter(&self, process: ProcessId, describe: impl FnOnce(&mut Record)) -> io::Result<()> {
        for other in Self::all().filter(|other| other.0 != self.0) {
            other.change(|record| {
                record.remove_process(process);
                retain_live_processes(record);
            })?;
        }
        let folder = self.0.parent().unwrap_or(&self.0);
        sys::create_private_folder(folder).context(folder.display())?;
        let boot = process::boot_id()?;
        self.edit(true, |record| {
            if !retain_live_processes(record) {
                let is_relayed = record.is_relayed;
                *record = Record {
                    boot,
                    is_relayed,
                    ..Record::default()
                };
            }
            describe(record);
            File::options()
                .create(true)
                .append(true)
                .open(self.wake_file())
        })?
        .transpose()
        .map(drop)
    }

    /// Changes the record. `None` if the session is over. The files are removed with the session's
    /// last process.
    pub fn change<T>(&self, change: impl FnOnce(&mut Record) -> T) -> io::Result<Option<T>> {
        self.edit(false, change)
    }

    fn edit<T>(
        &self,
        create: bool,
        change: impl FnOnce(&mut Record) -> T,
    ) -> io::Result<Option<T>> {
        let file = match self.lock(create) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            locked => locked.context(self.0.display())?,
        };
        // A record is cut short only by a crash, and then its session is over.
        let stored = io::read_to_string(&file).unwrap_or_default();
        let mut record: Record = serde_json::from_str(&stored).unwrap_or_default();
        let result = change(&mut record);
        let changed = serde_json::to_string(&record)?;
        if record.processes.is_empty() {
            let _ = fs::remove_file(self.wake_file());
            fs::remove_file(&self.0)?;
        } else if changed != stored {
            // Padded, so that a writer that is killed before `set_len` still leaves a whole record.
            let mut padded = changed.clone().into_bytes();
            padded.resize(changed.len().max(stored.len()), b' ');
            file.write_all_at(&padded, 0)?;
            file.set_len(changed.len() as u64)?;
        }
        Ok(Some(result))
    }

    fn lock(&self, create: bool) -> io::Result<File> {
        loop {
            let mut options = File::options();
            let file = (options.read(true).write(true).create(create)).open(&self.0)?;
            file.lock()?;
            // The previous holder of the lock may have removed the file.
            if file.metadata()?.nlink() > 0 {
                return Ok(file);
            }
        }
    }
}

/// Drops the processes that have ended from the record, and says whether any is left.
pub fn retain_live_processes(record: &mut Record) -> bool {
    let is_this_boot = process::boot_id().is_ok_and(|boot| boot == record.boot);
    record.processes.retain(|entry| {
        let found = process::stat(entry.process.pid);
        is_this_boot && found.is_some_and(|stat| stat.id == entry.process && !stat.is_zombie)
    });
    !record.processes.is_empty()
}

/// Whether the conversation's record lists a process that still runs.
pub fn has_live_process(conversation: &str, lookup: Lookup) -> bool {
    let record = SessionFiles::of(conversation, lookup).read();
    record.is_some_and(|mut record| retain_live_processes(&mut record))
}
