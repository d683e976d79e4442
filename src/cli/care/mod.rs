//! The verbs that give an overview, and that look after an installation.

mod completions;

use clap::Subcommand;
use clap_complete::Shell;

use super::Outcome;
use super::output::Output;

#[derive(Debug, Subcommand)]
pub enum CareVerb {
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

pub fn perform(verb: CareVerb, _output: Output) -> Outcome {
    match verb {
        CareVerb::Completions { shell } => completions::completions(shell),
    }
}
