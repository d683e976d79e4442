//! Whatever `gh` prints, a watch ends in a bounded and harmless record, and never in a false success.

use std::io::Write;
use std::time::Duration;
use stib::sources::github::actions::watch::ProgressSink;

use fastrand::Rng;
use jiff::Timestamp;
use serde_json::{Value, json};
use stib::model::time::{DAY, HOUR, Moment, Now};
use stib::model::wait::source::{EVENT_BYTES, RECORD_BYTES};
use stib::sources::github::actions::logs::location::LogLocation;
use stib::sources::github::actions::pace::RetryPolicy;
use stib::sources::github::actions::record::{Progress, WatchInfo};
use stib::sources::github::actions::report;
use stib::sources::github::actions::settings::Settings;
use stib::sources::github::actions::target::{Commit, Input, Target};
use stib::sources::github::actions::view::rows::{self, Logs};
use stib::sources::github::actions::view::symbols::{ASCII, UNICODE};
use stib::sources::github::actions::view::{Panel, draw};
use stib::sources::github::actions::watch::follow;
use stib::sources::github::address::Repo;
use stib::sources::github::backend::{Backend, Head, Media, Request};
use stib::sources::github::client::Client;
use stib::sources::github::fault::{Fault, Stopped};
use stib::sources::github::gh_output::ResponseSplitter;
use unicode_width::UnicodeWidthStr;

use crate::support::random::{
    assert_no_control_characters, awkward_bytes, awkward_text, for_seeds, mutate, pick,
    random_chunks, with_typos,
};

const MAX_SLEEPS: usize = 12;
const TIMES: [&str; 4] = [
    "2026-01-01T00:00:00Z",
    "2026-01-01T00:10:00Z",
    "-009999-01-03T00:00:00Z",
    "9999-12-30T22:00:00Z",
];

/// A GitHub that answers at random, and so contradicts itself. Its runs end in `conclusion`; its
/// jobs and steps in anything.
struct RandomGitHub<'a> {
    random: &'a mut Rng,
    conclusion: &'static str,
    now: Moment,
    sleeps: usize,
}

impl RandomGitHub<'_> {
    /// A JSON object with the fields of a run, a job, a step, an annotation and a deployment at
    /// once.
    fn item(&mut self, conclusion: Option<&str>) -> Value {
        let random = &mut *self.random;
        let any = pick(random, &["success", "failure", "cancelled", "\x1b[2J"]);
        let statuses = [
            "completed",
            "completed",
            "completed",
            "in_progress",
            "waiting",
        ];
        let mut item = json!({
            "id": random.u8(1..3),
            "run_attempt": pick(random, &[1, 1, 1, 2, u32::MAX]),
            "status": pick(random, &statuses),
            "conclusion": conclusion.unwrap_or(any),
            "environment": {"name": awkward_text(random, 6)},
        });
        for field in ["name", "event", "html_url", "message"] {
            item[field] = awkward_text(random, 6).into();
        }
        for field in ["run_started_at", "updated_at", "started_at", "completed_at"] {
            item[field] = pick(random, &TIMES).into();
        }
        item
    }

    fn body(&mut self, path: &str) -> Value {
        let (run, mut job) = (self.item(Some(self.conclusion)), self.item(None));
        job["steps"] = json!([self.item(None)]);
        match path.split('?').next().unwrap().rsplit('/').next().unwrap() {
            "runs" => json!({"workflow_runs": [run]}),
            "jobs" => json!({"jobs": [job, self.item(None)]}),
            "annotations" | "pending_deployments" => json!([job]),
            _ => run,
        }
    }

    fn head(&mut self) -> String {
        let random = &mut *self.random;
        if random.u8(..5) > 0 {
            return "HTTP/2.0 200 OK\nEtag: \"a\"\r\n".into();
        }
        let numbers = [0, 7, -7, i64::MIN, i64::MAX];
        let head = format!(
            "HTTP/2.0 {} X\nDate: Thu, 01 Jan 2026 00:00:00 GMT\r\n{}: {}\r\nX-Ratelimit-Remaining: 0\r\n",
            pick(random, &[0, 304, 401, 403, 404, 410, 429, 502, 65535]),
            pick(random, &["Retry-After", "X-Ratelimit-Reset", "Etag"]),
            pick(random, &numbers),
        );
        let slipped = with_typos(random, &head);
        pick(random, &[head, slipped])
    }
}

impl Backend for RandomGitHub<'_> {
    fn now(&self) -> Now {
        Now {
            steady: self.now,
            wall: Timestamp::UNIX_EPOCH + (self.now - Moment(0)),
        }
    }

    fn awake_for(&mut self) -> Duration {
        DAY
    }

    fn sleep(&mut self, until: Moment) -> Result<(), Stopped> {
        assert!(until - self.now <= HOUR + Duration::from_secs(1));
        (self.now, self.sleeps) = (self.now.max(until), self.sleeps + 1);
        (self.sleeps < MAX_SLEEPS).then_some(()).ok_or(Stopped)
    }

    fn get(&mut self, request: &Request, body: &mut dyn Write) -> Result<Head, Fault> {
        request
            .headers()
            .iter()
            .for_each(|it| assert_no_control_characters(it));
        let mut json = self.body(request.path);
        mutate(&mut json, 200, self.random);
        let sent = match request.media {
            Media::Json if self.random.u8(..20) > 0 => json.to_string().into_bytes(),
            _ => awkward_bytes(self.random, 60),
        };
        let output = [self.head().as_bytes(), b"\r\n", &sent].concat();
        let mut splitter = ResponseSplitter::new(body);
        splitter.write_all(&output)?;
        splitter.head().ok_or(Fault::Transport("no head".into()))
    }

    fn knows_host(&mut self, _: &str) -> Result<bool, Fault> {
        Ok(true)
    }

    fn account(&mut self, _: &str) -> Result<Option<String>, Fault> {
        Ok(None)
    }
}

