//! Renders a clap command and its help as roff, for the generated parts of the man pages.

use clap::{Arg, Command};
use stib::config::service::ServiceConfig;

/// The longest line of text. mandoc warns of longer ones.
const LINE_BYTES: usize = 76;

/// The synopsis of every verb, then each with its help.
pub fn verbs(program: &Command) -> String {
    let mut page = String::new();
    for verb in program.get_subcommands().filter(is_public) {
        let name = format!("{} {}", program.get_bin_name().unwrap(), verb.get_name());
        page += &format!(".SS {}\n", escape(&name));
        if !verb.is_subcommand_required_set() {
            page += &synopsis(verb);
            page += ".PP\n";
        }
        page += &prose(&about(verb));
        page += &arguments(verb, |argument| !argument.is_global_set());
        page += &notes(verb);
        page += &verbs(verb);
    }
    page
}

pub fn options(program: &Command) -> String {
    arguments(program, |_| true)
}

/// Each table of `stibd.toml`, with its keys and their values.
pub fn settings(config: &ServiceConfig) -> String {
    let words = |text: &str| prose(&text.replace('`', ""));
    let mut page = String::new();
    for (name, table) in config.tables() {
        page += &format!(".SS [{name}]\n{}", words(table.description));
        for key in table.keys {
            let value = key
                .value
                .map(|value| format!(" = {value}"))
                .unwrap_or_default();
            page += &format!(".TP\n{}{value}\n{}", bold(key.name), words(key.description));
        }
    }
    page
}

fn is_public(verb: &&Command) -> bool {
    !verb.is_hide_set() && verb.get_name() != "help"
}

fn about(verb: &Command) -> String {
    let about = verb.get_long_about().or(verb.get_about());
    sentence(about.unwrap_or_else(|| panic!("`{}` has no help", verb.get_name())))
}

fn sentence(text: impl ToString) -> String {
    format!("{}.", text.to_string().trim_end_matches('.'))
}

fn shown(verb: &Command) -> impl Iterator<Item = &Arg> {
    verb.get_arguments()
        .filter(|argument| !argument.is_hide_set() && argument.get_id() != "help")
}

pub fn synopsis(verb: &Command) -> String {
    let (values, options): (Vec<&Arg>, Vec<&Arg>) = shown(verb)
        .filter(|argument| !argument.is_global_set())
        .partition(|argument| argument.is_positional());
    let mut words = vec![bold(verb.get_bin_name().unwrap())];
    for argument in options.into_iter().chain(values) {
        // A `REF` is required. It is optional to clap only so that Stib can explain its absence.
        let is_required =
            argument.is_required_set() || argument.is_positional() && value_name(argument) == "REF";
        let word = spelling(argument).replace(' ', "\\ ");
        words.push(if is_required {
            word
        } else {
            format!("[{word}]")
        });
    }
    words.extend(verb.has_subcommands().then(|| "[\\fIVERB\\fR]".into()));
    words.join("\n") + "\n"
}

fn value_name(argument: &Arg) -> String {
    match argument.get_value_names() {
        Some([name, ..]) => name.to_string(),
        _ => argument.get_id().as_str().to_uppercase(),
    }
}

fn spelling(argument: &Arg) -> String {
    let mut words = Vec::new();
    words.extend(argument.get_long().map(|long| bold(&format!("--{long}"))));
    words.extend(argument.is_last_set().then(|| bold("--")));
    if argument.get_action().takes_values() {
        let repeats = argument.get_num_args().unwrap().max_values() > 1;
        let dots = if repeats { "..." } else { "" };
        words.push(format!("\\fI{}\\fR{dots}", escape(&value_name(argument))));
    }
    words.join(" ")
}

fn arguments(verb: &Command, is_wanted: fn(&&Arg) -> bool) -> String {
    let mut list = String::new();
    for argument in shown(verb).filter(is_wanted) {
        let help = argument.get_long_help().or(argument.get_help());
        let mut text: Vec<String> = help.map(sentence).into_iter().collect();
        if argument.get_action().takes_values() {
            let values = argument.get_possible_values();
            let values: Vec<&str> = values.iter().map(|value| value.get_name()).collect();
            text.extend((!values.is_empty()).then(|| format!("One of: {}.", values.join(", "))));
            let defaults = argument.get_default_values().iter();
            text.extend(defaults.map(|value| format!("Default: {}.", value.display())));
        }
        if !text.is_empty() {
            let short = argument.get_short();
            let short = short.map_or(String::new(), |short| bold(&format!("-{short}")) + ", ");
            list += &format!(".TP\n{short}{}\n", spelling(argument));
            list += &prose(&text.join(" "));
        }
    }
    list
}

/// The text after the options in `--help`. Its indented lines are examples, and are not refilled.
fn notes(verb: &Command) -> String {
    let text = verb.get_after_help().map(ToString::to_string);
    let lines: Vec<&str> = text.as_deref().unwrap_or_default().lines().collect();
    let kind = |line: &str| (line.is_empty(), line.starts_with(' '));
    let mut page = String::new();
    for block in lines.chunk_by(|one, other| kind(one) == kind(other)) {
        match kind(block[0]) {
            (true, _) => {}
            (_, true) => {
                let lines: String = block.iter().map(|line| text_line(line)).collect();
                page += &format!(".PP\n.nf\n{lines}.fi\n");
            }
            (_, false) => page += &format!(".PP\n{}", prose(&block.join(" "))),
        }
    }
    page
}

fn prose(text: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if escape(line).len() + escape(word).len() < LINE_BYTES => {
                *line += &format!(" {word}")
            }
            _ => lines.push(word.into()),
        }
    }
    lines.iter().map(|line| text_line(line)).collect()
}

fn text_line(text: &str) -> String {
    let guard = if text.starts_with('.') { "\\&" } else { "" };
    format!("{guard}{}\n", escape(text))
}

fn bold(text: &str) -> String {
    format!("\\fB{}\\fR", escape(text))
}

/// Escapes `text` for roff, so that no formatter replaces the quotes or dashes of a command that a
/// reader may paste.
fn escape(text: &str) -> String {
    let escaped = text.chars().map(|letter| match letter {
        '\\' => "\\e".into(),
        '-' => "\\-".into(),
        '\'' => "\\(aq".into(),
        '`' => "\\(ga".into(),
        '~' => "\\(ti".into(),
        '^' => "\\(ha".into(),
        _ if letter.is_ascii() => letter.to_string(),
        _ => format!("\\[u{:04X}]", u32::from(letter)),
    });
    escaped.collect()
}
