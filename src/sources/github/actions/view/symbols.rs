//! The three sets of symbols, and the choice between them.

use serde::Serialize;

use crate::sources::github::actions::runs::State;
use crate::sys::paths::Lookup;

/// The variables with which Pi's users choose symbols, in order of precedence.
const PI_VARIABLES: [&str; 2] = ["PI_GITHUB_ACTIONS_WATCH_SYMBOLS", "PI_SYMBOL_PRESET"];

#[derive(Debug, PartialEq, Serialize)]
pub struct Symbols {
    pub logo: &'static str,
    pub ellipsis: &'static str,
    /// The four corners, from the top left in reading order, then the horizontal and the vertical.
    pub border: [&'static str; 6],
    #[serde(skip)]
    spinner: &'static [&'static str],
    /// The marks for queued, held, failed, cancelled, passed and skipped.
    #[serde(skip)]
    marks: [&'static str; 6],
}

pub const UNICODE: Symbols = Symbols {
    logo: "⎇",
    ellipsis: "…",
    border: ["╭", "╮", "╰", "╯", "─", "│"],
    spinner: &["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"],
    marks: ["○", "◆", "✖", "⊘", "✔", "–"],
};

pub const NERD: Symbols = Symbols {
    logo: "\u{ea84}",
    ..UNICODE
};

pub const ASCII: Symbols = Symbols {
    logo: "gh",
    ellipsis: "...",
    border: ["+", "+", "+", "+", "-", "|"],
    spinner: &["[|]", "[/]", "[-]", "[\\]"],
    marks: ["[ ]", "[!]", "[x]", "[~]", "[+]", "[.]"],
};

impl Symbols {
    pub fn for_terminal(lookup: Lookup) -> &'static Self {
        named(lookup("STIB_SYMBOLS")).unwrap_or_else(|| Self::for_pi(lookup))
    }

    pub fn for_pi(lookup: Lookup) -> &'static Self {
        let by_terminal = if lookup("TERM").as_deref() == Some("dumb") {
            &ASCII
        } else {
            &UNICODE
        };
        PI_VARIABLES
            .into_iter()
            .find_map(|name| named(lookup(name)))
            .unwrap_or(by_terminal)
    }

    pub fn mark(&self, state: State) -> Vec<&'static str> {
        let [queued, held, failed, cancelled, passed, skipped] = self.marks;
        vec![match state {
            State::Running => return self.spinner.to_vec(),
            State::Queued => queued,
            State::Gated | State::NeedsApproval => held,
            State::Failed => failed,
            State::Cancelled => cancelled,
            State::Passed => passed,
            State::Skipped => skipped,
        }]
    }

    /// Replaces the characters that a terminal with this set of symbols cannot show.
    pub fn legible(&self, text: &str) -> String {
        let text = text.replace('\t', "    ");
        if *self != ASCII {
            return text;
        }
        text.replace('…', self.ellipsis)
            .replace(|c: char| !c.is_ascii(), "?")
    }
}

fn named(name: Option<String>) -> Option<&'static Symbols> {
    match name?.trim().to_ascii_lowercase().as_str() {
        "unicode" => Some(&UNICODE),
        "nerd" => Some(&NERD),
        "ascii" => Some(&ASCII),
        _ => None,
    }
}
