//! `stib when exit`: waiting for a process to end.

use std::io;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::source::{Source, Verb, Watcher, when_plan};
use super::tasks::{self, Task};
use crate::api::updates::Report;
use crate::model::ids::ProcessId;
use crate::model::limits::Limits;
use crate::model::refusal::Refusal;
use crate::model::text::trimmed;
use crate::model::wait::source::Plan;
use crate::sys::{Context, descriptors, process};

/// The parent of every kernel thread.
const KTHREADD: &str = "kthreadd";

pub struct Exit;

#[derive(Debug, clap::Args, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[command(after_help = "\
This is for a process that somebody else started. What an agent starts ends with its turn, so run a
command of your own with `stib job start`, which also gives you its exit status and its output.

Example:
  stib when exit 48213 --description 'the nightly import'")]
pub struct ExitOptions {
    /// The process's id
    #[arg(value_parser = |typed: &str| trimmed(typed).parse::<i32>().map_err(|_| "give a process's id, which `pgrep -f NAME` finds"))]
    pid: i32,
}

/// Which process the pid meant at the first look.
#[derive(Serialize, Deserialize)]
struct Checkpoint {
    boot: String,
    start_ticks: u64,
}

impl Source for Exit {
    const VERB: Verb = Verb {
        kind: "exit",
        words: "when exit",
        about: "Be woken when a process that somebody else started has ended",
        briefing: "stib when exit PID: for others' processes.",
        needs_no_approval: true,
    };

    type Arguments = ExitOptions;
    type Options = ExitOptions;

    fn plan(options: ExitOptions, _: &Path, _: &Limits) -> Result<Plan, Refusal> {
        if options.pid < 1 {
            return Err(Refusal::WaitInvalid(
                "give a process's id, which is 1 or more".into(),
            ));
        }
        Ok(when_plan(
            format!("when process {} has ended", options.pid),
            options,
        ))
    }

    fn watch(watcher: &mut dyn Watcher) -> io::Result<()> {
        tasks::watch(watcher, await_exit)
    }
}

async fn await_exit(task: Arc<Task>) -> io::Result<Report> {
    let (pid, boot) = (
        ExitOptions::deserialize(&task.order.spec)?.pid,
        process::boot_id()?,
    );
    let known = match Checkpoint::deserialize(&task.order.checkpoint) {
        Ok(known) if known.boot != boot => {
            return Ok(Report::happened(format!(
                "process {pid} has ended, at the latest when the machine restarted"
            )));
        }
        Ok(known) => known,
        Err(_) => Checkpoint {
            boot,
            start_ticks: find(pid)?.start_ticks,
        },
    };
    let id = ProcessId {
        pid,
        start_ticks: known.start_ticks,
    };
    let opened = process::open(id).context(format_args!("cannot watch process {pid}"))?;
    let is_running = process::stat(pid).is_some_and(|stat| !stat.is_zombie);
    if let Some(end) = opened.map(descriptors::watch).transpose()? {
        if is_running {
            task.report(Report::waiting("running").with_checkpoint(known))
                .await;
        }
        drop(end.readable().await?);
    }
    Ok(Report::happened(format!("process {pid} has ended")))
}

fn find(pid: i32) -> io::Result<ProcessId> {
    // A sandbox numbers its processes from 1, and such a low number is a kernel thread's outside it.
    let is_kernels =
        |pid| process::stat(pid).is_some_and(|stat| stat.name == KTHREADD && stat.parent == 0);
    let found = process::stat(pid).filter(|stat| !is_kernels(pid) && !is_kernels(stat.parent));
    found.map(|stat| stat.id).ok_or_else(|| {
        io::Error::other(format!(
            "there is no process {pid}. It may have ended, or its id may be a sandbox's. To wait for a \
             command of your own, run it with `stib job start`"
        ))
    })
}
