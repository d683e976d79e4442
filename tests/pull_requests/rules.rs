//! The rules on snapshots that are made by hand, for what the mock does not model.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use proptest::bool::weighted;
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::any;
use proptest::sample::Index;
use serde_json::json;
use stib::model::time::Moment;
use stib::model::wait::source::{EVENT_BYTES, PROGRESS_BYTES, UPDATE_EVENTS};
use stib::sources::github::actions::runs::State;
use stib::sources::github::pulls::card_watches::Checkpoint;
use stib::sources::github::pulls::checks::{Check, Checks, Coverage, Origin};
use stib::sources::github::pulls::rules::memory::Memory;
use stib::sources::github::pulls::rules::news::{Event, News};
use stib::sources::github::pulls::rules::{Context, decide};
use stib::sources::github::pulls::settings::Settings;
use stib::sources::github::pulls::snapshot::{
    Author, MergeState, Part, Place, Remark, Removal, Snapshot, Thread, Verdict,
};
use stib::sources::github::pulls::trust::{Policy, Trust};
use stib::sources::github::pulls::words::failures::Failures;
use stib::sources::github::pulls::words::{remarks, size, status};

use crate::support::for_all::for_all;
use crate::support::strategies::one_of;

/// A watch at the default settings, whose memory is stored and read back at each poll.
struct Watch {
    memory: Memory,
    now: Moment,
}

fn with_context<T>(snapshot: &Snapshot, now: Moment, apply: impl FnOnce(&Context) -> T) -> T {
    let policy = Policy {
        named: &[],
        rights: &snapshot.rights,
    };
    apply(&Context {
        settings: &Settings::default(),
        policy,
        now,
    })
}

impl Watch {
    fn armed_at(snapshot: &Snapshot) -> Self {
        let now = Moment(1_800_000_000_000);
        Self {
            memory: with_context(snapshot, now, |context| {
                Memory::having_shown(snapshot, &[], context)
            }),
            now,
        }
    }

    fn poll_after<'a>(&mut self, seconds: u64, snapshot: &'a Snapshot) -> News<'a> {
        self.now = self.now + Duration::from_secs(seconds);
        let stored = serde_json::from_value(json!(self.memory)).unwrap();
        let news;
        (self.memory, news) = with_context(snapshot, self.now, |context| {
            decide(stored, snapshot, context)
        });
        news
    }

    /// The kinds of the events of a poll `seconds` after the last.
    fn after(&mut self, seconds: u64, snapshot: &Snapshot) -> String {
        let events = self.poll_after(seconds, snapshot).events;
        Vec::from_iter(events.iter().map(|event| event.kind().to_string())).join(" ")
    }
}

fn check(name: &str, state: State) -> Check {
    Check {
        name: name.into(),
        origin: Origin::Status,
        state,
        conclusion: None,
        url: String::new(),
        summary: String::new(),
        started: None,
        ended: None,
    }
}

/// A pull request that nothing but its checks can block.
fn pull(checks: &[Check]) -> Snapshot {
    Snapshot {
        head: "a".into(),
        has_conflict: Some(false),
        merge_state: MergeState::Clean,
        checks: Checks::new(checks, &[], Coverage::Complete),
        rights: [
            ("writer".into(), Trust::Trusted),
            ("stranger".into(), Trust::Stranger),
        ]
        .into(),
        ..Snapshot::default()
    }
}

fn running() -> Snapshot {
    pull(&[check("ci", State::Running)])
}

fn author(login: &str) -> Author {
    Author {
        login: login.trim_end_matches("[bot]").into(),
        is_bot: login.ends_with("[bot]"),
        is_own: login == "me",
    }
}

fn comment(number: usize, login: &str, body: &str) -> Remark {
    Remark {
        id: format!("comment {number}"),
        url: format!("https://github.com/acme/widgets/pull/7#issuecomment-{number}"),
        author: author(login),
        body: body.into(),
        published: Timestamp::from_second(1_800_000_000 + number as i64).unwrap(),
        ..Remark::default()
    }
}

fn with_remarks(remarks: impl IntoIterator<Item = Remark>) -> Snapshot {
    Snapshot {
        remarks: remarks.into_iter().collect(),
        ..running()
    }
}

#[test]
fn a_failure_waits_two_minutes_for_the_other_checks_and_is_told_once() {
    let (mut watch, failing) = (
        Watch::armed_at(&running()),
        pull(&[check("ci", State::Running), check("lint", State::Failed)]),
    );
    let told = [15, 119, 1, 600].map(|seconds| watch.after(seconds, &failing));
    assert_eq!(told, ["", "", "checks_failed", ""]);
}

