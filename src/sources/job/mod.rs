//! `stib job start`: a command that runs once, for as long as it takes.
//!
//! A worker of the job's own runs it (`worker/job`). This folder has the job's options, its log and its
//! events, and the watcher that finds out how a job ended if that worker is gone.

mod collector;
pub mod ending;
pub mod log;
pub mod options;
pub mod unsent;

use std::io;
use std::path::Path;

use serde_json::json;

use super::source::{Source, Verb, Watcher};
use crate::model::digest::digest;
use crate::model::limits::Limits;
use crate::model::refusal::Refusal;
use crate::model::wait::family::Family;
use crate::model::wait::source::Plan;
use options::{JobOptions, JobSpec};

pub struct Job;

impl Source for Job {
    const VERB: Verb = Verb {
        kind: "job",
        words: "job start",
        about: "Run a long command or a server in the background, and be woken with its result",
        briefing: "stib job start --allow-unsandboxed --cmd 'make test': runs your long command; wakes you \
            with its status and last lines. For a server add --ready REGEX. Also --match REGEX, --quiet-for 5m, \
            --timeout 1h. Repeat it with --restart to replace it. Output: stib job logs ID --tail 50",
        needs_no_approval: false,
    };

    type Arguments = JobOptions;
    type Options = JobOptions;

    fn plan(options: JobOptions, directory: &Path, limits: &Limits) -> Result<Plan, Refusal> {
        let spec = JobSpec::new(options, &limits.jobs)?;
        let command = spec.options.command_line();
        let group = digest(&[command.as_str(), &directory.to_string_lossy()]);
        let JobOptions {
            ready,
            pattern,
            quiet_for_ms,
            tail,
            ..
        } = &spec.options;
        Ok(Plan {
            family: Family::Job,
            person_only: None,
            key: json!([group, ready, pattern, quiet_for_ms, tail]).to_string(),
            group,
            condition: spec.options.condition(),
            description: Some(command),
            spec: json!(spec),
        })
    }

    fn watch(watcher: &mut dyn Watcher) -> io::Result<()> {
        collector::collect(watcher)
    }
}
