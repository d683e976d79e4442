//! Running `gh`, with a fixed argument list and a deadline.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open};

use super::machine::Attendant;
use super::world::{Fault, Head, Media, Request};
use crate::model::environment::Environment;
use crate::model::text::shorten;
use crate::model::time::format_duration;

/// These colour piped output, or mix other text into it.
const DISTURBING: [&str; 4] = ["CLICOLOR_FORCE", "GH_FORCE_TTY", "GH_DEBUG", "DEBUG"];
/// Without it, new versions withhold any log that has colours. Old ones do not know it.
const RAW_FLAG: &str = "--allow-escape-sequences";
const NO_LOGIN_EXIT: i32 = 4;
const HEAD_BYTES: usize = 64 * 1024;
const STDERR_BYTES: usize = 4096;
const CHUNK_BYTES: usize = 64 * 1024;

pub struct Gh {
    variables: Environment,
    directory: PathBuf,
    takes_raw_flag: bool,
}

struct Exit {
    code: Option<i32>,
    stderr: String,
}

impl Gh {
    pub fn new(mut variables: Environment, directory: PathBuf) -> Self {
        variables.retain(|name, _| !DISTURBING.contains(&name.as_str()));
        variables.insert("GH_NO_UPDATE_NOTIFIER".into(), "1".into());
        Self {
            variables,
            directory,
            takes_raw_flag: true,
        }
    }

    pub fn get(
        &mut self,
        request: &Request,
        body: &mut dyn Write,
        attendant: &mut impl Attendant,
    ) -> Result<Head, Fault> {
        let headers = request.headers();
        let mut arguments = vec!["api", "-i", "--hostname", request.host, "-X", "GET"];
        arguments.extend(headers.iter().flat_map(|header| ["-H", header]));
        let is_raw = request.media == Media::Log && self.takes_raw_flag;
        arguments.extend(is_raw.then_some(RAW_FLAG));
        arguments.extend(["--", request.path]);

        let mut output = Beheader::new(body);
        let exit = self.run(&arguments, request.timeout, &mut output, attendant)?;
        match (output.head(), exit.code) {
            // Any status but a success makes gh exit 1. After a success, that means half a body.
            (Some(head), code) if code == Some(0) || head.status >= 300 => Ok(head),
            (None, Some(NO_LOGIN_EXIT)) => Err(Fault::NoLogin(request.host.into())),
            (None, _) if is_raw && exit.stderr.contains("unknown flag") => {
                self.takes_raw_flag = false;
                self.get(request, body, attendant)
            }
            _ => Err(Fault::Transport(exit.complaint())),
        }
    }

    /// Asks for the host's user name, since gh would send an enterprise token to any host at all.
    pub fn knows_host(
        &self,
        host: &str,
        timeout: Duration,
        attendant: &mut impl Attendant,
    ) -> Result<bool, Fault> {
        let chosen = self.variables.get("GH_HOST");
        if chosen.is_some_and(|chosen| chosen.eq_ignore_ascii_case(host)) {
            return Ok(true);
        }
        let mut user = Vec::new();
        let exit = self.run(
            &["config", "get", "--host", host, "user"],
            timeout,
            &mut user,
            attendant,
        )?;
        Ok(exit.code == Some(0) && !user.trim_ascii().is_empty())
    }

    fn run(
        &self,
        arguments: &[&str],
        timeout: Duration,
        output: &mut dyn Write,
        attendant: &mut impl Attendant,
    ) -> Result<Exit, Fault> {
        let directory = if self.directory.is_dir() {
            self.directory.as_path()
        } else {
            "/".as_ref()
        };
        let spawned = Command::new("gh")
            .args(arguments)
            .env_clear()
            .envs(&self.variables)
            .current_dir(directory)
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        let mut child = spawned.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Fault::NoGh,
            _ => Fault::Transport(format!("cannot start gh: {error}")),
        })?;
        let stderr = drain(&mut child, timeout, output, attendant);
        // Before the child is reaped, while the group's id is still its own.
        let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
        let code = child.wait()?.code();
        Ok(Exit {
            code,
            stderr: String::from_utf8_lossy(&stderr?).into(),
        })
    }
}

