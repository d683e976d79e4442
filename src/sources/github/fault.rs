//! Why a request to GitHub gave no usable answer.

use std::io;
use std::time::Duration;

use super::address::Repo;
use crate::model::time::format_duration;

/// The caller has stopped the watch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stopped;

/// Why a request failed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("the watch was stopped")]
    Stopped,
    #[error("the GitHub CLI, gh, is not on PATH. Install it, and then run `gh auth login`")]
    NoGh,
    #[error(
        "gh is not logged in to {0}, or its login has expired. Run `gh auth login --hostname {0}`. \
         A watch on a card sees a token in GH_TOKEN only after `stib env keep GH_TOKEN`"
    )]
    NoLogin(String),
    #[error(
        "gh is not logged in to {0}: it sent no token, as when its keyring is locked. Unlock the \
         keyring, run `gh auth login --hostname {0}`, or pass on a token with `stib env keep GH_TOKEN`"
    )]
    Anonymous(String),
    /// `is_stated` is false where GitHub gave no time, and Stib chose the wait.
    #[error("GitHub's rate limit for your login is spent for another {}", whole_seconds(*.wait))]
    RateLimited { wait: Duration, is_stated: bool },
    #[error("{0} no longer has {1} (404)")]
    Deleted(Repo, String),
    #[error("{0} was deleted, or your login can no longer see it (404). See `gh auth status`")]
    Invisible(Repo),
    #[error("gh now uses the account {1}, which cannot see {0}. Run `gh auth switch`")]
    OtherAccount(Repo, String),
    #[error("GitHub answered {0}: {1}")]
    Status(u16, String),
    #[error("no usable answer from GitHub: {0}")]
    Transport(String),
    #[error("GitHub's answer is too large")]
    TooLarge,
    #[error("{0}: {1}")]
    OfRemote(Repo, Box<Fault>),
}

fn whole_seconds(wait: Duration) -> String {
    format_duration(Duration::from_secs(wait.as_secs()))
}

impl From<Stopped> for Fault {
    fn from(_: Stopped) -> Self {
        Self::Stopped
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Transport(error.to_string())
    }
}

impl Fault {
    pub fn code(&self) -> &'static str {
        match self {
            Self::Stopped => "INTERRUPTED",
            Self::NoGh => "GH_NOT_INSTALLED",
            Self::NoLogin(_) | Self::Anonymous(_) => "GH_NOT_LOGGED_IN",
            Self::RateLimited { .. } => "GITHUB_RATE_LIMITED",
            Self::Deleted(..) | Self::Invisible(_) | Self::OtherAccount(..) => {
                "ACTIONS_TARGET_NOT_FOUND"
            }
            Self::Status(..) | Self::Transport(_) | Self::TooLarge | Self::OfRemote(..) => {
                "GITHUB_REQUEST_FAILED"
            }
        }
    }

    /// Whether the fault lasts until a person acts.
    pub fn needs_person(&self) -> bool {
        match self {
            Self::NoGh
            | Self::NoLogin(_)
            | Self::Anonymous(_)
            | Self::Invisible(_)
            | Self::OtherAccount(..)
            | Self::Status(403 | 451, _) => true,
            Self::OfRemote(_, fault) => fault.needs_person(),
            _ => false,
        }
    }

    /// Whether the fault is an outage or a rate limit, which ends by itself.
    pub fn is_passing(&self) -> bool {
        matches!(
            self,
            Self::RateLimited { .. } | Self::Transport(_) | Self::Status(500.., _)
        )
    }

    /// Adds `repo` to the fault if it is one of several. Such a repository is not skipped, since
    /// the failed run may be there.
    pub fn at(self, repo: &Repo, among: &[Repo]) -> Self {
        match self {
            Self::Status(..) | Self::Transport(_) if among.len() > 1 => {
                Self::OfRemote(repo.clone(), Box::new(self))
            }
            _ => self,
        }
    }

    /// Whether GitHub said "not found", including its answers for an unknown commit and in an empty
    /// repository.
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Status(404 | 409 | 422, _))
    }
}

/// Turns the failure of a side request, which must not end the watch, into `None`.
pub fn optional<T>(result: Result<T, Fault>) -> Result<Option<T>, Stopped> {
    match result {
        Err(Fault::Stopped) => Err(Stopped),
        result => Ok(result.ok()),
    }
}
