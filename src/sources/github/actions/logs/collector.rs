//! Fetches what explains a verdict: logs, annotations, and why there are no runs. An error here
//! never changes the verdict.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use tempfile::{NamedTempFile, TempDir};

use super::excerpt::{Excerpt, LINE_BYTES};
use super::failed_log::FailedLog;
use super::location::LogLocation;
use crate::model::text::{clean, cut};
use crate::sources::github::actions::runs::{Job, Run};
use crate::sources::github::actions::settings::Settings;
use crate::sources::github::actions::target::Commit;
use crate::sources::github::actions::workflows::Inventory;
use crate::sources::github::address::Repo;
use crate::sources::github::backend::Backend;
use crate::sources::github::client::Client;
use crate::sources::github::fault::{Fault, Stopped, optional};

/// The most logs to fetch. Each costs a request, and a broken matrix fails hundreds of jobs in the
/// same way.
pub const MAX_LOGS: usize = 50;
/// The longest rate limit that is waited out for logs, which delays the verdict.
const LONGEST_RATE_LIMIT: Duration = Duration::from_secs(120);
/// After so many failed tries in a row GitHub is taken to be down.
const MAX_FAULTS_IN_A_ROW: usize = 3;

pub struct Collector<'a, B> {
    location: &'a LogLocation,
    settings: Settings,
    client: &'a mut Client<B>,
    /// The folder for the whole logs. It is removed unless [`Self::keep`] is called, so a stopped
    /// watch leaves nothing.
    folder: Option<TempDir>,
    asked: usize,
    faults_in_a_row: usize,
    has_files: bool,
}

impl<'a, B: Backend> Collector<'a, B> {
    pub fn new(location: &'a LogLocation, settings: Settings, client: &'a mut Client<B>) -> Self {
        Self {
            location,
            settings,
            client,
            folder: None,
            asked: 0,
            faults_in_a_row: 0,
            has_files: false,
        }
    }

    /// Keeps the folder with the whole logs and returns its path, if any log was saved.
    pub fn keep(self) -> Option<PathBuf> {
        self.folder.filter(|_| self.has_files).map(TempDir::keep)
    }

    pub fn collect<'r>(
        &mut self,
        runs: impl Iterator<Item = &'r Run>,
    ) -> Result<Vec<FailedLog>, Stopped> {
        let jobs =
            runs.flat_map(|run| run.jobs_to_explain().into_iter().map(move |job| (run, job)));
        let mut tried = Vec::new();
        for (run, job) in jobs {
            let mut log = FailedLog::of(run, job);
            self.asked += 1;
            let fault = if self.asked <= MAX_LOGS {
                self.download(run, job, &mut log)?
            } else {
                log.note = Some(format!("only the first {MAX_LOGS} logs are fetched"));
                None
            };
            tried.push((run, job, log, fault));
        }
        // Failed downloads are retried after a pause, since a log is uploaded a little after its
        // job has ended.
        let pause = |fault: &Option<Fault>| match fault.as_ref()? {
            Fault::Status(410, _) => None,
            Fault::RateLimited { wait, .. } => {
                Some(*wait).filter(|wait| *wait <= LONGEST_RATE_LIMIT)
            }
            _ => Some(self.settings.fast_interval),
        };
        if let Some(longest) = tried.iter().filter_map(|(.., fault)| pause(fault)).max() {
            self.client
                .backend
                .sleep(self.client.backend.now().steady + longest)?;
            self.faults_in_a_row = 0;
        }
        let mut logs = Vec::new();
        for (run, job, mut log, mut fault) in tried {
            if fault
                .as_ref()
                .is_some_and(|fault| !matches!(fault, Fault::Status(410, _)))
            {
                fault = self.download(run, job, &mut log)?;
            }
            if let Some(fault) = fault {
                log.note = Some(match fault {
                    Fault::Status(404, _) => "GitHub has none for this job".into(),
                    Fault::Status(410, _) => "it has expired".into(),
                    fault => fault.to_string(),
                });
                if self.faults_in_a_row < MAX_FAULTS_IN_A_ROW {
                    log.tail =
                        optional(annotations(&run.repo, job, self.client))?.unwrap_or_default();
                }
            }
            logs.push(log);
        }
        Ok(logs)
    }

    fn download(
        &mut self,
        run: &Run,
        job: &Job,
        log: &mut FailedLog,
    ) -> Result<Option<Fault>, Stopped> {
        if self.faults_in_a_row >= MAX_FAULTS_IN_A_ROW {
            return Ok(Some(Fault::Transport(
                "the logs before this one failed too".into(),
            )));
        }
        let mut sink = LogSink {
            excerpt: Excerpt::new(job.step.as_ref()),
            file: self.new_file(),
        };
        let path = format!("/actions/jobs/{}/logs", job.id);
        let result =
            self.client
                .download_log(&run.repo, &path, self.settings.log_timeout, &mut sink);
        self.faults_in_a_row = match result {
            Err(Fault::Transport(_)) => self.faults_in_a_row + 1,
            _ => 0,
        };
        match result {
            Ok(()) => {}
            Err(Fault::Stopped) => return Err(Stopped),
            Err(fault) => return Ok(Some(fault)),
        }
        log.available = true;
        (log.tail, log.cause) = sink.excerpt.finish_with_cause();
        let stored = sink.file.and_then(|file| {
            let path = file.path().with_file_name(file_name(job));
            file.as_file().sync_all()?;
            file.persist(&path)?;
            Ok(path)
        });
        match stored {
            Ok(path) => (log.path, self.has_files) = (Some(path), true),
            Err(error) => log.note = Some(format!("the whole log could not be saved: {error}")),
        }
        Ok(None)
    }

    /// Makes a file for a log, which only its owner can read.
    fn new_file(&mut self) -> io::Result<NamedTempFile> {
        let folder = match self.folder.take() {
            Some(folder) => folder,
            None => self.location.new_folder()?,
        };
        NamedTempFile::new_in(self.folder.insert(folder))
    }
}