impl Exit {
    fn complaint(&self) -> String {
        // A failed redirect is quoted whole, and a log's address holds a signature.
        let words = self
            .stderr
            .split_whitespace()
            .map(|word| word.split_once('?').map_or(word, |(before, _)| before));
        match shorten(&words.collect::<Vec<_>>().join(" "), 300) {
            silence if silence.is_empty() => "gh ended without a whole answer".into(),
            complaint => complaint,
        }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Transport(error.to_string())
    }
}

/// Passes the child's stdout on until it has exited, and returns the start of its stderr.
fn drain(
    child: &mut Child,
    timeout: Duration,
    output: &mut dyn Write,
    attendant: &mut impl Attendant,
) -> Result<Vec<u8>, Fault> {
    let deadline = Instant::now() + timeout;
    let end = pidfd_open(Pid::from_child(child), PidfdFlags::empty()).map_err(io::Error::from)?;
    let (mut stdout, mut stderr) = (child.stdout.take(), child.stderr.take());
    let (mut chunk, mut complaint) = (vec![0; CHUNK_BYTES], Vec::new());
    loop {
        let has_exited = is_readable(&end);
        let out = read_ready(&mut stdout, &mut chunk)?;
        output.write_all(&chunk[..out])?;
        let err = read_ready(&mut stderr, &mut chunk)?;
        complaint.extend(chunk[..err].iter().take(STDERR_BYTES - complaint.len()));
        if has_exited && out + err == 0 {
            return Ok(complaint);
        }
        let left = deadline.saturating_duration_since(Instant::now());
        if left.is_zero() {
            return Err(Fault::Transport(format!(
                "gh took longer than {}",
                format_duration(timeout)
            )));
        }
        let sources = [
            Some(end.as_fd()),
            stdout.as_ref().map(AsFd::as_fd),
            stderr.as_ref().map(AsFd::as_fd),
        ];
        attendant.idle(&sources.into_iter().flatten().collect::<Vec<_>>(), left)?;
    }
}

fn is_readable(source: &impl AsFd) -> bool {
    super::machine::await_readable(&[source.as_fd()], Duration::ZERO)
}

/// Never blocks. A source that has ended becomes `None`.
fn read_ready(source: &mut Option<impl Read + AsFd>, chunk: &mut [u8]) -> io::Result<usize> {
    let Some(pipe) = source.as_mut().filter(is_readable) else {
        return Ok(0);
    };
    let length = pipe.read(chunk)?;
    if length == 0 {
        *source = None;
    }
    Ok(length)
}

/// Keeps the head of an HTTP answer, and streams its body on.
pub struct Beheader<'a> {
    head: Vec<u8>,
    is_in_body: bool,
    body: &'a mut dyn Write,
}

impl<'a> Beheader<'a> {
    pub fn new(body: &'a mut dyn Write) -> Self {
        Self {
            head: Vec::new(),
            is_in_body: false,
            body,
        }
    }

    pub fn head(self) -> Option<Head> {
        Head::parse(&String::from_utf8_lossy(&self.head)).filter(|_| self.is_in_body)
    }
}

impl Write for Beheader<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.is_in_body {
            return self.body.write(bytes);
        }
        let line = bytes
            .split_inclusive(|byte| *byte == b'\n')
            .next()
            .unwrap_or_default();
        self.head.extend(line);
        self.is_in_body = self.head.ends_with(b"\n\r\n") || self.head.ends_with(b"\n\n");
        if self.head.len() > HEAD_BYTES {
            return Err(io::Error::other("gh printed no HTTP headers"));
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.body.flush()
    }
}
