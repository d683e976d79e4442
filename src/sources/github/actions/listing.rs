//! Asks GitHub for a target's runs and jobs, and finds out what a 404 means.

use serde::de::IgnoredAny;

use super::runs::{Job, JobPage, Run, RunPage, WireRun};
use super::target::{Commit, Target};
use super::verdict::Verdict;
use super::workflows::WorkflowFilter;
use crate::sources::github::address::Repo;
use crate::sources::github::backend::Backend;
use crate::sources::github::client::Client;
use crate::sources::github::fault::Fault;

/// Fetches a target's runs at each poll, and keeps the state that one poll leaves for the next.
#[derive(Default)]
pub struct Listing {
    workflows: WorkflowFilter,
    /// The remotes that the last poll left out, since the login cannot see them. They can turn up
    /// this late because a watch that starts under a rate limit does not check its remotes first.
    pub invisible_remotes: Vec<Repo>,
}

impl Listing {
    pub fn fetch(
        &mut self,
        target: &Target,
        verdict: &Verdict,
        client: &mut Client<impl Backend>,
    ) -> Result<Vec<Run>, Fault> {
        let commit = match target {
            Target::Run { repo, id } => return Ok(vec![fetch_run(client, repo, *id)?]),
            Target::Commit(commit) => commit,
        };
        let (mut runs, mut invisible_remotes) = (Vec::new(), Vec::new());
        for repo in &commit.repos {
            match self.runs_in(repo, commit, client) {
                Err(Fault::Invisible(_))
                    if invisible_remotes.len() + 1 < commit.repos.len()
                        && verdict.runs().all(|run| run.repo != *repo) =>
                {
                    invisible_remotes.push(repo.clone());
                }
                listed => runs.extend(listed.map_err(|fault| fault.at(repo, &commit.repos))?),
            }
        }
        self.invisible_remotes = invisible_remotes;
        // GitHub's list can leave out a run that is still going, so fetch such a run by its id.
        for seen in verdict.runs().filter(|run| run.is_awaited()) {
            if runs.iter().all(|run| run.id != seen.id) {
                runs.push(fetch_run(client, &seen.repo, seen.id)?);
            }
        }
        // Pages can shift between two requests, so a run may be listed twice.
        runs.sort_by_key(|run| run.id);
        runs.dedup_by_key(|run| run.id);
        Ok(runs)
    }

    fn runs_in(
        &mut self,
        repo: &Repo,
        commit: &Commit,
        client: &mut Client<impl Backend>,
    ) -> Result<Vec<Run>, Fault> {
        let runs = fetch_runs(client, repo, &commit.sha)
            .map_err(|fault| explain_not_found(fault, "its list of runs", repo, client))?;
        let mut runs: Vec<WireRun> = runs
            .into_iter()
            .filter(|run| commit.event.iter().all(|event| run.has_event(event)))
            .collect();
        if let Some(wanted) = &commit.workflow {
            self.workflows.keep(wanted, repo, &mut runs, client)?;
        }
        Ok(runs.into_iter().map(|run| run.into_run(repo)).collect())
    }
}

pub fn fetch_runs(
    client: &mut Client<impl Backend>,
    repo: &Repo,
    sha: &str,
) -> Result<Vec<WireRun>, Fault> {
    let path = format!("/actions/runs?head_sha={sha}&exclude_pull_requests=true");
    let pages = client.pages::<RunPage>(repo, &path)?;
    Ok(pages
        .into_iter()
        .flat_map(|page| page.workflow_runs)
        .collect())
}

pub fn fetch_jobs(
    client: &mut Client<impl Backend>,
    run: &Run,
    attempt: u32,
) -> Result<Vec<Job>, Fault> {
    let path = format!("/actions/runs/{}/attempts/{attempt}/jobs", run.id);
    let pages = client.pages::<JobPage>(&run.repo, &path)?;
    Ok(pages
        .into_iter()
        .flat_map(|page| page.jobs)
        .map(Job::from)
        .collect())
}

fn fetch_run(client: &mut Client<impl Backend>, repo: &Repo, id: u64) -> Result<Run, Fault> {
    match client.json::<WireRun>(repo, &format!("/actions/runs/{id}")) {
        Ok(run) => Ok(run.into_run(repo)),
        Err(fault) => Err(explain_not_found(fault, &format!("run {id}"), repo, client)),
    }
}

/// Finds out what a 404 means. GitHub gives it both for a deleted item and for everything in a
/// repository that the login cannot see.
fn explain_not_found(
    fault: Fault,
    what: &str,
    repo: &Repo,
    client: &mut Client<impl Backend>,
) -> Fault {
    if !matches!(fault, Fault::Status(404 | 410, _)) {
        return fault;
    }
    match client.json::<IgnoredAny>(repo, "") {
        Ok(_) => Fault::Deleted(repo.clone(), what.into()),
        Err(other) if other.is_not_found() => Fault::Invisible(repo.clone()),
        Err(other) => other,
    }
}
