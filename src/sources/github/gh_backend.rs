//! The real world: this machine's clocks and its `gh`, on one thread.

use std::io::Write;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::time::{ClockId, clock_gettime};

use super::actions::record::Progress;
use super::actions::settings::Settings;
use super::backend::{Fault, Head, Request, Stopped, World};
use super::gh::Gh;
use crate::model::environment::Environment;
use crate::model::time::{Moment, Now};
use crate::sys::clock::Clock;

/// A sleep stands still in a suspend, so a long one is taken in parts.
const LONGEST_NAP: Duration = Duration::from_secs(15);
/// The two clocks are not read at the same instant.
const SHORTEST_SUSPEND: Duration = Duration::from_secs(2);

/// Whoever runs a watch, and has a terminal or a daemon to attend to while it waits.
pub trait Attendant {
    /// Sleeps until one of `sources` can be read, for at most `limit`. It may return sooner.
    fn idle(&mut self, sources: &[BorrowedFd], limit: Duration) -> Result<(), Stopped>;
    fn show(&mut self, progress: &Progress);

    /// What `gh` should be started with now, if that can change while a watch runs.
    fn variables(&self) -> Option<Environment> {
        None
    }
}

/// Whether one of `sources` can be read, or has ended, within `limit`.
pub fn await_readable(sources: &[BorrowedFd], limit: Duration) -> bool {
    let interest = |source| PollFd::new(source, PollFlags::IN);
    let mut interests: Vec<PollFd> = sources.iter().map(interest).collect();
    matches!(
        poll(&mut interests, Timespec::try_from(limit).ok().as_ref()),
        Ok(1..)
    )
}

pub struct Machine<A> {
    pub attendant: A,
    gh: Gh,
    settings: Settings,
    clock: Clock,
    wakefulness: Wakefulness,
}

impl<A> Machine<A> {
    pub fn new(gh: Gh, settings: Settings, attendant: A) -> Self {
        let wakefulness = Wakefulness::new(read(ClockId::Boottime), read(ClockId::Monotonic));
        Self {
            attendant,
            gh,
            settings,
            clock: Clock::start(),
            wakefulness,
        }
    }
}

impl<A: Attendant> World for Machine<A> {
    fn now(&self) -> Now {
        self.clock.now()
    }

    fn awake_for(&mut self) -> Duration {
        self.wakefulness
            .at(read(ClockId::Boottime), read(ClockId::Monotonic))
    }

    fn sleep(&mut self, until: Moment) -> Result<(), Stopped> {
        while self.now().steady < until {
            let left = until - self.now().steady;
            self.attendant.idle(&[], left.min(LONGEST_NAP))?;
            // Dates a suspend by its end, and not by the next error.
            self.awake_for();
        }
        Ok(())
    }

    fn get(&mut self, request: &Request, body: &mut dyn Write) -> Result<Head, Fault> {
        self.gh.get(request, body, &mut self.attendant)
    }

    fn knows_host(&mut self, host: &str) -> Result<bool, Fault> {
        self.gh
            .knows_host(host, self.settings.request_timeout, &mut self.attendant)
    }

    fn account(&mut self, host: &str) -> Result<Option<String>, Fault> {
        self.gh
            .account(host, self.settings.request_timeout, &mut self.attendant)
    }

    fn renew(&mut self) {
        if let Some(variables) = self.attendant.variables() {
            self.gh.set_variables(variables);
        }
    }

    fn show(&mut self, progress: &Progress) {
        self.attendant.show(progress);
    }
}

fn read(clock: ClockId) -> Duration {
    clock_gettime(clock).try_into().unwrap_or_default()
}

/// Notices a suspend by the gap that it opens between two clocks.
struct Wakefulness {
    suspended: Duration,
    woke_at: Duration,
}

impl Wakefulness {
    fn new(since_boot: Duration, running: Duration) -> Self {
        Self {
            suspended: since_boot.saturating_sub(running),
            woke_at: Duration::ZERO,
        }
    }

    fn at(&mut self, since_boot: Duration, running: Duration) -> Duration {
        let suspended = since_boot.saturating_sub(running);
        if suspended > self.suspended + SHORTEST_SUSPEND {
            (self.suspended, self.woke_at) = (suspended, since_boot);
        }
        since_boot.saturating_sub(self.woke_at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_awake_counts_from_the_boot_and_then_from_each_suspend() {
        let seconds = Duration::from_secs;
        let mut wakefulness = Wakefulness::new(seconds(30), seconds(30));
        assert_eq!(wakefulness.at(seconds(50), seconds(50)), seconds(50));
        assert_eq!(wakefulness.at(seconds(900), seconds(60)), seconds(0));
        assert_eq!(wakefulness.at(seconds(915), seconds(75)), seconds(15));
    }
}
