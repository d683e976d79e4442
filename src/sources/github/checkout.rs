//! Reads the local checkout's HEAD, branch and remotes.

use std::path::Path;
use std::process::{Command, Stdio};

use super::address::{GITHUB, Repo};

pub struct Checkout<'a>(pub &'a Path);

impl Checkout<'_> {
    pub fn exists(&self) -> bool {
        self.git(&["rev-parse", "--git-dir"]).is_some()
    }

    /// `None` before the first commit.
    pub fn head(&self) -> Option<String> {
        self.git(&["rev-parse", "--verify", "--quiet", "HEAD^{commit}"])
    }

    /// `None` for a detached HEAD.
    pub fn branch(&self) -> Option<String> {
        let full = self.git(&["symbolic-ref", "--quiet", "HEAD"])?;
        full.strip_prefix("refs/heads/").map(String::from)
    }

    /// Each remote whose URL has the form `OWNER/REPO`, on any host. The one that `branch` is
    /// pushed to comes first, and then `origin`.
    pub fn remotes(&self, branch: Option<&str>) -> Vec<Repo> {
        let pushed_to = branch.and_then(|branch| {
            self.git(&[
                "for-each-ref",
                "--count=1",
                "--format=%(push:remotename)",
                &format!("refs/heads/{branch}"),
            ])
        });
        self.remotes_by(|name| (Some(name) != pushed_to.as_deref(), name != "origin"))
    }

    /// The remotes in the order in which gh takes them for the base of pull requests.
    pub fn base_remotes(&self) -> Vec<Repo> {
        self.remotes_by(|name| {
            let chosen = self.git(&["config", "--get", &format!("remote.{name}.gh-resolved")]);
            (
                chosen.is_none(),
                ["upstream", "github", "origin"].map(|usual| name != usual),
            )
        })
    }

    /// The ref on its remote that `branch` follows, such as `refs/heads/fix` or `refs/pull/7/head`.
    pub fn upstream(&self, branch: &str) -> Option<String> {
        self.git(&["config", "--get", &format!("branch.{branch}.merge")])
    }

    pub fn has_commit(&self, sha: &str) -> bool {
        let commit = format!("{sha}^{{commit}}");
        self.git(&[
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &commit,
        ])
        .is_some()
    }

    fn remotes_by<K: Ord>(&self, rank: impl Fn(&str) -> K) -> Vec<Repo> {
        let listing = self.git(&["remote", "--verbose"]).unwrap_or_default();
        let mut remotes: Vec<(&str, &str)> = listing
            .lines()
            .filter_map(|line| {
                let mut words = line.split_whitespace();
                Some((words.next()?, words.next()?))
            })
            .collect();
        remotes.dedup();
        remotes.sort_by_cached_key(|(name, _)| rank(name));
        let mut repos: Vec<Repo> = Vec::new();
        for repo in remotes.into_iter().filter_map(|(_, url)| self.repo_at(url)) {
            if repos.iter().all(|listed| listed.key() != repo.key()) {
                repos.push(repo);
            }
        }
        repos
    }

    /// The repository at a remote's URL. Resolves a `Host` alias in ssh's configuration, which
    /// people with two accounts use.
    fn repo_at(&self, url: &str) -> Option<Repo> {
        let repo = Repo::from_remote_url(url)?;
        if repo.host == GITHUB || url.starts_with("http") {
            return Some(repo);
        }
        let settings = self
            .output("ssh", &["-G", "--", &repo.host])
            .unwrap_or_default();
        let host = settings
            .lines()
            .find_map(|line| line.strip_prefix("hostname "));
        host.and_then(|host| Repo::parse(&repo.name, host))
            .or(Some(repo))
    }

    fn git(&self, arguments: &[&str]) -> Option<String> {
        self.output("git", arguments)
    }

    fn output(&self, program: &str, arguments: &[&str]) -> Option<String> {
        let output = Command::new(program)
            .args(arguments)
            // No fetching: a partial clone would fetch missing objects with a program that its
            // settings name. An agent may have written those settings, and git runs outside its
            // sandbox here.
            .envs([("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", "none")])
            .current_dir(self.0)
            .stdin(Stdio::null())
            .output()
            .ok()?;
        output
            .status
            .success()
            .then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }
}
