//! Measures what an input costs the daemon.

use std::fs::File;
use std::future::poll_fn;
use std::os::unix::fs::FileExt;
use std::pin::pin;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

fn thread_cpu_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default()
}

/// Adds the CPU time of `work` to `cost`.
pub fn count<T>(cost: &mut Duration, work: impl FnOnce() -> T) -> T {
    let before = thread_cpu_time();
    let result = work();
    *cost += thread_cpu_time().saturating_sub(before);
    result
}

/// As [`count`], also if the work is cancelled.
pub async fn count_async<T>(cost: &mut Duration, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    poll_fn(|context| count(cost, || work.as_mut().poll(context))).await
}

/// The extra charge for agents' output, for each read and by its size, on top of the measured time.
///
/// Agents that print steadily also keep the CPUs busy. The tenth of a CPU that an origin may use is
/// then all that the kernel gives the daemon, and every call would wait behind the output. With
/// this charge, output takes about a fortieth.
pub fn output_surcharge(bytes: usize) -> Duration {
    const EACH_READ: Duration = Duration::from_micros(500);
    const EACH_KIB: Duration = Duration::from_micros(30);
    EACH_READ + EACH_KIB * (bytes / 1024) as u32
}

#[derive(Debug, Clone, Copy)]
pub struct Timing {
    pub elapsed: Duration,
    /// The elapsed time without the waits for a CPU, which the work did not cause.
    pub own: Duration,
}

/// Times work on the thread that created this stopwatch, including waits for the disk.
pub struct Stopwatch {
    schedstat: Option<File>,
}

impl Stopwatch {
    pub fn for_this_thread() -> Self {
        Self {
            schedstat: File::open("/proc/thread-self/schedstat").ok(),
        }
    }

    pub fn time<T>(&self, work: impl FnOnce() -> T) -> (T, Timing) {
        let (began, waited) = (Instant::now(), self.waited_for_cpu());
        let result = work();
        let waited = self.waited_for_cpu().saturating_sub(waited);
        let elapsed = began.elapsed();
        let own = elapsed.saturating_sub(waited);
        (result, Timing { elapsed, own })
    }

    /// The thread's total wait for a CPU, or zero on a kernel that does not count it.
    fn waited_for_cpu(&self) -> Duration {
        let read = |file: &File| {
            let mut bytes = [0; 96];
            let length = file.read_at(&mut bytes, 0).ok()?;
            let mut figures = str::from_utf8(&bytes[..length]).ok()?.split(' ');
            figures.nth(1)?.parse().ok()
        };
        Duration::from_nanos(self.schedstat.as_ref().and_then(read).unwrap_or(0))
    }
}
