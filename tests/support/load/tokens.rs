//! Finding what a load's agents were told. Each event of the load has a token, such as `line-17.`,
//! that no other has. For a job's end it is the start of its log's name.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::support::shell::data_lines;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(tick|once|watch|output|line|emit|timer|group|remark|terminal)-[0-9-]+\.|jobs/[0-9]+-",
    )
    .unwrap()
});

pub fn tokens(text: &str) -> impl Iterator<Item = String> {
    TOKEN.find_iter(text).map(|found| found.as_str().into())
}

/// The word that a token starts with.
pub fn kind_of(token: &str) -> &str {
    token.split(['-', '/']).next().unwrap()
}

#[derive(Debug, Default)]
pub struct Told {
    pub follow_ups: usize,
    pub repeats: usize,
    pub jobs_cut_short: usize,
    /// In how many follow-ups each token came, repeats apart.
    pub times: BTreeMap<String, usize>,
}

impl Told {
    /// Takes in all of one card's follow-ups. Checks that each repeat is marked as one, and that
    /// all came in order.
    pub fn add(&mut self, follow_ups: &[String]) {
        let id = |text: &str| text.split('"').nth(1).unwrap().parse::<u64>().unwrap();
        let mut firsts: Vec<&String> = Vec::new();
        for text in follow_ups {
            let is_marked = text.contains("This is a repeat");
            self.repeats += usize::from(is_marked);
            match firsts.last().filter(|before| id(before) >= id(text)) {
                Some(before) => {
                    assert!(id(before) == id(text) && is_marked, "{before}\n{text}");
                    assert_eq!(data_lines(before), data_lines(text));
                }
                None => firsts.push(text),
            }
        }
        self.follow_ups += firsts.len();
        // The list of what is still armed has tokens too, in the waits' descriptions.
        let is_of_event = |line: &&str| line.starts_with(['|', '!']) || line.ends_with("\":");
        let lines = Vec::from_iter(
            firsts
                .iter()
                .flat_map(|text| text.lines())
                .filter(is_of_event),
        );
        self.jobs_cut_short += lines
            .iter()
            .filter(|line| line.starts_with("! cut short"))
            .count();
        let told = Vec::from_iter(lines.into_iter().flat_map(tokens));
        for kind in ["tick", "line", "emit", "remark", "terminal"] {
            let of_kind = told.iter().filter(|token| kind_of(token) == kind);
            let numbers = Vec::from_iter(of_kind.map(|token| last_number(token)));
            assert!(
                numbers.is_sorted_by(|a, b| a < b),
                "{kind}s came twice or out of order: {numbers:?}"
            );
        }
        for token in told {
            *self.times.entry(token).or_default() += 1;
        }
    }
}

fn last_number(token: &str) -> u64 {
    let number = token.trim_end_matches('.').rsplit('-').next();
    number.unwrap().parse().unwrap()
}
