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

use crate::cli::folders;
use crate::cli::render::output;
use crate::client::failure::Failure;
use crate::sources::github::actions::record::{Details, Progress};
use crate::sources::github::actions::settings::Settings;
use crate::sources::github::actions::watch::ProgressSink;
use crate::sources::github::address::GITHUB;
use crate::sources::github::client::Client;
use crate::sources::github::fault::Stopped;
use crate::sources::github::gh::{EventLoop, Gh};
use crate::sources::github::gh_backend::GhBackend;
use crate::sources::github::problem::Problem;
use crate::sys::clock::wall_time;
use crate::sys::descriptors::await_readable;
use crate::sys::{self, paths};

/// Displays a watch's progress.
pub trait ProgressView {
    fn show(&mut self, details: &Details);

    /// Redraws spinners and clocks, and returns the time until the next redraw.
    fn animate(&mut self) -> Option<Duration> {
        None
    }

    /// A descriptor that ends the watch's sleep when it becomes readable, so that `animate` is
    /// called.
    fn wakeup_fd(&self) -> Option<BorrowedFd<'_>> {
        None
    }
}

/// No display, for a caller that prints by itself.
impl ProgressView for () {
    fn show(&mut self, _: &Details) {}
}

/// Sleeps between the watch's steps, while it animates the view and checks for interruptions.
pub struct Waiter<A> {
    view: A,
    /// The watch stops as soon as one of these descriptors is readable.
    interruptions: Vec<Box<dyn AsFd>>,
}

impl<A: ProgressView> EventLoop for Waiter<A> {
    fn idle(&mut self, sources: &[BorrowedFd], limit: Duration) -> Result<(), Stopped> {
        if output::is_closed() {
            return Err(Stopped);
        }
        let limit = self.view.animate().map_or(limit, |frame| frame.min(limit));
        let interruptions: Vec<_> = self
            .interruptions
            .iter()
            .map(|source| source.as_fd())
            .collect();
        let own = self.view.wakeup_fd();
        await_readable(&[sources, &interruptions, own.as_slice()].concat(), limit);
        match await_readable(&interruptions, Duration::ZERO) {
            true => Err(Stopped),
            false => Ok(()),
        }
    }
}

impl<A: ProgressView> ProgressSink for Waiter<A> {
    fn show(&mut self, progress: &Progress) {
        self.view.show(&progress.details);
    }
}

/// A GitHub client that runs in this process, and shows a watch's progress in the view `A`.
pub struct Foreground<A> {
    pub client: Client<GhBackend<Waiter<A>>>,
    pub settings: Settings,
    pub directory: PathBuf,
    pub started_at: Timestamp,
    /// Set on drop, which restores the signals' default effect.
    is_over: Arc<AtomicBool>,
}

impl<A> Drop for Foreground<A> {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::SeqCst);
    }
}

impl<A: ProgressView> Foreground<A> {
    pub fn new(view: A) -> Result<Self, Failure> {
        let settings =
            Settings::load(&paths::config_folder(&sys::variable)).map_err(Failure::config)?;
        let directory = folders::current()?;
        let gh = Gh::new(sys::variables().collect(), directory.clone());
        let is_over = Arc::default();
        let waiter = Waiter {
            view,
            interruptions: vec![Box::new(signals(&is_over)?)],
        };
        Ok(Self {
            client: Client::new(
                GhBackend::new(gh, settings.request_timeout, waiter),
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

    pub fn view(&mut self) -> &mut A {
        &mut self.client.backend.event_loop.view
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self::new(&problem.code, problem.message)
    }
}

/// The host of a bare `OWNER/REPO` that is not one of the checkout's remotes.
pub fn default_host() -> String {
    sys::variable("GH_HOST").unwrap_or(GITHUB.into())
}

/// A socket that becomes readable on a terminating signal. The signals are caught because `gh` has
/// its own process group, so this process must end it.
fn signals(is_over: &Arc<AtomicBool>) -> io::Result<UnixStream> {
    let (source, sink) = UnixStream::pair()?;
    for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT] {
        signal_hook::flag::register_conditional_default(signal, Arc::clone(is_over))?;
        signal_hook::low_level::pipe::register(signal, sink.try_clone()?)?;
    }
    Ok(source)
}