#[test]
fn a_required_check_is_missed_ten_minutes_after_the_others_have_ended() {
    let mut watch = Watch::armed_at(&running());
    let passed = Snapshot {
        missing_checks: ["docs".into()].into(),
        merge_state: MergeState::Blocked,
        ..pull(&[check("ci", State::Passed)])
    };
    let told = [900, 599, 1, 600].map(|seconds| watch.after(seconds, &passed));
    assert_eq!(told, ["", "", "check_missing", ""]);
}

#[test]
fn ready_takes_two_polls_that_are_apart_also_after_the_status_said_so_too_soon() {
    let green = pull(&[check("ci", State::Passed)]);
    let mut watch = Watch::armed_at(&green);
    let told = [
        (15, &running()),
        (15, &green),
        (0, &green),
        (15, &green),
        (15, &running()),
        (15, &green),
        (15, &green),
    ];
    assert_eq!(
        told.map(|(seconds, snapshot)| watch.after(seconds, snapshot)),
        ["", "", "", "ready", "", "", ""]
    );

    let mut watch = Watch::armed_at(&green);
    assert_eq!(
        [15, 15].map(|seconds| watch.after(seconds, &green)),
        ["", ""]
    );
    let without_checks = Snapshot {
        head: "b".into(),
        ..pull(&[])
    };
    assert_eq!(
        [15, 599, 1, 15].map(|seconds| watch.after(seconds, &without_checks)),
        ["", "", "", "ready"]
    );
}

#[test]
fn an_older_head_is_not_gone_back_to_while_the_branch_is_refused() {
    let failed = pull(&[check("ci", State::Failed)]);
    let mut watch = Watch::armed_at(&failed);
    assert_eq!(
        watch.after(
            15,
            &Snapshot {
                head: "b".into(),
                ..running()
            }
        ),
        ""
    );
    assert_eq!(
        watch.after(
            15,
            &Snapshot {
                refused: [Part::Branch].into(),
                ..failed
            }
        ),
        ""
    );
}

#[test]
fn only_the_logins_own_unquoted_mark_makes_a_comment_the_agents() {
    for (login, body, told) in [
        ("me", "Done. <!-- stib -->", ""),
        (
            "me",
            "Done.\r\n\r\n<!--STIB-->\r\n\r\nWritten by an agent",
            "",
        ),
        ("me", "> Why?\n\nBecause. <\\!-- stib -->", ""),
        ("me", "> Done. <!-- stib -->\n\nNo, it is not.", "feedback"),
        (
            "me",
            "> Done.\n  > <!-- stib -->\n\nNo, it is not.",
            "feedback",
        ),
        (
            "me",
            "You forgot `<!-- stib -->`, and the tests.",
            "feedback",
        ),
        ("me", "<!-- stib -->Done.", ""),
        ("me", "Fixed in `abc`<!-- stib -->", ""),
        ("me", "Done.\n\n`<!-- stib -->`\n", ""),
        ("writer", "Mine too. <!-- stib -->", "feedback"),
    ] {
        assert_eq!(
            Watch::armed_at(&running()).after(60, &with_remarks([comment(1, login, body)])),
            told,
            "{body}"
        );
    }
}

#[test]
fn a_failure_in_the_queue_is_of_the_head_that_was_there_by_then() {
    let at = |second: i64| Timestamp::from_second(1_800_000_000 + second).unwrap();
    for (committed, checked, is_ready) in [(1, 2, false), (1, 11, true), (11, 2, true)] {
        let passed = Check {
            started: Some(at(checked)),
            ..check("ci", State::Passed)
        };
        let snapshot = Snapshot {
            committed_at: Some(at(committed)),
            removal: Some(Removal {
                id: "removal".into(),
                at: at(10),
                reason: "failed_checks".into(),
                commit: None,
            }),
            ..pull(&[passed])
        };
        assert_eq!(Watch::armed_at(&snapshot).memory.is_ready(), is_ready);
        let mut watch = Watch::armed_at(&running());
        assert_eq!(
            [15, 15].map(|seconds| watch.after(seconds, &snapshot)),
            ["dequeued", if is_ready { "ready" } else { "" }]
        );
    }
}

