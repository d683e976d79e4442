//! Keeps GitHub's latest answers on disk, so that arming a watch again costs no quota.

use std::fs::{self};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::client::Answers;
use crate::sys::{self, Context};

const FOLDER: &str = "actions";
const ANSWERS_FILE: &str = "answers.json";
const ANSWERS_KEPT: usize = 32;

/// Makes the folder under `state` for cached answers and saved logs, which only its owner can read.
pub fn private_folder(state: &Path) -> io::Result<PathBuf> {
    let folder = state.join(FOLDER);
    sys::create_private_folder(&folder).context(folder.display())?;
    Ok(folder)
}

/// Loads the cache. Each answer is revalidated with GitHub, so a stale or lost one does no harm.
pub fn load_answers(state: &Path) -> Answers {
    let text = fs::read(state.join(FOLDER).join(ANSWERS_FILE)).unwrap_or_default();
    serde_json::from_slice(&text).unwrap_or_default()
}

pub fn save_answers(state: &Path, answers: &Answers) -> io::Result<()> {
    let mut newest: Vec<_> = answers.clone().into_iter().collect();
    newest.sort_by_key(|(_, answer)| std::cmp::Reverse(answer.asked_at));
    let kept: Answers = newest.into_iter().take(ANSWERS_KEPT).collect();
    let folder = private_folder(state)?;
    let file = NamedTempFile::new_in(&folder)?;
    fs::write(&file, serde_json::to_vec(&kept)?)?;
    file.persist(folder.join(ANSWERS_FILE))?;
    Ok(())
}
