//! The grammar of the command line: the verbs and their help. An agent must be able to learn Stib
//! from this help alone.

use std::time::Duration;

use clap::{Parser, Subcommand};
use clap_complete::Shell;

use super::arguments::{Reference, References, SetupTarget, setup_target, until};
use super::commands::accounts::AccountsVerb;
use super::commands::backup::BackupArguments;
use super::commands::cards::CardsVerb;
use super::commands::clean::CleanArguments;
use super::commands::columns::ColumnsVerb;
use super::commands::daemon::DaemonVerb;
use super::commands::diff::DiffArguments;
use super::commands::env::EnvVerb;
use super::commands::guessed::GuessedVerb;
use super::commands::inbox::InboxArguments;
use super::commands::merge::MergeArguments;
use super::commands::projects::ProjectsVerb;
use super::commands::run::RunArguments;
use super::commands::waits::actions::ActionsVerb;
use super::commands::waits::any_kind::{CancelArguments, WaitsArguments};
use super::commands::waits::emit::EmitArguments;
use super::commands::waits::jobs::JobVerb;
use super::commands::waits::monitors::MonitorVerb;
use super::commands::waits::pull_requests::PrVerb;
use super::commands::waits::when::When;
use crate::client::failure::Failure;
use crate::model::card::Until;
use crate::model::time::parse_duration;

const GUIDE: &str = "\
If you are an agent, do not poll or sleep. Arm a wait, then END YOUR TURN.
Stib resumes your conversation when something happens, even after a reboot.

  Run a long command, or a server (started otherwise, it ends with your turn):
    stib job start --allow-unsandboxed --cmd 'make test'
    stib job start --allow-unsandboxed --cmd 'npm run dev' --ready Listening
  Wait for your pull request, up to its merge, or for CI on one commit:
    stib pr watch                        stib actions watch
  Wait for something on this machine, or for other cards:
    stib when time 2h                    stib when port 5432
    stib when file build/done            stib when exit 48213
    stib when log app.log --match ERROR  stib when unit backup
    stib when event deployed             stib when card 905 906
  Wait for anything else that a command can see:
    stib monitor add --cmd ./deploy-status --until-success --allow-unsandboxed

  stib job logs 7 --tail 50  a job's output
  stib waits                 what is armed on your card
  stib cancel 7              end a wait that you no longer need
  stib why                   what is queued, and what holds it back

If you are a person:

  stib run 'Fix the flaky test' --worktree
  stib                       your inbox: what needs you, and what has finished
  stib answer 905 allow      stib diff 905      stib merge 905      stib clean
  stib setup phone           be asked on your phone, and answer there
  stib demo                  see it work, with no agent or account

A card is one conversation, and REF its name: 905, '#905', id:905 or KEY-12.
Durations are written 45s, 5m or 1h30m. `stib help VERB` has more examples.

Exit codes: 0 done, 1 refused or failed, 2 wrong usage, 3 daemon not reachable,
4 a monitor's first run failed (it stays armed), 5 a blocking watch of GitHub
did not succeed.";

/// Stib keeps a coding agent's waits, and resumes its conversation when something happens.
#[derive(Debug, Parser)]
#[command(name = "stib", version, after_help = GUIDE, max_term_width = 100)]
pub struct Cli {
    /// Print {"data": ...} or {"error": {"code", "message"}} on stdout
    #[arg(long, global = true, display_order = 900)]
    pub json: bool,
    /// Ask over D-Bus: for status, send, and the verbs that show cards and waits or end a wait
    #[arg(long, global = true, display_order = 901, hide_short_help = true)]
    pub bus: bool,
    #[command(subcommand)]
    pub verb: Verb,
}

