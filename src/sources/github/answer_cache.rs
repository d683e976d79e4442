//! What watches leave on disk: whole logs, and the answers that make arming again free.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::{NamedTempFile, TempDir};

use super::client::Answers;
use crate::sys::Context;

const FOLDER: &str = "actions";
const LOGS_PREFIX: &str = "logs-";
const ANSWERS_FILE: &str = "answers.json";
const ANSWERS_KEPT: usize = 32;

/// Where a new folder for one watch's logs is made.
pub enum LogHome {
    /// In the temporary folder, with a name that starts so.
    Temporary(&'static str),
    /// Under a person's state folder, which outlasts a reboot.
    Lasting { state: PathBuf, keep: Duration },
}

impl LogHome {
    pub fn new_folder(&self) -> io::Result<TempDir> {
        let (parent, prefix) = match self {
            Self::Temporary(prefix) => (std::env::temp_dir(), *prefix),
            Self::Lasting { state, keep } => {
                let parent = private_folder(state)?;
                remove_old_logs(&parent, *keep);
                (parent, LOGS_PREFIX)
            }
        };
        tempfile::Builder::new()
            .prefix(prefix)
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent)
    }
}

fn private_folder(state: &Path) -> io::Result<PathBuf> {
    let folder = state.join(FOLDER);
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder)
        .context(folder.display())?;
    Ok(folder)
}

fn remove_old_logs(parent: &Path, keep: Duration) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if entry.file_name().to_string_lossy().starts_with(LOGS_PREFIX) && age() > Some(keep) {
            // The next watch with logs tries again.
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

/// GitHub is still asked about each of them, so a stale or lost one does no harm.
pub fn load_answers(state: &Path) -> Answers {
    let text = fs::read(state.join(FOLDER).join(ANSWERS_FILE)).unwrap_or_default();
    serde_json::from_slice(&text).unwrap_or_default()
}

pub fn save_answers(state: &Path, answers: &Answers) -> io::Result<()> {
    let mut newest: Vec<_> = answers.clone().into_iter().collect();
    newest.sort_by_key(|(_, answer)| std::cmp::Reverse(answer.asked_at));
    let kept: Answers = newest.into_iter().take(ANSWERS_KEPT).collect();
    let folder = private_folder(state)?;
    let file = NamedTempFile::new_in(&folder)?;
    fs::write(&file, serde_json::to_vec(&kept)?)?;
    file.persist(folder.join(ANSWERS_FILE))?;
    Ok(())
}
