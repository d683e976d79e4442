//! The folders that would have to change for a path to lead somewhere else.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

/// As many as Linux follows in one path.
const MAX_LINKS: usize = 40;

/// Walks `path` as the kernel does, links included, for as far as it exists. Each folder is given to
/// `visit` with the name that is looked up in it, before that is looked up. What the path ends at is
/// given with no name. Returns the path with its links resolved.
pub fn walk(path: &Path, mut visit: impl FnMut(&Path, Option<OsString>)) -> PathBuf {
    let names = |path: &Path| -> Vec<OsString> {
        let parts = path.components().filter(|part| *part != Component::CurDir);
        parts.rev().map(|part| part.as_os_str().into()).collect()
    };
    let (mut reached, mut left, mut links) = (PathBuf::new(), names(path), 0);
    while let Some(name) = left.pop() {
        if name == ".." {
            reached.pop();
            continue;
        }
        if name != "/" {
            visit(&reached, Some(name.clone()));
        }
        let next = reached.join(name);
        match fs::read_link(&next) {
            Ok(target) if links < MAX_LINKS => {
                links += 1;
                left.extend(names(&target));
            }
            // This is how the kernel says that something is there, and is no link.
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => reached = next,
            _ => return left.iter().rev().fold(next, |path, name| path.join(name)),
        }
    }
    visit(&reached, None);
    reached
}
