//! Runs `gh`, with a fixed argument list and a deadline.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open};

use serde_json::Value;

use super::backend::{Head, Media, Query, Request};
use super::fault::{Fault, Stopped};
use super::gh_output::{ResponseSplitter, error_message, keep_end};
use crate::model::environment::Environment;
use crate::model::text::shorten;
use crate::model::time::format_duration;
use crate::sys::descriptors::await_readable;

/// Variables that make gh colour piped output, or mix other text into it.
const OUTPUT_VARIABLES: [&str; 4] = ["CLICOLOR_FORCE", "GH_FORCE_TTY", "GH_DEBUG", "DEBUG"];
/// Without this flag, new versions of gh withhold any log that has colours. Old versions reject the
/// flag.
const RAW_FLAG: &str = "--allow-escape-sequences";
const NO_LOGIN_EXIT: i32 = 4;
/// The text that gh prints with no login. It is matched since a wrapper may lose the exit code.
const NO_LOGIN_WORDS: &str = "To get started with GitHub CLI";
const CHUNK_BYTES: usize = 64 * 1024;

/// The event loop of the process that runs `gh`. The client blocks only through this trait, so that
/// the process can serve its terminal or the daemon meanwhile.
pub trait EventLoop {
    /// Sleeps until one of `sources` can be read, for at most `limit`. May return sooner.
    fn idle(&mut self, sources: &[BorrowedFd], limit: Duration) -> Result<(), Stopped>;

    /// The current environment for `gh`, if it can change while a watch runs.
    fn variables(&self) -> Option<Environment> {
        None
    }
}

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
        variables.retain(|name, _| !OUTPUT_VARIABLES.contains(&name.as_str()));
        variables.insert("GH_NO_UPDATE_NOTIFIER".into(), "1".into());
        Self {
            variables,
            directory,
            takes_raw_flag: true,
        }
    }

    pub fn set_variables(&mut self, variables: Environment) {
        *self = Self::new(variables, self.directory.clone());
    }

    pub fn get(
        &mut self,
        request: &Request,
        body: &mut dyn Write,
        event_loop: &mut impl EventLoop,
    ) -> Result<Head, Fault> {
        let headers = request.headers();
        let (method, fields) = match request.media {
            Media::Graph(query) => ("POST", field_arguments(query)),
            Media::Json | Media::Sha | Media::Log => ("GET", Vec::new()),
        };
        let mut arguments = vec!["api", "-i", "--hostname", request.host, "-X", method];
        arguments.extend(fields.iter().map(String::as_str));
        arguments.extend(headers.iter().flat_map(|header| ["-H", header]));
        let is_raw = request.media == Media::Log && self.takes_raw_flag;
        arguments.extend(is_raw.then_some(RAW_FLAG));
        arguments.extend(["--", request.path]);

        let mut output = ResponseSplitter::new(body);
        let exit = self.run(&arguments, request.timeout, &mut output, event_loop)?;
        let (head, printed) = (output.head(), output.preamble() + "\n" + &exit.stderr);
        match (head, exit.code) {
            // Any status but a success makes gh exit 1. After a success, that means half a body.
            (Some(head), code) if code == Some(0) || head.status >= 300 => Ok(head),
            // So does a whole answer with GraphQL errors. Half of one is no JSON, and is refused later.
            (Some(head), _) if matches!(request.media, Media::Graph(_)) => Ok(head),
            (None, code) if code == Some(NO_LOGIN_EXIT) || printed.contains(NO_LOGIN_WORDS) => {
                Err(Fault::NoLogin(request.host.into()))
            }
            (None, _) if is_raw && printed.contains("unknown flag") => {
                self.takes_raw_flag = false;
                self.get(request, body, event_loop)
            }
            _ => Err(Fault::Transport(
                error_message(&exit.stderr)
                    .or_else(|| error_message(&printed))
                    .unwrap_or("gh ended without a whole answer".into()),
            )),
        }
    }

    /// Whether gh is set up for `host`. This looks for a configured user and makes no request,
    /// since gh would send an enterprise token to any host at all.
    pub fn knows_host(
        &self,
        host: &str,
        timeout: Duration,
        event_loop: &mut impl EventLoop,
    ) -> Result<bool, Fault> {
        let chosen = self.variables.get("GH_HOST");
        Ok(
            chosen.is_some_and(|chosen| chosen.eq_ignore_ascii_case(host))
                || self.account(host, timeout, event_loop)?.is_some(),
        )
    }

    /// The user that gh's configuration has for `host`. This costs no request.
    pub fn account(
        &self,
        host: &str,
        timeout: Duration,
        event_loop: &mut impl EventLoop,
    ) -> Result<Option<String>, Fault> {
        let mut stdout = Vec::new();
        let arguments = ["config", "get", "--host", host, "user"];
        let exit = self.run(&arguments, timeout, &mut stdout, event_loop)?;
        let stdout = String::from_utf8_lossy(&stdout);
        // A wrapper may print a banner, and lose gh's exit code.
        let is_unset = [&*stdout, &exit.stderr]
            .iter()
            .any(|printed| printed.contains("could not find key"));
        let is_name = |line: &&str| !line.is_empty() && !line.contains(' ');
        let user = stdout.lines().map(str::trim).rfind(is_name);
        let user = user.or(stdout.split_whitespace().next_back());
        Ok(user
            .filter(|_| exit.code == Some(0) && !is_unset)
            .map(|user| shorten(user, 100)))
    }

    fn run(
        &self,
        arguments: &[&str],
        timeout: Duration,
        output: &mut dyn Write,
        event_loop: &mut impl EventLoop,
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
        let stderr = drain(&mut child, timeout, output, event_loop);
        // Kill the group before the child is reaped, while the group's id cannot have been reused.
        let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
        let code = child.wait()?.code();
        Ok(Exit {
            code,
            stderr: String::from_utf8_lossy(&stderr?).into(),
        })
    }
}

