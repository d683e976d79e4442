//! Reading the values that occur all over GitHub's answers. Any of them may be null, if it was refused.

use serde::Deserialize;
use serde_json::Value;

use crate::model::text::shorten;
use crate::sources::github::pulls::snapshot::Author;

const URL_CHARS: usize = 500;
const LOGIN_CHARS: usize = 100;

/// The nodes of a list that could be read.
pub struct Nodes<T> {
    pub read: Vec<T>,
    /// How many nodes were refused.
    pub refused: usize,
    /// The list itself was refused, or has pages that were not read.
    pub is_cut_short: bool,
}

impl<'a, T: Deserialize<'a>> Nodes<T> {
    pub fn of(list: &'a Value) -> Self {
        let nodes = list["nodes"].as_array();
        let read: Vec<T> = nodes.into_iter().flatten().filter_map(parse).collect();
        Self {
            refused: nodes.map_or(0, Vec::len) - read.len(),
            is_cut_short: nodes.is_none() || list["pageInfo"]["hasPreviousPage"] == true,
            read,
        }
    }

    pub fn is_whole(&self) -> bool {
        self.refused == 0 && !self.is_cut_short
    }
}

pub fn parse<'a, T: Deserialize<'a>>(value: &'a Value) -> Option<T> {
    T::deserialize(value).ok()
}

pub fn url(address: &str) -> String {
    shorten(address, URL_CHARS)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Actor {
    #[serde(rename = "__typename")]
    kind: String,
    login: String,
    #[serde(default)]
    is_viewer: bool,
}

impl From<Actor> for Author {
    fn from(actor: Actor) -> Self {
        // As a commit's author, a bot is a user with a suffix.
        let bot = actor.login.strip_suffix("[bot]");
        Self {
            login: shorten(bot.unwrap_or(&actor.login), LOGIN_CHARS),
            is_bot: actor.kind == "Bot" || bot.is_some(),
            is_own: actor.is_viewer,
        }
    }
}

pub fn author(actor: &Value) -> Option<Author> {
    parse::<Actor>(actor).map(Author::from)
}
