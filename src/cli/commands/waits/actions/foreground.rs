//! Running `gh` and a watch in this process, as the caller, until a signal ends it.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use crate::cli::place;
use crate::cli::render::output;
use crate::client::failure::Failure;
use crate::sources::github::actions::logs::location::LogLocation;
use crate::sources::github::actions::pace::RetryPolicy;
use crate::sources::github::actions::record::{Details, Progress, Record, WatchInfo};
use crate::sources::github::actions::resolve::resolve;
use crate::sources::github::actions::settings::Settings;
use crate::sources::github::actions::target::{Input, Target};
use crate::sources::github::actions::watch::{ProgressSink, follow};
use crate::sources::github::address::GITHUB;
use crate::sources::github::answer_cache::{load_answers, save_answers};
use crate::sources::github::checkout::Checkout;
use crate::sources::github::client::Client;
use crate::sources::github::fault::Stopped;
use crate::sources::github::gh::{EventLoop, Gh};
use crate::sources::github::gh_backend::GhBackend;
use crate::sys::clock::wall_time;
use crate::sys::descriptors::await_readable;
use crate::sys::{self, paths};

/// Where a watch's progress goes.
pub trait Audience {
    fn show(&mut self, details: &Details);

    /// Draws what the time alone has changed, and says when that is next due.
    fn animate(&mut self) -> Option<Duration> {
        None
    }

    /// Ends a sleep once it can be read, so that `animate` is called.
    fn source(&self) -> Option<BorrowedFd<'_>> {
        None
    }
}

/// For checking a target, which has no progress.
impl Audience for () {
    fn show(&mut self, _: &Details) {}
}

struct Caller<A> {
    audience: A,
    /// Once one of them can be read, the caller has had enough.
    interruptions: Vec<Box<dyn AsFd>>,
}

impl<A: Audience> EventLoop for Caller<A> {
    fn idle(&mut self, sources: &[BorrowedFd], limit: Duration) -> Result<(), Stopped> {
        if output::is_closed() {
            return Err(Stopped);
        }
        let limit = self
            .audience
            .animate()
            .map_or(limit, |frame| frame.min(limit));
        let interruptions: Vec<_> = self
            .interruptions
            .iter()
            .map(|source| source.as_fd())
            .collect();
        let own = self.audience.source();
        await_readable(&[sources, &interruptions, own.as_slice()].concat(), limit);
        match await_readable(&interruptions, Duration::ZERO) {
            true => Err(Stopped),
            false => Ok(()),
        }
    }
}

impl<A: Audience> ProgressSink for Caller<A> {
    fn show(&mut self, progress: &Progress) {
        self.audience.show(&progress.details);
    }
}

pub struct Foreground<A> {
    client: Client<GhBackend<Caller<A>>>,
    settings: Settings,
    pub directory: PathBuf,
    started_at: Timestamp,
    /// Gives the signals their usual effect back.
    is_over: Arc<AtomicBool>,
}

impl<A> Drop for Foreground<A> {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::SeqCst);
    }
}

impl<A: Audience> Foreground<A> {
    pub fn new(audience: A) -> Result<Self, Failure> {
        let settings =
            Settings::load(&paths::config_folder(&sys::variable)).map_err(Failure::config)?;
        let directory = place::directory()?;
        let gh = Gh::new(sys::variables().collect(), directory.clone());
        let is_over = Arc::default();
        let caller = Caller {
            audience,
            interruptions: vec![Box::new(signals(&is_over)?)],
        };
        Ok(Self {
            client: Client::new(
                GhBackend::new(gh, settings.request_timeout, caller),
                settings.request_timeout,
            ),
            settings,
            directory,
            started_at: wall_time(),
            is_over,
        })
    }

    pub fn stop_when_readable(&mut self, source: impl AsFd + 'static) {
        self.client
            .backend
            .event_loop
            .interruptions
            .push(Box::new(source));
    }

    pub fn audience(&mut self) -> &mut A {
        &mut self.client.backend.event_loop.audience
    }

    pub fn resolve(&mut self, input: &Input) -> Result<Target, Failure> {
        let state = paths::state_folder();
        self.client.answers = load_answers(&state);
        let host = sys::variable("GH_HOST").unwrap_or(GITHUB.into());
        let target = resolve(input, &Checkout(&self.directory), &host, &mut self.client)
            .map_err(|problem| Failure::new(&problem.code, problem.message))?;
        // A sandbox may forbid it, which costs the next watch one request.
        let _ = save_answers(&state, &self.client.answers);
        Ok(target)
    }

    /// Its id cannot be taken for that of a card's watch, which is a number.
    pub fn watcher(&self, target: &Target, input: Input) -> io::Result<WatchInfo> {
        let watch_id = format!("actions-w{}", &sys::secret()?[..7]);
        Ok(WatchInfo {
            watch_id,
            target_key: target.key(),
            input,
            started_at: self.started_at,
        })
    }

    pub fn follow(&mut self, target: &Target, watcher: WatchInfo, logs: &LogLocation) -> Record {
        let ending = follow(
            target,
            None,
            RetryPolicy::Limited,
            self.settings,
            logs,
            &mut self.client,
        );
        watcher.record(&ending, wall_time())
    }
}

/// `gh` has a process group of its own, so it is this process that must end it.
fn signals(is_over: &Arc<AtomicBool>) -> io::Result<UnixStream> {
    let (source, sink) = UnixStream::pair()?;
    for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT] {
        signal_hook::flag::register_conditional_default(signal, Arc::clone(is_over))?;
        signal_hook::low_level::pipe::register(signal, sink.try_clone()?)?;
    }
    Ok(source)
}
