//! Recognising caches: the files that tools can make again, and that may be deleted with a
//! worktree. Names that people also give to results, such as `build`, `dist`, `out` and `.cache`,
//! do not count.

use std::ffi::OsStr;
use std::fs::{DirEntry, File};
use std::io::Read;
use std::path::Path;

const TAG_SIGNATURE: &[u8; 43] = b"Signature: 8a477f597d28d172789f06886806bc55";

const FOLDERS: &[&str] = &[
    ".angular",
    ".ccls-cache",
    ".dart_tool",
    ".direnv",
    ".docusaurus",
    ".eggs",
    ".gradle",
    ".hypothesis",
    ".mypy_cache",
    ".next",
    ".nox",
    ".nuxt",
    ".nyc_output",
    ".parcel-cache",
    ".pytest_cache",
    ".ruff_cache",
    ".sass-cache",
    ".stack-work",
    ".svelte-kit",
    ".tox",
    ".turbo",
    ".vite",
    ".zig-cache",
    "CMakeFiles",
    "__pycache__",
    "autom4te.cache",
    "bower_components",
    "dist-newstyle",
    "elm-stuff",
    "node_modules",
    "zig-cache",
];
/// Folders that are caches only beside one of the listed files.
const FOLDERS_BESIDE: &[(&str, &[&str])] = &[
    (
        "target",
        &["Cargo.toml", "pom.xml", "build.sbt", "project.clj"],
    ),
    ("build", &["build.gradle", "build.gradle.kts"]),
    ("_build", &["mix.exs", "dune-project", "rebar.config"]),
    ("deps", &["mix.lock"]),
    (".build", &["Package.swift"]),
];
const NESTED_FOLDERS: &[&str] = &[
    "target/debug",
    "target/release",
    ".yarn/cache",
    ".terraform/providers",
];
/// The parts of a virtualenv. People put their own files beside these, so the whole folder does not
/// count as a cache.
const VIRTUALENV_PARTS: &[&str] = &[
    ".gitignore",
    ".lock",
    "bin",
    "etc",
    "include",
    "lib",
    "lib64",
    "man",
    "pyvenv.cfg",
    "share",
];
const FILES: &[&str] = &[".coverage", ".eslintcache", ".stylelintcache"];
const FILE_EXTENSIONS: &[&str] = &["class", "o", "tsbuildinfo"];

/// Which of the files at or below a path can be made again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Disposable {
    Nothing,
    /// The files that git ignores. Only the name suggests a cache, and test fixtures have such
    /// names too.
    Ignored,
    All,
}

/// Classifies an `entry` of which git tracks nothing.
pub fn disposable(entry: &DirEntry) -> Disposable {
    let path = entry.path();
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let extension = path.extension().unwrap_or_default().to_string_lossy();
    let is_beside = |file: &&str| path.with_file_name(file).is_file();

    let (is_certain, is_named) = match path.is_dir() {
        true => (
            is_tagged(&path),
            FOLDERS.contains(&&*name)
                || extension == "egg-info"
                || NESTED_FOLDERS.iter().any(|ending| path.ends_with(ending))
                || (FOLDERS_BESIDE.iter())
                    .any(|(folder, files)| *folder == name && files.iter().any(is_beside)),
        ),
        false => (
            extension == "pyc" || name == ".DS_Store" || is_placeholder(&path),
            FILES.contains(&&*name) || FILE_EXTENSIONS.contains(&&*extension),
        ),
    };
    match (is_certain, is_named) {
        (true, _) => Disposable::All,
        (false, true) => Disposable::Ignored,
        (false, false) => Disposable::Nothing,
    }
}

/// Whether `file` is a sandbox's placeholder. An agent's sandbox makes an empty, read-only file
/// for each path that it protects, such as `.bashrc`. Those files exist while a command runs, and
/// stay if the agent is killed.
pub fn is_placeholder(file: &Path) -> bool {
    (file.symlink_metadata()).is_ok_and(|found| found.len() == 0 && found.permissions().readonly())
}

/// Whether `name` is the virtualenv's own, in a folder that has a `pyvenv.cfg`.
pub fn is_virtualenv_part(name: &OsStr) -> bool {
    VIRTUALENV_PARTS.iter().any(|part| name == *part)
}

fn is_tagged(folder: &Path) -> bool {
    let (tag, mut start) = (folder.join("CACHEDIR.TAG"), [0; TAG_SIGNATURE.len()]);
    tag.is_file()
        && File::open(tag).is_ok_and(|mut tag| tag.read_exact(&mut start).is_ok())
        && start == *TAG_SIGNATURE
}
