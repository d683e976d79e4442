//! Making a new worktree's files older than its index. Git reads a file again at each comparison if
//! it is from the same second as the index, until some command of the agent's writes the index. That
//! is slow, and without the repository's filters, which Stib does not run, the file looks changed.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, utimensat};

use crate::sys::git::layout::GitDir;
use crate::sys::git::{Git, files};

/// Moves the time of the newest files back to the end of the second before, so that no file becomes
/// older than one that was written before it. `git` must run the filters that wrote them.
pub fn backdate(git: &Git, git_dir: &GitDir, top: &Path) -> io::Result<()> {
    let second = git_dir.own.join("index").metadata()?.mtime();
    let earlier = Timespec {
        tv_sec: second - 1,
        tv_nsec: 999_999_999,
    };
    let times = Timestamps {
        last_access: earlier,
        last_modification: earlier,
    };
    for entry in files::entries(git)? {
        let file = top.join(&entry.path);
        if (file.symlink_metadata()).is_ok_and(|found| found.mtime() >= second) {
            utimensat(CWD, &file, &times, AtFlags::SYMLINK_NOFOLLOW)?;
        }
    }
    let refresh = ["update-index", "-q", "--ignore-submodules", "--refresh"];
    git.run(&refresh).map(drop)
}
