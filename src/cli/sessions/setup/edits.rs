//! Changes to a person's files. All are worked out before the first is made.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::sys::Context;

/// Each file, with what it is to hold. `None` removes it.
#[derive(Default)]
pub struct Edits(Vec<(PathBuf, Option<String>)>);

/// `None` if there is no such file.
pub fn read(file: &Path) -> io::Result<Option<String>> {
    match fs::read_to_string(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).context(file.display()),
    }
}

impl Edits {
    pub fn write(&mut self, file: PathBuf, text: impl Into<String>) {
        self.0.push((file, Some(text.into())));
    }

    pub fn remove(&mut self, file: PathBuf) {
        self.0.push((file, None));
    }

    /// Returns the files that have changed. Folders below `top` go with their last file.
    pub fn apply(self, top: &Path) -> io::Result<Vec<PathBuf>> {
        let mut changed = Vec::new();
        for (file, text) in self.0 {
            if read(&file)? == text {
                continue;
            }
            match text {
                Some(text) => replace(&file, &text),
                None => remove(&file, top),
            }
            .context(file.display())?;
            changed.push(file);
        }
        Ok(changed)
    }
}

/// At once, since the agent may be reading it. A link stays a link, and the mode is kept.
fn replace(file: &Path, text: &str) -> io::Result<()> {
    let file = file.canonicalize().unwrap_or(file.into());
    let folder = file.parent().unwrap_or(&file);
    fs::create_dir_all(folder)?;
    let mut new = tempfile::NamedTempFile::new_in(folder)?;
    new.write_all(text.as_bytes())?;
    let mode = file.metadata().map(|old| old.permissions());
    new.as_file()
        .set_permissions(mode.unwrap_or(Permissions::from_mode(0o644)))?;
    new.as_file().sync_all()?;
    new.persist(&file)?;
    Ok(())
}

fn remove(file: &Path, top: &Path) -> io::Result<()> {
    fs::remove_file(file)?;
    for folder in file.ancestors().skip(1).take_while(|folder| *folder != top) {
        if fs::remove_dir(folder).is_err() {
            break;
        }
    }
    Ok(())
}
