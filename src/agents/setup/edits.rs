//! Changes to a person's files. All changes are planned before the first is made.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};
use serde::Serialize;

use super::Package;
use crate::sys::{Context, if_exists};

#[derive(Default)]
pub struct Edits {
    /// Folders below this one are removed with their last file.
    top: PathBuf,
    /// Each file with its new text. `None` removes the file.
    changes: Vec<(PathBuf, Option<String>)>,
    /// The agent's files that differ from what they should hold, whether or not they can be
    /// changed.
    pub differing: Vec<PathBuf>,
    pub by_hand: Vec<ByHand>,
    pub remarks: Vec<&'static str>,
}

/// A change that is left to the person, since the file is read-only.
#[derive(Serialize)]
pub struct ByHand {
    pub file: String,
    pub action: String,
    /// The text to add or take out. Empty if `action` says it all.
    pub text: String,
}

/// Reads a file. `None` if there is no such file.
pub fn read(file: &Path) -> io::Result<Option<String>> {
    if_exists(fs::read_to_string(file)).context(file.display())
}

impl Edits {
    pub fn under(top: &Path) -> Self {
        let top = top.into();
        Self {
            top,
            ..Self::default()
        }
    }

    /// Plans to write `text` to one of the agent's files. If the file is read-only, the person gets
    /// the instruction `by_hand` instead: an action and its text.
    pub fn write(
        &mut self,
        file: PathBuf,
        text: Option<String>,
        by_hand: (&str, &str),
    ) -> io::Result<()> {
        if read(&file)? != text {
            self.differing.push(file.clone());
            match is_read_only(&file) {
                true => self.leave_to_person(&file, by_hand),
                false => self.changes.push((file, text)),
            }
        }
        Ok(())
    }

    /// Plans to write a file of Stib's own, which no agent looks for.
    pub fn write_own(&mut self, file: PathBuf, text: Option<String>) -> io::Result<()> {
        if read(&file)? != text {
            self.changes.push((file, text));
        }
        Ok(())
    }

    /// A package that cannot be written to `folder` goes to `copy`, for the person to link.
    pub fn add_package(&mut self, folder: &Path, package: Package, copy: &Path) -> io::Result<()> {
        let mut is_locked = false;
        for (name, text) in &package {
            let file = folder.join(name);
            if read(&file)?.as_ref() != Some(text) {
                is_locked |= is_read_only(&file);
                self.differing.push(file);
            }
        }
        if is_locked {
            let action = format!("Make it a link to, or a copy of, {}", copy.display());
            self.leave_to_person(folder, (&action, ""));
        }
        let place = if is_locked { copy } else { folder };
        let mut files = package.into_iter();
        files.try_for_each(|(name, text)| self.write_own(place.join(name), Some(text)))
    }

    pub fn remove_package(&mut self, folder: &Path, package: Package) -> io::Result<()> {
        let mut files: Vec<PathBuf> = package.iter().map(|(name, _)| folder.join(name)).collect();
        files.retain(|file| file.exists());
        self.differing.extend(files.clone());
        if files.iter().any(|file| is_read_only(file)) {
            self.leave_to_person(folder, ("Remove it", ""));
            return Ok(());
        }
        (files.into_iter()).try_for_each(|file| self.write_own(file, None))
    }

    fn leave_to_person(&mut self, file: &Path, (action, text): (&str, &str)) {
        self.by_hand.push(ByHand {
            file: file.to_string_lossy().into(),
            action: action.into(),
            text: text.into(),
        });
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// Makes the changes, and returns the files that have changed.
    pub fn apply(&self) -> io::Result<Vec<&Path>> {
        for (file, text) in &self.changes {
            match text {
                Some(text) => replace(file, text),
                None => remove(file, &self.top),
            }
            .context(file.display())?;
        }
        Ok(self.changes.iter().map(|(file, _)| &**file).collect())
    }
}

/// Whether a file must not be changed. The mode counts even for root, who could ignore it: root
/// should not edit a Nix store either.
pub fn is_read_only(file: &Path) -> bool {
    let is_locked = |path: &Path| {
        let has_no_bit = |found: fs::Metadata| found.permissions().readonly();
        path.metadata().is_ok_and(has_no_bit) || access(path, Access::WRITE_OK).is_err()
    };
    let file = file.canonicalize().unwrap_or(file.into());
    // A file is replaced through its folder.
    let folder = file.ancestors().skip(1).find(|folder| folder.exists());
    (file.exists() && is_locked(&file)) || folder.is_some_and(is_locked)
}

/// Replaces a file atomically, since the agent may be reading it. A link stays a link, and the mode
/// is kept.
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
    let is_below_top = |folder: &&Path| folder.starts_with(top) && *folder != top;
    for folder in file.ancestors().skip(1).take_while(is_below_top) {
        if fs::remove_dir(folder).is_err() {
            break;
        }
    }
    Ok(())
}
