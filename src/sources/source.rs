//! The interface between a source and the watcher that runs it.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::time::Instant;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::api::updates::Report;
use crate::api::workers::WatchOrder;
use crate::model::environment::Environment;
use crate::model::ids::WaitId;
use crate::model::limits::Limits;
use crate::model::refusal::Refusal;
use crate::model::wait::family::Family;
use crate::model::wait::source::Plan;

pub trait Source {
    const VERB: Verb;

    /// The verb's arguments. For a `when` verb, their JSON is sent as the wait's options.
    type Arguments: clap::Args + Serialize;
    type Options: DeserializeOwned;

    /// Checks and completes a new wait's options. This runs in the daemon, so it must be quick and do
    /// no I/O. `directory` is where the caller stands.
    fn plan(options: Self::Options, directory: &Path, limits: &Limits) -> Result<Plan, Refusal>;

    /// Looks after [`Watcher::waits`] until the watcher is leaving. This runs in a worker, as the waits'
    /// owner. A new wait's caller is held until its first report, and is told "Not armed" if that
    /// report finishes the wait.
    fn watch(watcher: &mut dyn Watcher) -> io::Result<()>;
}

/// How agents and people come to know a kind of wait.
#[derive(Debug, Clone, Copy)]
pub struct Verb {
    pub kind: &'static str,
    /// The subcommand after `stib`. If it starts with `when`, the CLI generates the command.
    pub words: &'static str,
    /// The verb's line in `--help`, and its MCP tool's description.
    pub about: &'static str,
    /// The verb's line in every agent's briefing, where each word costs its person money.
    pub briefing: &'static str,
    /// An agent may run the verb with no approval. That suits only a kind that runs no command of the
    /// agent's and passes on no text from outside its sandbox.
    pub needs_no_approval: bool,
}

/// The worker that a source runs in. It keeps the connection to the daemon, and sends each report
/// until it is stored.
pub trait Watcher {
    /// The waits that are not finished, oldest first, each with the checkpoint of its latest report.
    fn waits(&self) -> Vec<&WatchOrder>;

    /// One of [`Self::waits`].
    fn wait(&self, id: WaitId) -> Option<&WatchOrder>;

    /// The waits that have come, gone or stopped being behind since the last call. A source with
    /// thousands of waits uses this, so that its work does not grow with those that are idle.
    fn take_changed(&mut self) -> BTreeSet<WaitId>;

    /// The daemon has yet to store several of this wait's reports, so the source should make no more.
    fn is_behind(&self, id: WaitId) -> bool;

    fn report(&mut self, wait: WaitId, report: Report);

    /// Sends what was reported. Then sleeps until one of `descriptors` can be read, `until` has come, or
    /// the daemon says something.
    fn sleep(&mut self, descriptors: &[BorrowedFd], until: Option<Instant>);

    /// The daemon has dismissed this watcher, or is gone.
    fn is_leaving(&self) -> bool;

    /// The variables for a program that is run for this wait. They are read anew each time.
    fn variables(&self, wait: &WatchOrder) -> io::Result<Environment>;
}

/// The plan of a `when` wait, which is the same as another if its `spec` is.
pub fn when_plan(condition: String, spec: impl Serialize) -> Plan {
    let spec = serde_json::json!(spec);
    Plan {
        family: Family::When,
        key: spec.to_string(),
        group: String::new(),
        condition,
        description: None,
        person_only: None,
        spec,
    }
}
