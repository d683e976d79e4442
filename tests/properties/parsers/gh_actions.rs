//! Whatever `gh` prints, an Actions watch ends in a bounded and harmless record.

use jiff::Timestamp;
use serde_json::json;
use stib::model::wait::source::{EVENT_BYTES, RECORD_BYTES};
use stib::sources::github::actions::pace::RetryPolicy;
use stib::sources::github::actions::record::{Progress, Record, WatchInfo};
use stib::sources::github::actions::report;
use stib::sources::github::actions::settings::Settings;
use stib::sources::github::actions::target::{Commit, Input, Target};
use stib::sources::github::actions::view::rows::{self, Logs};
use stib::sources::github::actions::view::symbols::{ASCII, UNICODE};
use stib::sources::github::actions::view::{Panel, draw};
use stib::sources::github::actions::watch::{ProgressSink, follow};
use stib::sources::github::address::Repo;
use stib::sources::github::client::Client;
use unicode_width::UnicodeWidthStr;

use super::assert_no_control_characters;
use super::github::{Outputs, ScriptedGh, in_turn, logs_in};

pub fn check(input: &[u8]) {
    watch(&commit(), RetryPolicy::UntilGone, &mut in_turn(input));
}

pub fn repo() -> Repo {
    Repo::new("github.com", "acme", "widgets").unwrap()
}

pub fn commit() -> Target {
    Target::Commit(Commit {
        repos: vec![repo()],
        sha: "a".repeat(40),
        unseen: Vec::new(),
        branch: None,
        workflow: None,
        event: None,
    })
}

pub fn watch(target: &Target, retry_policy: RetryPolicy, outputs: Outputs) -> Record {
    let (folder, settings) = (tempfile::tempdir().unwrap(), Settings::default());
    let mut client = Client::new(ScriptedGh::new(outputs), settings.request_timeout);
    let logs = logs_in(&folder);
    let ending = follow(target, None, retry_policy, settings, &logs, &mut client);
    let watcher = WatchInfo {
        watch_id: "actions-1".into(),
        target_key: target.key(),
        input: Input::default(),
        started_at: Timestamp::UNIX_EPOCH,
    };
    let record = watcher.record(&ending, Timestamp::UNIX_EPOCH);
    let text = report::report(&record);
    text.split('\n').for_each(assert_no_control_characters);
    assert!(text.len() <= EVENT_BYTES && json!(record).to_string().len() <= RECORD_BYTES);
    assert_drawable(&rows::settled(&record, Logs::Expanded, &UNICODE));
    record
}

impl ProgressSink for ScriptedGh<'_> {
    fn show(&mut self, progress: &Progress) {
        let details = &progress.details;
        assert_no_control_characters(&report::progress_summary(details));
        for (_, text) in report::state_lines(details) {
            text.split('\n').for_each(assert_no_control_characters);
        }
        for symbols in [&UNICODE, &ASCII] {
            assert_drawable(&rows::live(details, 1, symbols));
        }
        let stored = json!(progress.checkpoint);
        assert_eq!(
            serde_json::from_value(stored).ok().as_ref(),
            Some(&progress.checkpoint)
        );
    }
}

fn assert_drawable(panel: &Panel) {
    // The width follows from the input, so that many are tried and a failure can be replayed.
    let wide = draw::framed(panel, 200, Timestamp::UNIX_EPOCH).concat();
    let sum: usize = wide.bytes().map(usize::from).sum();
    for width in [17, 16 + sum % 84] {
        for line in draw::framed(panel, width, Timestamp::UNIX_EPOCH) {
            let plain = anstream::adapter::strip_str(&line).to_string();
            assert_no_control_characters(&plain);
            assert!(*panel.symbols != ASCII || plain.is_ascii(), "{plain:?}");
            assert_eq!(plain.width(), width, "{plain:?}");
        }
    }
}