#[test]
fn a_comment_is_told_once_whichever_of_its_edits_were_withheld() {
    let version = |body: &str, trust: Trust| Snapshot {
        rights: [("writer".into(), trust)].into(),
        ..with_remarks([comment(1, "writer", body)])
    };
    let told = |versions: &[Snapshot]| {
        let mut watch = Watch::armed_at(&running());
        Vec::from_iter(versions.iter().map(|each| watch.after(60, each)))
    };
    assert_eq!(
        told(&[
            version("one", Trust::Stranger),
            version("two", Trust::Stranger),
            version("three", Trust::Trusted)
        ]),
        ["", "", "feedback"]
    );
    assert_eq!(
        told(&[
            version("one", Trust::Trusted),
            version("two", Trust::Stranger),
            version("two", Trust::Trusted)
        ]),
        ["feedback", "", ""]
    );
}

#[test]
fn a_crowded_status_fits_in_an_event_and_keeps_the_verdicts() {
    let long = "x".repeat(2000);
    let review = |number, login: &str, verdict| Remark {
        place: Place::Review(verdict),
        ..comment(number, login, &long)
    };
    let of_bots =
        (1..=12).map(|number| review(number, &format!("app-{number}[bot]"), Verdict::Commented));
    let inline = (20..60).map(|number| Remark {
        place: Place::Thread {
            review: None,
            thread: Thread {
                id: (number / 2).to_string(),
                ..Thread::default()
            },
        },
        ..comment(number, "writer", &long)
    });
    let snapshot = with_remarks(
        [review(0, "writer", Verdict::ChangesRequested)]
            .into_iter()
            .chain(of_bots)
            .chain(inline),
    );
    let failures = Failures {
        checks: Vec::new(),
        logs: Vec::new(),
    };
    let lines = with_context(&snapshot, Moment(0), |context| {
        status::details(&snapshot, &context.policy, &failures, EVENT_BYTES)
    });
    assert!(size(&lines) <= EVENT_BYTES * 3 / 4);
    for line in [
        "  writer requested changes",
        "  Other reviews, not shown: 3",
    ] {
        assert!(lines.contains(&line.into()), "{lines:#?}");
    }
}

#[test]
fn a_checkpoint_of_this_release_is_read_whole() {
    let stored: serde_json::Value = serde_json::from_str(include_str!("checkpoint.json")).unwrap();
    let checkpoint: Checkpoint = serde_json::from_value(stored.clone()).unwrap();
    assert_eq!(json!(checkpoint), stored);
    let Checkpoint::Watching(memory) = checkpoint else {
        panic!("{stored}")
    };
    let known = Snapshot {
        remarks: vec![comment(1, "writer", "Why?")],
        has_conflict: Some(true),
        ..pull(&[check("ci", State::Failed)])
    };
    let news = Watch {
        memory: *memory,
        now: Moment(1_800_000_000_000),
    }
    .poll_after(60, &known);
    assert!(news.events.is_empty(), "{news:?}");
}

#[test]
fn the_checkpoint_is_bounded_and_repeats_nothing_that_it_has_dropped() {
    let mut watch = Watch::armed_at(&running());
    let failed: Vec<Check> = (0..2000)
        .map(|number| check(&format!("test {number}"), State::Failed))
        .collect();
    let mut snapshot = Snapshot {
        checks: Checks {
            list: failed,
            is_complete: true,
            ..Checks::default()
        },
        missing_checks: (0..1000).map(|number| number.to_string()).collect(),
        merge_state: MergeState::Blocked,
        ..with_remarks(
            (0..3000).map(|number| comment(number, &format!("unverified-{number}"), "Hello")),
        )
    };
    assert_eq!(watch.after(60, &snapshot), "checks_failed");
    snapshot
        .checks
        .list
        .iter_mut()
        .for_each(|check| check.summary = "again".into());
    assert_eq!(watch.after(600, &snapshot), "checks_failed check_missing");
    assert!(
        json!(Checkpoint::Watching(watch.memory.into()))
            .to_string()
            .len()
            < PROGRESS_BYTES
    );

    let mut snapshot = with_remarks((0..4000).map(|number| comment(number, "writer", "Hello")));
    let mut watch = Watch::armed_at(&snapshot);
    snapshot
        .remarks
        .extend((4000..4120).map(|number| comment(number, "writer", "Hello")));
    let rounds = [60, 0, 0, 60].map(|seconds| watch.poll_after(seconds, &snapshot).events.len());
    assert!(rounds.iter().all(|events| *events < UPDATE_EVENTS));
    assert_eq!((rounds.iter().sum::<usize>(), rounds[3]), (120, 0));
}

