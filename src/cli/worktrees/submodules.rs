//! Checking out a new worktree's submodules from the source checkout's.
//!
//! `git submodule update` would need the network and pushed commits, and would act on URLs and
//! commands in files that an agent may have written. Here `.gitmodules` gives only names and paths.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use super::signals::SignalGuard;
use crate::cli::render::layout::path;
use crate::cli::render::output::note;
use crate::sys::Context;
use crate::sys::git::Git;
use crate::sys::git::files::{self, Files};
use crate::sys::git::layout::GitDir;

/// The git settings that a submodule needs to fetch, to push, and to find its own submodules.
const COPIED_SETTINGS: &str = concat!(
    r"^(remote\..*\.(url|pushurl|fetch|promisor|partialclonefilter)",
    r"|submodule\..*\.(url|active)|user\.(name|email))$"
);

pub struct Submodule {
    pub path: PathBuf,
    name: String,
    commit: String,
}

impl Submodule {
    /// The submodules in a checkout's index that `.gitmodules` names, and whose folders exist.
    pub fn all(git_dir: &GitDir, top: &Path) -> io::Result<Vec<Self>> {
        let file = top.join(".gitmodules");
        if !file.is_file() {
            return Ok(Vec::new());
        }
        let git = Git::at(&git_dir.own, top);
        let settings = git.settings(Some(&file), r"^submodule\..*\.path$")?;
        let names: BTreeMap<_, _> = (settings.iter())
            .filter_map(|(key, path)| {
                let name = key.strip_prefix("submodule.")?.strip_suffix(".path")?;
                Some((Path::new(path), name))
            })
            .collect();
        let entries = files::entries(&git)?.into_iter();
        let found = entries
            .filter(files::Entry::is_submodule)
            .filter_map(|entry| {
                let (name, folder) = (*names.get(&*entry.path)?, top.join(&entry.path));
                // Neither the name nor a symbolic link may lead anywhere else.
                let mut parts = Path::new(name).components();
                let is_plain =
                    !name.is_empty() && parts.all(|part| matches!(part, Component::Normal(_)));
                (is_plain && folder.canonicalize().ok()? == folder).then(|| Self {
                    path: entry.path,
                    name: name.into(),
                    commit: entry.object,
                })
            });
        Ok(found.collect())
    }

    /// The submodule's git directory, given the git directory of the checkout that contains it.
    pub fn git_dir_under(&self, parent: &Path) -> PathBuf {
        parent.join("modules").join(&self.name)
    }
}

pub struct Copier<'a> {
    /// Whether the source's git settings are the person's own, so that its remotes may be fetched
    /// from.
    pub is_trusted: bool,
    pub signals: &'a SignalGuard,
}

impl Copier<'_> {
    /// Checks out the submodules of `top` that the source has initialised, and theirs in turn.
    pub fn copy_all(
        &self,
        (source, source_top): (&GitDir, Option<&Path>),
        (git_dir, top): (&GitDir, &Path),
    ) -> io::Result<()> {
        for submodule in Submodule::all(git_dir, top)? {
            self.signals.check()?;
            let folder = top.join(&submodule.path);
            let from_top = source_top.map(|top| top.join(&submodule.path));
            let checked_out = from_top.as_deref().and_then(GitDir::of_checkout);
            let Some(from) = checked_out.or_else(|| initialised(source, &submodule)) else {
                continue;
            };
            // The person's hook may have checked it out already.
            let copy = match GitDir::of_checkout(&folder) {
                Some(there) => Some(there),
                None => (self.copy(&submodule, &from, git_dir, &folder))
                    .context(format_args!("the submodule {}", path(&submodule.path)))?,
            };
            if let Some(copy) = copy {
                self.copy_all((&from, from_top.as_deref()), (&copy, &folder))?;
            }
        }
        Ok(())
    }

    /// Copies one submodule and checks it out. `None` if its commit cannot be found anywhere.
    fn copy(
        &self,
        submodule: &Submodule,
        from: &GitDir,
        parent: &GitDir,
        folder: &Path,
    ) -> io::Result<Option<GitDir>> {
        let place = submodule.git_dir_under(&parent.own);
        let mut above = place.ancestors().take_while(|above| *above != parent.own);
        if place.exists() || above.any(|above| GitDir::open(above).is_some()) {
            return Err(io::Error::other("its name overlaps another submodule's"));
        }
        let git_dir = copy_repository(from, &place)?;
        let (git, commit) = (Git::at(&git_dir.own, folder), &*submodule.commit);
        let trusted = git
            .clone()
            .trusted_if(true)
            .with_variable("GIT_TERMINAL_PROMPT", "0");
        for wanted in [&["--all"][..], &["origin", commit]] {
            if self.is_trusted && git.commit(commit)?.is_none() {
                let mut fetch = trusted.command(&["fetch", "--quiet", "--no-recurse-submodules"]);
                // A failed fetch is ignored, so that a worktree can be made offline.
                let _ = self.signals.run(fetch.args(wanted));
            }
        }
        self.signals.check()?;
        if git.commit(commit)?.is_none() {
            fs::remove_dir_all(&place)?;
            note(&format!(
                "the submodule {} is left empty, since this checkout lacks its commit {commit}. \
                 Run `git submodule update --init` there",
                path(folder)
            ));
            return Ok(None);
        }
        git_dir.link(folder)?;
        git.run(&["update-ref", "--no-deref", "HEAD", commit])?;
        let reset = ["reset", "--quiet", "--hard", "--no-recurse-submodules"];
        match self.is_trusted {
            true => self.signals.run(&mut trusted.command(&reset))?,
            false => Files::open(&git_dir, Some(folder))?.check_out(commit)?,
        }
        Ok(Some(git_dir))
    }
}

