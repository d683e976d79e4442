//! Resolving and following an Actions watch in this process.

use std::io;

use crate::cli::commands::waits::foreground::{Foreground, ProgressView, default_host};
use crate::client::failure::Failure;
use crate::sources::github::actions::logs::location::LogLocation;
use crate::sources::github::actions::pace::RetryPolicy;
use crate::sources::github::actions::record::{Record, WatchInfo};
use crate::sources::github::actions::resolve::resolve;
use crate::sources::github::actions::target::{Input, Target};
use crate::sources::github::actions::watch::follow;
use crate::sources::github::answer_cache::{load_answers, save_answers};
use crate::sources::github::checkout::Checkout;
use crate::sys::clock::wall_time;
use crate::sys::{self, paths};

impl<A: ProgressView> Foreground<A> {
    pub fn resolve(&mut self, input: &Input) -> Result<Target, Failure> {
        let state = paths::state_folder();
        self.client.answers = load_answers(&state);
        let target = resolve(
            input,
            &Checkout(&self.directory),
            &default_host(),
            &mut self.client,
        )?;
        // A sandbox may forbid the write, which only costs the next watch one request.
        let _ = save_answers(&state, &self.client.answers);
        Ok(target)
    }

    /// Describes a new watch. Its id has a `w`, so it cannot be mistaken for the numeric id of a
    /// card's watch.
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
