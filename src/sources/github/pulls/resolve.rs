//! Finds the pull request that a caller means.

use std::collections::VecDeque;

use serde::Deserialize;
use serde_json::{Value, json};

use super::options::{Input, Pull};
use super::read::queries::Queries;
use super::snapshot::PullState;
use crate::model::text::shorten;
use crate::sources::github::address::{Repo, list, parse_branch, parse_pull};
use crate::sources::github::backend::Backend;
use crate::sources::github::checkout::Checkout;
use crate::sources::github::client::Client;
use crate::sources::github::fault::Fault;
use crate::sources::github::hosts::{check_host, github_remotes, named_repo, why_no_remote};
use crate::sources::github::problem::Problem;

const INVALID: &str = "WAIT_INVALID";
const NOT_FOUND: &str = "PR_NOT_FOUND";

enum Wanted {
    Number(u32),
    /// A branch that the caller has named, perhaps as `OWNER:BRANCH`.
    Branch {
        owner: Option<String>,
        name: String,
    },
    /// The checkout's branch, and the one that it follows if that has another name.
    Checkout {
        name: String,
        upstream: Option<String>,
    },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Candidate {
    number: u32,
    state: PullState,
    head_ref_oid: String,
    viewer_did_author: bool,
    head_repository_owner: Option<Owner>,
}

#[derive(Deserialize)]
struct Owner {
    login: String,
}

/// What one repository has answered.
struct Listing {
    /// The repository under its present name, since it may have been renamed.
    repo: Repo,
    parent: Option<Repo>,
    candidates: Vec<Candidate>,
}

struct Search<'a, B> {
    client: &'a mut Client<B>,
    queries: Queries,
    checkout: &'a Checkout<'a>,
    remotes: &'a [Repo],
}

/// Resolves `input`. `default_host` is the host of a bare `OWNER/REPO` that is not one of the
/// checkout's remotes.
pub fn resolve(
    input: &Input,
    checkout: &Checkout,
    default_host: &str,
    client: &mut Client<impl Backend>,
) -> Result<Pull, Problem> {
    let (in_address, wanted) = match &input.pull_request {
        Some(typed) => read_wanted(typed, default_host)?,
        None => (None, of_checkout(checkout)?),
    };
    let all_remotes = checkout.base_remotes();
    let remotes = github_remotes(&all_remotes, &mut client.backend)?;
    let known = in_address
        .as_ref()
        .map_or(remotes.as_slice(), std::slice::from_ref);
    let named = input
        .repo
        .as_deref()
        .map(|typed| named_repo(typed, known, default_host));
    let repos = match (
        named
            .transpose()
            .map_err(|why| Problem::new(INVALID, why))?,
        in_address,
    ) {
        (Some(named), Some(other)) if named.key() != other.key() => {
            let message = format!(
                "the pull request is in {other}, but --repo says {named}. Leave --repo out"
            );
            return Err(Problem::new(INVALID, message));
        }
        (Some(repo), _) | (_, Some(repo)) => {
            check_host(&repo, &mut client.backend)?;
            vec![repo]
        }
        (None, None) if remotes.is_empty() => {
            let cause = why_no_remote(&all_remotes, checkout);
            return Err(Problem::new(
                NOT_FOUND,
                format!("{cause}. Give the pull request's URL"),
            ));
        }
        (None, None) => remotes.clone(),
    };
    let is_repo_named = input.repo.is_some() || !remotes.contains(&repos[0]);
    let mut search = Search {
        client,
        queries: Queries::default(),
        checkout,
        remotes: &remotes,
    };
    search.find(&wanted, &repos, !is_repo_named)
}

/// The problem that a failed poll is for a caller.
pub fn problem(fault: Fault) -> Problem {
    match fault {
        Fault::Deleted(..) | Fault::Invisible(_) => Problem::new(NOT_FOUND, fault.to_string()),
        fault => fault.into(),
    }
}

/// Reads the argument. An error does not repeat an address, which can hold a token.
fn read_wanted(typed: &str, default_host: &str) -> Result<(Option<Repo>, Wanted), Problem> {
    if let Some((repo, number)) = parse_pull(typed, default_host) {
        return Ok((repo, Wanted::Number(number)));
    }
    if typed.contains("://")
        || typed
            .trim_start_matches('#')
            .chars()
            .all(|c| c.is_ascii_digit())
    {
        let message = "that is neither a pull request's number nor its URL. Write for example 7 or https://github.com/OWNER/REPO/pull/7";
        return Err(Problem::new(INVALID, message));
    }
    let (owner, name) = match typed.split_once(':') {
        Some((owner, name)) => (Some(owner.into()), name),
        None => (None, typed),
    };
    let name = parse_branch(name).map_err(|why| Problem::new(INVALID, why))?;
    Ok((None, Wanted::Branch { owner, name }))
}

fn of_checkout(checkout: &Checkout) -> Result<Wanted, Problem> {
    let Some(name) = checkout.branch() else {
        let cause = match checkout.exists() {
            true => "this checkout is on no branch",
            false => "this folder is not a git checkout, or git is not installed",
        };
        return Err(Problem::new(
            NOT_FOUND,
            format!("{cause}. Give the pull request's number or URL"),
        ));
    };
    let upstream = checkout.upstream(&name).unwrap_or_default();
    // `gh pr checkout` leaves this for a pull request from a fork.
    let number = upstream
        .strip_prefix("refs/pull/")
        .and_then(|rest| rest.strip_suffix("/head")?.parse().ok());
    let upstream = upstream
        .strip_prefix("refs/heads/")
        .filter(|upstream| *upstream != name);
    Ok(number.map_or(
        Wanted::Checkout {
            upstream: upstream.map(String::from),
            name,
        },
        Wanted::Number,
    ))
}

