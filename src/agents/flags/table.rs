//! The form of an agent's table of flags, and the rules that several tables use.

/// How many values a flag takes.
#[derive(Clone, Copy, PartialEq)]
pub enum Takes {
    Nothing,
    One,
    Maybe,
    Many,
}

/// How Stib treats one of an agent's flags.
#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    Passed,
    /// Passed, but not to the agent's terminal UI, which would not start with the flag.
    Headless,
    /// Stib gives the flag itself, with this value. Any other value is refused.
    SetByStib(Option<&'static str>),
    /// Refused for this reason. A card that already has the flag starts without it.
    Refused(&'static str),
    /// Refused for this reason. A card that already has the flag keeps it, as it may depend on it.
    RefusedIfNew(&'static str),
}

/// Flags that are treated alike, separated by spaces. A flag's other names follow it after `|`.
pub type Group = (Takes, Rule, &'static str);

/// `flag` is refused for `reason` if the last value of `other_flag` is `other_value`.
pub struct Conflict {
    pub flag: &'static str,
    pub other_flag: &'static str,
    pub other_value: &'static str,
    pub reason: &'static str,
}

/// The flags of an agent's tested release.
pub struct FlagTable {
    /// The names of the agent's program and package, after which its own arguments begin.
    pub program_names: &'static [&'static str],
    pub groups: &'static [Group],
    /// How a flag is treated that is in no group.
    pub unknown_takes: Takes,
    pub unknown_rule: Rule,
    /// The reason to refuse `--flag=value`, for an agent that takes values only as separate words.
    pub attached_value_refusal: Option<&'static str>,
    pub conflicts: &'static [Conflict],
    /// The flags of a terminal session that a resume gets too, by the most values that each takes.
    pub kept_for_resume: &'static [(usize, &'static str)],
}

impl FlagTable {
    /// For an agent whose arguments Stib passes on unread.
    pub const EMPTY: Self = Self {
        program_names: &[],
        groups: &[],
        unknown_takes: Takes::Many,
        unknown_rule: Rule::Passed,
        attached_value_refusal: None,
        conflicts: &[],
        kept_for_resume: &[],
    };

    /// A known flag's first name, and how it is treated.
    pub(super) fn find(&self, flag: &str) -> Option<(&'static str, Takes, Rule)> {
        self.groups.iter().find_map(|(takes, rule, flags)| {
            let mut flags = flags.split(' ');
            let names = flags.find(|names| names.split('|').any(|name| name == flag))?;
            Some((names.split('|').next()?, *takes, *rule))
        })
    }
}

pub const CONVERSATION: Rule = Rule::Refused(
    "Stib begins each card's conversation, and resumes that one. For a session of your own, see `stib setup`",
);
pub const UNSAVED: Rule =
    Rule::Refused("a conversation that is not saved cannot be resumed. Leave it out");
pub const PROTOCOL: Rule = Rule::Refused("Stib sets how it talks to the agent. Leave it out");
pub const ELSEWHERE: Rule =
    Rule::Refused("the agent has to work in the process that Stib starts. Leave it out");
pub const NO_TURN: Rule =
    Rule::Refused("the agent would exit without a turn. Run that in your shell");
pub const WORKTREE: &str = "Stib would not know of that worktree. Use `stib run --worktree`";
