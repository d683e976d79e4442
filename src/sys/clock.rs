//! The daemon's steady clock, and the one timer that it sleeps on.

use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

use jiff::Timestamp;
use rustix::time::{
    ClockId, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, clock_gettime,
    timerfd_create, timerfd_settime,
};
use tokio::io::unix::AsyncFd;

use crate::model::time::{Moment, Now};

/// `CLOCK_BOOTTIME`, shifted so that it showed the Unix time when it was started.
#[derive(Debug, Clone, Copy)]
pub struct Clock {
    boot: i64,
}

impl Clock {
    pub fn start() -> Self {
        let boot = Timestamp::now().as_millisecond() - millis_since_boot();
        Self { boot }
    }

    pub fn now(self) -> Now {
        Now {
            steady: Moment(self.boot + millis_since_boot()),
            wall: wall_time(),
        }
    }
}

/// The time of day, to the millisecond.
pub fn wall_time() -> Timestamp {
    let now = Timestamp::now();
    Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now)
}

/// How long the machine has been suspended since it booted.
pub fn time_suspended() -> Duration {
    let awake = millis_on(ClockId::Monotonic);
    Moment(millis_since_boot()) - Moment(awake)
}

fn millis_since_boot() -> i64 {
    millis_on(ClockId::Boottime)
}

fn millis_on(clock: ClockId) -> i64 {
    let time = clock_gettime(clock);
    time.tv_sec * 1000 + time.tv_nsec / 1_000_000
}

/// A timer that, unlike tokio's, keeps counting while the machine is suspended.
pub struct Alarm {
    clock: Clock,
    timer: AsyncFd<OwnedFd>,
}

impl Alarm {
    pub fn new(clock: Clock) -> io::Result<Self> {
        let flags = TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK;
        let timer = super::descriptors::watch(timerfd_create(TimerfdClockId::Boottime, flags)?)?;
        Ok(Self { clock, timer })
    }

    pub fn set(&self, deadline: Option<Moment>) -> io::Result<()> {
        // Zero disarms the timer.
        let at = deadline.map_or(0, |at| at.0.saturating_sub(self.clock.boot).max(1));
        let setting = Itimerspec {
            it_interval: Timespec::default(),
            it_value: Timespec {
                tv_sec: at / 1000,
                tv_nsec: at % 1000 * 1_000_000,
            },
        };
        timerfd_settime(&self.timer, TimerfdTimerFlags::ABSTIME, &setting)?;
        Ok(())
    }

    pub async fn expired(&self) -> io::Result<()> {
        let expirations = |timer: &OwnedFd| Ok(rustix::io::read(timer, &mut [0; 8])?);
        let interest = tokio::io::Interest::READABLE;
        self.timer.async_io(interest, expirations).await.map(drop)
    }
}
