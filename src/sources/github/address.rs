//! Repositories, branches, runs and pull requests, as people, browsers and git remotes write them.

use std::fmt;

use http::Uri;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use crate::model::text::shorten;

pub const GITHUB: &str = "github.com";

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'/');

/// Percent-encodes `text` for a URL. gh would otherwise cut it at a `#`, and fill in a `{repo}`.
pub fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repo {
    pub host: String,
    /// `owner/name`.
    pub name: String,
}

impl Repo {
    pub fn new(host: &str, owner: &str, name: &str) -> Option<Self> {
        let is_word = |word: &str| {
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
            word.len() <= 253 && word.chars().all(is_plain) && word.chars().any(|c| c != '.')
        };
        let host = host.to_ascii_lowercase();
        let host = match host.as_str() {
            "www.github.com" | "ssh.github.com" => GITHUB.into(),
            _ => host,
        };
        let name = name.strip_suffix(".git").unwrap_or(name);
        let is_valid =
            [host.as_str(), owner, name].into_iter().all(is_word) && !host.starts_with('-');
        is_valid.then(|| Self {
            host,
            name: format!("{owner}/{name}"),
        })
    }

    /// Reads `OWNER/REPO`, `HOST/OWNER/REPO`, or the address of a repository.
    pub fn parse(typed: &str, default_host: &str) -> Option<Self> {
        if typed.contains(':') {
            return Self::from_remote_url(typed);
        }
        match segments(typed)[..] {
            [owner, name] => Self::new(default_host, owner, name),
            [host, owner, name] => Self::new(host, owner, name),
            _ => None,
        }
    }

    /// Reads a URL, or git's short form `user@host:owner/repo`.
    pub fn from_remote_url(url: &str) -> Option<Self> {
        let url = match url.split_once(':')? {
            (_, rest) if rest.starts_with("//") => url.to_owned(),
            (authority, path) if !authority.contains('/') => format!("ssh://{authority}/{path}"),
            _ => return None,
        };
        let uri: Uri = url.parse().ok()?;
        match segments(uri.path())[..] {
            [owner, name] => Self::new(uri.host()?, owner, name),
            _ => None,
        }
    }

    /// A key that is equal for all spellings of one repository.
    pub fn key(&self) -> String {
        format!("{}/{}", self.host, self.name.to_ascii_lowercase())
    }

    pub fn owner(&self) -> &str {
        self.name.split('/').next().unwrap_or_default()
    }

    pub fn api_path(&self, rest: &str) -> String {
        format!("repos/{}{rest}", self.name)
    }
}

impl fmt::Display for Repo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.as_str() {
            GITHUB => write!(f, "{}", self.name),
            host => write!(f, "{host}/{}", self.name),
        }
    }
}

/// Such as `acme/app or zoe/app`.
pub fn list(repos: &[Repo]) -> String {
    Vec::from_iter(repos.iter().map(Repo::to_string)).join(" or ")
}

/// Reads a branch's name. The error is for the person who typed it.
pub fn parse_branch(typed: &str) -> Result<String, String> {
    let name = typed.strip_prefix("refs/heads/").unwrap_or(typed);
    let is_barred = |c: char| c.is_ascii_control() || " ~^:?*[\\".contains(c);
    if name.contains(is_barred)
        || name
            .split('/')
            .any(|part| part.is_empty() || part.starts_with('.'))
    {
        return Err(format!(
            "\"{}\" cannot be a branch's name. `git branch` lists yours",
            shorten(typed, 60)
        ));
    }
    Ok(name.into())
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RunId {
    Run(u64),
    /// Some pages name only one of the run's jobs.
    OfJob(u64),
}

/// Reads a run's number, or the address of any of its pages.
pub fn parse_run(typed: &str) -> Option<(Option<Repo>, RunId)> {
    if let Some(id) = number(typed.trim_start_matches('#')) {
        return Some((None, RunId::Run(id)));
    }
    let uri = web_address(typed)?;
    let check = || {
        uri.query()?
            .split('&')
            .find_map(|pair| pair.strip_prefix("check_run_id="))
    };
    let (owner, name, id) = match segments(uri.path())[..] {
        [owner, name, "actions", "runs", id, ..] => (owner, name, RunId::Run(number(id)?)),
        [owner, name, "runs", job] => (owner, name, RunId::OfJob(number(job)?)),
        [owner, name, "pull" | "commit", _, "checks"] => {
            (owner, name, RunId::OfJob(number(check()?)?))
        }
        _ => return None,
    };
    Some((Some(Repo::new(uri.host()?, owner, name)?), id))
}

/// Reads a pull request's number, `OWNER/REPO#NUMBER`, or the address of any of its pages.
pub fn parse_pull(typed: &str, default_host: &str) -> Option<(Option<Repo>, u32)> {
    // GraphQL's integers have 32 bits, with a sign.
    let number = |text: &str| {
        text.parse::<i32>()
            .ok()?
            .try_into()
            .ok()
            .filter(|number| *number > 0)
    };
    if let Some(number) = number(typed.trim_start_matches('#')) {
        return Some((None, number));
    }
    if let Some((repo, digits)) = typed.split_once('#')
        && let Some(repo) = Repo::parse(repo, default_host)
    {
        return Some((Some(repo), number(digits)?));
    }
    let uri = web_address(typed)?;
    match segments(uri.path())[..] {
        [owner, name, "pull", digits, ..] => {
            Some((Some(Repo::new(uri.host()?, owner, name)?), number(digits)?))
        }
        _ => None,
    }
}

/// Reads an address from a browser, with or without its scheme, in lower case.
fn web_address(typed: &str) -> Option<Uri> {
    let url = typed.split('#').next()?.to_ascii_lowercase();
    let url = if url.contains("://") {
        url
    } else {
        format!("https://{url}")
    };
    let uri: Uri = url.parse().ok()?;
    matches!(uri.scheme_str(), Some("http" | "https")).then_some(uri)
}

fn number(text: &str) -> Option<u64> {
    text.parse().ok().filter(|number| *number > 0)
}

fn segments(path: &str) -> Vec<&str> {
    path.split('/')
        .filter(|segment| !segment.is_empty())
        .collect()
}
