//! Starting a job's command, with a pipe or a terminal for its output.

use std::io;
use std::os::fd::OwnedFd;
use std::process::{Child, Stdio};

use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{OptionalActions, Winsize, tcgetattr, tcsetattr, tcsetwinsize};

use crate::api::workers::{JobOrder, Pass};
use crate::sources::job::options::JobOptions;
use crate::sys::{Context, command};
use crate::worker::{directory, environment};

/// Wide, so that programs do not break the lines that a pattern is to match.
const TERMINAL_SIZE: Winsize = Winsize {
    ws_row: 50,
    ws_col: 500,
    ws_xpixel: 0,
    ws_ypixel: 0,
};
/// Nobody is at the terminal, so a program should not draw on it or wait for a key in a pager.
const TERMINAL_VARIABLES: [(&str, &str); 4] = [
    ("TERM", "dumb"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("SYSTEMD_PAGER", "cat"),
];

/// Returns the command's process, and the descriptor from which its stdout and stderr are read.
pub fn start(order: &JobOrder, options: &JobOptions, pass: &Pass) -> io::Result<(Child, OwnedFd)> {
    let directory = directory::resolve(&order.watch.directory)?;
    if !directory::is_inside(&directory, &order.roots) {
        return Err(io::Error::other(
            "a link leads its directory outside the card's repository and worktrees",
        ));
    }
    let mut variables = environment::variables(&order.watch.environment, pass)?;
    let (reader, writer) = match options.needs_terminal() {
        true => {
            variables.extend(TERMINAL_VARIABLES.map(|(name, value)| (name.into(), value.into())));
            terminal().context("cannot make a terminal for it")?
        }
        false => io::pipe().map(|(reader, writer)| (reader.into(), writer.into()))?,
    };
    let words = match &options.command {
        Some(command) => vec!["/bin/sh", "-c", "--", command],
        None => options.program.iter().map(String::as_str).collect(),
    };
    let (program, arguments) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let child = command::isolated(program, &variables, &directory)
        .args(arguments)
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .spawn();
    let advice = if program.contains(' ') {
        "For a shell's command line, use --cmd"
    } else {
        "Check its name and PATH"
    };
    let child = child
        .map_err(|error| io::Error::other(format!("cannot run {program}: {error}. {advice}")))?;
    Ok((child, reader))
}

/// A terminal that passes bytes on unchanged. It is nobody's controlling terminal, so a prompt for a
/// password fails at once, and does not hang.
fn terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let reader = openpt(flags)?;
    unlockpt(&reader)?;
    let writer = ioctl_tiocgptpeer(&reader, flags)?;
    let mut settings = tcgetattr(&writer)?;
    settings.make_raw();
    tcsetattr(&writer, OptionalActions::Now, &settings)?;
    tcsetwinsize(&writer, TERMINAL_SIZE)?;
    Ok((reader, writer))
}
