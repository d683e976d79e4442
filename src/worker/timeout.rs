//! Running asynchronous code from a blocking worker, with a time limit.

use std::io;
use std::time::Duration;

use crate::model::time::format_duration;
use crate::sys;

/// Runs `work` on this thread, and fails if it takes longer than `limit`.
pub fn run_with_timeout<T>(limit: Duration, work: impl Future<Output = T>) -> io::Result<T> {
    sys::runtime()?.block_on(within(limit, work))
}

pub async fn within<T>(limit: Duration, work: impl Future<Output = T>) -> io::Result<T> {
    let done = tokio::time::timeout(limit, work).await;
    done.map_err(|_| io::Error::other(format!("no answer in {}", format_duration(limit))))
}
