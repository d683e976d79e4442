//! Recreates a folder that was removed under a running daemon.

use std::fs::{DirBuilder, Metadata};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::Mode;

use crate::sys::variable;

/// How long a folder must have been left alone before its removal counts as over.
const QUIET_TIME: Duration = Duration::from_millis(500);
/// The quiet time if the folder is gone, since the removal may go on to the folder above.
const LONGER_QUIET_TIME: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(3);

/// Waits until a removal in or around `folder` is over, so that `rm -r` does not meet new files.
/// Then makes the folder if it is gone, unless it was a scratch folder or lay in one.
pub fn recreate_folder(folder: &Path, mode: u32) -> io::Result<()> {
    let deadline = Instant::now() + LONGEST_WAIT;
    while let Some(pause) = time_until_quiet(folder).filter(|_| Instant::now() < deadline) {
        std::thread::sleep(pause);
    }
    if folder.is_dir() {
        return Ok(());
    }
    if !should_recreate(folder, variable("HOME").map(PathBuf::from).as_deref()) {
        return Err(io::Error::new(
            io::ErrorKind::NotFound,
            "it was a temporary folder, or what it was in is gone too",
        ));
    }
    DirBuilder::new().recursive(true).mode(mode).create(folder)
}

fn time_until_quiet(folder: &Path) -> Option<Duration> {
    let mut existing = folder.ancestors();
    let (nearest, metadata) = existing.find_map(|path| Some((path, path.metadata().ok()?)))?;
    let left = |needed: Duration, metadata: Metadata| {
        needed.checked_sub(metadata.modified().ok()?.elapsed().ok()?)
    };
    if nearest != folder {
        return left(LONGER_QUIET_TIME, metadata);
    }
    // Emptying a subfolder does not change the time of the folder itself.
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let subfolders = (entries.filter_map(|entry| entry.metadata().ok())).filter(Metadata::is_dir);
    (subfolders.chain([metadata]))
        .filter_map(|metadata| left(QUIET_TIME, metadata))
        .max()
}

/// Whether a folder should be recreated: it lies in a home that still exists, or in any folder that
/// still exists and is not a shared one such as `/tmp`.
fn should_recreate(folder: &Path, home: Option<&Path>) -> bool {
    let parent = folder.parent().and_then(|parent| parent.metadata().ok());
    match home.filter(|home| home.parent().is_some() && folder.starts_with(home)) {
        Some(home) => home.exists(),
        None => parent.is_some_and(|parent| parent.mode() & Mode::SVTX.bits() == 0),
    }
}

#[cfg(test)]
mod tests {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_scratch_folder_is_not_recreated() {
        let top = tempfile::tempdir().unwrap();
        let at = |path: &str| top.path().join(path);
        fs::create_dir(at("home")).unwrap();
        fs::create_dir(at("tmp")).unwrap();
        fs::set_permissions(at("tmp"), Permissions::from_mode(0o1777)).unwrap();
        for (folder, home, expected) in [
            ("home/.local/state/stib", "home", true),
            ("state", "home", true),
            ("gone/state", "home", false),
            ("gone/state", "gone", false),
            ("gone", "gone", false),
            ("tmp/state", "home", false),
        ] {
            let found = should_recreate(&at(folder), Some(&at(home)));
            assert_eq!(found, expected, "{folder} with the home {home}");
        }
    }
}
