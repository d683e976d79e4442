//! Following a unit's journal. The checkpoint is the cursor of the last entry that was searched, so the
//! wait goes on from there after a restart or a reboot.

use std::io;

use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;

use super::search::Search;
use crate::api::updates::Report;
use crate::model::environment::Environment;
use crate::sources::lines::{Blocks, CarriageReturn};
use crate::sources::systemd::bus::UnitProxy;
use crate::sources::systemd::journalctl::{Entry, journalctl, last_entries, unit_option};
use crate::sources::systemd::unit_name::UnitName;
use crate::sources::tasks::Task;
use crate::sys::Context;

/// Entries that do not match move the stored checkpoint only this often, since each move is a write.
const ENTRIES_PER_CHECKPOINT: usize = 10_000;
const READ_BYTES: usize = 16 * 1024;

#[derive(Serialize, Deserialize)]
struct Checkpoint {
    cursor: String,
}

/// A report that the entries up to `cursor` have been searched.
fn following(cursor: &str) -> Report {
    Report::waiting("following").with_checkpoint(Checkpoint {
        cursor: cursor.into(),
    })
}

pub async fn follow(task: &Task, unit: &UnitName, mut search: Search) -> io::Result<Report> {
    let mut cursor = match Checkpoint::deserialize(&task.order.checkpoint) {
        Ok(checkpoint) => checkpoint.cursor,
        Err(_) => {
            let end = end_of_journal(unit, &task.variables).await?;
            // The first report has no lines, since the arming call would take them for its answer.
            task.report(following(&end)).await;
            end
        }
    };
    // `--follow` reads only the current boot, so what came before is read first.
    read(task, unit, &mut search, &mut cursor, &[]).await?;
    task.report(following(&cursor)).await;
    read(task, unit, &mut search, &mut cursor, &["--follow"]).await?;
    Err(io::Error::other("journalctl has ended"))
}

/// Searches the entries after `cursor` until `journalctl` ends, and moves the cursor past them.
async fn read(
    task: &Task,
    unit: &UnitName,
    search: &mut Search,
    cursor: &mut String,
    options: &[&str],
) -> io::Result<()> {
    // `--after-cursor` would skip the unit's first entry if the cursor's own is another unit's.
    let mut reader = journalctl(&task.variables)
        .args(options)
        .args([
            "--lines=all",
            &unit_option(unit),
            &format!("--cursor={cursor}"),
        ])
        .spawn()
        .context("cannot run journalctl")?;
    let mut output = reader.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;

    let (mut blocks, mut bytes, mut unreported) =
        (Blocks::new(CarriageReturn::Text), vec![0; READ_BYTES], 0);
    while let length @ 1.. = output.read(&mut bytes).await? {
        let mut entries = Vec::new();
        blocks.feed(&bytes[..length], |lines| {
            entries.extend(Entry::all_in(lines))
        });
        for entry in entries {
            if std::mem::replace(cursor, entry.cursor.clone()) != entry.cursor {
                search.feed(entry.message());
                unreported += 1;
            }
            if search.has_found() || unreported == ENTRIES_PER_CHECKPOINT {
                unreported = 0;
                task.report(search.report(following(cursor))).await;
            }
        }
    }
    match reader.wait().await? {
        status if status.success() => Ok(()),
        status => Err(io::Error::other(format!(
            "journalctl cannot read the journal ({status})"
        ))),
    }
}

/// The cursor of the journal's last entry. Fails if the wait could never see an entry of the unit's.
async fn end_of_journal(unit: &UnitName, variables: &Environment) -> io::Result<String> {
    if !UnitProxy::open(unit).await?.exists() {
        return Err(io::Error::other(unit.not_found()));
    }
    // Anyone may read what their own processes log, in a unit of the system's too.
    let is_readable = unit.is_users
        || !last_entries(Some("--system"), 1, variables)
            .await?
            .is_empty()
        || !last_entries(Some(&unit_option(unit)), 1, variables)
            .await?
            .is_empty();
    let last = last_entries(None, 1, variables)
        .await?
        .pop()
        .filter(|_| is_readable);
    last.map(|entry| entry.cursor).ok_or_else(|| {
        io::Error::other(format!(
            "you may not read the journal of the {unit}. Ask the admin to add you to the group systemd-journal"
        ))
    })
}
