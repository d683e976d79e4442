//! The watcher for jobs that have lost their workers. It sends the result that a worker saved, or else
//! says that the job was cut short. It never runs a command.

use std::io;

use serde::Deserialize;

use super::options::JobSpec;
use super::unsent::{Checkpoint, Unsent};
use super::{ending, log};
use crate::api::workers::WatchOrder;
use crate::sources::source::Watcher;
use crate::sys::process;

pub fn collect(watcher: &mut dyn Watcher) -> io::Result<()> {
    let boot = process::boot_id()?;
    while !watcher.is_leaving() {
        for order in watcher.waits().into_iter().cloned().collect::<Vec<_>>() {
            let (mut unsent, mut checkpoint) = recover(&order, &boot)?;
            while !unsent.is_empty() {
                watcher.report(order.id, unsent.report(&mut checkpoint));
                unsent.acknowledge(checkpoint.events);
            }
        }
        watcher.sleep(&[], None);
    }
    Ok(())
}

/// The events that the daemon lacks, the job's end among them.
fn recover(order: &WatchOrder, boot: &str) -> io::Result<(Unsent, Checkpoint)> {
    let spec = JobSpec::deserialize(&order.spec)?;
    let checkpoint = Checkpoint::deserialize(&order.checkpoint).unwrap_or_else(|_| Checkpoint {
        log: log::location(order, spec.kept_bytes),
        boot: boot.into(),
        events: 0,
    });
    let mut unsent = Unsent::load(&checkpoint.log).unwrap_or_default();
    unsent.acknowledge(checkpoint.events);
    if !unsent.is_over || unsent.is_empty() {
        log::finish(&checkpoint.log);
        let cause = if checkpoint.boot == boot {
            "its worker was killed"
        } else {
            "the machine went down"
        };
        let headline = format!("cut short, as {cause}. It is not started again");
        unsent.end(ending::event(
            &headline,
            false,
            &checkpoint.log,
            spec.tail_lines,
            &[],
        ));
    }
    Ok((unsent, checkpoint))
}
