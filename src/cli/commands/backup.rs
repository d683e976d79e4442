//! `stib backup`: copying the running daemon's state into one file.

use std::io;
use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;

use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::layout::path;
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;
use crate::model::refusal::Refusal;
use crate::model::text::count;
use crate::store::files::backup::back_up;
use crate::sys::{Context, paths};

#[derive(Debug, Args)]
#[command(after_help = "\
The daemon goes on meanwhile. The file is a SQLite database with all cards, waits, undelivered
events and logs. The system service's is everyone's, so only root can make it.

To restore it, stop the daemon, and put the file in its state folder as stib.db.

Example:
  sudo stib backup /var/backups/stib.db --force")]
pub struct BackupArguments {
    /// Where to write it; only you can read it
    file: PathBuf,
    /// Replace the file if it exists, once the new backup is complete
    #[arg(long)]
    force: bool,
}

pub fn backup(BackupArguments { file, force }: BackupArguments) -> Outcome {
    if file == Path::new("-") {
        return Err(Failure::usage("a backup cannot go to stdout. Name a file"));
    }
    let status = Daemon::find()?.status()?;
    if status.card.is_some() {
        return Err(Refusal::PersonOnly("make a backup").into());
    }
    let (state, file) = (status.state_dir, std::path::absolute(file)?);
    if let Err(error) = state.join(paths::DATABASE_FILE).metadata() {
        return Err(match error.kind() {
            io::ErrorKind::PermissionDenied => Refusal::Forbidden(
                "this daemon's state is not yours alone. Have root run: stib backup FILE".into(),
            )
            .into(),
            _ => Failure::new("IO_ERROR", format!("{}: {error}", state.display())),
        });
    }
    let cannot_write = format!("cannot write {}", file.display());
    let folder = file.parent().unwrap_or(Path::new("/"));
    let folder = folder.canonicalize().context(&cannot_write)?;
    if file.is_dir() || folder.starts_with(state.canonicalize()?) {
        return Err(Failure::usage(format!(
            "name a file, and one outside the daemon's own folder {}",
            state.display()
        )));
    }
    let existing = file.symlink_metadata().ok();
    // The new file is renamed over the old, which would replace a link or a device itself.
    if existing.as_ref().is_some_and(|found| !found.is_file()) {
        return Err(Failure::usage(format!(
            "{} is a link, a pipe or a device, which a backup never replaces. Name a regular file",
            file.display()
        )));
    }
    if !force && existing.is_some() {
        return Err(Refusal::AlreadyExists(format!(
            "{} exists. Name another file, or add --force to replace it",
            file.display()
        ))
        .into());
    }

    let temporary = tempfile::Builder::new()
        .prefix(".stib-backup-")
        .tempfile_in(&folder)
        .context(&cannot_write)?;
    let cards = back_up(&state, temporary.path()).context("the backup failed")?;
    let written = temporary.persist(&file).context(&cannot_write)?;
    written.sync_all().context(&cannot_write)?;
    std::fs::File::open(folder)?.sync_all()?;
    let bytes = written.metadata()?.len();
    Ok(Printed::new(
        json!({"file": file.to_string_lossy(), "cards": cards, "bytes": bytes}),
        format!("backed up {} to {}", count(cards, "card"), path(&file)),
    ))
}
