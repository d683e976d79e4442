//! `stib actions feed`: a GitHub Actions watch for Stib's extension to the Pi agent. All of the
//! text that the extension shows is made here.
//!
//! The command prints `{"data": {"type": ...}}` lines: `progress` at the start and on each change,
//! and then one `settled`. The end of stdin stops the watch, so it cannot outlive Pi.

use serde_json::json;

use crate::cli::commands::waits::foreground::{Foreground, ProgressView};
use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::output::Output;
use crate::sources::github::actions::logs::location::LogLocation;
use crate::sources::github::actions::record::Details;
use crate::sources::github::actions::report;
use crate::sources::github::actions::target::Input;
use crate::sources::github::actions::view::rows::{self, Logs};
use crate::sources::github::actions::view::symbols::Symbols;
use crate::sys;

const LOGS: LogLocation = LogLocation::Temporary("pi-github-actions-watch-");
/// The most watches that a Pi session may have. A panel is laid out for each possible number.
const MAX_WATCHES: usize = 3;

struct FeedPrinter {
    symbols: &'static Symbols,
    watch_id: String,
    target_key: String,
}

impl ProgressView for FeedPrinter {
    fn show(&mut self, details: &Details) {
        let panels: Vec<_> = (1..=MAX_WATCHES)
            .map(|watches| rows::live(details, watches, self.symbols))
            .collect();
        let notice = |gate| report::gate_notice(details, gate);
        let notices: Vec<_> = details
            .gates
            .iter()
            .map(|gate| json!({"key": gate.key, "text": notice(gate)}))
            .collect();
        let progress = json!({
            "type": "progress",
            "watchId": self.watch_id,
            "targetKey": self.target_key,
            "description": details.target,
            "summary": report::progress_summary(details),
            "panels": panels,
            "notices": notices,
        });
        Output { json: true }.print(&Printed::new(progress, String::new()));
    }
}

pub fn feed(input: Input) -> Outcome {
    let symbols = Symbols::for_pi(&sys::variable);
    let mut foreground = Foreground::new(FeedPrinter {
        symbols,
        watch_id: String::new(),
        target_key: String::new(),
    })?;
    foreground.stop_when_readable(std::io::stdin());
    let target = foreground.resolve(&input)?;
    let watcher = foreground.watcher(&target, input)?;
    let feed = foreground.view();
    (feed.watch_id, feed.target_key) = (watcher.watch_id.clone(), watcher.target_key.clone());
    feed.show(&Details::of(&target));

    let record = foreground.follow(&target, watcher, &LOGS);
    let settled = json!({
        "type": "settled",
        "report": report::message(&record),
        "collapsed": rows::settled(&record, Logs::Collapsed, symbols),
        "expanded": rows::settled(&record, Logs::Expanded, symbols),
        "record": record,
    });
    Ok(Printed::new(settled, String::new()))
}