/// Comments come, are edited, hidden and refused in any order. Each by a trusted person is told exactly
/// once, and no text that a stranger has written or edited is ever given.
#[test]
fn nothing_is_told_twice_or_lost_and_no_strangers_text_gets_through() {
    let logins = [
        "writer",
        "stranger",
        "unverified",
        "",
        "github-actions[bot]",
        "coverage[bot]",
    ];
    // Who writes, which comment they edit if any, and which comments the poll then shows.
    let change = (
        one_of(&logins),
        option::weighted(0.3, any::<Index>()),
        vec(weighted(0.75), 31),
    );
    for_all(40, vec(change, 31), |changes| {
        let (mut watch, mut all, mut told) = (
            Watch::armed_at(&running()),
            Vec::<Remark>::new(),
            Vec::new(),
        );
        for (round, (login, edited, mut shown)) in (0..).zip(changes) {
            let body = format!(
                "{} {round}",
                if ["writer", "coverage[bot]"].contains(&login) {
                    "fine"
                } else {
                    "injected"
                }
            );
            match edited
                .filter(|_| !all.is_empty())
                .map(|index| index.get_mut(&mut all))
            {
                Some(edited) => (edited.editor, edited.body) = (Some(author(login)), body),
                None => all.push(comment(round, login, &body)),
            }
            let is_shown = |_: &Remark| round == 30 || shown.pop().unwrap();
            let snapshot = with_remarks(all.clone().into_iter().filter(is_shown));
            let news = watch.poll_after(60, &snapshot);
            let mut lines = remarks::asides(&news.asides);
            for event in &news.events {
                let Event::Feedback(feedback) = event else {
                    panic!("{event:?}")
                };
                told.extend(feedback.iter().map(|remark| remark.id.clone()));
                lines.extend(remarks::feedback(feedback, EVENT_BYTES));
            }
            assert!(!lines.concat().contains("injected"), "{lines:?}");
        }
        let distinct = BTreeSet::from_iter(&told);
        let mut owed = all
            .iter()
            .filter(|remark| remark.author.login == "writer" && remark.editor.is_none());
        assert!(
            distinct.len() == told.len() && owed.all(|remark| distinct.contains(&remark.id)),
            "{told:?} of {all:?}"
        );
    });
}

#[test]
fn long_texts_are_cut_with_their_address_and_any_review_fits_in_an_event() {
    let long = comment(1, "writer", &"é".repeat(60_000));
    let lines = remarks::feedback(&[&long], EVENT_BYTES);
    assert!(
        (3900..4400).contains(&size(&lines))
            && lines[2].ends_with(&format!("é [cut at 4000 bytes; see {}]", long.url))
    );

    let place = Place::Review(Verdict::Commented);
    let review = Remark {
        place,
        ..comment(0, "review-app[bot]", "Add `<!-- x -->`<!-- state\nkept -->")
    };
    let inline = Remark {
        place: Place::Thread {
            review: None,
            thread: Thread::default(),
        },
        ..comment(1, "review-app[bot]", &"x\n".repeat(900))
    };
    let lines = remarks::feedback(&[vec![&review], vec![&inline; 500]].concat(), EVENT_BYTES);
    assert!(
        size(&lines) <= EVENT_BYTES
            && lines[2] == "    Add `<!-- x -->`"
            && lines.last().unwrap().contains("more inline comments")
    );

    let checks = (0..900).map(|number| Check {
        summary: "why\n".repeat(250),
        ..check(&format!("test {number}"), State::Failed)
    });
    let lines = Failures {
        checks: checks.collect(),
        logs: Vec::new(),
    }
    .lines(EVENT_BYTES);
    assert!(size(&lines) <= EVENT_BYTES && lines.last().unwrap().contains("more checks: test"));
}

#[test]
fn what_a_quotation_hides_is_left_out() {
    let reply = comment(
        1,
        "writer",
        "> Typo? <!-- one\n> two --> Here.\n> <!-- three\n\nYes, fix `<!-- x -->`.",
    );
    assert_eq!(
        remarks::quoted(&reply, 1000),
        [
            "    > Typo?  Here.",
            "    >",
            "",
            "    Yes, fix `<!-- x -->`."
        ]
    );
}

#[test]
fn what_a_bot_hides_is_left_out_but_its_code_is_whole() {
    for (body, shown) in [
        ("Hi\n<!-- never closed", "Hi"),
        ("> \\` <!-- quoted --> \\`", "> \\`  \\`"),
        (
            "A ``` <!-- state -->\n```\n<!-- code -->\n```",
            "A ```\n```\n<!-- code -->\n```",
        ),
    ] {
        let lines = remarks::quoted(&comment(1, "review-app[bot]", body), 1000);
        assert_eq!(
            Vec::from_iter(lines.iter().map(|line| line.trim())).join("\n"),
            shown
        );
    }
}