// `defer` builds only the chosen verb's arguments, which keeps start-up fast. As a result, a doc
// comment on an `Args` struct would replace its verb's help, and code that inspects the whole
// grammar must call `build` first.
#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Verb {
    /// Run a long command or a server that outlives your turn, and be woken with its result
    #[command(subcommand)]
    Job(JobVerb),
    /// Be woken by a time, a file, a log, a process, a port, a unit, an event or other cards
    #[command(subcommand)]
    When(When),
    /// Send an event to the cards that wait for it with `stib when event`
    Emit(EmitArguments),
    /// List the waits that are armed, and what each last saw
    Waits(WaitsArguments),
    /// End waits of any kind, and drop their undelivered events; this wakes nobody
    Cancel(CancelArguments),
    /// Wait for what only a repeated command can see
    #[command(subcommand)]
    Monitor(MonitorVerb),
    /// Wait for GitHub Actions to finish, and get the verdict with the lines that explain it
    #[command(subcommand)]
    Actions(ActionsVerb),
    /// Take a pull request to its merge: be woken by failed checks, reviews and conflicts
    #[command(subcommand)]
    Pr(PrVerb),
    /// Start an agent on a new card, in this repository or folder
    Run(RunArguments),
    /// Show what needs you, what has failed or finished, and what is still at work, in all projects
    Inbox(InboxArguments),
    /// Show all that a card has changed: its commits, uncommitted edits and new files
    Diff(DiffArguments),
    /// Merge a finished card's branch into this checkout
    Merge(MergeArguments),
    /// Remove the worktrees and branches of finished cards whose work is merged, and archive the cards
    Clean(CleanArguments),
    /// Give a card's agent its next message; this also starts a parked card again
    #[command(
        after_help = "Examples:\n  stib send 905 'Now update the changelog'\n  git diff | stib send 905 -"
    )]
    Send {
        #[command(flatten)]
        card: Reference,
        /// The message, or - to read it from stdin
        text: Vec<String>,
        /// No person sends this, so nobody is notified of its run
        #[arg(long)]
        automation: bool,
    },
    /// Allow, deny or reply to what a card's agent asks
    #[command(after_help = "\
Examples:
  stib answer 905 allow
  stib answer 905 always             allow it and its like, for the rest of this card
  stib answer 905 deny 'Use the staging database'
  stib answer 905 2                  pick a question's second option
  stib answer 905 'Postgres' 'yes'   one reply for each question")]
    Answer {
        #[command(flatten)]
        card: Reference,
        /// `allow`, `always`, `deny` with an optional reason, or the replies
        #[arg(value_name = "ANSWER")]
        words: Vec<String>,
        /// Answer only if this is still the open request (`request.id` in `cards get --json`)
        #[arg(long, value_name = "ID")]
        request: Option<String>,
    },
    /// End a card's turn and park it, so that no event wakes it; its waits stay armed
    #[command(
        after_help = "Examples:\n  stib stop 905 906\n  stib stop 905 --tree\n  stib send 905 'Go on'      starts it again"
    )]
    Stop {
        #[command(flatten)]
        cards: References,
        /// Also the unfinished cards that it has started
        #[arg(long)]
        tree: bool,
    },
    /// Show a card's conversation
    #[command(after_help = "Examples:\n  stib logs 905 -f\n  stib logs 905 --tail 20")]
    Logs {
        #[command(flatten)]
        card: Reference,
        /// Go on until the card is done or parked; with --json, one object a line
        #[arg(short, long)]
        follow: bool,
        /// Only the last entries
        #[arg(short = 'n', long, value_name = "N")]
        tail: Option<usize>,
    },
    /// Block until a card has stopped, is parked or needs a person, and say which
    #[command(after_help = "Example:\n  stib wait 905 --until done --timeout 1h")]
    Wait {
        #[command(flatten)]
        card: Reference,
        /// stopped: its turn is over; settled: its background work too; done: and nothing is armed or queued
        #[arg(long, default_value = "stopped", ignore_case = true, value_parser = until())]
        until: Until,
        /// Give up after this long, with WAIT_TIMEOUT
        #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
        timeout: Option<Duration>,
    },
    /// Explain why a card was woken, or was not
    #[command(after_help = "Example:\n  stib why 905")]
    Why {
        #[command(flatten)]
        card: Reference,
    },
    /// Look at cards, move them and change them
    #[command(subcommand)]
    Cards(CardsVerb),
    /// Projects, their members and their standing agent
    #[command(subcommand)]
    Projects(ProjectsVerb),
    /// The columns of a project's board
    #[command(subcommand)]
    Columns(ColumnsVerb),
    /// For a `command` agent: tell Stib its state or background work, as JSON on stdin
    #[command(after_help = r#"A key that is given replaces its last value.

Examples:
  echo '{"state": "waiting_input"}' | stib report
  echo '{"background": {"tasks": [{"id": "t1", "description": "build"}]}}' | stib report
  echo '{"background": {}}' | stib report"#)]
    Report,
    /// Keep credentials for agents and monitors in your private env file
    #[command(after_help = "Example:\n  stib env keep ANTHROPIC_API_KEY GH_TOKEN")]
    Env {
        #[command(subcommand)]
        verb: Option<EnvVerb>,
    },
    /// Let sessions in your terminal arm waits, let your phone answer requests, or install the service
    #[command(after_help = "\