impl<B: Backend> Search<'_, B> {
    /// Asks each repository in turn, and with `tries_parents` the ones that they are forks of.
    fn find(
        &mut self,
        wanted: &Wanted,
        repos: &[Repo],
        tries_parents: bool,
    ) -> Result<Pull, Problem> {
        let (mut left, mut asked) = (VecDeque::from(repos.to_vec()), Vec::<Repo>::new());
        let (mut finished, mut refusal) = (None, None);
        while let Some(repo) = left.pop_front() {
            if asked.iter().any(|other| other.key() == repo.key()) {
                continue;
            }
            asked.push(repo.clone());
            let listing = match (self.list_meant(&repo, wanted), wanted) {
                (Ok(listing), _) => listing,
                // In an outage the number is taken on trust, so that the watch can start and wait it out.
                (Err(fault), &Wanted::Number(number)) if fault.is_passing() => {
                    return Ok(Pull { repo, number });
                }
                (Err(fault @ Fault::Status(403, _)), _) => {
                    refusal = Some(fault.at(&repo, repos));
                    continue;
                }
                (Err(fault), _) => return Err(fault.at(&repo, repos).into()),
            };
            left.extend(listing.parent.filter(|_| tries_parents));
            let candidates = listing.candidates.into_iter();
            let Some(best) =
                candidates.max_by_key(|pull| (pull.state == PullState::Open, pull.number))
            else {
                continue;
            };
            let pull = Pull {
                repo: listing.repo,
                number: best.number,
            };
            if best.state == PullState::Open || matches!(wanted, Wanted::Number(_)) {
                return Ok(pull);
            }
            finished.get_or_insert(pull);
        }
        finished.ok_or_else(|| refusal.map_or_else(|| not_found(wanted, &asked), Problem::from))
    }

    /// The pull requests in `repo` that the caller may mean.
    fn list_meant(&mut self, repo: &Repo, wanted: &Wanted) -> Result<Listing, Fault> {
        let (operation, variable) = match wanted {
            Wanted::Number(number) => ("FindByNumber", ("number", json!(number))),
            Wanted::Branch { name, .. } | Wanted::Checkout { name, .. } => {
                ("FindByBranch", ("branch", json!(name)))
            }
        };
        let mut listing = self.list(repo, operation, variable)?;
        listing
            .candidates
            .retain(|candidate| self.is_meant(candidate, wanted, repo));
        if let Wanted::Checkout {
            upstream: Some(upstream),
            ..
        } = wanted
            && listing.candidates.is_empty()
        {
            // A new branch often follows the one that it was made from, whose pull request is another.
            listing = self.list(repo, operation, ("branch", json!(upstream)))?;
            listing
                .candidates
                .retain(|candidate| self.is_at_head(candidate));
        }
        Ok(listing)
    }

    fn list(
        &mut self,
        repo: &Repo,
        operation: &str,
        variable: (&str, Value),
    ) -> Result<Listing, Fault> {
        let reply = self
            .queries
            .of_repo(self.client, repo, operation, &[variable])?;
        let answer = &reply.data["repository"];
        let listed = answer["pullRequests"]["nodes"]
            .as_array()
            .into_iter()
            .flatten();
        let candidates: Vec<Candidate> = listed
            .chain([&answer["pullRequest"]])
            .filter_map(|node| Candidate::deserialize(node).ok())
            .collect();
        if candidates.is_empty() && !reply.errors.is_empty() && !reply.fault().is_not_found() {
            return Err(reply.fault());
        }
        let named = |answer: &Value| Repo::parse(answer["nameWithOwner"].as_str()?, &repo.host);
        Ok(Listing {
            repo: named(answer).unwrap_or(repo.clone()),
            parent: named(&answer["parent"]),
            candidates,
        })
    }

    fn is_at_head(&self, candidate: &Candidate) -> bool {
        self.checkout.head().as_ref() == Some(&candidate.head_ref_oid)
    }

    /// Strangers' forks have branches of the same names, such as `fix` and `main`.
    fn is_meant(&self, candidate: &Candidate, wanted: &Wanted, repo: &Repo) -> bool {
        let is_from = |owner: &str| {
            candidate
                .head_repository_owner
                .as_ref()
                .is_some_and(|own| own.login.eq_ignore_ascii_case(owner))
        };
        let is_own = candidate.viewer_did_author
            || self
                .remotes
                .iter()
                .chain([repo])
                .any(|remote| is_from(remote.owner()));
        match wanted {
            Wanted::Number(_) => true,
            Wanted::Branch {
                owner: Some(owner), ..
            } => is_from(owner),
            Wanted::Branch { owner: None, .. } => is_own,
            Wanted::Checkout { .. } => {
                // A branch's name may be used again after a merge, for work that has no pull request yet.
                let is_outdated = || {
                    candidate.state != PullState::Open
                        && self.checkout.has_commit(&candidate.head_ref_oid)
                };
                self.is_at_head(candidate) || (is_own && !is_outdated())
            }
        }
    }
}

fn not_found(wanted: &Wanted, repos: &[Repo]) -> Problem {
    let repos = list(repos);
    let message = match wanted {
        Wanted::Number(number) => format!(
            "your login sees no pull request {number} in {repos}. Check the number and `gh auth status`, or give its URL"
        ),
        Wanted::Branch { name, .. } | Wanted::Checkout { name, .. } => format!(
            "your login sees no pull request for the branch \"{}\" in {repos}. Push the branch and open one with `gh pr create --fill`, or give its number or URL",
            shorten(name, 80)
        ),
    };
    Problem::new(NOT_FOUND, message)
}
