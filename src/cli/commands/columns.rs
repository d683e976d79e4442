//! `stib columns`: listing and changing the columns of a project's board.

use clap::builder::BoolishValueParser;
use clap::{Args, Subcommand};

use super::projects::lookup::InProject;
use crate::api::calls::Call;
use crate::api::replies::OneProject;
use crate::cli::arguments::text_or_stdin;
use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render;
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;
use crate::model::board::columns::ColumnSettings;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum ColumnsVerb {
    /// List a project's columns, with their prompts
    List(InProject),
    /// Add a column: an active one after the last active one, a passive one at the end
    #[command(after_help = "\
Example, in which each card is reviewed once its work has succeeded:
  stib columns add Review --prompt 'Review your changes, and mend what you find'
  stib columns set Doing --hand-off")]
    Add {
        name: String,
        #[command(flatten)]
        settings: Settings,
        #[command(flatten)]
        of: InProject,
    },
    /// Change a column
    Set {
        column: String,
        /// A new name
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        settings: Settings,
        #[command(flatten)]
        of: InProject,
    },
    /// Remove a column that has no cards
    Remove {
        column: String,
        #[command(flatten)]
        of: InProject,
    },
}

#[derive(Debug, Args)]
pub struct Settings {
    /// Its cards can have waits, and be woken
    #[arg(long)]
    active: bool,
    /// Its cards have no waits; those that they have now are ended
    #[arg(long, conflicts_with = "active")]
    passive: bool,
    /// Sent to the agent of each card that enters; - reads it from stdin, and '' takes it away
    #[arg(long, value_name = "TEXT")]
    prompt: Option<String>,
    /// Whether a card moves on to the next active column after a successful turn here
    #[arg(long, value_name = "yes|no", num_args = 0..=1, default_missing_value = "yes", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    hand_off: Option<bool>,
    /// Its place on the board, from 1
    #[arg(long, value_name = "N")]
    position: Option<usize>,
}

impl Settings {
    fn with_name(self, name: Option<String>) -> Result<ColumnSettings, Failure> {
        Ok(ColumnSettings {
            name,
            active: (self.active || self.passive).then_some(self.active),
            prompt: self.prompt.map(text_or_stdin).transpose()?,
            hand_off: self.hand_off,
            position: self.position,
        })
    }
}

pub fn perform(verb: ColumnsVerb) -> Outcome {
    let changed = |call| {
        Daemon::find()?
            .call(&call)
            .map(|OneProject { project }| project)
    };
    let project = match verb {
        ColumnsVerb::List(of) => of.find(),
        ColumnsVerb::Add { name, settings, of } => changed(Call::AddColumn {
            project: of.find()?.key,
            settings: settings.with_name(Some(name))?,
        }),
        ColumnsVerb::Set {
            column,
            name,
            settings,
            of,
        } => changed(Call::SetColumn {
            project: of.find()?.key,
            column,
            settings: settings.with_name(name)?,
        }),
        ColumnsVerb::Remove { column, of } => changed(Call::RemoveColumn {
            project: of.find()?.key,
            column,
        }),
    }?;
    Ok(Printed::new(
        &project.columns,
        render::project::columns(&project),
    ))
}
