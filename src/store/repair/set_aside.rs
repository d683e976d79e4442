//! The `set-aside` folder, for data that the daemon cannot use and must not destroy. Only a person
//! empties it. Each person's data is in a subfolder named after their uid.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::model::ids::Uid;
use crate::store::Store;

const FOLDER: &str = "set-aside";

/// An unused path for a file that is to be set aside.
pub fn unused_path(state: &Path, file: &Path) -> io::Result<PathBuf> {
    let folder = state.join(FOLDER);
    make_folder(&folder)?;
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let mut paths = (1..).map(|number: u64| folder.join(format!("{number}-{name}")));
    let unused = paths.find(|path| path.symlink_metadata().is_err());
    unused.ok_or_else(|| io::ErrorKind::AlreadyExists.into())
}

/// Writes a file into the folder and syncs it. Returns the file's path.
pub fn write(state: &Path, owner: Option<Uid>, name: &str, text: &str) -> io::Result<PathBuf> {
    let top = state.join(FOLDER);
    let folder = owner.map_or(top.clone(), |owner| top.join(owner.to_string()));
    make_folder(&top)?;
    make_folder(&folder)?;
    let path = folder.join(name);
    let mut file = File::create(&path)?;
    file.write_all(text.as_bytes())?;
    file.sync_all()?;
    File::open(folder)?.sync_all()?;
    Ok(path)
}

/// Does not create parents, so that a state folder that was removed does not come back.
fn make_folder(folder: &Path) -> io::Result<()> {
    match fs::create_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        made => made,
    }
}

impl Store {
    /// The set-aside files that belong to `viewer` or to nobody in particular. Root sees them all.
    pub fn set_aside_files(&self, viewer: Uid) -> Vec<PathBuf> {
        let entries = |folder: PathBuf| {
            let entries = folder.read_dir().into_iter().flatten().flatten();
            entries.map(|entry| entry.path())
        };
        let top = self.folder().map(|state| state.join(FOLDER));
        let mut files = Vec::new();
        for path in top.into_iter().flat_map(entries) {
            if !path.is_dir() {
                files.push(path);
            } else if viewer == Uid::ROOT || path.ends_with(viewer.to_string()) {
                files.extend(entries(path));
            }
        }
        files.sort();
        files
    }
}
