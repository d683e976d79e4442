//! Reads a commit's checks from GitHub's answer, and from Actions' own API if they were refused.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::wire::{self, Nodes};
use crate::model::text::{clean, cut};
use crate::sources::github::actions::listing::{fetch_jobs, fetch_runs};
use crate::sources::github::actions::runs::{Job, Run, State, name};
use crate::sources::github::address::{Repo, RunId, parse_run};
use crate::sources::github::backend::Backend;
use crate::sources::github::client::Client;
use crate::sources::github::fault::{Fault, Stopped, optional};
use crate::sources::github::pulls::checks::{Check, Checks, Coverage, Origin};
use crate::sources::github::pulls::trust::ACTIONS_APP;

const SUMMARY_BYTES: usize = 1000;

#[derive(Deserialize)]
#[serde(tag = "__typename", rename_all_fields = "camelCase")]
enum Context {
    StatusContext {
        context: String,
        state: String,
        description: Option<String>,
        target_url: Option<String>,
        created_at: Timestamp,
    },
    CheckRun(WireCheckRun),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireCheckRun {
    name: String,
    status: String,
    conclusion: Option<String>,
    title: Option<String>,
    summary: Option<String>,
    details_url: Option<String>,
    url: String,
    started_at: Option<Timestamp>,
    completed_at: Option<Timestamp>,
    check_suite: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Suite {
    id: String,
    url: String,
    status: String,
    conclusion: Option<String>,
    created_at: Timestamp,
    updated_at: Timestamp,
    #[serde(default)]
    workflow_run: Value,
}

/// The jobs that REST has given for finished runs, by run and attempt. They do not change again.
pub type FinishedJobs = BTreeMap<(u64, u32), Vec<Job>>;

/// All that has reported on a commit, also what has since been replaced.
#[derive(Default)]
pub struct Reported {
    checks: Vec<Check>,
    runs: Vec<Run>,
    /// The required statuses that GitHub lists though they have not reported.
    expected: BTreeSet<String>,
    /// How many checks GitHub has listed and withheld. `None` if that is not known.
    withheld: Option<usize>,
    has_all_runs: bool,
    /// REST has given all of Actions' jobs.
    has_all_jobs: bool,
}

impl Reported {
    /// `is_refused` says whether an error has spoilt the field of `commit` with a given name.
    pub fn read(commit: &Value, repo: &Repo, is_refused: impl Fn(&str) -> bool) -> Self {
        let contexts = Nodes::<Context>::of(&commit["statusCheckRollup"]["list"]);
        let suites = Nodes::<Suite>::of(&commit["checkSuites"]);
        let has_none = commit["statusCheckRollup"].is_null() && !is_refused("statusCheckRollup");
        let mut reported = Self {
            withheld: (has_none || !contexts.is_cut_short).then_some(contexts.refused),
            has_all_runs: suites.is_whole() && !is_refused("checkSuites"),
            ..Self::default()
        };
        let mut run_of_suite = BTreeMap::new();
        for suite in suites.read {
            match workflow_run(&suite, repo) {
                Some(run) => {
                    run_of_suite.insert(suite.id, run.id);
                    reported.runs.push(run);
                }
                None => reported
                    .checks
                    .extend(startup_failure(suite).filter(|_| reported.has_all_runs)),
            }
        }
        for context in contexts.read {
            reported.add(context, &run_of_suite);
        }
        for run in &mut reported.runs {
            // A suite keeps the time of its first attempt.
            let jobs = reported
                .checks
                .iter()
                .filter(|check| check.run() == Some(run.id));
            run.started_at = jobs.filter_map(|job| job.started).max().or(run.started_at);
        }
        reported
    }

    fn add(&mut self, context: Context, run_of_suite: &BTreeMap<String, u64>) {
        match context {
            Context::StatusContext { context, state, .. } if state == "EXPECTED" => {
                self.expected.insert(name(&context));
            }
            Context::StatusContext {
                context,
                state,
                description,
                target_url,
                created_at,
            } => self.checks.push(Check {
                name: name(&context),
                origin: Origin::Status,
                state: match state.as_str() {
                    "SUCCESS" => State::Passed,
                    "PENDING" => State::Queued,
                    _ => State::Failed,
                },
                conclusion: None,
                url: wire::url(&target_url.unwrap_or_default()),
                summary: summary([description, None]),
                started: Some(created_at),
                ended: None,
            }),
            Context::CheckRun(run) if run.status == "COMPLETED" && run.conclusion.is_none() => {
                self.withheld = self.withheld.map(|count| count + 1);
            }
            Context::CheckRun(run) => self.checks.push(check_run(run, run_of_suite)),
        }
    }

    /// Makes up for withheld check runs and suites. A fine-grained token can be refused those, and still
    /// read Actions' runs and jobs.
    pub fn ask_actions_if_refused(
        &mut self,
        client: &mut Client<impl Backend>,
        repo: &Repo,
        sha: &str,
        finished: &mut FinishedJobs,
    ) -> Result<(), Stopped> {
        if self.withheld == Some(0) && self.has_all_runs {
            return Ok(());
        }
        let Some((runs, jobs)) = optional(fetch_actions(client, repo, sha, finished))? else {
            return Ok(());
        };
        let urls: BTreeSet<&str> = jobs.iter().map(|job| job.url.as_str()).collect();
        let known = self
            .checks
            .extract_if(.., |check| urls.contains(check.url.as_str()))
            .count();
        self.withheld = self
            .withheld
            .map(|count| count.saturating_sub(jobs.len().saturating_sub(known)));
        self.checks.extend(jobs);
        (self.runs, self.has_all_runs, self.has_all_jobs) = (runs, true, true);
        Ok(())
    }

    pub fn checks(&self) -> Checks {
        let coverage = match self.withheld {
            Some(0) if self.has_all_runs => Coverage::Complete,
            _ if self.has_all_jobs => Coverage::AllOfActions,
            _ => Coverage::Partial,
        };
        Checks::new(&self.checks, &self.runs, coverage)
    }

    /// The checks that the rules of `base` require, and that have not reported.
    pub fn missing(&self, base: &Value) -> BTreeSet<String> {
        let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
        let classic = items(&base["refUpdateRule"]["requiredStatusCheckContexts"])
            .into_iter()
            .map(|context| (context, None));
        let of_rules = items(&base["rules"]["nodes"])
            .into_iter()
            .flat_map(|rule| items(&rule["parameters"]["requiredStatusChecks"]))
            .map(|check| (check["context"].clone(), check["integrationId"].as_u64()));
        let missing = classic.chain(of_rules).filter_map(|(context, app)| {
            let required = name(context.as_str()?);
            (!self.has_reported(&required, app)).then_some(required)
        });
        missing.chain(self.expected.iter().cloned()).collect()
    }

    /// Whether there is a check of this name. It must be from `app`, where both apps are known.
    fn has_reported(&self, name: &str, app: Option<u64>) -> bool {
        let mut namesakes = self.checks.iter().filter(|check| check.name == name);
        namesakes.any(|check| match (&check.origin, app) {
            (Origin::App(Some(own)), Some(app)) => *own == app,
            _ => true,
        })
    }
}

fn summary(parts: [Option<String>; 2]) -> String {
    let mut parts: Vec<String> = parts
        .into_iter()
        .flatten()
        .map(|part| clean(&part))
        .collect();
    parts.dedup();
    cut(parts.join("\n").trim().into(), SUMMARY_BYTES)
}

fn check_run(run: WireCheckRun, run_of_suite: &BTreeMap<String, u64>) -> Check {
    let conclusion = run.conclusion.map(|word| name(&word.to_lowercase()));
    let state = State::of(&run.status.to_lowercase(), conclusion.as_deref());
    let url = wire::url(&run.details_url.unwrap_or(run.url));
    // Ids are taken from addresses, since GraphQL's `databaseId` has too few bits for them.
    let app = &run.check_suite["app"];
    let in_address = match parse_run(&url) {
        Some((_, RunId::Run(id))) if app.is_null() || app["slug"] == ACTIONS_APP => Some(id),
        _ => None,
    };
    let of_suite = run.check_suite["id"]
        .as_str()
        .and_then(|id| run_of_suite.get(id));
    let origin = match of_suite.copied().or(in_address) {
        Some(run) => Origin::Job {
            run,
            job: url.rsplit_once("/job/").and_then(|(_, id)| id.parse().ok()),
        },
        None => Origin::App(app["databaseId"].as_u64()),
    };
    Check {
        name: name(&run.name),
        // An app asks for action when, say, a commit lacks a sign-off, which the agent can mend.
        state: if state == State::NeedsApproval {
            State::Failed
        } else {
            state
        },
        origin,
        conclusion,
        url,
        summary: summary([run.title, run.summary]),
        started: run.started_at,
        ended: run.completed_at,
    }
}

fn workflow_run(suite: &Suite, repo: &Repo) -> Option<Run> {
    let (run, workflow) = (&suite.workflow_run, &suite.workflow_run["workflow"]);
    let url = run["url"].as_str()?;
    let (_, RunId::Run(id)) = parse_run(url)? else {
        return None;
    };
    let status = suite.status.to_lowercase();
    Some(Run {
        id,
        attempt: wire::parse(&run["runAttempt"]).unwrap_or(1),
        repo: repo.clone(),
        name: name(workflow["name"].as_str()?),
        workflow_id: workflow["databaseId"].as_u64().unwrap_or(id),
        event: name(run["event"].as_str().unwrap_or("pull_request")),
        conclusion: suite
            .conclusion
            .as_ref()
            .map(|word| name(&word.to_lowercase())),
        url: wire::url(url),
        started_at: Some(suite.created_at),
        completed_at: (status == "completed").then_some(suite.updated_at),
        status,
        branch: None,
        head_owner: None,
        jobs: Vec::new(),
        jobs_unknown: true,
        unrelated: false,
        ignored: false,
        superseded_by: None,
        retried_as: None,
    })
}

/// A check for a suite that failed before it had a run. Any other such suite is ignored, since GitHub
/// makes one for each installed app, and most stay queued for ever.
fn startup_failure(suite: Suite) -> Option<Check> {
    (suite.conclusion.as_deref() == Some("STARTUP_FAILURE")).then(|| Check {
        name: "A workflow".into(),
        origin: Origin::App(None),
        state: State::Failed,
        conclusion: Some("startup_failure".into()),
        url: wire::url(&suite.url),
        summary: String::new(),
        started: Some(suite.created_at),
        ended: Some(suite.updated_at),
    })
}

fn fetch_actions(
    client: &mut Client<impl Backend>,
    repo: &Repo,
    sha: &str,
    finished: &mut FinishedJobs,
) -> Result<(Vec<Run>, Vec<Check>), Fault> {
    let runs = fetch_runs(client, repo, sha)?
        .into_iter()
        .map(|run| run.into_run(repo));
    let runs: Vec<Run> = runs.filter(|run| !run.unrelated).collect();
    let mut jobs = Vec::new();
    finished.retain(|(id, _), _| runs.iter().any(|run| run.id == *id));
    for run in &runs {
        let own = match finished
            .get(&(run.id, run.attempt))
            .filter(|_| run.state().is_over())
        {
            Some(own) => own.clone(),
            None => fetch_jobs(client, run, run.attempt)?,
        };
        if run.state().is_over() && own.iter().all(|job| job.state().is_over()) && !own.is_empty() {
            finished.insert((run.id, run.attempt), own.clone());
        }
        jobs.extend(own.into_iter().map(|job| Check {
            origin: Origin::Job {
                run: run.id,
                job: Some(job.id),
            },
            state: job.state(),
            url: format!("{}/job/{}", run.url, job.id),
            summary: String::new(),
            started: job.started_at,
            ended: job.completed_at,
            conclusion: job.conclusion,
            name: job.name,
        }));
    }
    Ok((runs, jobs))
}
