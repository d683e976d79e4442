//! Where Stib puts a card's worktree, and how it names the folder and the branch.

use std::io;
use std::path::{Path, PathBuf};

use crate::sys::{self, paths};

/// A worktree's branch is named with this prefix and the name of the worktree's folder.
pub const BRANCH_PREFIX: &str = "stib/";
const SLUG_WORDS: usize = 4;
const SLUG_BYTES: usize = 32;
const RANDOM_DIGITS: usize = 6;

/// The folder that holds the worktrees, in a subfolder for each repository.
pub fn folder() -> PathBuf {
    paths::data_folder().join("worktrees")
}

/// A new folder name: the first words of `title`, and random hex digits.
pub fn new_name(title: &str) -> io::Result<String> {
    Ok(slug(title) + &sys::secret()?[..RANDOM_DIGITS])
}

/// The start of `text` as part of a branch's name, with a dash after each word.
fn slug(text: &str) -> String {
    let words = text
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    let mut slug: String = words
        .take(SLUG_WORDS)
        .flat_map(|word| [word, "-"])
        .collect();
    slug.truncate(SLUG_BYTES);
    slug.to_ascii_lowercase()
}

/// Whether Stib made the worktree at `top`, judging by its name and location.
pub fn is_card_worktree(top: &Path) -> bool {
    let name = top.file_name().unwrap_or_default().to_string_lossy();
    let ending = name
        .len()
        .checked_sub(RANDOM_DIGITS)
        .and_then(|at| name.get(at..));
    ending.is_some_and(|ending| ending.bytes().all(|digit| digit.is_ascii_hexdigit()))
        && top.ancestors().nth(2).is_some_and(|above| {
            above.ends_with("stib/worktrees")
                || folder().canonicalize().is_ok_and(|own| own == above)
        })
}
