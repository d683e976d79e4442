//! What `gh` prints, from a GitHub that contradicts itself and through a wrapper that adds text.

use std::io::Write;

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use serde_json::{Value, json};
use stib::sources::github::actions::pace::RetryPolicy;
use stib::sources::github::actions::target::Target;
use stib::sources::github::backend::{Media, Request};
use stib::sources::github::gh_output::ResponseSplitter;

use super::parsers::gh_actions::{commit, repo, watch};
use crate::support::for_all::for_all;
use crate::support::strategies::{
    Mutation, awkward_bytes, awkward_text, cuts, mutation, one_of, with_typos,
};

const TIMES: [&str; 4] = [
    "2026-01-01T00:00:00Z",
    "2026-01-01T00:10:00Z",
    "-009999-01-03T00:00:00Z",
    "9999-12-30T22:00:00Z",
];

/// A JSON object with the fields of a run, a job, a step, an annotation and a deployment at once.
fn item() -> impl Strategy<Value = Value> {
    let state = (
        1..3,
        one_of(&[1, 1, 1, 2, u32::MAX]),
        one_of(&[
            "completed",
            "completed",
            "completed",
            "in_progress",
            "waiting",
        ]),
        one_of(&["success", "failure", "cancelled", "\x1b[2J"]),
    );
    let parts = (state, vec(awkward_text(6), 5), vec(one_of(&TIMES), 4));
    parts.prop_map(|((id, attempt, status, conclusion), texts, times)| {
        json!({
            "id": id, "run_attempt": attempt, "status": status, "conclusion": conclusion,
            "name": texts[0], "event": texts[1], "html_url": texts[2], "message": texts[3],
            "environment": {"name": texts[4]},
            "run_started_at": times[0], "updated_at": times[1],
            "started_at": times[2], "completed_at": times[3],
        })
    })
}

fn head() -> impl Strategy<Value = String> {
    let unusual = || {
        let status = one_of(&[0, 304, 401, 403, 404, 410, 429, 502, 65535]);
        let header = one_of(&["Retry-After", "X-Ratelimit-Reset", "Etag"]);
        (status, header, one_of(&[0, 7, -7, i64::MIN, i64::MAX])).prop_map(|(status, header, number)| {
            format!("HTTP/2.0 {status} X\nDate: Thu, 01 Jan 2026 00:00:00 GMT\r\n{header}: {number}\r\nX-Ratelimit-Remaining: 0\r\n")
        })
    };
    prop_oneof![
        8 => Just("HTTP/2.0 200 OK\nEtag: \"a\"\r\n".to_owned()),
        1 => unusual(),
        1 => with_typos(unusual()),
    ]
}

/// The makings of an answer to any request.
#[derive(Debug)]
struct Answer {
    head: String,
    items: Vec<Value>,
    mutation: Option<Mutation>,
    /// The body for a log, and for JSON if `is_garbled`.
    bytes: Vec<u8>,
    is_garbled: bool,
}

fn answer() -> impl Strategy<Value = Answer> {
    let damage = (
        option::weighted(0.15, mutation()),
        prop::bool::weighted(0.05),
    );
    (head(), vec(item(), 4), awkward_bytes(60), damage).prop_map(
        |(head, items, bytes, (mutation, is_garbled))| Answer {
            head,
            items,
            mutation,
            bytes,
            is_garbled,
        },
    )
}

impl Answer {
    /// Runs end in `conclusion`, and jobs and steps in anything.
    fn output(self, request: &Request, conclusion: &str) -> Vec<u8> {
        let [mut run, mut job, other_job, step] = self.items.try_into().unwrap();
        (run["conclusion"], job["steps"]) = (conclusion.into(), json!([step]));
        let path = request.path.split('?').next().unwrap();
        let mut json = match path.rsplit('/').next().unwrap() {
            "runs" => json!({"workflow_runs": [run]}),
            "jobs" => json!({"jobs": [job, other_job]}),
            "annotations" | "pending_deployments" => json!([job]),
            _ => run,
        };
        self.mutation.inspect(|mutation| mutation.apply(&mut json));
        let body = match request.media {
            Media::Json if !self.is_garbled => json.to_string().into_bytes(),
            _ => self.bytes,
        };
        [self.head.as_bytes(), b"\r\n", &body].concat()
    }
}

#[test]
fn any_answers_end_in_a_valid_record_and_never_in_a_false_success() {
    let parts = (
        one_of(&[
            commit(),
            Target::Run {
                repo: repo(),
                id: 1,
            },
        ]),
        one_of(&[RetryPolicy::Limited, RetryPolicy::UntilGone]),
        one_of(&["success", "failure", "cancelled", "novel"]),
        vec(answer(), 24),
    );
    let mut outcomes = Vec::new();
    for_all(
        100,
        parts,
        |(target, retry_policy, conclusion, mut answers)| {
            let mut outputs = |request: &Request| Some(answers.pop()?.output(request, conclusion));
            let record = watch(&target, retry_policy, &mut outputs);
            assert!(!record.is_success() || conclusion == "success");
            outcomes.push(record.details.outcome);
        },
    );
    outcomes.sort();
    outcomes.dedup();
    assert!(outcomes.len() >= 4, "{outcomes:?}");
}

#[test]
fn the_head_and_the_body_come_apart_after_any_banner_and_wherever_the_pipe_cuts() {
    let banner_end = one_of(&["", "\n\n", "HTTP/2 is on\r\n\r\n", "see HTTP/1.1 "]);
    let banner = (awkward_bytes(40), banner_end, one_of(&[0, 0, 0, 100_000]));
    let parts = (banner, vec(one_of(b"\r\n\xffH:"), 0..80), cuts());
    for_all(100, parts, |((start, end, padding), sent, cuts)| {
        let banner = [start, end.into(), vec![b'='; padding]];
        let output = [
            &banner.concat()[..],
            b"HTTP/2.0 200 OK\nEtag: W/\"a:b\"\r\nX-Ratelimit-Reset: 7\r\n\r\n",
            &sent[..],
        ]
        .concat();
        let mut body = Vec::new();
        let mut splitter = ResponseSplitter::new(&mut body);
        cuts.apply(&output)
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
