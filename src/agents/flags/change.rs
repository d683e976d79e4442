//! Changing the arguments of a card that exists.

use super::Argument;
use crate::agents::command_line;
use crate::model::agent::AgentSpec;

/// Flags that set the same thing, so that a new one from either side takes the place of the other side.
const ALTERNATIVES: [[&[&str]; 2]; 3] = [
    [&["--permission-mode"], &["--dangerously-skip-permissions"]],
    [
        &["--sandbox", "--ask-for-approval"],
        &[
            "--dangerously-bypass-approvals-and-sandbox",
            "--approve-for-me",
        ],
    ],
    [
        &["--dangerously-bypass-approvals-and-sandbox"],
        &["--approve-for-me"],
    ],
];

/// `agent` with each of the `given` flags in place of the one that it has. Its other flags are kept, unless
/// `is_reset`. An agent whose flags Stib does not know is given its whole command line instead.
pub fn with_changed_arguments(
    agent: &AgentSpec,
    given: Vec<String>,
    is_reset: bool,
) -> Result<AgentSpec, String> {
    let mut changed = agent.clone();
    if agent.kind.usual_program().is_none() {
        let mut words = given.into_iter();
        let program = words.next().filter(|word| !word.starts_with('-'));
        changed.program = program.ok_or_else(|| {
            let now = as_typed(agent);
            format!("after --, give the program and all of its arguments. They are now: {now}")
        })?;
        changed.args = words.collect();
        return Ok(changed);
    }
    // Only the new flags are checked: the card may keep ones that a new card would be refused.
    let alone = AgentSpec {
        program: agent.kind.name().into(),
        args: given,
        ..agent.clone()
    };
    let (old, new) = (command_line(agent), command_line(&alone));
    if let Some(why) = new.refusal() {
        return Err(why);
    }
    let is_replaced = |flag: &Argument| new.arguments.iter().any(|new| new.replaces(flag));
    let kept = (old.arguments.iter()).filter(|flag| !is_reset && !is_replaced(flag));
    let own = kept.flat_map(|flag| flag.words).chain(&alone.args);
    changed.args = old.launcher.iter().chain(own).cloned().collect();
    match command_line(&changed).refusal() {
        Some(why) if old.refusal().is_none() => Err(why),
        _ => Ok(changed),
    }
}

/// The agent's program and arguments, as a shell would take them.
pub fn as_typed(agent: &AgentSpec) -> String {
    let words = [&agent.program].into_iter().chain(&agent.args);
    shlex::try_join(words.map(String::as_str)).unwrap_or_default()
}

impl Argument<'_> {
    fn replaces(&self, old: &Self) -> bool {
        let is_across =
            |one: &[&str], other: &[&str]| one.contains(&self.name) && other.contains(&old.name);
        self.setting() == old.setting()
            || (ALTERNATIVES.iter())
                .any(|[one, other]| is_across(one, other) || is_across(other, one))
    }

    /// The flag's name and, for a flag that is given once for each of many settings, which one it sets.
    fn setting(&self) -> (&str, &str) {
        let before_equals = |word| str::split(word, '=').next().unwrap_or_default();
        let key = self.values.first().copied().map_or("", before_equals);
        match self.name {
            "" => (before_equals(&self.words[0]), ""),
            "--config" => (self.name, key.trim()),
            "--enable" | "--disable" => ("--enable", key),
            name => (name, ""),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::agent::AgentKind::{self, Claude, Codex, Command};

    fn changed(kind: AgentKind, old: &str, given: &str, is_reset: bool) -> Result<String, String> {
        let mut words = shlex::split(old).unwrap();
        let agent = AgentSpec {
            name: kind.name().into(),
            kind,
            program: words.remove(0),
            args: words,
        };
        let changed = with_changed_arguments(&agent, shlex::split(given).unwrap(), is_reset)?;
        Ok([vec![changed.program], changed.args].concat().join(" "))
    }

    #[test]
    fn a_flag_replaces_its_like_and_keeps_the_rest() {
        for (kind, old, given, expected) in [
            (
                Claude,
                "claude --permission-mode=plan --model opus",
                "--permission-mode acceptEdits",
                "claude --model opus --permission-mode acceptEdits",
            ),
            (
                Claude,
                "npx -y claude-code --dangerously-skip-permissions",
                "--permission-mode default",
                "npx -y claude-code --permission-mode default",
            ),
            (
                Codex,
                "codex -c a=1 -c b=2 --yolo --enable x",
                "--config=b=3 -s read-only --disable x",
                "codex -c a=1 --config=b=3 -s read-only --disable x",
            ),
            (Command, "sh old.sh -x", "sh new.sh", "sh new.sh"),
        ] {
            assert_eq!(changed(kind, old, given, false).as_deref(), Ok(expected));
        }
        let reset = changed(Claude, "npx claude --model opus", "--bare", true);
        assert_eq!(reset.as_deref(), Ok("npx claude --bare"));
    }

    #[test]
    fn what_a_new_card_is_refused_is_refused_here() {
        for (kind, old, given, why) in [
            (Claude, "claude", "--resume x", "`--resume`"),
            (
                Claude,
                "claude --model opus",
                "acceptEdits",
                "it is no flag",
            ),
            (Codex, "codex --add-dir x", "-s read-only", "writes nowhere"),
            (Command, "sh old.sh", "--verbose", "now: sh old.sh"),
        ] {
            let refusal = changed(kind, old, given, false).unwrap_err();
            assert!(refusal.contains(why), "{refusal}");
        }
    }
}