fn file_name(job: &Job) -> String {
    let words = job
        .name
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    let id = job.id.to_string();
    words
        .take(8)
        .chain([id.as_str()])
        .collect::<Vec<_>>()
        .join("-")
        + ".log"
}

/// Writes a log to its file and its excerpt. If the disk is full, only the file is lost.
struct LogSink {
    excerpt: Excerpt,
    file: io::Result<NamedTempFile>,
}

impl Write for LogSink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.excerpt.feed(bytes);
        if let Ok(Err(error)) = self.file.as_mut().map(|file| file.write_all(bytes)) {
            self.file = Err(error);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The lines of a job's annotations. Failures come last, so that a short tail keeps them.
fn annotations(
    repo: &Repo,
    job: &Job,
    client: &mut Client<impl Backend>,
) -> Result<Vec<String>, Fault> {
    #[derive(Deserialize)]
    struct Annotation {
        annotation_level: Option<String>,
        message: Option<String>,
    }
    let pages =
        client.pages::<Vec<Annotation>>(repo, &format!("/check-runs/{}/annotations", job.id))?;
    let mut all: Vec<Annotation> = pages.into_iter().flatten().collect();
    all.sort_by_key(|annotation| annotation.annotation_level.as_deref() == Some("failure"));
    let messages: Vec<String> = all
        .into_iter()
        .filter_map(|annotation| annotation.message)
        .collect();
    let text = clean(&messages.join("\n").replace("^[", "\x1b"));
    Ok(text
        .lines()
        .map(|line| cut(line.into(), LINE_BYTES))
        .collect())
}

pub fn why_no_runs(
    commit: &Commit,
    inventory: Option<Inventory>,
    client: &mut Client<impl Backend>,
) -> Result<String, Stopped> {
    let mut is_unpushed = true;
    for repo in &commit.repos {
        let answer = client.commit(repo, &commit.sha);
        is_unpushed &= answer.as_ref().is_err_and(Fault::is_not_found);
        optional(answer)?;
    }
    let filter_options = commit.filter_options().join(" ");
    Ok(match inventory {
        _ if is_unpushed => "GitHub does not have this commit. Push it, and watch again.".into(),
        Some(Inventory::Empty) => "The repository has no workflows. They belong in .github/workflows.".into(),
        Some(Inventory::AllDisabled) => "All of the repository's workflows are disabled. See `gh workflow list --all`.".into(),
        _ if !filter_options.is_empty() => format!("No run of this commit matches {filter_options}. Check the name, or watch without it."),
        _ => "No workflow started for this commit. Likely causes: a branch or path filter, a workflow that needs a pull \
              request, a pull request with conflicts, [skip ci] in the message, or a newer commit in the same push."
            .into(),
    })
}
