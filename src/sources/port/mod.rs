//! `stib when port`: waiting for something to listen on a TCP port, or for nothing to. The kernel gives
//! no notice of that, so its table of sockets is polled. No connection is made.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::source::{Source, Verb, Watcher, when_plan};
use crate::api::updates::Report;
use crate::model::limits::Limits;
use crate::model::refusal::Refusal;
use crate::model::text::trimmed;
use crate::model::time::format_time;
use crate::model::wait::source::Plan;
use crate::sys::clock::wall_time;
use crate::sys::{Context, if_exists};

const POLL_PAUSE: Duration = Duration::from_secs(1);
/// The state of a listening socket, as the kernel's tables spell it.
const LISTENING: &str = "0A";

pub struct Port;

#[derive(Debug, clap::Args, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[command(after_help = "\
Any address counts, IPv4 or IPv6. No connection is made. For a server of your own, use
`stib job start --ready`, which also tells you if it fails to start.

Examples:
  stib when port 5432
  stib when port 3000 --gone --expires 10m")]
pub struct PortOptions {
    /// The TCP port
    #[arg(value_parser = |typed: &str| trimmed(typed).trim_start_matches(':').parse::<u16>().map_err(|_| ADVICE))]
    port: u16,
    /// When nothing listens on it
    #[arg(long)]
    #[serde(default)]
    gone: bool,
}

const ADVICE: &str = "give the number of a TCP port on this machine, from 1 to 65535";

impl PortOptions {
    fn words(&self, is_listening: bool) -> String {
        let what = if is_listening { "something" } else { "nothing" };
        format!("{what} listens on TCP port {}", self.port)
    }
}

impl Source for Port {
    const VERB: Verb = Verb {
        kind: "port",
        words: "when port",
        about: "Be woken when something listens on a TCP port of this machine, or nothing does",
        briefing: "stib when port 5432 [--gone]",
        needs_no_approval: true,
    };

    type Arguments = PortOptions;
    type Options = PortOptions;

    fn plan(options: PortOptions, _: &Path, _: &Limits) -> Result<Plan, Refusal> {
        if options.port == 0 {
            return Err(Refusal::WaitInvalid(ADVICE.into()));
        }
        Ok(when_plan(
            format!("when {}", options.words(!options.gone)),
            options,
        ))
    }

    fn watch(watcher: &mut dyn Watcher) -> io::Result<()> {
        let mut next_poll = Instant::now();
        while !watcher.is_leaving() {
            let mut due = watcher.take_changed();
            if Instant::now() >= next_poll {
                next_poll = Instant::now() + POLL_PAUSE;
                due.extend(watcher.waits().iter().map(|order| order.id));
            }
            let ports = LazyCell::new(listening_ports);
            for id in due {
                let Some(order) = watcher.wait(id) else {
                    continue;
                };
                let options = PortOptions::deserialize(&order.spec)?;
                watcher.report(id, judge(&options, &ports));
            }
            watcher.sleep(&[], Some(next_poll));
        }
        Ok(())
    }
}

fn judge(options: &PortOptions, ports: &io::Result<BTreeSet<u16>>) -> Report {
    match ports.as_ref().map(|ports| ports.contains(&options.port)) {
        Err(error) => Report::failing(&error.to_string(), false),
        Ok(is_listening) if is_listening == options.gone => {
            Report::waiting(options.words(is_listening))
        }
        Ok(is_listening) => Report::happened(format!(
            "{}, since {} or earlier",
            options.words(is_listening),
            format_time(wall_time())
        )),
    }
}

/// Each table is read twice, since a read can skip a socket while others come and go.
fn listening_ports() -> io::Result<BTreeSet<u16>> {
    let mut ports = BTreeSet::new();
    for path in ["/proc/net/tcp", "/proc/net/tcp6"].repeat(2) {
        let table = if_exists(File::open(path)).context(format_args!("cannot read {path}"))?;
        for row in table
            .into_iter()
            .flat_map(|table| BufReader::new(table).lines().skip(1))
        {
            // Listening sockets come first, and a busy server has thousands of others.
            let Some(port) = listening_port(&row?) else {
                break;
            };
            ports.insert(port);
        }
    }
    Ok(ports)
}

fn listening_port(row: &str) -> Option<u16> {
    let mut fields = row.split_whitespace();
    let (_, port) = fields.nth(1)?.rsplit_once(':')?;
    u16::from_str_radix(port, 16)
        .ok()
        .filter(|_| fields.nth(1) == Some(LISTENING))
}
