//! Fetches the logs of failed Actions jobs, as an Actions watch does.

use super::checks::{Check, Checks, Origin};
use super::settings::Settings;
use crate::sources::github::actions::logs::collector::{Collector, MAX_LOGS};
use crate::sources::github::actions::logs::failed_log::FailedLog;
use crate::sources::github::actions::logs::location::LogLocation;
use crate::sources::github::actions::runs::{Job, JobPage, Run};
use crate::sources::github::actions::settings;
use crate::sources::github::backend::Backend;
use crate::sources::github::client::Client;
use crate::sources::github::fault::{Stopped, optional};

/// The excerpts of those `failures` that are jobs, each with `tail` last lines.
pub fn fetch(
    failures: &[&Check],
    checks: &Checks,
    tail: usize,
    (settings, location): (&Settings, &LogLocation),
    client: &mut Client<impl Backend>,
) -> Result<Vec<FailedLog>, Stopped> {
    let failures = &failures[..failures.len().min(MAX_LOGS)];
    let mut runs = Vec::new();
    for run in &checks.runs {
        let mut jobs: Vec<Job> = failures
            .iter()
            .filter_map(|check| job_of(check, run))
            .collect();
        if !jobs.is_empty() {
            add_steps(&mut jobs, run, client)?;
            runs.push(Run {
                jobs,
                ..run.clone()
            });
        }
    }
    // This is the pause before a log that is not there yet is asked for again.
    let fast_interval = settings.actions.fast_interval.min(settings.busy_interval);
    let mut collector = Collector::new(
        location,
        settings::Settings {
            fast_interval,
            ..settings.actions
        },
        client,
    );
    let mut logs = collector.collect(runs.iter())?;
    collector.keep();
    logs.iter_mut().for_each(|log| log.cut_tail(tail));
    Ok(logs)
}

fn job_of(check: &Check, of: &Run) -> Option<Job> {
    let Origin::Job { run, job } = check.origin else {
        return None;
    };
    (run == of.id).then_some(Job {
        id: job?,
        name: check.name.clone(),
        status: "completed".into(),
        conclusion: check.conclusion.clone(),
        started_at: check.started,
        completed_at: check.ended,
        step: None,
    })
}

/// Finds the step that each job failed in, whose times help to choose the lines.
fn add_steps(
    jobs: &mut [Job],
    run: &Run,
    client: &mut Client<impl Backend>,
) -> Result<(), Stopped> {
    let pages =
        optional(client.pages::<JobPage>(&run.repo, &format!("/actions/runs/{}/jobs", run.id)))?;
    for listed in pages
        .into_iter()
        .flatten()
        .flat_map(|page| page.jobs)
        .map(Job::from)
    {
        if let Some(job) = jobs.iter_mut().find(|job| job.id == listed.id) {
            job.step = listed.step;
        }
    }
    Ok(())
}
