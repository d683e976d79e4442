//! Tests of a card's words and next commands, on made-up cards.

use anstream::adapter::strip_str;
use serde_json::{Value, json};

use super::next::{Context, commands};
use super::output::{BAD, GOOD, paint};
use super::samples::{approval, at, card, merged, waiting_for, worktree};
use super::{card as card_text, request, state};
use crate::cli::review::line_counts::LineCounts;

#[test]
fn only_a_card_that_is_done_has_finished() {
    let ci = waiting_for("actions");
    for (changes, words) in [
        (json!({"done": true}), "finished"),
        (json!({"waitingFor": ci}), "waiting for CI"),
        (json!({"state": "idle", "waitingFor": ci}), "waiting for CI"),
        (json!({"state": "running", "waitingFor": ci}), "running"),
        (
            json!({"state": "error", "waitingFor": ci}),
            "failed, waiting for CI",
        ),
        (json!({"settled": false}), "working in the background"),
        (json!({"queuedEvents": 1}), "waiting for its next turn"),
        (json!({"queuedMessages": 1}), "waiting for its next turn"),
        (json!({"state": "idle", "done": true}), "not started"),
        (
            json!({"state": "idle", "done": true, "endedAt": at(0)}),
            "stopped",
        ),
        (json!({"done": true, "parked": "stopped"}), "parked"),
        (
            json!({"waitingFor": ci, "parked": "limit"}),
            "parked at a limit",
        ),
        (
            json!({"state": "error", "parked": "failures"}),
            "failed, parked",
        ),
        (
            json!({"state": "waiting_quota", "cause": "login"}),
            "waiting for a login",
        ),
    ] {
        assert_eq!(state::words(&card(5, changes)), words);
    }
}

fn asking(request: Value) -> Value {
    json!({"state": "waiting_input", "request": request})
}

#[test]
fn the_next_commands_follow_from_the_state() {
    let question = json!({"id": "q", "kind": "question", "text": "Which?", "questions": [{"text": "Which?", "options": []}]});
    let with_rule = merged(approval("r", "make"), json!({"always": "Bash(make)"}));
    let in_terminal = merged(asking(approval("r", "make")), json!({"terminal": true}));
    for (changes, expected) in [
        (
            asking(approval("r", "make")),
            "answer 5 allow; answer 5 deny",
        ),
        (
            asking(with_rule),
            "answer 5 allow; answer 5 always; answer 5 deny",
        ),
        (
            asking(approval("r", &"make\n".repeat(11))),
            "show 5; answer 5 deny",
        ),
        (
            asking(approval("r", &"m".repeat(501))),
            "show 5; answer 5 deny",
        ),
        (asking(question), "answer 5 'REPLY'; answer 5 deny"),
        (in_terminal, "show 5"),
        (asking(Value::Null), "send 5 'REPLY'; show 5"),
        (
            json!({"state": "error", "done": true}),
            "logs 5; send 5 'Go on'; cards archive 5",
        ),
        (
            json!({"parked": "stopped", "worktree": worktree()}),
            "send 5 'Go on'; diff 5; cards delete 5",
        ),
        (json!({"state": "running"}), "logs 5 -f"),
        (json!({"waitingFor": waiting_for("pr")}), "why 5"),
        (json!({"done": true}), "show 5; cards archive 5"),
    ] {
        let found = commands(&card(5, changes), &Context::default());
        assert_eq!(found.join("; ").replace("stib ", ""), expected);
    }
}

#[test]
fn a_merge_can_be_pasted_in_any_folder() {
    let context = Context {
        lines: Some(LineCounts {
            files: 1,
            has_uncommitted: true,
            ..LineCounts::default()
        }),
        folder: Some("/srv/my $shop".as_ref()),
        ..Context::default()
    };
    let found = commands(&card(5, json!({"done": true})), &context);
    assert_eq!(found[1], "cd '/srv/my $shop' && stib merge 5 --commit");
}

#[test]
fn the_limit_that_was_reached_is_the_one_to_raise() {
    let parked = |changes| card(5, merged(json!({"parked": "limit", "lead": 4}), changes));
    let lead = json!({"limits": {"maxCost": 5}, "usage": {"costUsd": 1}, "delegatedUsage": {"costUsd": 4.123}});
    let lead = card(4, lead);
    let context = Context {
        leads: vec![&lead],
        ..Context::default()
    };
    let own = |tokens: u64| json!({"limits": {"maxTokens": 1000, "maxCost": 9}, "usage": {"outputTokens": tokens, "costUsd": 1}});
    let next = |changes| commands(&parked(changes), &context).remove(0);
    assert_eq!(next(own(1200)), "stib cards set 5 --max-tokens 2.4k");
    assert_eq!(next(own(900)), "stib cards set 4 --max-cost 10.25");

    let details = strip_str(&card_text::details(&parked(own(900)))).to_string();
    for line in [
        "to go on   stib show 4",
        "used       $1.00, 900 tokens (900 out)",
        "limits     $9.00, 1k tokens",
    ] {
        assert!(details.contains(line), "{details}");
    }
}

#[test]
fn a_diff_is_coloured_also_where_it_wraps_but_a_list_is_not() {
    let diff = request::wrapped("Edit a\n@@ -1 +1 @@\n-old\n+new and long", 11);
    assert_eq!(diff[0], "Edit a");
    assert_eq!(
        diff[2..],
        [
            paint(BAD, "-old"),
            paint(GOOD, "+new and"),
            paint(GOOD, "long")
        ]
    );
    let plan = "Plan:\n- read\n+ write";
    assert_eq!(request::coloured(plan), plan);
}
