//! `stib run`, and the code that other verbs share with it to create a card.

mod agent_choice;

use clap::Args;
use jiff::Timestamp;

use super::cards::limits::LimitFlags;
use super::logs;
use crate::agents;
use crate::api::calls::{Call, Run};
use crate::api::replies::{CardView, OneCard};
use crate::cli::arguments::{parse_start, text_or_stdin};
use crate::cli::caller::identity::{can_arm, has_own_card};
use crate::cli::caller::{environment, place};
use crate::cli::folders;
use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render;
use crate::cli::render::layout::{lines, path, relative};
use crate::cli::render::output::{BOLD, Output, note, paint};
use crate::cli::worktrees::base;
use crate::cli::worktrees::creation::NewWorktree;
use crate::cli::worktrees::naming::is_card_worktree;
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;
use crate::config::credentials;
use crate::config::person::PersonConfig;
use crate::model::card::State;
use crate::model::text::trimmed;
use crate::sys::git::checkout::Checkout;
use crate::sys::{self, paths};
use agent_choice::choose_agent;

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
    /// Work in a new git worktree, on a new branch
    #[arg(long)]
    worktree: bool,
    /// The branch, tag or commit that the worktree starts from [default: HEAD]
    #[arg(long, value_name = "REF", requires = "worktree")]
    base: Option<String>,
    /// Start later: 2h, 18:30, '2027-01-15 09:00' or an RFC 3339 time
    #[arg(long, value_name = "TIME", value_parser = parse_start)]
    at: Option<Timestamp>,
    /// Let the agent start jobs and monitors, watch logs and units, and emit, without asking. That lets it run any command outside its sandbox
    #[arg(long)]
    allow_monitors: bool,
    /// Let the agent start further cards, and direct them
    #[arg(long)]
    can_delegate: bool,
    #[command(flatten)]
    limits: LimitFlags,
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
    let (mut daemon, card) = arguments.card.create(Call::Run)?;
    if !arguments.follow {
        return Ok(describe(&card, false));
    }
    output.print(&Printed::new(&card, headline(&card)));
    logs::follow(&mut daemon, Some(card.id.to_string()), output)
}

impl NewCard {
    /// Creates the card with the call that `method` builds.
    pub fn create(self, method: fn(Box<Run>) -> Call) -> Result<(Daemon, CardView), Failure> {
        if self.at.is_some() && self.prompt.is_none() {
            return Err(Failure::usage(
                "--at needs a prompt to start the agent with",
            ));
        }

        let env_file = credentials::env_file().map_err(Failure::config)?;
        let folder = paths::config_folder(&sys::variable);
        let config = PersonConfig::load(&folder).map_err(Failure::config)?;
        let search_path = env_file
            .variables()
            .remove("PATH")
            .or(sys::variable("PATH"))
            .unwrap_or_default();
        let inherits_agent = has_own_card() && self.agent.is_none() && self.agent_args.is_empty();
        let agent = (!inherits_agent)
            .then(|| choose_agent(self.agent, self.agent_args, &config, &search_path));
        let agent = agent.transpose()?;
        let directory = folders::current()?;
        let checkout = Checkout::around(&directory);
        let mut run = Run {
            limits: self.limits.for_new_card(&config, agent.as_ref()),
            agent,
            base: None,
            prompt: self.prompt.map(text_or_stdin).transpose()?,
            title: self.title,
            place: place::in_checkout(directory, checkout.as_ref(), self.project.as_deref())?,
            project: self.project,
            column: self.column,
            branch: None,
            environment: Default::default(),
            at: self.at,
            allow_monitors: self.allow_monitors,
            can_delegate: self.can_delegate,
            automation: self.automation,
        };
        let mut daemon = Daemon::find_or_start()?;
        run.environment = environment::for_storing();
        let cannot_commit = self.worktree && !run.agent.as_ref().is_none_or(agents::can_commit);
        let card = if self.worktree {
            let start = self.base.as_deref().map(trimmed);
            create_in_worktree(&mut daemon, method, run, checkout.as_ref(), start)?
        } else {
            run.base = checkout.as_ref().and_then(base::of_checkout);
            base::call_with::<OneCard>(&mut daemon, run, |run| method(Box::new(run)))?.card
        };
        if cannot_commit && card.lead.is_none() {
            note(&format!(
                "the sandbox of {} keeps it from committing in a worktree. When it is done, this commits \
                 and merges its work: stib merge {} --commit",
                card.agent, card.id
            ));
        }
        if let Some(advice) = credentials::advice(&env_file) {
            note(&advice);
        }
        Ok((daemon, card))
    }
}

fn create_in_worktree(
    daemon: &mut Daemon,
    method: fn(Box<Run>) -> Call,
    mut run: Run,
    source: Option<&Checkout>,
    start: Option<&str>,
) -> Result<CardView, Failure> {
    // A card's monitors may run in the repository's main checkout. If there is none, the source
    // checkout is attached to the card instead.
    let to_attach = run.place.worktree.clone().filter(|top| {
        let has_main = source.is_some_and(|source| source.git_dir.common.ends_with(".git"));
        !has_main && !top.starts_with(run.place.home()) && !is_card_worktree(top)
    });
    let new = NewWorktree::add_for(&mut run, source, start, daemon, can_arm())?;
    // The daemon may have been restarted during a long checkout.
    match Daemon::find_or_start() {
        Ok(again) => *daemon = again,
        Err(failure) => {
            new.undo();
            return Err(failure);
        }
    }
    let card = match base::call_with(daemon, run, |run| method(Box::new(run))) {
        Ok(OneCard { card }) => card,
        Err(failure) if failure.is_refusal() => {
            new.undo();
            return Err(failure);
        }
        Err(failure) => {
            note(&format!(
                "the worktree {} is left, since the card may exist. If it does not, the next --worktree removes it",
                path(new.path())
            ));
            return Err(failure);
        }
    };
    new.keep();
    let attached = to_attach
        .filter(|_| card.lead.is_none())
        .and_then(|directory| {
            let attach = Call::AttachWorktree {
                card: card.id.to_string(),
                directory,
                detach: None,
            };
            // A failure is ignored: the card has started, and `cards attach-worktree` can attach
            // the folder later.
            daemon.call::<OneCard>(&attach).ok()
        });
    Ok(attached.map_or(card, |attached| attached.card))
}

fn headline(card: &CardView) -> String {
    let name = paint(BOLD, format!("card {}", card.id));
    format!(
        "{name} ({}), agent {}: {}",
        card.reference,
        card.agent,
        render::card::state(card)
    )
}

/// Describes a new card, and suggests the next command.
pub fn describe(card: &CardView, is_for_later: bool) -> Printed {
    let id = card.id;
    let next = match (card.state, card.resumes_at) {
        _ if card.lead.is_some() => {
            "To be woken once, when all the cards that you started are done: stib when card".into()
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
