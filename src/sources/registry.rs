//! The macro that turns the list of sources into lookups by kind.
//!
//! Each lookup is a function of its own, and not a field in one table. So a program links only what it
//! calls: the daemon and the resident workers get no code for watching.

macro_rules! register {
    ($($source:ty),* $(,)?) => {
        use $crate::model::limits::Limits;
        use $crate::model::refusal::Refusal;
        use $crate::model::wait::source::{Plan, read_options};
        use $crate::sources::source::{Source, Verb, Watcher};

        pub const VERBS: &[Verb] = &[$(<$source>::VERB),*];

        /// Checks the options of a new wait. A kind that is not registered is refused.
        pub fn plan(kind: &str, options: &serde_json::Value, directory: &std::path::Path, limits: &Limits) -> Result<Plan, Refusal> {
            $(if kind == <$source>::VERB.kind {
                return <$source>::plan(read_options(kind, options)?, directory, limits);
            })*
            let kind = $crate::model::text::shorten(kind, 40);
            Err(Refusal::WaitInvalid(format!(
                "this daemon has no kind of wait called \"{kind}\". Check the name, or update and restart stibd"
            )))
        }

        /// Looks after the watcher's waits, until the daemon dismisses it.
        pub fn watch(kind: &str, watcher: &mut dyn Watcher) -> std::io::Result<()> {
            $(if kind == <$source>::VERB.kind {
                return <$source>::watch(watcher);
            })*
            Err(std::io::ErrorKind::Unsupported.into())
        }

        /// Adds a kind's arguments and help to the command of its verb.
        pub fn add_arguments(kind: &str, command: clap::Command) -> clap::Command {
            $(if kind == <$source>::VERB.kind {
                return <<$source as Source>::Arguments as clap::Args>::augment_args(command);
            })*
            command
        }

        /// The options of a wait, from the arguments that its verb was given.
        pub fn options(kind: &str, matches: &clap::ArgMatches) -> Result<serde_json::Value, clap::Error> {
            $(if kind == <$source>::VERB.kind {
                let arguments: <$source as Source>::Arguments = clap::FromArgMatches::from_arg_matches(matches)?;
                return Ok(serde_json::json!(arguments));
            })*
            Err(clap::Error::new(clap::error::ErrorKind::InvalidSubcommand))
        }
    };
}

pub(super) use register;
