//! `stib job`: starting a job, and showing its output.

use std::collections::VecDeque;
use std::io::{self, BufWriter, Read, Write};
use std::time::Duration;

use clap::{Args, Subcommand};
use serde_json::json;

use super::arming::{ArmingClient, note_secrets_left_behind};
use crate::api::calls::Call;
use crate::api::waits::{JobView, WaitSpec};
use crate::cli::arguments::{OnCard, WaitFlags, wait_id};
use crate::cli::caller::environment;
use crate::cli::folders;
use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::output::Output;
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;
use crate::model::ids::WaitId;
use crate::model::refusal::Refusal;
use crate::model::time::{millis, parse_duration};
use crate::sources::job::Job;
use crate::sources::job::log::{LogReader, is_being_written};
use crate::sources::job::options::JobOptions;
use crate::sources::lines::{Blocks, CarriageReturn};
use crate::sources::source::Source;
use crate::sys::Context;

const FOLLOW_PAUSE: Duration = Duration::from_millis(100);
const READ_BYTES: usize = 64 * 1024;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum JobVerb {
    #[command(about = Job::VERB.about)]
    Start(StartArguments),
    /// Show a job's output, while it runs or after its end
    Logs(LogsArguments),
}

#[derive(Debug, Args)]
#[command(after_help = "\
The job outlives your turn and the daemon, and never runs twice. Its end wakes you with its exit
status and the lines that explain it. So start it, then end your turn. Do not add `&` or `nohup`:
the job is over when its command exits, and nothing that it started is left. `stib cancel ID` ends
it.

Examples:
  stib job start --allow-unsandboxed --timeout 1h -- cargo test
  stib job start --allow-unsandboxed --cmd 'npm run dev' --ready 'Listening on'
  stib job start --allow-unsandboxed --cmd 'kubectl logs -f deploy/api' --match 'ERROR'
  stib job start --allow-unsandboxed --cmd './train.py' --quiet-for 10m")]
pub struct StartArguments {
    #[command(flatten)]
    options: JobOptions,
    /// End the job after this long, with an event that says so; the same as --expires
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, conflicts_with = "expires")]
    timeout: Option<Duration>,
    /// If this command runs as a job in this directory, end that job first
    #[arg(long)]
    restart: bool,
    #[command(flatten)]
    flags: WaitFlags,
}

#[derive(Debug, Args)]
#[command(after_help = "Examples:\n  stib job logs 7 --tail 50\n  stib job logs 7 -f")]
pub struct LogsArguments {
    /// The job's id
    #[arg(value_parser = wait_id)]
    id: WaitId,
    /// Go on until the job ends; with --json, one object a line
    #[arg(short, long)]
    follow: bool,
    /// Only the last lines
    #[arg(short = 'n', long, value_name = "LINES")]
    tail: Option<usize>,
    #[command(flatten)]
    on: OnCard,
}

pub fn perform(verb: JobVerb, output: Output) -> Outcome {
    match verb {
        JobVerb::Start(arguments) => start(arguments),
        JobVerb::Logs(arguments) => logs(arguments, output),
    }
}

fn start(
    StartArguments {
        options,
        timeout,
        restart,
        flags,
    }: StartArguments,
) -> Outcome {
    // A bad pattern must be found before `--restart` ends the job that runs.
    options.patterns()?;
    let wait = WaitSpec {
        kind: Job::VERB.kind.into(),
        options: json!(options),
        description: flags.description,
        expires_ms: timeout.map(millis).or(flags.expires_ms),
        directory: Some(folders::current()?),
        environment: environment::for_storing(),
        restart,
        ..WaitSpec::default()
    };
    ArmingClient::arm(flags.on.card, wait).inspect(|_| note_secrets_left_behind())
}

fn logs(
    LogsArguments {
        id,
        follow,
        tail,
        on,
    }: LogsArguments,
    output: Output,
) -> Outcome {
    let job: JobView = Daemon::find()?.call(&Call::GetJob { card: on.card, id })?;
    // This verb runs unasked outside a sandbox, and the socket may not be a real daemon's.
    if !job.log.is_of(id) {
        return Err(Refusal::JobLogNotFound(id).into());
    }
    let mut lines = Lines {
        reader: LogReader::new(&job.log),
        blocks: Blocks::new(CarriageReturn::Redraws),
    };
    let mut stdout = BufWriter::new(io::stdout().lock());
    let (mut is_last, is_one_object) = (
        !follow || !is_being_written(&job.log),
        output.json && !follow,
    );
    let mut print = |line: Option<String>| match line {
        Some(line) if output.json => writeln!(stdout, "{}", json!({"data": {"text": line}})),
        Some(line) => writeln!(stdout, "{line}"),
        None => stdout.flush(),
    };
    let mut print_all = || {
        let mut kept = VecDeque::new();
        if tail.is_some() || is_one_object {
            lines.read(is_last, |line| {
                kept.push_back(line);
                kept.drain(..kept.len().saturating_sub(tail.unwrap_or(usize::MAX)));
                Ok(())
            })?;
        }
        if is_one_object {
            return Ok(Printed::new(&job, String::new()).with("lines", kept));
        }
        kept.into_iter().try_for_each(|line| print(Some(line)))?;
        loop {
            lines.read(is_last, |line| print(Some(line)))?;
            print(None)?;
            if is_last {
                return io::Result::Ok(Printed::nothing());
            }
            std::thread::sleep(FOLLOW_PAUSE);
            is_last = !is_being_written(&job.log);
        }
    };
    match print_all() {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(Printed::nothing()),
        printed => printed.map_err(Failure::from),
    }
}

/// A log's lines, as a person would have seen them.
struct Lines<'a> {
    reader: LogReader<'a>,
    blocks: Blocks,
}

impl Lines<'_> {
    /// Gives `take` the lines that are new. With `is_last`, also one that has no line break yet.
    fn read(
        &mut self,
        is_last: bool,
        mut take: impl FnMut(String) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut bytes = vec![0; READ_BYTES];
        loop {
            let mut lines = Vec::new();
            let add = |block: &[u8]| {
                lines.extend(
                    block
                        .split(|byte| *byte == b'\n')
                        .map(|line| CarriageReturn::Redraws.clean(line)),
                )
            };
            let length = self
                .reader
                .read(&mut bytes)
                .context("cannot read the job's log")?;
            match length == 0 && is_last {
                true => self.blocks.finish(add),
                false => self.blocks.feed(&bytes[..length], add),
            }
            lines.into_iter().try_for_each(&mut take)?;
            if length == 0 {
                return Ok(());
            }
        }
    }
}
