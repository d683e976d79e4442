//! A repository, the people who work in it, and the columns of its board.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::ids::{ColumnId, ProjectId, Uid};
use super::refusal::Refusal;

const KEY_CHARS: usize = 10;
const PATH_BYTES: usize = 4096;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Project {
    pub id: ProjectId,
    pub key: String,
    pub path: PathBuf,
    pub creator: Uid,
    pub members: BTreeSet<Uid>,
    pub columns: Vec<Column>,
    pub last_card_number: i64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub id: ColumnId,
    pub name: String,
    pub active: bool,
}

impl Project {
    pub fn new(id: ProjectId, key: String, path: PathBuf, creator: Uid) -> Self {
        let column = |id, name: &str, active| Column {
            id: ColumnId(id),
            name: name.into(),
            active,
        };
        Self {
            id,
            key,
            path,
            creator,
            members: BTreeSet::from([creator]),
            columns: vec![
                column(1, "Backlog", false),
                column(2, "Doing", true),
                column(3, "Done", false),
            ],
            last_card_number: 0,
        }
    }

    pub fn column(&self, id: ColumnId) -> Option<&Column> {
        self.columns.iter().find(|column| column.id == id)
    }

    pub fn first_active_column(&self) -> Result<ColumnId, Refusal> {
        let column = self.columns.iter().find(|column| column.active);
        column.map(|column| column.id).ok_or_else(|| {
            Refusal::Invalid(format!("{} has no active column. Add one first", self.key))
        })
    }

    pub fn admits(&self, person: Uid) -> bool {
        person == Uid::ROOT || self.members.contains(&person)
    }
}

/// Keys for a project at `path`, best first: `STIB`, `STIB2`, `STIB3`...
pub fn key_candidates(path: &Path) -> impl Iterator<Item = String> + use<> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut base: String = name
        .chars()
        .filter(char::is_ascii_alphanumeric)
        .skip_while(char::is_ascii_digit)
        .take(KEY_CHARS)
        .collect();
    base.make_ascii_uppercase();
    if base.is_empty() {
        base = "PROJECT".into();
    }
    std::iter::once(base.clone()).chain((2u64..).map(move |suffix| format!("{base}{suffix}")))
}

/// Whether `path` says where it leads without the file system, which the daemon may not see.
pub fn is_plain_absolute(path: &Path) -> bool {
    let bytes = path.as_os_str().as_encoded_bytes();
    path.is_absolute()
        && bytes.len() <= PATH_BYTES
        && !bytes.contains(&0)
        && path.components().all(|part| part != Component::ParentDir)
}

/// Whether `directory` is one of `roots` or below one.
pub fn lies_within(directory: &Path, roots: &[PathBuf]) -> bool {
    is_plain_absolute(directory) && roots.iter().any(|root| directory.starts_with(root))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_comes_from_the_folder_name() {
        let keys = |path: &str| key_candidates(Path::new(path)).take(2).collect::<Vec<_>>();
        assert_eq!(keys("/src/my-app"), ["MYAPP", "MYAPP2"]);
        assert_eq!(keys("/src/2048 game")[0], "GAME");
        assert_eq!(keys("/src/日本")[0], "PROJECT");
    }

    #[test]
    fn a_prefix_or_a_way_up_is_not_inside() {
        let roots = [PathBuf::from("/src/app")];
        for inside in ["/src/app", "/src/app/a/b"] {
            assert!(lies_within(Path::new(inside), &roots));
        }
        for outside in ["/src/app-evil", "/src/app/../other", "/src", "app"] {
            assert!(!lies_within(Path::new(outside), &roots), "{outside}");
        }
    }
}