impl ProgressSink for RandomGitHub<'_> {
    fn show(&mut self, progress: &Progress) {
        let details = &progress.details;
        assert_no_control_characters(&report::progress_summary(details));
        for (_, text) in report::state_lines(details) {
            text.split('\n').for_each(assert_no_control_characters);
        }
        let symbols = pick(self.random, &[&UNICODE, &ASCII]);
        assert_drawable(&rows::live(details, 1, symbols), self.random);
        let stored = json!(progress.checkpoint);
        assert_eq!(
            serde_json::from_value(stored).ok().as_ref(),
            Some(&progress.checkpoint)
        );
    }
}

fn assert_drawable(panel: &Panel, random: &mut Rng) {
    let width = random.usize(16..100);
    for line in draw::framed(panel, width, Timestamp::UNIX_EPOCH) {
        let plain = anstream::adapter::strip_str(&line).to_string();
        assert_no_control_characters(&plain);
        assert!(*panel.symbols != ASCII || plain.is_ascii(), "{plain:?}");
        assert_eq!(plain.width(), width, "{plain:?}");
    }
}

#[test]
fn any_answers_end_in_a_valid_record() {
    let (folder, mut outcomes) = (tempfile::tempdir().unwrap(), Vec::new());
    let logs = LogLocation::Persistent {
        state: folder.path().into(),
        keep: Duration::ZERO,
    };
    let repo = Repo::new("github.com", "acme", "widgets").unwrap();
    let commit = Target::Commit(Commit {
        repos: vec![repo.clone()],
        sha: "a".repeat(40),
        unseen: Vec::new(),
        branch: None,
        workflow: None,
        event: None,
    });
    let targets = [commit, Target::Run { repo, id: 1 }];
    for_seeds(150, |random| {
        let target = pick(random, &targets);
        let conclusion = pick(random, &["success", "failure", "cancelled", "novel"]);
        let retry_policy = pick(random, &[RetryPolicy::Limited, RetryPolicy::UntilGone]);
        let github = RandomGitHub {
            random,
            conclusion,
            now: Moment(0),
            sleeps: 0,
        };
        let settings = Settings::default();
        let mut client = Client::new(github, settings.request_timeout);
        let watcher = WatchInfo {
            watch_id: "actions-1".into(),
            target_key: target.key(),
            input: Input::default(),
            started_at: Timestamp::UNIX_EPOCH,
        };
        let ending = follow(&target, None, retry_policy, settings, &logs, &mut client);
        let record = watcher.record(&ending, Timestamp::UNIX_EPOCH);

        assert!(!record.is_success() || conclusion == "success");
        let text = report::report(&record);
        text.split('\n').for_each(assert_no_control_characters);
        assert!(text.len() <= EVENT_BYTES && json!(record).to_string().len() <= RECORD_BYTES);
        assert_drawable(&rows::settled(&record, Logs::Expanded, &UNICODE), random);
        outcomes.push(record.details.outcome);
    });
    outcomes.sort();
    outcomes.dedup();
    assert!(outcomes.len() >= 4, "{outcomes:?}");
}

#[test]
fn the_head_and_the_body_come_apart_after_any_banner_and_wherever_the_pipe_cuts() {
    for_seeds(300, |random| {
        let sent: Vec<u8> = (0..random.usize(..80))
            .map(|_| random.choice(*b"\r\n\xffH:").unwrap())
            .collect();
        let banner = [
            awkward_bytes(random, 40),
            pick(
                random,
                &["", "\n\n", "HTTP/2 is on\r\n\r\n", "see HTTP/1.1 "],
            )
            .into(),
            vec![b'='; pick(random, &[0, 0, 0, 100_000])],
        ];
        let output = [
            &banner.concat()[..],
            b"HTTP/2.0 200 OK\nEtag: W/\"a:b\"\r\nX-Ratelimit-Reset: 7\r\n\r\n",
            &sent[..],
        ]
        .concat();
        let mut body = Vec::new();
        let mut splitter = ResponseSplitter::new(&mut body);
        random_chunks(random, &output)
            .into_iter()
            .for_each(|piece| splitter.write_all(piece).unwrap());
        let head = splitter.head().unwrap();
        assert_eq!(
            (head.status, head.header("etag"), body),
            (200, Some("W/\"a:b\""), sent)
        );
    });
    for broken in [
        "",
        "HTTP/2.0 200 OK\nEtag: x\r\n",
        "welcome\n\n",
        "HTTP/2.0 OK\n\r\n",
    ] {
        let mut body = Vec::new();
        let mut splitter = ResponseSplitter::new(&mut body);
        splitter.write_all(broken.as_bytes()).unwrap();
        assert_eq!(splitter.head(), None, "{broken}");
    }
}
