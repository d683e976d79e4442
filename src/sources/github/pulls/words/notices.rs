//! What a watch tells the person, on one line. No stranger's text is in it, since an agent can read its
//! card's log and a blocking watch's output.

use crate::sources::github::pulls::rules::feedback::LONGEST_STREAK;
use crate::sources::github::pulls::rules::news::Notice;
use crate::sources::github::pulls::snapshot::{Part, Snapshot};

const STRANGERS_NAMED: usize = 3;

/// `has_card` says whether the person can send the agent a message through Stib.
pub fn notice(notice: &Notice, snapshot: &Snapshot, has_card: bool) -> String {
    match notice {
        Notice::Strangers(remarks) => {
            let named = remarks
                .iter()
                .take(STRANGERS_NAMED)
                .map(|remark| format!("{} {}", remark.author, remark.url));
            let more = if remarks.len() > STRANGERS_NAMED {
                " and others"
            } else {
                ""
            };
            format!(
                "withheld from the agent, as its author is not known to have push rights: {}{more}. \
                 To pass it on, add the login to `trust` in ~/.config/stib/pr.toml",
                Vec::from_iter(named).join(", ")
            )
        }
        Notice::Holding(remark) => {
            let release = if has_card {
                "until your next message to the card"
            } else {
                "from now on"
            };
            format!(
                "after {LONGEST_STREAK} in a row, feedback from bots and from your own login is held back {release}: {}",
                remark.url
            )
        }
        Notice::AwaitsApproval(check) => {
            format!("a check waits for somebody's approval: {}", check.url)
        }
        Notice::Refused(parts) => format!(
            "some of the {} of {} cannot be read, so news of that can be missing. If the token lacks a permission, see `gh auth status`",
            names(parts.iter()),
            snapshot.url
        ),
    }
}

pub fn names<'a>(parts: impl Iterator<Item = &'a Part>) -> String {
    let name = |part: &Part| match part {
        Part::Branch => "branch",
        Part::Checks => "checks",
        Part::RequiredChecks => "rules for required checks",
        Part::Mergeability => "mergeability",
        Part::ReviewDecision => "review decision",
        Part::Feedback => "comments",
        Part::MergeQueue => "merge queue",
    };
    Vec::from_iter(parts.map(name)).join(", ")
}
