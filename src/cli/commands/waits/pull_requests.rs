//! `stib pr watch`, on a card or blocking.

use clap::{Args, Subcommand};
use serde_json::json;

use super::arming::{
    ArmingClient, END_TURN, lost_gh_variables, note_why_watch_blocks, refuse_expiry_without_card,
};
use super::foreground::{Foreground, default_host};
use crate::api::waits::WaitSpec;
use crate::cli::arguments::WaitFlags;
use crate::cli::caller::identity::can_arm;
use crate::cli::caller::{agent_process, environment};
use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::output::{Output, note};
use crate::client::failure::{Failure, WATCH_UNSUCCESSFUL};
use crate::model::delivery::follow_up::escape_reserved_tags;
use crate::model::refusal::Refusal;
use crate::sources::github::actions::logs::location::LogLocation;
use crate::sources::github::checkout::Checkout;
use crate::sources::github::fault::Fault;
use crate::sources::github::pulls::blocking::Blocking;
use crate::sources::github::pulls::card_watches::Checkpoint;
use crate::sources::github::pulls::options::{Input, Options};
use crate::sources::github::pulls::resolve::{problem, resolve};
use crate::sources::github::pulls::rules::End;
use crate::sources::github::pulls::rules::news::Kind;
use crate::sources::github::pulls::settings::Settings;
use crate::sources::github::pulls::source::{PullRequest, TO_TRUST};
use crate::sources::github::pulls::watch::{Message, Poller, Status};
use crate::sources::github::pulls::words::mark_reminder;
use crate::sources::source::Source;
use crate::sys::{self, paths};

const BLOCKING_LOGS: LogLocation = LogLocation::Temporary("stib-actions-");
const NO_STATUS: &str =
    "GitHub cannot say where it stands now, and comments from before now will not wake you.";
const WORK_FIRST: &str =
    "Nothing below will wake you, so deal with it first, and then end your turn.";

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum PrVerb {
    #[command(about = PullRequest::VERB.about)]
    Watch(WatchArguments),
}

#[derive(Debug, Args)]
#[command(after_help = "\
Arm it once: it follows new pushes by itself. End each reply that you post on GitHub with
<!-- stib -->, or it wakes you. A comment is cut at 4,000 bytes, and a stranger's is withheld. It
only reads, through your gh, and never merges. With no card it prints each event as it comes, and
exits 5 if the pull request is closed.

Examples:
  stib pr watch
  stib pr watch 7 --until ready
  stib pr watch fix-login --repo acme/app --tail 40")]
pub struct WatchArguments {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    flags: WaitFlags,
}

pub fn perform(PrVerb::Watch(WatchArguments { input, flags }): PrVerb, output: Output) -> Outcome {
    let is_agent =
        can_arm() || agent_process::has_agent_variables() || agent_process::find().is_some();
    if is_agent && !input.trust.is_empty() {
        return Err(Refusal::PersonOnly(TO_TRUST).into());
    }
    let has_card = flags.on.card.is_some() || can_arm();
    if !has_card {
        refuse_expiry_without_card(&flags)?;
        note_why_watch_blocks();
    }
    let settings =
        Settings::load(&paths::config_folder(&sys::variable)).map_err(Failure::config)?;
    let mut foreground = Foreground::new(())?;
    let pull = resolve(
        &input,
        &Checkout(&foreground.directory),
        &default_host(),
        &mut foreground.client,
    )?;
    let options = Options::new(&pull, &input);
    match has_card {
        true => {
            let logs =
                LogLocation::of_person(&sys::variables().collect(), settings.actions.keep_logs);
            arm(
                Poller::new(pull, settings, logs),
                options,
                flags,
                foreground,
            )
        }
        false => block(
            Blocking::new(Poller::new(pull, settings, BLOCKING_LOGS), options),
            foreground,
            output,
        ),
    }
}

fn arm(
    poller: Poller,
    options: Options,
    flags: WaitFlags,
    mut foreground: Foreground<()>,
) -> Outcome {
    let status = first_look(poller, &options, &mut foreground).map_err(problem)?;
    let (directory, lost_variables) = (foreground.directory.clone(), lost_gh_variables()?);
    // From here on a signal may end this process, since it runs no more `gh`.
    drop(foreground);
    let text = status.as_ref().map(|status| marked(&status.text));
    let next_step = if status.as_ref().is_some_and(|status| status.has_work) {
        WORK_FIRST
    } else {
        END_TURN
    };
    let is_over = status.as_ref().is_some_and(|status| status.end.is_some());
    let checkpoint = status.map(|status| match is_over {
        true => Checkpoint::Over(marked(&status.text)),
        false => Checkpoint::Watching(status.memory.into()),
    });
    let wait = WaitSpec {
        kind: PullRequest::VERB.kind.into(),
        options: json!(options),
        description: flags.description,
        expires_ms: flags.expires_ms,
        directory: Some(directory),
        environment: environment::for_storing(),
        checkpoint: json!(checkpoint),
        restart: false,
    };
    let mut printed = ArmingClient::arm_saying(flags.on.card, wait, next_step)?;
    if printed.data["armed"] == true {
        lost_variables.iter().for_each(|advice| note(advice));
        printed.text += &format!(
            "\n{}",
            text.unwrap_or_else(|| format!("{NO_STATUS} {}", mark_reminder()))
        );
    }
    let text = anstream::adapter::strip_str(&printed.text).to_string();
    Ok(printed.with("url", options.url).with("text", text))
}

/// Where the pull request stands. `None` in an outage, which the wait is armed through.
fn first_look(
    mut poller: Poller,
    options: &Options,
    foreground: &mut Foreground<()>,
) -> Result<Option<Status>, Fault> {
    match poller.first_poll(options, &mut foreground.client)? {
        Ok(snapshot) => Ok(Some(poller.status(
            &snapshot,
            options,
            &mut foreground.client,
        )?)),
        Err(setback) if setback.fault.is_passing() => Ok(None),
        Err(setback) => Err(setback.fault),
    }
}

fn block(mut watch: Blocking, mut foreground: Foreground<()>, output: Output) -> Outcome {
    loop {
        let (messages, end) = watch.next(&mut foreground.client)?;
        for message in &messages {
            match watch.watch {
                Some(_) => print(message, output),
                // The status is the first line on stdout, even after an outage.
                None => note(&message.text),
            }
        }
        if let Some(end) = end {
            return Ok(Printed::already().exit_if(end == End::Closed, WATCH_UNSUCCESSFUL));
        }
    }
}

fn print(Message { kind, text }: &Message, output: Output) {
    // The fields are also under `data`, where a script finds what any other verb prints.
    let fields = json!({"event": kind, "text": text});
    output.print_object(&json!({"event": kind, "text": text, "data": fields}));
    output.print_text(&match kind {
        Kind::Status => marked(text),
        kind => format!("{kind}: {}", marked(text)),
    });
}

/// Marks each line but the first as data, as a follow-up does.
fn marked(text: &str) -> String {
    escape_reserved_tags(text).replace('\n', "\n| ")
}