/// gh's arguments for a query. Text goes in raw fields, since gh reads `@FILE` and numbers in the others.
fn field_arguments(query: Query) -> Vec<String> {
    let variables = query
        .variables
        .iter()
        .filter_map(|(name, value)| match value {
            Value::Null => None,
            Value::String(text) => Some(format!("--raw-field={name}={text}")),
            value => Some(format!("--field={name}={value}")),
        });
    let operation = format!("--raw-field=operationName={}", query.operation);
    let document = format!("--raw-field=query={}", query.document);
    [operation]
        .into_iter()
        .chain(variables)
        .chain([document])
        .collect()
}

/// Passes the child's stdout on until it has exited, and returns the end of its stderr.
fn drain(
    child: &mut Child,
    timeout: Duration,
    output: &mut dyn Write,
    event_loop: &mut impl EventLoop,
) -> Result<Vec<u8>, Fault> {
    let deadline = Instant::now() + timeout;
    let end = pidfd_open(Pid::from_child(child), PidfdFlags::empty()).map_err(io::Error::from)?;
    let (mut stdout, mut stderr) = (child.stdout.take(), child.stderr.take());
    let (mut chunk, mut stderr_end) = (vec![0; CHUNK_BYTES], Vec::new());
    loop {
        let has_exited = is_readable(&end);
        let out = read_ready(&mut stdout, &mut chunk)?;
        output.write_all(&chunk[..out])?;
        let err = read_ready(&mut stderr, &mut chunk)?;
        keep_end(&mut stderr_end, &chunk[..err]);
        if has_exited && out + err == 0 {
            return Ok(stderr_end);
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
        event_loop.idle(&sources.into_iter().flatten().collect::<Vec<_>>(), left)?;
    }
}

fn is_readable(source: &impl AsFd) -> bool {
    await_readable(&[source.as_fd()], Duration::ZERO)
}

/// Reads without blocking. A source that has ended becomes `None`.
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
