//! Whether the commit is the head of a pull request that conflicts with its base. GitHub starts no
//! `pull_request` workflow for one, while a labeler on `pull_request_target` still runs and passes.

use serde::{Deserialize, Serialize};

use crate::model::time::Moment;
use crate::sources::github::actions::record::{Details, Outcome};
use crate::sources::github::actions::runs::{Run, State, name};
use crate::sources::github::actions::settings::Settings;
use crate::sources::github::actions::target::Commit;
use crate::sources::github::address::{Repo, encode};
use crate::sources::github::backend::Backend;
use crate::sources::github::client::Client;
use crate::sources::github::fault::{Fault, Stopped};

/// The events whose runs test a commit even while its pull request conflicts.
const TESTING_EVENTS: [&str; 3] = ["push", "workflow_dispatch", "merge_group"];
/// A push to one of these branches is seldom for a pull request, so no request is spent on
/// searching.
const DEFAULT_BRANCHES: [&str; 2] = ["main", "master"];
const MAX_SEARCHES: usize = 6;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Conflict {
    pub pull_request: u64,
    pub base: String,
}

enum Finding {
    Clear,
    Conflict(Conflict),
    /// GitHub is still working it out, or did not answer.
    Pending,
    /// The login may not read pull requests.
    Refused,
}

/// Checks for a conflict before a watch settles, and delays settling while GitHub does not know
/// yet.
#[derive(Default)]
pub struct ConflictCheck {
    pending_since: Option<Moment>,
}

impl ConflictCheck {
    /// Notes a conflict in `details`, and corrects their outcome. Returns false if the watch must
    /// poll again first.
    pub fn apply(
        &mut self,
        commit: &Commit,
        details: &mut Details,
        settings: &Settings,
        client: &mut Client<impl Backend>,
    ) -> Result<bool, Stopped> {
        let has = |event: &str| details.runs.iter().any(|run| run.event == event);
        let is_tested = details.runs.iter().any(|run| {
            TESTING_EVENTS.contains(&run.event.as_str()) && run.state() != State::Skipped
        });
        let wants_other_runs = match &commit.event {
            Some(event) => !event.eq_ignore_ascii_case("pull_request"),
            None => commit.workflow.is_some() && !details.runs.is_empty(),
        };
        let is_success = details.outcome == Some(Outcome::Success);
        if has("pull_request") || wants_other_runs || (is_tested && !is_success) {
            return Ok(true);
        }
        let is_doubtful = is_success && !is_tested && has("pull_request_target");
        let finding = match find(commit, &details.runs, is_tested, client) {
            Ok(finding) => finding,
            Err(Fault::Stopped) => return Err(Stopped),
            Err(Fault::Status(400..500, _)) => Finding::Refused,
            Err(_) => Finding::Pending,
        };
        let now = client.backend.now().steady;
        let longest_wait = match is_doubtful {
            true => settings.first_run_wait,
            false => settings.fast_interval,
        };
        match finding {
            // If the check was pending, poll once more: `pull_request` runs start only once GitHub
            // has made the merge.
            Finding::Clear => return Ok(self.pending_since.take().is_none()),
            Finding::Pending if now - *self.pending_since.get_or_insert(now) < longest_wait => {
                return Ok(false);
            }
            Finding::Pending | Finding::Refused => details.conflict_unknown = is_doubtful,
            Finding::Conflict(conflict) => {
                details.conflict = Some(conflict);
                if is_success && !is_tested {
                    details.outcome = Some(Outcome::NoRuns);
                }
            }
        }
        Ok(true)
    }
}

#[derive(Deserialize)]
struct Pull {
    number: u64,
    state: String,
    head: Side,
    base: Side,
    /// Missing from a list, and null while GitHub works it out.
    mergeable: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Side {
    sha: String,
    #[serde(rename = "ref")]
    branch: String,
}

fn find(
    commit: &Commit,
    runs: &[Run],
    is_tested: bool,
    client: &mut Client<impl Backend>,
) -> Result<Finding, Fault> {
    let mut finding = Finding::Clear;
    for (repo, path) in searches(commit, runs, is_tested) {
        let listed: Vec<Pull> = match client.json(repo, &path) {
            // A fork may refuse what its base allows.
            Err(Fault::Status(400..500, _)) => {
                finding = Finding::Refused;
                continue;
            }
            listed => listed?,
        };
        let is_match = |pull: &&Pull| pull.state == "open" && pull.head.sha == commit.sha;
        let Some(pull) = listed.iter().find(is_match) else {
            continue;
        };
        let pull: Pull = client.json(repo, &format!("/pulls/{}", pull.number))?;
        return Ok(match pull.mergeable {
            Some(true) => Finding::Clear,
            Some(false) => Finding::Conflict(Conflict {
                pull_request: pull.number,
                base: name(&pull.base.branch),
            }),
            None => Finding::Pending,
        });
    }
    Ok(finding)
}

/// The API lists in which the pull request may be. Only a search by branch finds one from a fork.
fn searches<'a>(commit: &'a Commit, runs: &[Run], is_tested: bool) -> Vec<(&'a Repo, String)> {
    let of_runs = runs.iter().filter(|run| !run.unrelated).filter_map(|run| {
        let owner = run.head_owner.as_deref().unwrap_or(run.repo.owner());
        Some((owner, run.branch.as_deref()?))
    });
    let of_remotes = commit
        .repos
        .iter()
        .filter(|_| !is_tested)
        .filter_map(|repo| Some((repo.owner(), commit.branch.as_deref()?)));
    let mut paths = Vec::new();
    for (owner, branch) in of_runs.chain(of_remotes) {
        let path = format!("/pulls?head={}", encode(&format!("{owner}:{branch}")));
        let is_default_branch = is_tested && DEFAULT_BRANCHES.contains(&branch);
        if !is_default_branch && !paths.contains(&path) {
            paths.push(path);
        }
    }
    if paths.is_empty() && !is_tested {
        paths.push(format!("/commits/{}/pulls", commit.sha));
    }
    let in_each_repo = |path: String| commit.repos.iter().map(move |repo| (repo, path.clone()));
    paths
        .into_iter()
        .flat_map(in_each_repo)
        .take(MAX_SEARCHES)
        .collect()
}
