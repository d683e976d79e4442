//! Making and restoring backups. A backup is one file: a copy of the database, with the transcripts
//! in an extra table. To restore it, a person puts it in the database's place, and the next daemon
//! unpacks that table.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, SystemTime};

use rusqlite::{Connection, OpenFlags};
use rustix::fs::OFlags;

use super::transcripts::{FOLDER, path_of};
use crate::model::ids::CardId;
use crate::model::limits::TRANSCRIPT_BYTES;
use crate::store::Result;
use crate::sys::paths::DATABASE_FILE;

/// Copies the state in `folder`, which a daemon may be using, into the empty file `copy`. Returns
/// the number of cards in the copy.
pub fn back_up(folder: &Path, copy: &Path) -> Result<usize> {
    // Root may run this on another user's folder, so links in that folder are not followed.
    let source = Connection::open_with_flags(
        folder.canonicalize()?.join(DATABASE_FILE),
        OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NOFOLLOW,
    )?;
    source.execute("VACUUM INTO ?", [copy.to_string_lossy()])?;

    let mut copy = Connection::open(copy)?;
    let packing = copy.transaction()?;
    packing.execute_batch(
        "CREATE TABLE packed_transcripts (card INTEGER PRIMARY KEY, modified INTEGER, lines BLOB)",
    )?;
    let cards: Vec<i64> = (packing.prepare("SELECT id FROM cards")?)
        .query_map([], |row| row.get(0))?
        .collect::<rusqlite::Result<_>>()?;
    let has_transcripts = folder
        .join(FOLDER)
        .symlink_metadata()
        .is_ok_and(|found| found.is_dir());
    for card in cards.iter().filter(|_| has_transcripts) {
        let opened = File::options()
            .read(true)
            .custom_flags((OFlags::NOFOLLOW | OFlags::NONBLOCK).bits().cast_signed())
            .open(path_of(folder, CardId(*card)));
        let mut file = match opened {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => continue,
            file => file?,
        };
        let (metadata, mut lines) = (file.metadata()?, Vec::new());
        file.seek(SeekFrom::Start(
            metadata.len().saturating_sub(TRANSCRIPT_BYTES),
        ))?;
        file.take(TRANSCRIPT_BYTES).read_to_end(&mut lines)?;
        packing.execute(
            "INSERT INTO packed_transcripts VALUES (?, ?, ?)",
            (card, metadata.mtime().max(0), lines),
        )?;
    }
    packing.commit()?;
    Ok(cards.len())
}

pub fn is_packed(database: &Connection) -> Result<bool> {
    Ok(database.table_exists(None, "packed_transcripts")?)
}

/// Finishes a restore, if the database is a backup. It is safe to run again after a crash.
pub fn unpack(database: &Connection, folder: &Path) -> Result<()> {
    if !is_packed(database)? {
        return Ok(());
    }
    fs::remove_dir_all(folder.join(FOLDER))?;
    fs::create_dir(folder.join(FOLDER))?;
    let mut packed = database.prepare("SELECT card, modified, lines FROM packed_transcripts")?;
    let unpacked = packed.query_and_then([], |row| {
        let mut file = File::create(path_of(folder, CardId(row.get(0)?)))?;
        file.write_all(&row.get::<_, Vec<u8>>(2)?)?;
        // Old transcripts are pruned by their modification time.
        Ok(file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(row.get(1)?))?)
    });
    unpacked?.collect::<Result<()>>()?;
    rustix::fs::syncfs(File::open(folder)?).map_err(std::io::Error::from)?;
    tracing::info!("restored a backup");
    Ok(database.execute_batch("DROP TABLE packed_transcripts; VACUUM")?)
}
