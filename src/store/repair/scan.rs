//! Reading every record once, at the start and after another program has written. Otherwise an
//! unreadable wait would be found only when it should have fired.

use std::thread::{self, JoinHandle};

use rusqlite::Connection;

use super::records::{RowId, Table};
use crate::store::files::inspection::open_to_read;
use crate::store::files::sqlite_files::SqlitePaths;
use crate::store::{Result, Store};

/// A database of up to this size is scanned at once, and a larger one while the daemon goes on.
const SMALL_BYTES: u64 = 4 * 1024 * 1024;

pub type Scan = JoinHandle<Result<Vec<RowId>>>;

impl Store {
    pub(crate) fn start_scan(&mut self) {
        self.finish_scan();
        let Some(main) = self.folder().map(|folder| SqlitePaths::of(folder).main) else {
            return;
        };
        let is_small = main.metadata().is_ok_and(|file| file.len() <= SMALL_BYTES);
        let scan = move || find_unreadable(&open_to_read(&main, true)?);
        self.scan = thread::Builder::new().name("scan".into()).spawn(scan).ok();
        if is_small {
            self.finish_scan();
        }
    }

    pub(crate) fn finish_scan_if_over(&mut self) {
        if self.scan.as_ref().is_some_and(JoinHandle::is_finished) {
            self.finish_scan();
        }
    }

    /// Waits for the scan, and sets aside what it found. A row that it missed is found when used.
    pub(crate) fn finish_scan(&mut self) {
        match self.scan.take().and_then(|scan| scan.join().ok()) {
            Some(Ok(unreadable)) => self.check_rows(&unreadable),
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
