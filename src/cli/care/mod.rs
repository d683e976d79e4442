//! The verbs that give an overview, and that look after an installation.

use clap::Subcommand;
use clap_complete::Shell;

use super::Outcome;
use super::commands::{accounts, completions, doctor};
use super::render::output::Output;
use super::top;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum CareVerb {
    /// Show your cards, their waits, queued events and CI jobs, live
    #[command(after_help = "\
Press l to read a card's log, a to answer it, s to send it a message, x to remove a wait, ? for all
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
        verb: Option<accounts::AccountsVerb>,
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
}

pub fn perform(verb: CareVerb, output: Output) -> Outcome {
    match verb {
        CareVerb::Top { project } => top::top(project, output),
        CareVerb::Doctor => doctor::doctor(),
        CareVerb::Accounts { verb } => accounts::perform(verb.unwrap_or_default()),
        CareVerb::Completions { shell } => completions::completions(shell),
    }
}