/// The repository of a submodule that is initialised, but not checked out in the source.
fn initialised(source: &GitDir, submodule: &Submodule) -> Option<GitDir> {
    let settings = Git::of(&source.own).settings(None, r"^submodule\..*\.url$");
    let key = format!("submodule.{}.url", submodule.name);
    settings.ok()?.iter().find(|(found, _)| *found == key)?;
    let mut places = [&source.own, &source.common].into_iter();
    places.find_map(|parent| GitDir::open(&submodule.git_dir_under(parent)))
}

/// Makes a repository at `place` with all the objects of `from`, and with its remotes and tags.
fn copy_repository(from: &GitDir, place: &Path) -> io::Result<GitDir> {
    let source = Git::of(&from.own);
    let format = source.run(&["rev-parse", "--show-object-format"])?;
    fs::create_dir_all(place).context(place.display())?;
    let format = format!("--object-format={format}");
    Git::within(place).run(&["init", "--quiet", "--bare", &format])?;
    let git = Git::of(place);
    let settings = source.settings(Some(&from.common.join("config")), COPIED_SETTINGS)?;
    git.run(&["config", "core.bare", "false"])?;
    for (key, value) in settings {
        git.run(&["config", "--add", "--", &key, &value])?;
    }

    for store in ["objects", "lfs/objects"] {
        link_objects(&from.common.join(store), &place.join(store))
            .context("cannot copy its objects")?;
    }
    let read = |name| {
        Some(from.common.join(name))
            .filter(|file| file.is_file())
            .map(fs::read_to_string)
    };
    if let Some(shallow) = read("shallow") {
        fs::write(place.join("shallow"), shallow?)?;
    }
    if let Some(alternates) = read("objects/info/alternates") {
        let alternates = alternates?;
        let stores = alternates
            .lines()
            .filter(|line| !line.is_empty() && !line.starts_with('#'));
        let absolute = stores.map(|store| from.common.join("objects").join(store));
        let lines: String = absolute
            .map(|store| format!("{}\n", store.display()))
            .collect();
        fs::write(place.join("objects/info/alternates"), lines)?;
    }

    let format = "--format=%(if)%(symref)%(then)%(else)create %(refname) %(objectname)%(end)";
    let listing = source.run(&["for-each-ref", format, "refs/remotes", "refs/tags"])?;
    let creations = listing.lines().filter(|line| !line.is_empty());
    let creations: String = creations.flat_map(|line| [line, "\n"]).collect();
    git.feed(&["update-ref", "--stdin"], creations.as_bytes())?;
    GitDir::open(place).ok_or_else(|| io::Error::other("git made no repository for it"))
}

/// Hard-links git's object files, or else copies them. Git never changes such a file, so a link is
/// as good as a copy, and outlasts the source.
fn link_objects(from: &Path, to: &Path) -> io::Result<()> {
    if !from.is_dir() {
        return Ok(());
    }
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (name, kind) = (entry.file_name(), entry.file_type()?);
        let (from, to, name) = (entry.path(), to.join(&name), name.to_string_lossy());
        let is_object = name.bytes().all(|digit| digit.is_ascii_hexdigit())
            || name == "pack"
            || name.starts_with("pack-")
            || name.starts_with("loose-");
        if is_object && kind.is_dir() {
            link_objects(&from, &to)?;
        } else if is_object && kind.is_file() && fs::hard_link(&from, &to).is_err() {
            fs::copy(&from, &to)?;
        }
    }
    Ok(())
}
