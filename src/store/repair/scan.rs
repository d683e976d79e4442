//! A scan of every record, made at start-up and after another program has written to the database.
//! Without it, an unreadable wait would be found only when it should have fired.

use std::thread::{self, JoinHandle};

use rusqlite::Connection;

use super::records::{RowId, Table};
use crate::store::files::sqlite_files::{SqlitePaths, open_to_read};
use crate::store::{Result, Store};

/// The daemon waits for the scan of a database up to this size. A larger database is scanned in the
/// background.
const BLOCKING_SCAN_BYTES: u64 = 4 * 1024 * 1024;

pub type Scan = JoinHandle<Result<Vec<RowId>>>;

impl Store {
    pub(crate) fn start_scan(&mut self) {
        self.finish_scan();
        let Some(main) = self.folder().map(|folder| SqlitePaths::of(folder).main) else {
            return;
        };
        let is_small = main
            .metadata()
            .is_ok_and(|file| file.len() <= BLOCKING_SCAN_BYTES);
        let scan = move || find_unreadable(&open_to_read(&main, true)?);
        self.scan = thread::Builder::new().name("scan".into()).spawn(scan).ok();
        if is_small {
            self.finish_scan();
        }
    }

    pub(crate) fn finish_scan_if_done(&mut self) {
        if self.scan.as_ref().is_some_and(JoinHandle::is_finished) {
            self.finish_scan();
        }
    }

    /// Waits for the scan, and sets aside the rows that it found. A row that the scan missed is
    /// found when a query reads it.
    pub(crate) fn finish_scan(&mut self) {
        match self.scan.take().and_then(|scan| scan.join().ok()) {
            Some(Ok(unreadable)) => self.set_aside_if_unreadable(&unreadable),
            Some(Err(error)) => tracing::warn!("cannot check the stored records: {error}"),
            None => {}
        }
    }
}

fn find_unreadable(database: &Connection) -> Result<Vec<RowId>> {
    let mut unreadable = Vec::new();
    for table in Table::ALL {
        let mut statement = database.prepare(&table.query())?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            if table.check(row).is_err() {
                unreadable.push((table, row.get(1)?));
            }
        }
    }
    Ok(unreadable)
}
