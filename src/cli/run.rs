//! `stib run`, and the other verbs that make a card.

use clap::Args;
use jiff::Timestamp;

use super::agent_choice::choose_agent;
use super::daemon::Daemon;
use super::failure::Failure;
use super::layout::{lines, path, relative};
use super::output::{BOLD, Output, Printed, note, paint};
use super::sessions::has_own_card;
use super::start_time::parse_start;
use super::{Outcome, conversation, env, environment, place, worktrees};
use crate::api::calls::{Call, Run};
use crate::api::replies::{CardView, OneCard};
use crate::config::env_file::EnvFile;
use crate::config::person::PersonConfig;
use crate::model::card::State;
use crate::sys::{self, paths};

#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  stib run 'Tell me when the nightly build is over, and why if it fails' --allow-monitors
  stib run 'Fix the flaky test' --worktree --follow -- --permission-mode acceptEdits
  stib run 'Update the dependencies' --at 02:00
  stib run hello --agent command -- ./agent.sh")]
pub struct RunArguments {
    /// Show the conversation until the card is done or parked; Ctrl-C only detaches
    #[arg(short, long)]
    follow: bool,
    #[command(flatten)]
    card: NewCard,
}

#[derive(Debug, Args)]
pub struct NewCard {
    /// The first message, or - to read it from stdin. Without one, the card waits for `stib send`
    prompt: Option<String>,
    /// claude, codex, pi, acp, command, or a profile of yours [default: your default_agent, else the first on PATH]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The card's title [default: the start of the prompt]
    #[arg(long)]
    title: Option<String>,
    /// Work in a new git worktree, on a new branch from HEAD
    #[arg(long)]
    worktree: bool,
    /// Start later: 2h, 18:30, '2027-01-15 09:00' or an RFC 3339 time
    #[arg(long, value_name = "TIME", value_parser = parse_start)]
    at: Option<Timestamp>,
    /// Let the agent arm monitors without asking. They run any command outside its sandbox
    #[arg(long)]
    allow_monitors: bool,
    /// Let the agent start further cards, and direct them
    #[arg(long)]
    can_delegate: bool,
    /// No person starts this run, so nobody is notified of it
    #[arg(long)]
    automation: bool,
    /// The column to put the card in
    #[arg(long, value_name = "NAME")]
    column: Option<String>,
    /// The project, where this folder alone would not say which
    #[arg(long, value_name = "KEY")]
    project: Option<String>,
    /// Arguments for the agent; for `acp` and `command`, the program and its arguments
    #[arg(last = true, value_name = "AGENT ARGS")]
    agent_args: Vec<String>,
}

pub fn run(arguments: RunArguments, output: Output) -> Outcome {
    let (mut daemon, card) = arguments.card.make(Call::Run)?;
    if !arguments.follow {
        return Ok(describe(&card, false));
    }
    output.print(&Printed::new(&card, headline(&card)));
    conversation::follow(&mut daemon, Some(card.id.to_string()), output)
}

impl NewCard {
    pub fn make(self, method: fn(Box<Run>) -> Call) -> Result<(Daemon, CardView), Failure> {
        if self.at.is_some() && self.prompt.is_none() {
            return Err(Failure::usage(
                "--at needs a prompt to start the agent with",
            ));
        }
        let folder = paths::config_folder(&sys::variable);
        let env_file = EnvFile::load(&folder).map_err(Failure::config)?;
        let config = PersonConfig::load(&folder).map_err(Failure::config)?;
        let search_path = env_file
            .variables()
            .remove("PATH")
            .or(sys::variable("PATH"))
            .unwrap_or_default();
        let inherits_agent = has_own_card() && self.agent.is_none() && self.agent_args.is_empty();
        let agent = (!inherits_agent)
            .then(|| choose_agent(self.agent, self.agent_args, &config, &search_path));
        let mut run = Run {
            agent: agent.transpose()?,
            prompt: self.prompt.map(conversation::message).transpose()?,
            title: self.title,
            place: place::here()?,
            project: self.project,
            column: self.column,
            branch: None,
            environment: environment::for_storing()?,
            at: self.at,
            allow_monitors: self.allow_monitors,
            can_delegate: self.can_delegate,
            automation: self.automation,
        };
        let mut daemon = Daemon::find_or_start()?;
        let worktree = self
            .worktree
            .then(|| worktrees::add_for(&mut run))
            .transpose()?;
        let OneCard { card } =
            daemon
                .call(&method(Box::new(run)))
                .inspect_err(|failure: &Failure| {
                    // If the daemon went away instead, the card may exist and need its worktree.
                    if let Some(worktree) = worktree.filter(|_| failure.is_refusal()) {
                        let _ = worktrees::remove(&worktree, false);
                    }
                })?;
        if let Some(advice) = env::advice(&env_file) {
            note(&advice);
        }
        Ok((daemon, card))
    }
}

fn headline(card: &CardView) -> String {
    let name = paint(BOLD, format!("card {}", card.id));
    format!(
        "{name} ({}), agent {}: {}",
        card.reference, card.agent, card.state
    )
}

/// A new card, and what to do with it next.
pub fn describe(card: &CardView, is_for_later: bool) -> Printed {
    let id = card.id;
    let next = match (card.state, card.resumes_at) {
        _ if card.lead.is_some() => {
            format!("To be woken when it is done: stib monitor watch-card {id} --until done")
        }
        (State::Deferred, Some(at)) => {
            format!("It starts {}. Follow it: stib logs {id} -f", relative(at))
        }
        (State::Idle, _) if is_for_later => format!(
            "It waits in {}. Start it: stib cards move {id} COLUMN",
            card.column
        ),
        (State::Idle, _) => format!(
            "It waits in {}. Give it a message: stib send {id} TEXT",
            card.column
        ),
        _ => format!("Follow it: stib logs {id} -f"),
    };
    let worktree = card.worktree.iter().map(|worktree| {
        format!(
            "worktree {} on branch {}",
            path(&worktree.path),
            worktree.branch
        )
    });
    Printed::new(
        card,
        lines([headline(card)].into_iter().chain(worktree).chain([next])),
    )
}
