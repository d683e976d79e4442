//! Builds a card's or a wait's environment from the stored variables and the owner's files.

use std::collections::BTreeMap;
use std::io;

use super::env_file::EnvFile;
use super::latest_login::LatestLogin;
use super::saved_environment::SavedEnvironment;
use crate::model::environment::{Environment, SAVED_FILE, WAITS_SAVED_FILE, renumber_git_settings};
use crate::sys::paths;

/// The whole environment: [`without_env_file`], overridden by the env file, and with no `STIB_`
/// variable.
pub fn complete(basic: Environment, stored: &Environment) -> io::Result<Environment> {
    let mut variables = without_env_file(basic, stored);
    add_env_file(&mut variables)?;
    variables.retain(|name, _| !name.starts_with("STIB_"));
    renumber_git_settings(&mut variables);
    Ok(variables)
}

pub fn add_env_file(variables: &mut Environment) -> io::Result<()> {
    let folder = paths::config_folder(&|name| variables.get(name).cloned());
    variables.extend(passed_on(&EnvFile::load(&folder)?));
    Ok(())
}

/// The env file's variables, without those that only Stib may set.
pub fn passed_on(file: &EnvFile) -> impl Iterator<Item = (String, String)> {
    (file.variables().into_iter()).filter(|(name, _)| !name.starts_with("STIB_"))
}

/// Layers the account's `basic` variables, the saved ones and the `stored` ones, and replaces stale
/// login variables. A lost file is skipped, since nothing could bring it back; see
/// [`loss_warning`].
pub fn without_env_file(basic: Environment, stored: &Environment) -> Environment {
    let (mut variables, mut path_fallbacks) = (basic, BTreeMap::new());
    for saved in saved_files(stored).flatten() {
        variables.extend(saved.variables);
        path_fallbacks.extend(saved.path_fallbacks);
    }
    variables.extend(stored.clone());
    let latest = LatestLogin::load(&|name| variables.get(name).cloned());
    latest.replace_stale(&mut variables, &path_fallbacks);
    variables
}

/// The warning for the person, if the saved variables cannot be read.
pub fn loss_warning(stored: &Environment) -> Option<String> {
    let error = saved_files(stored).find_map(Result::err)?;
    Some(format!(
        "the variables of the shell that made this card are lost, except PATH and a few more \
         ({error}). Pass on those that it needs: stib env keep NAME"
    ))
}

fn saved_files(stored: &Environment) -> impl Iterator<Item = io::Result<SavedEnvironment>> {
    let paths = [SAVED_FILE, WAITS_SAVED_FILE].into_iter();
    let paths = paths.filter_map(|name| stored.get(name));
    paths.map(|path| SavedEnvironment::load(path.as_ref()))
}
