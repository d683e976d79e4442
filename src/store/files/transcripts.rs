//! A card's conversation, as a file of JSON lines that is appended to and never synced.
//!
//! The start of a long file is punched out, not cut off, so an offset stays a valid cursor.

use std::fs::{DirEntry, File, OpenOptions};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use rustix::fs::{FallocateFlags, fallocate};

use crate::model::agent::Entry;
use crate::model::ids::CardId;
use crate::model::limits::TRANSCRIPT_BYTES;
use crate::store::Store;
use crate::store::format::HasRecord;
use crate::store::repair::set_aside;
use crate::sys::remove_if_exists;

pub const FOLDER: &str = "transcripts";
const PAGE_BYTES: u64 = 256 * 1024;

pub fn path_of(state: &Path, card: CardId) -> PathBuf {
    state.join(FOLDER).join(format!("{card}.jsonl"))
}

/// The transcripts in a state folder, each with its card.
fn all(state: &Path) -> impl Iterator<Item = (CardId, DirEntry)> + use<> {
    let files = state.join(FOLDER).read_dir().into_iter().flatten();
    files.flatten().filter_map(|file| {
        let id = file.file_name().to_str()?.strip_suffix(".jsonl")?.parse();
        Some((CardId(id.ok()?), file))
    })
}

/// The newest card that has a transcript.
pub fn last_card(state: &Path) -> Option<CardId> {
    all(state).map(|(card, _)| card).max()
}

impl Store {
    fn transcript_path(&self, card: CardId) -> Option<PathBuf> {
        Some(path_of(self.folder()?, card))
    }

    pub fn transcribe(&self, card: CardId, entries: &[Entry]) -> io::Result<()> {
        let Some(path) = self.transcript_path(card) else {
            return Ok(());
        };
        let mut lines = Vec::new();
        for entry in entries {
            // The newline comes first, so that a line torn by a crash does not spoil the next.
            lines.push(b'\n');
            serde_json::to_writer(&mut lines, &entry.to_record())?;
        }
        let mut file = OpenOptions::new().create(true).append(true).open(path)?;
        file.write_all(&lines)?;
        if let Some(excess @ 1..) = file.metadata()?.len().checked_sub(TRANSCRIPT_BYTES) {
            fallocate(
                &file,
                FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE,
                0,
                excess,
            )?;
        }
        Ok(())
    }

    pub fn delete_transcript(&self, card: CardId) -> io::Result<()> {
        (self.transcript_path(card)).map_or(Ok(()), |file| remove_if_exists(&file))
    }

    /// Sets aside a transcript that a lost card left under the id of a new card.
    pub(crate) fn set_transcript_aside(&self, card: CardId) -> io::Result<()> {
        match (self.folder(), self.transcript_path(card)) {
            (Some(state), Some(file)) if file.exists() => {
                std::fs::rename(&file, set_aside::unused_path(state, &file)?)
            }
            _ => Ok(()),
        }
    }

    /// The cards whose transcripts have not grown since `time`.
    pub fn transcripts_older_than(&self, time: jiff::Timestamp) -> Vec<CardId> {
        let if_older = |(card, file): (CardId, DirEntry)| {
            let modified = file.metadata().ok()?.modified().ok()?;
            (jiff::Timestamp::try_from(modified).ok()? < time).then_some(card)
        };
        (self.folder().into_iter().flat_map(all).filter_map(if_older)).collect()
    }

    /// A page of entries from `cursor` on, and the cursor after them. The page is empty only at the
    /// end of the transcript.
    pub fn read_transcript(&self, card: CardId, cursor: u64) -> io::Result<(Vec<Entry>, u64)> {
        let mut file = match self.transcript_path(card).map(File::open) {
            Some(Ok(file)) => file,
            Some(Err(error)) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => return Ok((Vec::new(), 0)),
        };
        let length = file.metadata()?.len();
        let start = cursor.clamp(length.saturating_sub(TRANSCRIPT_BYTES), length);
        file.seek(SeekFrom::Start(start))?;
        let (mut entries, mut end) = (Vec::new(), start);
        for line in BufReader::new(file).split(b'\n') {
            let line = line?;
            end = length.min(end + line.len() as u64 + 1);
            entries.extend(serde_json::from_slice(&line).ok().map(Entry::from_record));
            if end - start >= PAGE_BYTES && !entries.is_empty() {
                break;
            }
        }
        Ok((entries, end))
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use super::*;
    use crate::model::agent::EntryKind;

    #[test]
    fn a_long_transcript_keeps_its_end_in_order() {
        let folder = tempfile::tempdir().unwrap();
        let (store, card) = (Store::open(folder.path()).unwrap(), CardId(1));
        for index in 0..200 {
            let text = format!("{index:<5}{}", " ".repeat(100_000));
            let entry = Entry::new(jiff::Timestamp::UNIX_EPOCH, EntryKind::Reply, text);
            store.transcribe(card, &[entry]).unwrap();
        }
        let (mut seen, mut cursor) = (Vec::new(), 0);
        while let (page, next) = store.read_transcript(card, cursor).unwrap()
            && !page.is_empty()
        {
            seen.extend(
                page.iter()
                    .map(|entry| entry.text.trim().parse::<u32>().unwrap()),
            );
            cursor = next;
        }
        assert_eq!(seen, (117..200).collect::<Vec<_>>());
        let on_disk = store
            .transcript_path(card)
            .unwrap()
            .metadata()
            .unwrap()
            .blocks()
            * 512;
        assert!(on_disk < TRANSCRIPT_BYTES + PAGE_BYTES, "{on_disk}");
    }
}
