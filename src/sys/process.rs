//! Reads facts about processes from `/proc`.

use std::fs;
use std::io::{self, Read};
use std::os::fd::OwnedFd;

use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use crate::model::environment::Environment;
use crate::model::ids::{ProcessId, Uid};

/// How often a walk up the parents is tried, since a parent can exit during it.
const ANCESTRY_ATTEMPTS: usize = 5;
/// Enough for the fields that are read here, which all come early in their files.
const START_BYTES: usize = 1024;

#[derive(Debug, Clone)]
pub struct Stat {
    pub id: ProcessId,
    pub name: String,
    pub parent: i32,
    pub session: i32,
    pub is_zombie: bool,
    pub has_terminal: bool,
}

/// Reads the start of a `/proc` file in one system call. These files give no size, so `fs::read`
/// would take six, for each ancestor of each caller.
fn start_of(pid: i32, file: &str) -> io::Result<String> {
    let mut bytes = [0; START_BYTES];
    let length = fs::File::open(format!("/proc/{pid}/{file}"))?.read(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes[..length]).into())
}

pub fn stat(pid: i32) -> Option<Stat> {
    let text = start_of(pid, "stat").ok()?;
    // The command's name comes first, and may itself hold spaces and brackets.
    let (name, fields) = text.split_once(" (")?.1.rsplit_once(") ")?;
    let fields: Vec<&str> = fields.split(' ').collect();
    Some(Stat {
        id: ProcessId {
            pid,
            start_ticks: fields.get(19)?.parse().ok()?,
        },
        name: name.into(),
        parent: fields.get(1)?.parse().ok()?,
        session: fields.get(3)?.parse().ok()?,
        is_zombie: *fields.first()? == "Z",
        has_terminal: *fields.get(4)? != "0",
    })
}

pub fn all() -> impl Iterator<Item = Stat> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| stat(entry.file_name().to_str()?.parse().ok()?))
}

/// A process and its ancestors, nearest first. `None` if they cannot all be seen.
pub fn ancestry(pid: i32) -> Option<Vec<Stat>> {
    (0..ANCESTRY_ATTEMPTS).find_map(|_| {
        let mut line = vec![stat(pid)?];
        // Stop before pid 1, which is nobody's worker, and which `hidepid` hides from users.
        while let Some(child) = line.last().filter(|last| last.parent > 1) {
            let is_older = |parent: &Stat| parent.id.start_ticks <= child.id.start_ticks;
            line.push(stat(child.parent).filter(is_older)?);
        }
        Some(line)
    })
}

/// Whether one of the process's user ids is `uid`. A set-uid program has several.
pub fn runs_as(process: ProcessId, uid: Uid) -> bool {
    let status = start_of(process.pid, "status").unwrap_or_default();
    let ids = status.lines().find_map(|line| line.strip_prefix("Uid:"));
    ids.is_some_and(|ids| ids.split_whitespace().any(|id| id.parse() == Ok(uid.0)))
}

/// The variables that the process was started with, except those that are not text.
pub fn variables(pid: i32) -> Option<Environment> {
    let bytes = fs::read(format!("/proc/{pid}/environ")).ok()?;
    let pairs = bytes.split(|byte| *byte == 0).filter_map(|assignment| {
        let (name, value) = str::from_utf8(assignment).ok()?.split_once('=')?;
        (!name.is_empty()).then(|| (name.into(), value.into()))
    });
    Some(pairs.collect())
}

/// The words of the process's command line. Empty if the process is gone.
pub fn command_line(process: ProcessId) -> Vec<String> {
    let bytes = fs::read(format!("/proc/{}/cmdline", process.pid)).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    text.split_terminator('\0').map(String::from).collect()
}

/// The path of the process's executable.
pub fn program(process: ProcessId) -> Option<String> {
    let program = fs::read_link(format!("/proc/{}/exe", process.pid)).ok()?;
    program.into_os_string().into_string().ok()
}

/// A descriptor that becomes readable when the process ends. `None` if it is gone already.
pub fn open(process: ProcessId) -> io::Result<Option<OwnedFd>> {
    let is_there = || stat(process.pid).is_some_and(|stat| stat.id == process);
    let Some(pid) = Pid::from_raw(process.pid) else {
        return Ok(None);
    };
    let opened = pidfd_open(pid, PidfdFlags::NONBLOCK);
    Ok(is_there().then_some(opened).transpose()?)
}

/// Signals exactly this process, and not another that has come to have its pid.
pub fn signal(process: ProcessId, signal: Signal) -> bool {
    matches!(
        open(process).map(|fd| fd.map(|fd| pidfd_send_signal(fd, signal))),
        Ok(Some(Ok(())))
    )
}

/// An id that changes at each reboot, including that of a container, whose kernel keeps running.
pub fn boot_id() -> io::Result<String> {
    let kernel = fs::read_to_string("/proc/sys/kernel/random/boot_id")?;
    let first_process = stat(1).map_or(0, |stat| stat.id.start_ticks);
    Ok(format!("{}/{first_process}", kernel.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_is_its_pid_and_its_start_time() {
        let own = ancestry(std::process::id().cast_signed()).unwrap()[0].id;
        assert!(open(own).unwrap().is_some());
        let successor = ProcessId {
            start_ticks: own.start_ticks + 1,
            ..own
        };
        assert!(open(successor).unwrap().is_none());
    }
}
