//! The wall clock's time zones, and noticing when it is set.

use std::io;
use std::os::fd::OwnedFd;

use jiff::tz::TimeZone;
use rustix::io::Errno;
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create,
    timerfd_settime,
};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// The zone that a value of `TZ` names, or else the machine's. A path counts only for its zone's
/// name, since the daemon must not open a file that a user has chosen.
pub fn time_zone(tz: Option<&str>) -> TimeZone {
    let named = |tz: &str| {
        let name = tz.trim_start_matches(':').rsplit("zoneinfo/").next()?;
        match name {
            "" => Some(TimeZone::UTC),
            _ => TimeZone::get(name).or_else(|_| TimeZone::posix(name)).ok(),
        }
    };
    tz.and_then(named).unwrap_or_else(TimeZone::system)
}

/// A timer that never expires, and that the kernel cancels whenever the wall clock is set.
pub struct ClockSteps(AsyncFd<OwnedFd>);

impl ClockSteps {
    pub fn new() -> io::Result<Self> {
        let timer = timerfd_create(
            TimerfdClockId::Realtime,
            TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK,
        )?;
        let never = Itimerspec {
            it_interval: Timespec::default(),
            it_value: Timespec {
                tv_sec: i64::MAX,
                tv_nsec: 0,
            },
        };
        timerfd_settime(
            &timer,
            TimerfdTimerFlags::ABSTIME | TimerfdTimerFlags::CANCEL_ON_SET,
            &never,
        )?;
        Ok(Self(super::descriptors::watch(timer)?))
    }

    /// Returns after the next step.
    pub async fn next(&self) -> io::Result<()> {
        let read = |timer: &OwnedFd| match rustix::io::read(timer, &mut [0; 8]) {
            Ok(_) | Err(Errno::CANCELED) => Ok(()),
            Err(error) => Err(error.into()),
        };
        self.0.async_io(Interest::READABLE, read).await
    }
}
