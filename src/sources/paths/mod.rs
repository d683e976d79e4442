//! What the waits on a path share: reading the path that was typed, and learning when to look at it.

mod inotify;
mod looker;
mod path_wait;
mod walk;
mod watch;

use std::io;
use std::path::{Path, PathBuf};

use super::source::Watcher;
use crate::api::workers::WatchOrder;
use crate::model::refusal::Refusal;
use crate::model::text::{clean_line, trimmed};
pub use path_wait::{Looked, PathWait};
pub use walk::walk;
pub use watch::watch;

const PATH_BYTES: usize = 4096;

/// The path to store for one that was typed in `directory`. It is absolute, or starts with `~`, since
/// only the watcher knows the home. `None` if what was typed is no path.
pub fn stored_path(typed: &str, directory: &Path) -> Result<Option<String>, Refusal> {
    let typed = trimmed(typed);
    let start = if Path::new(typed).starts_with("~") {
        Path::new("")
    } else {
        directory
    };
    let path: PathBuf = start.join(typed).components().collect();
    let path = path.to_string_lossy().into_owned();
    Refusal::check_length("path", &path, PATH_BYTES)?;
    Ok((!typed.is_empty() && !typed.contains('\0')).then_some(path))
}

/// The words to add to a wait's condition, for an agent that meant a pattern and would wait for ever.
pub fn pattern_hint(typed: &str) -> &'static str {
    if typed.contains('*') {
        " (that very name: it is no pattern)"
    } else {
        ""
    }
}

/// The absolute form of a [`stored_path`].
pub fn expand(path: &str, order: &WatchOrder, watcher: &dyn Watcher) -> io::Result<PathBuf> {
    let Ok(below) = Path::new(path).strip_prefix("~") else {
        return Ok(path.into());
    };
    let home = watcher.variables(order)?.remove("HOME");
    Ok(Path::new(&home.ok_or(io::ErrorKind::NotFound)?).join(below))
}

/// A path on one line. A file's name may have line breaks in it.
pub fn shown(path: &Path) -> String {
    clean_line(&path.to_string_lossy())
}

/// Turns the errors that say that nothing is at a path into `None`.
pub fn if_there<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error)
            if matches!(
                error.kind(),
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
            ) =>
        {
            Ok(None)
        }
        result => result.map(Some),
    }
}
