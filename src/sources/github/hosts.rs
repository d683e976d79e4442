//! Which repositories a watch may ask about. gh sends an enterprise token to any host that is named, so
//! only github.com and the hosts that the person has set gh up for are accepted.

use super::address::{GITHUB, Repo};
use super::backend::Backend;
use super::checkout::Checkout;
use super::fault::Fault;
use super::problem::Problem;

fn is_github(repo: &Repo, backend: &mut impl Backend) -> Result<bool, Fault> {
    Ok(repo.host == GITHUB || backend.knows_host(&repo.host)?)
}

/// Refuses a repository whose host gh is not set up for.
pub fn check_host(repo: &Repo, backend: &mut impl Backend) -> Result<(), Problem> {
    if is_github(repo, backend)? {
        return Ok(());
    }
    let host = &repo.host;
    let message = format!(
        "your gh does not know the host {host}. If it is your GitHub, run `gh auth login --hostname {host}`"
    );
    Err(Problem::new("GH_HOST_UNKNOWN", message))
}

pub fn github_remotes(remotes: &[Repo], backend: &mut impl Backend) -> Result<Vec<Repo>, Fault> {
    let mut known = Vec::new();
    for repo in remotes {
        known.extend(is_github(repo, backend)?.then(|| repo.clone()));
    }
    Ok(known)
}

/// Why none of a checkout's `remotes` is on GitHub.
pub fn why_no_remote(remotes: &[Repo], checkout: &Checkout) -> String {
    match remotes.first() {
        Some(Repo { host, .. }) => {
            format!("this checkout has no GitHub remote: your gh is not logged in to {host}")
        }
        None if checkout.exists() => "this checkout has no GitHub remote".into(),
        None => "this folder is not a git checkout, or git is not installed".into(),
    }
}

/// The repository that `--repo` names. A bare `OWNER/REPO` is on the host of the first of `known` with
/// that name, and else on `default_host`. The error is for the person who typed it.
pub fn named_repo(typed: &str, known: &[Repo], default_host: &str) -> Result<Repo, &'static str> {
    let repo = Repo::parse(typed, default_host)
        .ok_or("--repo is not a repository. Write OWNER/REPO or HOST/OWNER/REPO")?;
    // A mirror of the same name must not hide the repository on GitHub.
    if known.iter().any(|other| other.key() == repo.key()) {
        return Ok(repo);
    }
    let is_meant = |other: &&Repo| {
        Repo::parse(typed, &other.host).is_some_and(|repo| repo.key() == other.key())
    };
    Ok(known.iter().find(is_meant).cloned().unwrap_or(repo))
}
