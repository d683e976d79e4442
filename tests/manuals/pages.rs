//! The README and the pages in docs/ show only commands that `stib` takes, and their links lead
//! somewhere.

use std::fs;
use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches};
use regex::Regex;
use stib::cli::{Cli, guesses};

use crate::support::test_bed::SOURCE_DIR;

/// The words that end a command in a shell's line, as the examples write them.
const ENDS_OF_COMMANDS: [&str; 5] = ["&&", "||", "|", ";", "&"];

fn pages_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let pages = paths.flat_map(|path| {
        if path.is_dir() {
            pages_in(&path)
        } else {
            vec![path]
        }
    });
    pages
        .filter(|path| path.extension() == Some("md".as_ref()))
        .collect()
}

/// Each page with its text.
fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let source = Path::new(SOURCE_DIR);
    let pages = pages_in(&source.join("docs"))
        .into_iter()
        .chain([source.join("README.md")]);
    pages.map(|page| (page.clone(), fs::read_to_string(page).unwrap()))
}

/// The first group of each match of `pattern`.
fn found(pattern: &str, text: &str) -> Vec<String> {
    let pattern = Regex::new(pattern).unwrap();
    pattern
        .captures_iter(text)
        .map(|found| found[1].into())
        .collect()
}

fn without_blocks(text: &str) -> String {
    text.split("```").step_by(2).collect()
}

/// The words of each `stib` command in a page's blocks of shell code and in its sample sessions.
fn examples(page: &str) -> Vec<Vec<String>> {
    let code = found(r"(?s)```sh\n(.*?)```", page)
        .concat()
        .replace("\\\n", " ");
    let typed = found(r"(?m)\$ (stib .*)", page);
    let lines = code.lines().chain(typed.iter().map(String::as_str));
    let commands = lines
        .filter(|line| line.contains("stib "))
        .flat_map(|line| {
            let words = shlex::split(line).unwrap_or_else(|| panic!("no shell could read: {line}"));
            let commands = words.split(|word| ENDS_OF_COMMANDS.contains(&word.as_str()));
            Vec::from_iter(commands.map(|words| {
                let words = words
                    .iter()
                    .skip_while(|word| *word == "sudo" || word.contains('='));
                Vec::from_iter(
                    words
                        .take_while(|word| !word.starts_with(['>', '<']))
                        .cloned(),
                )
            }))
        });
    commands
        .filter(|words| words.first().is_some_and(|word| word == "stib"))
        .collect()
}

fn parse(words: &[String]) -> Result<(), clap::Error> {
    match guesses::parse(words.iter().map(Into::into).collect()) {
        Err(error) if !error.use_stderr() => Ok(()),
        parsed => Cli::from_arg_matches(&parsed?).map(drop),
    }
}

#[test]
fn the_parser_takes_every_example() {
    let (mut count, mut refused) = (0, Vec::new());
    for (page, text) in pages() {
        // `stib` alone is a command only at a terminal.
        for words in examples(&text).into_iter().filter(|words| words.len() > 1) {
            count += 1;
            let refusal = parse(&words).err();
            refused.extend(refusal.map(|error| format!("{}: {words:?}: {error}", page.display())));
        }
    }
    assert!(refused.is_empty(), "{}", refused.join("\n"));
    assert!(count > 100, "{count}");
}

/// A mention in a sentence may have placeholders and lack arguments, so only its names are checked.
#[test]
fn every_verb_and_flag_that_a_sentence_names_exists() {
    let (mut grammar, mut count) = (Cli::command(), 0);
    grammar.build();
    for (page, text) in pages() {
        for mention in found(r"`stib\s([^`]+)`", &without_blocks(&text)) {
            count += 1;
            let (mut verb, mut words) = (&grammar, Vec::from_iter(mention.split_whitespace()));
            words.truncate(words.iter().take_while(|word| **word != "--").count());
            for word in words {
                let is_known = match (word.strip_prefix("--"), verb.find_subcommand(word)) {
                    (Some(flag), _) => verb.get_arguments().any(|it| it.get_long() == Some(flag)),
                    (None, Some(inner)) => {
                        verb = inner;
                        true
                    }
                    (None, None)
                        if verb.has_subcommands() && word.starts_with(char::is_lowercase) =>
                    {
                        let refusal = parse(&["stib".into(), word.into()]).err();
                        verb.get_name() == "stib"
                            && refusal.is_none_or(|it| it.kind() != ErrorKind::InvalidSubcommand)
                    }
                    (None, None) => true,
                };
                assert!(is_known, "{}: {word} in `stib {mention}`", page.display());
            }
        }
    }
    assert!(count > 100, "{count}");
}

/// The name by which a link leads to a heading.
fn anchor(heading: &str) -> String {
    let kept = heading
        .chars()
        .filter(|c| c.is_alphanumeric() || " -_".contains(*c));
    String::from_iter(kept).to_lowercase().replace(' ', "-")
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    for (page, text) in pages() {
        let links = found(r"\]\(([^):]+)\)", &without_blocks(&text));
        for link in links {
            let (file, heading) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            let has_heading = |text: String| {
                let headings = found(r"(?m)^#+ (.*)", &without_blocks(&text));
                heading.is_empty() || headings.iter().any(|it| anchor(it) == heading)
            };
            assert!(
                fs::read_to_string(target).is_ok_and(has_heading),
                "{}: {link}",
                page.display()
            );
        }
    }
}
