//! Showing a diff: through the person's pager, and without a file's control characters.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::process::{Command, Stdio};
use std::sync::Arc;

use anstream::{AutoStream, ColorChoice};
use clap::builder::styling::Style;
use signal_hook::consts::{SIGINT, SIGQUIT};

use crate::cli::render::output::{ACTIVE, BAD, BOLD, GOOD, note};
use crate::sys::git::{Git, as_boolean, value_of};
use crate::sys::{self, Context};

/// What git sets for a pager unless the person has: quit after one screen, and show colours.
const PAGER_VARIABLES: [(&str, &str); 2] = [("LESS", "FRX"), ("LV", "-c")];

/// Writes what git has printed to stdout. Only a file gets it byte for byte, since a pipe may end
/// on a terminal too.
pub fn show(diff: &[u8], git: &Git) -> io::Result<()> {
    let stdout = io::stdout();
    if goes_to_file()? {
        return write(stdout, diff);
    }
    let visible = make_visible(diff, stdout.is_terminal());
    if !stdout.is_terminal() {
        if visible != diff {
            note(
                "control characters are shown as their codes. For the exact patch, redirect this to a file",
            );
        }
        return write(stdout, &visible);
    }
    let text = match AutoStream::choice(&stdout) {
        ColorChoice::Never => visible,
        _ => colour(&String::from_utf8_lossy(&visible)).into_bytes(),
    };
    match pager(git)? {
        Some(pager) => page(&pager, &text).context(format_args!("the pager {pager}")),
        None => write(stdout, &text),
    }
}

pub fn goes_to_file() -> io::Result<bool> {
    let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    Ok(stdout.metadata()?.is_file())
}

/// A reader may leave before the end, as `head` does.
fn write(mut output: impl Write, bytes: &[u8]) -> io::Result<()> {
    match output.write_all(bytes).and_then(|()| output.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// The pager that `git diff` would use if the repository's settings named none.
fn pager(git: &Git) -> io::Result<Option<String>> {
    let settings = git.personal_settings(r"^(core\.pager|pager\.diff)$")?;
    let for_diff = value_of(&settings, "pager.diff");
    if for_diff.and_then(as_boolean) == Some(false) {
        return Ok(None);
    }
    let configured = for_diff.filter(|value| as_boolean(value).is_none());
    let configured = configured.or(value_of(&settings, "core.pager"));
    let has_less = || sys::paths::find_program("less", &sys::variable("PATH")?);
    let pager = (std::env::var("GIT_PAGER").ok())
        .or(configured.map(String::from))
        .or(std::env::var("PAGER").ok())
        .or_else(|| has_less().map(|_| "less".into()));
    Ok(pager.filter(|pager| !pager.is_empty()))
}

fn page(pager: &str, text: &[u8]) -> io::Result<()> {
    // Ctrl-C is the pager's to handle. If this process ended, the shell would take the terminal from it.
    for signal in [SIGINT, SIGQUIT] {
        signal_hook::flag::register(signal, Arc::default())?;
    }
    let unset = PAGER_VARIABLES
        .into_iter()
        .filter(|(name, _)| std::env::var_os(name).is_none());
    let mut child = Command::new("sh")
        .args(["-c", pager])
        .envs(unset)
        // Some pagers read git's settings from the repository that they run in.
        .current_dir("/")
        .stdin(Stdio::piped())
        .spawn()?;
    let written = child
        .stdin
        .take()
        .map_or(Ok(()), |stdin| write(stdin, text));
    match child.wait()?.code() {
        Some(126 | 127) => Err(io::Error::other(
            "it cannot be run. Set GIT_PAGER to one that can, or to cat",
        )),
        _ => written,
    }
}

/// Replaces each character that a terminal would act on, or that reorders or hides text, by its code.
/// Bytes that are not UTF-8 stay, unless the text is `for_terminal`.
fn make_visible(diff: &[u8], for_terminal: bool) -> Vec<u8> {
    let mut visible = Vec::with_capacity(diff.len());
    for chunk in diff.utf8_chunks() {
        let mut chars = chunk.valid().chars().peekable();
        while let Some(c) = chars.next() {
            let is_hidden = match c {
                '\n' | '\t' => false,
                '\r' => chars.peek() != Some(&'\n'),
                '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}' => {
                    true
                }
                _ => c.is_control(),
            };
            match is_hidden {
                true => visible.extend(format!("<U+{:04X}>", u32::from(c)).bytes()),
                false => visible.extend(c.encode_utf8(&mut [0; 4]).bytes()),
            }
        }
        for byte in chunk.invalid() {
            match for_terminal {
                true => visible.extend(format!("<{byte:02X}>").bytes()),
                false => visible.push(*byte),
            }
        }
    }
    visible
}

/// Colours a patch as git does.
fn colour(patch: &str) -> String {
    let (mut coloured, mut is_header) = (String::new(), false);
    for line in patch.lines() {
        is_header = line.starts_with("diff --git ") || (is_header && !line.starts_with("@@"));
        let style = match line.as_bytes().first() {
            _ if is_header => BOLD,
            Some(b'@') => ACTIVE,
            Some(b'+') => GOOD,
            Some(b'-') => BAD,
            _ => Style::new(),
        };
        coloured += &format!("{style}{line}{style:#}\n");
    }
    coloured
}