A session becomes a card when it first arms a wait. Follow-ups reach it in its terminal while that
is open, and resume it without one afterwards. The verbs that read or watch will need no approval;
those that run a command or pass on text, such as `job start`, still do. Your other settings are
kept. Run this again after you update Stib.

`phone` makes a topic on an ntfy server, and sends it a test. Whoever can read that topic can answer.

`service` installs the daemon as a service of your own systemd, and has that start at boot. It takes
over a standalone daemon's cards, and their turns and jobs go on.

Examples:
  stib setup claude
  stib setup codex --undo
  stib setup phone
  stib setup service")]
    Setup {
        /// An agent, your phone, or the user service
        #[arg(value_name = "WHAT", ignore_case = true, value_parser = setup_target())]
        target: SetupTarget,
        /// For `phone`: the ntfy server [default: ntfy's public one]
        #[arg(long, value_name = "URL")]
        server: Option<String>,
        /// Take out what setup has added, and nothing else
        #[arg(long)]
        undo: bool,
    },
    /// Go on with a card's conversation in its agent's own terminal UI
    #[command(after_help = "\
A turn that is under way without a terminal is ended first. The card's waits stay armed, and wake
the agent here until you leave.

Example:
  stib open 905")]
    Open {
        #[command(flatten)]
        card: Reference,
    },
    /// Offer an agent's verbs as MCP tools, on stdin and stdout
    #[command(after_help = "\
Examples:
  claude mcp add stib -- stib mcp
  codex mcp add stib -- stib mcp")]
    Mcp,
    /// Show your cards, their waits, queued events and CI jobs, live
    #[command(after_help = "\
Press a to answer a card, d for its diff, m to merge it, o to open it, c to cancel its waits, ? for all
keys and q to quit. Into a pipe, or with --json, it prints the board once.")]
    Top {
        /// Only this project
        #[arg(long, value_name = "KEY")]
        project: Option<String>,
    },
    /// Check the daemon, and your set-up as agents and monitors see it, and say how to fix each fault
    #[command(after_help = "\
It exits 1 if it finds a fault, and 3 if the daemon cannot be reached. A warning alone exits 0.")]
    Doctor,
    /// For root: remove an account from the system service, and deal with what removed ones left
    #[command(after_help = "\
Stib sets aside the cards, shares and memberships of an account that was deleted, so that the next
account with its uid gets none of them.

Examples:
  sudo stib accounts remove zoe && sudo userdel zoe
  sudo stib accounts restore zoe --to zoe     undoes that, or Stib's own wrong guess
  sudo stib accounts purge zoe")]
    Accounts {
        #[command(subcommand)]
        verb: Option<AccountsVerb>,
    },
    /// Print the script that completes verbs and options in your shell
    #[command(after_help = "\
Examples:
  echo 'source <(stib completions bash)' >>~/.bashrc
  echo 'source <(stib completions zsh)' >>~/.zshrc
  stib completions fish >~/.config/fish/completions/stib.fish")]
    Completions {
        /// The shell to write it for
        #[arg(ignore_case = true)]
        shell: Shell,
    },
    /// Show which daemon is in use, what it holds for you, and systemd's view of its units
    Status,
    /// Stop or restart the daemon
    #[command(subcommand)]
    Daemon(DaemonVerb),
    /// Copy all of the daemon's state into one file, while it runs
    Backup(BackupArguments),
    /// Watch a small script agent start a job, exit, and be woken with its failure
    Demo,
    #[command(flatten)]
    Guessed(GuessedVerb),
}

impl Verb {
    /// Refuses `--bus` for a verb whose calls D-Bus does not offer.
    pub fn check_bus_support(&self) -> Result<(), Failure> {
        use MonitorVerb::{List, Remove, Show, Unwatch};
        match self {
            Self::Status
            | Self::Waits(_)
            | Self::Cancel(_)
            | Self::Send { .. }
            | Self::Cards(CardsVerb::Get { .. } | CardsVerb::List { .. })
            | Self::Monitor(List { .. } | Show { .. } | Remove { .. } | Unwatch { .. })
            | Self::Actions(ActionsVerb::Status { .. } | ActionsVerb::Stop { .. }) => Ok(()),
            _ => Err(Failure::usage(
                "leave out --bus for this verb. D-Bus offers status, send, waits, cancel, cards get and list, \
                 monitor list, show, remove and unwatch, and actions status and stop",
            )),
        }
    }
}

#[test]
fn no_verb_has_clashing_arguments() {
    <Cli as clap::CommandFactory>::command().debug_assert();
}
