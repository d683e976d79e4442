//! Checks what a caller has asked to watch, and resolves it to one run or one commit.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::target::{Commit, Input, Target};
use crate::model::text::shorten;
use crate::sources::github::address::{Repo, RunId, encode, list, parse_branch, parse_run};
use crate::sources::github::backend::Backend;
use crate::sources::github::checkout::Checkout;
use crate::sources::github::client::{Client, WHOLE_SHA};
use crate::sources::github::fault::Fault;
use crate::sources::github::hosts::{self, check_host, github_remotes, why_no_remote};
use crate::sources::github::problem::Problem;

const INVALID: &str = "ACTIONS_TARGET_INVALID";
const NOT_FOUND: &str = "ACTIONS_TARGET_NOT_FOUND";

/// Resolves `input` to a target. `default_host` is the host of a bare `OWNER/REPO` that is not one
/// of the checkout's remotes.
pub fn resolve(
    input: &Input,
    checkout: &Checkout,
    default_host: &str,
    client: &mut Client<impl Backend>,
) -> Result<Target, Problem> {
    let run = input.run.as_deref().map(read_run).transpose()?;
    let sha = input.commit.as_deref().map(read_sha).transpose()?;
    let branch = input.branch.as_deref().map(parse_branch).transpose();
    let branch = branch.map_err(|why| Problem::new(INVALID, why))?;
    let remotes = checkout.remotes(branch.clone().or_else(|| checkout.branch()).as_deref());
    let in_url = run.as_ref().and_then(|(repo, _)| repo.as_ref());
    let on_github = github_remotes(&remotes, &mut client.backend)?;
    let named = named_repo(input.repo.as_deref(), in_url, &on_github, default_host)?;
    if let (Some(repo), None, None, None) = (&named, &run, &sha, &branch)
        && remotes.iter().all(|remote| remote.key() != repo.key())
    {
        let message = format!(
            "{repo} is not a remote of this checkout, so its HEAD says nothing about it. Add --branch, --commit or --run"
        );
        return Err(Problem::new(INVALID, message));
    }
    let mut unseen: Vec<Repo> = remotes
        .iter()
        .filter(|repo| named.is_none() && looks_like_github(repo) && !on_github.contains(repo))
        .cloned()
        .collect();
    let repos = match named {
        Some(repo) => {
            check_host(&repo, &mut client.backend)?;
            vec![repo]
        }
        None if on_github.is_empty() => {
            let cause = why_no_remote(&remotes, checkout);
            let message = format!(
                "{cause}. Give --repo OWNER/REPO with --branch, --commit or --run, or a run's URL"
            );
            return Err(Problem::new("ACTIONS_NO_GITHUB_REMOTE", message));
        }
        None => on_github,
    };
    if let Some((_, id)) = run {
        return find_run(&repos, id, client);
    }
    let (asked, repos) = (repos.clone(), visible(repos, client)?);
    unseen.extend(asked.into_iter().filter(|repo| !repos.contains(repo)));
    let with_unseen = |mut problem: Problem| {
        if !unseen.is_empty() && problem.code == NOT_FOUND {
            problem.message += &format!(". Your login cannot see {}", list(&unseen));
        }
        problem
    };
    let (sha, branch) = match (sha, branch) {
        (Some(sha), _) if sha.len() == WHOLE_SHA => (sha, None),
        (Some(prefix), _) => {
            let what = format!("commit {prefix}");
            (
                first_found(&repos, &what, "Push it, or give its whole hash", |repo| {
                    client.commit(repo, &prefix)
                })
                .map_err(with_unseen)?,
                None,
            )
        }
        (None, Some(branch)) => (
            branch_tip(&repos, &branch, client).map_err(with_unseen)?,
            Some(branch),
        ),
        (None, None) => {
            let unborn = || {
                Problem::new(
                    NOT_FOUND,
                    "this checkout has no commit yet. Commit and push, or give --branch or --run",
                )
            };
            (checkout.head().ok_or_else(unborn)?, checkout.branch())
        }
    };
    if sha.len() < WHOLE_SHA || !is_hex(&sha) {
        return Err(Fault::Transport("what it gave as a commit is no hash".into()).into());
    }
    Ok(Target::Commit(Commit {
        repos,
        unseen,
        sha,
        branch,
        workflow: input.workflow.clone(),
        event: input.event.clone(),
    }))
}

/// Parses `--run`. The error does not repeat the input, since an address can hold a token.
fn read_run(typed: &str) -> Result<(Option<Repo>, RunId), Problem> {
    parse_run(typed).ok_or_else(|| {
        Problem::new(INVALID, "--run is neither a run's id nor its URL. Write for example 123456789 or https://github.com/OWNER/REPO/actions/runs/123456789")
    })
}

fn is_hex(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_hexdigit())
}

