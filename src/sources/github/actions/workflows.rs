//! A repository's list of workflows: whether any can run, and what they are called.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::runs::WireRun;
use crate::sources::github::address::Repo;
use crate::sources::github::backend::Backend;
use crate::sources::github::client::Client;
use crate::sources::github::fault::Fault;

/// Whether a repository has workflows that can run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Inventory {
    Empty,
    AllDisabled,
    Active,
    Unreadable,
}

#[derive(Deserialize)]
struct Workflow {
    id: Option<u64>,
    name: Option<String>,
    state: String,
}

fn list(repo: &Repo, client: &mut Client<impl Backend>) -> Result<Vec<Workflow>, Fault> {
    #[derive(Deserialize)]
    struct Page {
        workflows: Vec<Workflow>,
    }
    let pages = client.pages::<Page>(repo, "/actions/workflows")?;
    Ok(pages.into_iter().flat_map(|page| page.workflows).collect())
}

pub fn inventory(repos: &[Repo], client: &mut Client<impl Backend>) -> Result<Inventory, Fault> {
    let mut states = Vec::new();
    for repo in repos {
        states.extend(list(repo, client)?.into_iter().map(|one| one.state));
    }
    states.retain(|state| state != "deleted");
    Ok(
        match states.iter().all(|state| state.starts_with("disabled")) {
            _ if states.is_empty() => Inventory::Empty,
            true => Inventory::AllDisabled,
            false => Inventory::Active,
        },
    )
}

/// Finds the runs that `--workflow` means. A run of a workflow with `run-name` has that as its
/// name, so the workflow's own name has to come from the list.
#[derive(Default)]
pub struct WorkflowFilter {
    /// Whether each workflow that has been looked up, by repository and id, has the wanted name.
    is_wanted: BTreeMap<(String, u64), bool>,
}

impl WorkflowFilter {
    pub fn keep(
        &mut self,
        wanted: &str,
        repo: &Repo,
        runs: &mut Vec<WireRun>,
        client: &mut Client<impl Backend>,
    ) -> Result<(), Fault> {
        let wanted = wanted.to_lowercase();
        let key = |run: &WireRun| Some((repo.key(), run.workflow_id?));
        let is_file = wanted.ends_with(".yml") || wanted.ends_with(".yaml");
        let unknown: Vec<_> = runs
            .iter()
            .filter(|run| !is_file && !run.is_called(&wanted))
            .filter_map(key)
            .filter(|key| !self.is_wanted.contains_key(key))
            .collect();
        if !unknown.is_empty() {
            let workflows = match list(repo, client) {
                Ok(workflows) => Some(workflows),
                Err(Fault::Status(400..500, _)) => Some(Vec::new()),
                Err(Fault::Stopped) => return Err(Fault::Stopped),
                // The workflow is found without the list, which the next poll asks for again.
                Err(_) if runs.iter().any(|run| run.is_called(&wanted)) => None,
                Err(fault) => return Err(fault),
            };
            if let Some(workflows) = workflows {
                // A workflow that an organisation requires is not in the list.
                self.is_wanted
                    .extend(unknown.into_iter().map(|key| (key, false)));
                self.is_wanted
                    .extend(workflows.into_iter().filter_map(|one| {
                        Some(((repo.key(), one.id?), one.name?.to_lowercase() == wanted))
                    }));
            }
        }
        runs.retain(|run| {
            run.is_called(&wanted)
                || key(run).is_some_and(|key| self.is_wanted.get(&key) == Some(&true))
        });
        Ok(())
    }
}
