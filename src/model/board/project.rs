//! A repository, the people who work in it, and the columns of its board.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use super::columns::{Column, Columns};
use crate::model::card::reference::is_key;
use crate::model::ids::{CardId, ColumnId, ProjectId, Uid};
use crate::model::limits::MEMBERS;
use crate::model::refusal::Refusal;

const KEY_CHARS: usize = 10;
const FORMER_PATHS: usize = 8;
const PATH_BYTES: usize = 4096;

#[derive(Debug, Clone, PartialEq)]
pub struct Project {
    pub id: ProjectId,
    pub key: String,
    pub path: PathBuf,
    /// For each member who has not accepted the current `path`, the path that they still use.
    pub earlier_paths: BTreeMap<Uid, PathBuf>,
    /// The repository's previous paths, newest first. A card that started in one keeps running
    /// there while that folder exists.
    pub former_paths: Vec<PathBuf>,
    /// The person who may add and remove members.
    pub creator: Uid,
    pub members: BTreeSet<Uid>,
    pub columns: Columns,
    /// The project agent's card.
    pub agent: Option<CardId>,
    pub last_card_number: i64,
}

impl Project {
    pub fn new(id: ProjectId, key: String, path: PathBuf, creator: Uid) -> Self {
        Self {
            id,
            key,
            path,
            earlier_paths: BTreeMap::new(),
            former_paths: Vec::new(),
            creator,
            members: BTreeSet::from([creator]),
            columns: Columns::default(),
            agent: None,
            last_card_number: 0,
        }
    }

    pub fn column(&self, id: ColumnId) -> Option<&Column> {
        self.columns.iter().find(|column| column.id == id)
    }

    pub fn passive_column(&self, id: ColumnId) -> Option<&Column> {
        self.column(id).filter(|column| !column.active)
    }

    /// Such as `STIB-12`.
    pub fn card_reference(&self, number: i64) -> String {
        format!("{}-{number}", self.key)
    }

    pub fn admits(&self, person: Uid) -> bool {
        person == Uid::ROOT || self.members.contains(&person)
    }

    /// The path where this person's commands run. No other member can change it for them.
    pub fn path_for(&self, person: Uid) -> &Path {
        self.earlier_paths.get(&person).unwrap_or(&self.path)
    }

    pub fn set_path(&mut self, path: PathBuf, setter: Uid) -> Result<(), Refusal> {
        check_path(&path)?;
        for member in &self.members {
            self.earlier_paths
                .entry(*member)
                .or_insert_with(|| self.path.clone());
        }
        self.earlier_paths
            .retain(|member, earlier| *member != setter && *earlier != path);
        let old = std::mem::replace(&mut self.path, path);
        self.former_paths.insert(0, old);
        self.former_paths.retain(|former| *former != self.path);
        self.former_paths.truncate(FORMER_PATHS);
        Ok(())
    }

    pub fn accept_path(&mut self, person: Uid) {
        self.earlier_paths.remove(&person);
    }

    pub fn add_member(&mut self, person: Uid) -> Result<(), Refusal> {
        if self.members.len() >= MEMBERS && !self.members.contains(&person) {
            return Err(Refusal::MemberLimit(MEMBERS));
        }
        self.members.insert(person);
        Ok(())
    }

    pub fn remove_member(&mut self, person: Uid) -> Result<(), Refusal> {
        let successor = self.members.iter().find(|member| **member != person);
        let successor = successor.ok_or(Refusal::LastMember)?;
        if self.creator == person {
            self.creator = *successor;
        }
        self.members.remove(&person);
        // If the person rejoins, their cards must not follow a path that was set meanwhile.
        self.earlier_paths
            .entry(person)
            .or_insert_with(|| self.path.clone());
        Ok(())
    }
}

/// Checks a typed project key, and returns it in its stored, upper-case form.
pub fn parse_key(typed: &str) -> Result<String, Refusal> {
    let key = typed.trim().to_ascii_uppercase();
    if !is_key(&key) || key.len() > 2 * KEY_CHARS {
        return Err(Refusal::Invalid(format!(
            "a key is a letter and then letters or digits, at most {} in all. Try APP",
            2 * KEY_CHARS
        )));
    }
    Ok(key)
}

pub fn check_path(path: &Path) -> Result<(), Refusal> {
    let why = || Refusal::Invalid("give an absolute path without `..`".into());
    is_plain_absolute(path).then_some(()).ok_or_else(why)
}

/// The usual name of the repository or folder at `path`: `app` for `app.git` and `app/.bare` too.
pub fn name_of(path: &Path) -> String {
    let names = path
        .ancestors()
        .filter_map(Path::file_name)
        .map(|name| name.to_string_lossy());
    let mut names = names.filter(|name| !matches!(&**name, ".git" | ".bare"));
    let name = names.next().unwrap_or_default();
    name.strip_suffix(".git").unwrap_or(&name).into()
}

/// Keys for a project at `path`, best first: `STIB`, `STIB2`, `STIB3`...
pub fn key_candidates(path: &Path) -> impl Iterator<Item = String> + use<> {
    let mut base: String = name_of(path)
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

/// Whether `path` can be compared as text. The daemon may have no access to resolve it.
pub fn is_plain_absolute(path: &Path) -> bool {
    let bytes = path.as_os_str().as_encoded_bytes();
    path.is_absolute()
        && bytes.len() <= PATH_BYTES
        && !bytes.contains(&0)
        && path.components().all(|part| part != Component::ParentDir)
}

/// Whether `directory` is one of `roots` or below one.
pub fn is_within(directory: &Path, roots: &[PathBuf]) -> bool {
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
        assert_eq!(keys("/src/app.git")[0], "APP");
        assert_eq!(keys("/src/app/.bare")[0], "APP");
        assert_eq!(keys("/src/日本")[0], "PROJECT");
    }

    #[test]
    fn former_paths_are_listed_once_and_newest_first() {
        let mut project = Project::new(ProjectId(1), "APP".into(), "/a".into(), Uid::ROOT);
        for path in ["/b", "/b", "/a", "/c"] {
            project.set_path(path.into(), Uid::ROOT).unwrap();
        }
        assert_eq!(project.former_paths, ["/a", "/b"].map(PathBuf::from));
    }

    #[test]
    fn a_name_prefix_or_a_parent_component_is_not_inside() {
        let roots = [PathBuf::from("/src/app")];
        for inside in ["/src/app", "/src/app/a/b"] {
            assert!(is_within(Path::new(inside), &roots));
        }
        for outside in ["/src/app-evil", "/src/app/../other", "/src", "app"] {
            assert!(!is_within(Path::new(outside), &roots), "{outside}");
        }
    }
}
