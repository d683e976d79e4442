//! Cleaning up worktrees whose creation was cut short by SIGKILL, a crash or a lost daemon. Each
//! has a marker file, by which the next `--worktree` finds it.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::located::{LocatedWorktree, works_in};
use super::losses::Kind;

use crate::cli::render::layout::path;
use crate::cli::render::output::note;
use crate::client::daemon::Daemon;
use crate::model::card::Worktree;
use crate::sys::{Context, paths};

#[derive(Serialize, Deserialize)]
struct Unfinished {
    worktree: Worktree,
    repository: PathBuf,
    /// The daemon's socket. Only that daemon can say whether a card has the worktree.
    socket: PathBuf,
}

pub(super) struct Marker {
    path: PathBuf,
    /// Locked for as long as the process that makes the worktree lives.
    _file: File,
}

fn folder() -> PathBuf {
    paths::data_folder().join("unfinished-worktrees")
}

fn marker_of(worktree: &Path) -> PathBuf {
    folder().join(worktree.file_name().unwrap_or_default())
}

impl Marker {
    pub fn create(worktree: &Worktree, repository: &Path, socket: &Path) -> io::Result<Self> {
        let unfinished = Unfinished {
            worktree: worktree.clone(),
            repository: repository.into(),
            socket: socket.into(),
        };
        let path = marker_of(&worktree.path);
        let write = || -> io::Result<File> {
            fs::create_dir_all(folder())?;
            let mut file = File::create_new(&path)?;
            file.lock()?;
            io::Write::write_all(&mut file, &serde_json::to_vec(&unfinished)?)?;
            Ok(file)
        };
        let _file = write().context(format_args!("cannot write {}", path.display()))?;
        Ok(Self { path, _file })
    }

    pub fn remove(&self) {
        // A marker that stays is harmless: the next `--worktree` checks it again.
        let _ = fs::remove_file(&self.path);
    }

    /// The marker at `path`, if the process that left it has ended.
    fn abandoned(path: PathBuf) -> Option<(Self, Unfinished)> {
        let file = File::open(&path).ok()?;
        file.try_lock().ok()?;
        let unfinished = serde_json::from_slice(&fs::read(&path).ok()?).ok()?;
        Some((Self { path, _file: file }, unfinished))
    }
}

/// Removes the marker of a worktree that a card did get, so that the worktree is not cleared once
/// the card is deleted.
pub fn forget(worktree: &Worktree) {
    let _ = fs::remove_file(marker_of(&worktree.path));
}

/// Removes the marked worktrees that no card has, unless someone has worked in them since.
pub(super) fn clear(daemon: &mut Daemon) {
    let files = fs::read_dir(folder()).into_iter().flatten().flatten();
    let abandoned: Vec<_> = files
        .filter_map(|file| Marker::abandoned(file.path()))
        .filter(|(_, unfinished)| unfinished.socket == daemon.socket())
        .collect();
    if abandoned.is_empty() {
        return;
    }
    let Ok(cards) = daemon.cards(None, true) else {
        return;
    };
    for (marker, unfinished) in abandoned {
        let worktree = unfinished.worktree;
        if !cards.iter().any(|card| works_in(card, &worktree.path))
            && let Err(error) = remove(&LocatedWorktree::find(&worktree, &unfinished.repository))
        {
            note(&format!(
                "an interrupted start left the worktree {} on the branch {}, which no card has: {error}. \
                 Remove it with `git worktree remove`",
                path(&worktree.path),
                worktree.branch
            ));
        }
        marker.remove();
    }
}

fn remove(located: &LocatedWorktree) -> io::Result<()> {
    // Git locks a worktree while it writes the files.
    let mut losses = located.losses().into_iter();
    match losses.find(|loss| !matches!(loss.kind, Kind::Deleted | Kind::Locked)) {
        Some(loss) => Err(io::Error::other(format!("it holds {loss}"))),
        None => located.remove().map(drop),
    }
}