fn read_sha(typed: &str) -> Result<String, Problem> {
    if !(4..=WHOLE_SHA).contains(&typed.len()) || !is_hex(typed) {
        let message = format!(
            "\"{}\" is not a commit's hash of 4 to 40 hex digits. `git rev-parse` gives one; for a branch, use --branch",
            shorten(typed, 60)
        );
        return Err(Problem::new(INVALID, message));
    }
    Ok(typed.to_ascii_lowercase())
}

/// The repository that `--repo` or a run's URL names.
fn named_repo(
    typed: Option<&str>,
    in_url: Option<&Repo>,
    remotes: &[Repo],
    default_host: &str,
) -> Result<Option<Repo>, Problem> {
    let Some(typed) = typed else {
        return Ok(in_url.cloned());
    };
    let known = in_url.map_or(remotes, std::slice::from_ref);
    let repo =
        hosts::named_repo(typed, known, default_host).map_err(|why| Problem::new(INVALID, why))?;
    match in_url {
        Some(other) if other.key() != repo.key() => Err(Problem::new(
            "ACTIONS_REPO_CONFLICT",
            format!("the run's URL is in {other}, but --repo says {repo}. Leave --repo out"),
        )),
        _ => Ok(in_url.cloned().or(Some(repo))),
    }
}

/// Whether a host that gh does not know is probably GitHub and so worth mentioning, unlike a mirror
/// on another forge.
fn looks_like_github(repo: &Repo) -> bool {
    repo.host.contains("github") || repo.host.split('.').any(|label| label == "ghe")
}

/// The repositories that the login can see. Under a rate limit they are taken on trust, so that
/// the watch can start and wait it out.
fn visible(repos: Vec<Repo>, client: &mut Client<impl Backend>) -> Result<Vec<Repo>, Problem> {
    let (mut seen, mut refused) = (Vec::new(), None);
    for repo in &repos {
        match client.json::<IgnoredAny>(repo, "") {
            Ok(_) | Err(Fault::RateLimited { .. }) => seen.push(repo.clone()),
            Err(fault) if fault.is_not_found() => {}
            Err(fault @ (Fault::NoLogin(_) | Fault::Anonymous(_) | Fault::Status(403, _))) => {
                refused = Some(fault.at(repo, &repos))
            }
            Err(fault) => return Err(fault.at(repo, &repos).into()),
        }
    }
    match refused {
        _ if !seen.is_empty() => Ok(seen),
        Some(fault) => Err(fault.into()),
        None => Err(Problem::new(
            NOT_FOUND,
            format!(
                "GitHub has no repository {} that your login can see. Check the name, and `gh auth status`",
                list(&repos)
            ),
        )),
    }
}

fn find_run(
    repos: &[Repo],
    id: RunId,
    client: &mut Client<impl Backend>,
) -> Result<Target, Problem> {
    #[derive(Deserialize)]
    struct Job {
        run_id: u64,
    }
    let (RunId::Run(number) | RunId::OfJob(number)) = id;
    let advice = "Check the id and the repository, and that your login can see it; `gh run list` shows the runs";
    first_found(repos, &format!("run {number}"), advice, |repo| {
        let id = match id {
            RunId::OfJob(job) => {
                client
                    .json::<Job>(repo, &format!("/actions/jobs/{job}"))?
                    .run_id
            }
            RunId::Run(id) => match client.json::<IgnoredAny>(repo, &format!("/actions/runs/{id}"))
            {
                Err(Fault::RateLimited { .. }) if repos.len() == 1 => id,
                found => found.map(|_| id)?,
            },
        };
        Ok(Target::Run {
            repo: repo.clone(),
            id,
        })
    })
}

fn branch_tip(
    repos: &[Repo],
    branch: &str,
    client: &mut Client<impl Backend>,
) -> Result<String, Problem> {
    #[derive(Deserialize)]
    struct Reference {
        object: Object,
    }
    #[derive(Deserialize)]
    struct Object {
        sha: String,
    }
    let what = format!("branch \"{}\"", shorten(branch, 80));
    let path = format!("/git/ref/heads/{}", encode(branch));
    let advice = "Push it, or check its spelling and letter case";
    first_found(repos, &what, advice, |repo| {
        client.json::<Reference>(repo, &path)
    })
    .map(|reference| reference.object.sha)
}

/// Asks each repository in order, and returns the answer of the first one that has `what`.
fn first_found<T>(
    repos: &[Repo],
    what: &str,
    advice: &str,
    mut ask: impl FnMut(&Repo) -> Result<T, Fault>,
) -> Result<T, Problem> {
    for repo in repos {
        match ask(repo) {
            Err(fault) if fault.is_not_found() => {}
            answer => return Ok(answer.map_err(|fault| fault.at(repo, repos))?),
        }
    }
    Err(Problem::new(
        NOT_FOUND,
        format!("there is no {what} in {}. {advice}", list(repos)),
    ))
}
