//! The commands that a person is likely to type next for a card. Each can be pasted as it is.

use std::path::Path;

use super::layout::path;
use super::{card, request, spending};
use crate::api::replies::{CardView, ProjectView};
use crate::cli::review::line_counts::LineCounts;
use crate::model::card::{Parked, State};

/// What the commands depend on, beside the card itself.
#[derive(Default)]
pub struct Context<'a> {
    pub lines: Option<LineCounts>,
    /// The card's lead, that card's lead, and so on.
    pub leads: Vec<&'a CardView>,
    /// The result of [`folder_to_enter`].
    pub folder: Option<&'a Path>,
}

/// The likeliest command comes first.
pub fn commands(card: &CardView, context: &Context) -> Vec<String> {
    let verb = |verb: &str| format!("stib {verb} {}", card.id);
    if let Some(asked) = &card.request {
        let mut answers = request::answers(card, asked);
        // Nobody is told to allow what they have seen only the start of.
        if answers.is_empty() || !request::is_short(asked) {
            answers = [verb("show")].into_iter().chain(answers.pop()).collect();
        }
        return answers;
    }
    if card.state.needs_person() {
        return vec![verb("send") + " 'REPLY'", verb("show")];
    }
    let lines = context.lines.unwrap_or_default();
    if card.done && lines.is_merged {
        return vec!["stib clean".into()];
    }
    let is_uncounted = context.lines.is_none() && card.worktree.is_some();
    let diff = (lines.files > 0 || is_uncounted).then(|| verb("diff"));
    let go_on = verb("send") + " 'Go on'";
    // Archiving would leave the worktree behind. Deleting refuses to lose work unless it is told to.
    let remove = match card.worktree {
        Some(_) => verb("cards delete"),
        None => verb("cards archive"),
    };
    let commands = match (card.parked, card.state) {
        (Some(Parked::Limit), _) => {
            let mut payers = [card].into_iter().chain(context.leads.iter().copied());
            let raise = payers.find_map(spending::raise_command);
            [
                raise.or(card::command_past_limit(card)).or(Some(go_on)),
                diff,
                None,
            ]
        }
        (_, State::Error) => [Some(verb("logs")), Some(go_on), Some(remove)],
        (Some(_), _) => [Some(go_on), diff, Some(remove)],
        (None, State::Running) => [Some(verb("logs") + " -f"), diff, None],
        _ if !card.done => [Some(verb("why")), diff, None],
        _ if diff.is_some() => [diff, Some(merge(card, context)), Some(remove)],
        _ => [Some(verb("show")), Some(remove), None],
    };
    commands.into_iter().flatten().collect()
}

fn merge(card: &CardView, context: &Context) -> String {
    let command = format!("stib {}", merge_arguments(card, context.lines).join(" "));
    match context.folder.and_then(quoted) {
        Some(folder) => format!("cd {folder} && {command}"),
        None => command,
    }
}

pub fn merge_arguments(card: &CardView, lines: Option<LineCounts>) -> Vec<String> {
    let mut arguments = vec!["merge".into(), card.id.to_string()];
    if lines.is_some_and(|lines| lines.has_uncommitted) {
        arguments.push("--commit".into());
    }
    arguments
}

/// The folder in which to merge the project's cards, unless the caller is in its `repository`
/// already. A merge goes into the checkout that it is run in.
pub fn folder_to_enter<'a>(
    project: &'a ProjectView,
    repository: Option<&Path>,
) -> Option<&'a Path> {
    let folder = project.earlier_path.as_deref().unwrap_or(&project.path);
    Some(folder).filter(|folder| Some(*folder) != repository)
}

fn quoted(folder: &Path) -> Option<String> {
    let within_home = std::env::home_dir().and_then(|home| folder.strip_prefix(home).ok());
    let (start, rest) = within_home.map_or(("", folder), |rest| ("~/", rest));
    Some(format!("{start}{}", shlex::try_quote(&path(rest)).ok()?))
}
