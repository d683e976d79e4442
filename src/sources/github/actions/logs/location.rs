//! Where the whole logs of failed jobs are saved.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;

use crate::model::environment::Environment;
use crate::sources::github::answer_cache::private_folder;
use crate::sys::paths;

const LOGS_PREFIX: &str = "logs-";

/// Where a new folder for one watch's logs is made.
pub enum LogLocation {
    /// In the system's temporary folder, with this prefix in its name.
    Temporary(&'static str),
    /// Under a person's state folder, which outlasts a reboot.
    Persistent { state: PathBuf, keep: Duration },
}

impl LogLocation {
    /// The place in the state folder of the person who has these variables.
    pub fn of_person(variables: &Environment, keep: Duration) -> Self {
        let chosen = variables
            .get("XDG_STATE_HOME")
            .map(Path::new)
            .filter(|base| base.is_absolute());
        let state = chosen.map_or_else(paths::state_folder, |base| base.join("stib"));
        Self::Persistent { state, keep }
    }

    pub fn new_folder(&self) -> io::Result<TempDir> {
        let (parent, prefix) = match self {
            Self::Temporary(prefix) => (std::env::temp_dir(), *prefix),
            Self::Persistent { state, keep } => {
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

fn remove_old_logs(parent: &Path, keep: Duration) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if entry.file_name().to_string_lossy().starts_with(LOGS_PREFIX) && age() > Some(keep) {
            // The next watch with logs tries again.
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
