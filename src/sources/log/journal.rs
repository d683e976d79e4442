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

pub async fn follow(task: &Task, unit: &UnitName, mut search: Search) -> io::Result<Report> {
    let start = match Checkpoint::deserialize(&task.order.checkpoint) {
        Ok(checkpoint) => checkpoint.cursor,
        Err(_) => end_of_journal(unit, &task.variables).await?,
    };
    let following =
        |cursor: String| Report::waiting("following").with_checkpoint(Checkpoint { cursor });
    // `--after-cursor` would skip the unit's first entry if the cursor's own is another unit's.
    let mut follower = journalctl(&task.variables)
        .args([
            "--follow",
            "--boot=all",
            "--lines=all",
            &unit_option(unit),
            &format!("--cursor={start}"),
        ])
        .spawn()
        .context("cannot run journalctl")?;
    let mut output = follower.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
    task.report(following(start.clone())).await;

    let (mut blocks, mut bytes, mut unreported) =
        (Blocks::new(CarriageReturn::Text), vec![0; READ_BYTES], 0);
    while let length @ 1.. = output.read(&mut bytes).await? {
        let mut entries = Vec::new();
        blocks.feed(&bytes[..length], |lines| {
            entries.extend(Entry::all_in(lines))
        });
        for entry in entries.into_iter().filter(|entry| entry.cursor != start) {
            search.feed(entry.message());
            unreported += 1;
            if search.has_found() || unreported == ENTRIES_PER_CHECKPOINT {
                unreported = 0;
                task.report(search.report(following(entry.cursor))).await;
            }
        }
    }
    Err(io::Error::other(format!(
        "journalctl ended with {}",
        follower.wait().await?
    )))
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
