//! The real [`Backend`]: the system's clocks and the `gh` program, on one thread.

use std::io::Write;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use super::backend::{Backend, Head, Request};
use super::fault::{Fault, Stopped};
use super::gh::{EventLoop, Gh};
use crate::model::time::{Moment, Now};
use crate::sys::clock::Clock;

/// A sleep pauses during a suspend, so a long one is split into parts of this length.
pub const LONGEST_SLEEP: Duration = Duration::from_secs(15);
/// A smaller gap between the two clocks is not a suspend, since they are not read at the same
/// instant.
const SHORTEST_SUSPEND: Duration = Duration::from_secs(2);

pub struct GhBackend<E> {
    pub event_loop: E,
    gh: Gh,
    request_timeout: Duration,
    clock: Clock,
    detector: SuspendDetector,
}

impl<E> GhBackend<E> {
    pub fn new(gh: Gh, request_timeout: Duration, event_loop: E) -> Self {
        let detector = SuspendDetector::new(read(ClockId::Boottime), read(ClockId::Monotonic));
        Self {
            event_loop,
            gh,
            request_timeout,
            clock: Clock::start(),
            detector,
        }
    }
}

impl<E: EventLoop> Backend for GhBackend<E> {
    fn now(&self) -> Now {
        self.clock.now()
    }

    fn awake_for(&mut self) -> Duration {
        self.detector
            .awake_for(read(ClockId::Boottime), read(ClockId::Monotonic))
    }

    fn sleep(&mut self, until: Moment) -> Result<(), Stopped> {
        while self.now().steady < until {
            let left = until - self.now().steady;
            self.event_loop.idle(&[], left.min(LONGEST_SLEEP))?;
            // Check now, so that a suspend is dated by its end and not by the next error.
            self.awake_for();
        }
        Ok(())
    }

    fn get(&mut self, request: &Request, body: &mut dyn Write) -> Result<Head, Fault> {
        self.gh.get(request, body, &mut self.event_loop)
    }

    fn knows_host(&mut self, host: &str) -> Result<bool, Fault> {
        self.gh
            .knows_host(host, self.request_timeout, &mut self.event_loop)
    }

    fn account(&mut self, host: &str) -> Result<Option<String>, Fault> {
        self.gh
            .account(host, self.request_timeout, &mut self.event_loop)
    }

    fn reload_environment(&mut self) {
        if let Some(variables) = self.event_loop.variables() {
            self.gh.set_variables(variables);
        }
    }
}

fn read(clock: ClockId) -> Duration {
    clock_gettime(clock).try_into().unwrap_or_default()
}

/// Notices a suspend by the gap that it opens between two clocks.
struct SuspendDetector {
    suspended: Duration,
    woke_at: Duration,
}

impl SuspendDetector {
    fn new(since_boot: Duration, running: Duration) -> Self {
        Self {
            suspended: since_boot.saturating_sub(running),
            woke_at: Duration::ZERO,
        }
    }

    fn awake_for(&mut self, since_boot: Duration, running: Duration) -> Duration {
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
        let mut detector = SuspendDetector::new(seconds(30), seconds(30));
        assert_eq!(detector.awake_for(seconds(50), seconds(50)), seconds(50));
        assert_eq!(detector.awake_for(seconds(900), seconds(60)), seconds(0));
        assert_eq!(detector.awake_for(seconds(915), seconds(75)), seconds(15));
    }
}
