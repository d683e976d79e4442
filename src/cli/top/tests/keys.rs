//! Tests of the calls that keys make.

use ratatui::crossterm::event::{Event, KeyCode};
use serde_json::{Value, json};

use super::harness::{Harness, asking, busy_board, card};
use crate::api::calls::Call;
use crate::cli::render::samples::{approval, merged, waiting_for, worktree};
use crate::cli::review::line_counts::LineCounts;
use crate::model::ids::CardId;

fn call(method: &str, parameters: Value) -> Option<Call> {
    Some(serde_json::from_value(json!({"method": method, "parameters": parameters})).unwrap())
}

#[test]
fn a_card_or_any_kind_of_wait_is_removed_only_after_a_yes() {
    for (down, method, parameters) in [
        (1, "TrashCard", json!({"card": "7"})),
        (3, "CancelWaits", json!({"card": "7", "ids": [2]})),
        (5, "CancelWaits", json!({"card": "6", "ids": [4]})),
        (7, "CancelWaits", json!({"card": "5", "ids": [3]})),
    ] {
        let mut top = Harness::new(busy_board());
        top.type_text(&"j".repeat(down));
        assert_eq!(top.type_text("xn"), None);
        assert_eq!(top.type_text("x\n"), None);
        assert_eq!(top.type_text("xy"), call(method, parameters));
    }
}

#[test]
fn the_selection_stays_with_its_card_when_the_list_changes() {
    let mut top = Harness::new(busy_board());
    top.type_text("j");
    top.receive([asking(9, approval("r", "")), card(8, "New", json!({}))]);
    assert_eq!(top.type_text("py"), call("Stop", json!({"card": "7"})));
}

#[test]
fn a_confirmation_removes_the_wait_that_it_named_even_if_the_list_has_changed() {
    let mut top = Harness::new(busy_board());
    top.type_text("jjx");
    top.receive([card(7, "No waits", json!({}))]);
    let removal = call("CancelWaits", json!({"card": "7", "ids": [1]}));
    assert_eq!(top.type_text("y"), removal);
}

#[test]
fn an_answer_names_the_request_that_was_on_screen() {
    let mut top = Harness::new([asking(1, approval("first", "Bash: ls"))]);
    top.type_text("a");
    top.receive([asking(1, approval("second", "Bash: make clean"))]);
    assert!(top.screen(80, 12).contains("Bash: ls"));
    let answer = json!({"card": "1", "words": ["allow"], "request": "first"});
    assert_eq!(top.type_text("allow\n"), call("Answer", answer));
}

#[test]
fn several_questions_are_answered_one_by_one() {
    let questions = ["Colour?", "Size?"].map(|text| json!({"text": text, "options": []}));
    let request = json!({"id": "q", "kind": "question", "text": "", "questions": questions});
    let mut top = Harness::new([asking(1, request)]);
    assert_eq!(top.type_text("adark red\n"), None);
    assert!(top.screen(80, 12).ends_with("reply 2 of 2:"));
    let answer = json!({"card": "1", "words": ["dark red", "2"], "request": "q"});
    assert_eq!(top.type_text("2\n"), call("Answer", answer));
}

#[test]
fn a_refused_message_is_kept_and_none_is_sent_twice() {
    let mut top = Harness::new(busy_board());
    let message = call("Send", json!({"card": "1", "text": "go on"}));
    assert_eq!(top.type_text("s\n"), None);
    assert_eq!(top.type_text("go on\n"), message);
    assert_eq!(top.type_text("\n"), None);
    top.app.show_reply(Err("it is bob's card".into()));
    assert!(
        top.screen(80, 12)
            .ends_with("it is bob's card\n to SHOP-1: go on")
    );
    assert_eq!(top.type_text("\n"), message);
}

#[test]
fn pasted_text_is_never_taken_for_keys() {
    let mut top = Harness::new(busy_board());
    let paste = Event::Paste("xy\r\n\x1b[31m  two ".into());
    assert!(top.app.handle(&paste).is_none());
    top.type_text("s<>");
    top.press(KeyCode::Left);
    assert!(top.app.handle(&paste).is_none());
    let message = json!({"card": "1", "text": "<xy\n  two >"});
    assert_eq!(top.type_text("\n"), call("Send", message));
}

#[test]
fn after_an_answer_the_screen_is_back_where_it_was() {
    let mut top = Harness::new(busy_board());
    top.type_text("a");
    top.press(KeyCode::Esc);
    assert!(top.app.page.is_none());
    top.type_text("laallow\n");
    assert!(top.app.open_log().is_none());
    top.app.show_reply(Ok("answered".into()));
    assert!(top.app.open_log().is_some());
}

#[test]
fn c_cancels_a_wait_or_all_waits_or_the_turn() {
    for (down, method, parameters) in [
        (0, "Stop", json!({"card": "1"})),
        (
            1,
            "CancelWaits",
            json!({"card": "7", "ids": [], "all": true}),
        ),
        (2, "CancelWaits", json!({"card": "7", "ids": [1]})),
    ] {
        let mut top = Harness::new(busy_board());
        top.type_text(&"j".repeat(down));
        assert_eq!(top.type_text("cn"), None);
        assert_eq!(top.type_text("cy"), call(method, parameters));
    }
    assert_eq!(Harness::new(busy_board()).type_text("Gcy"), None);
}

#[test]
fn a_merge_says_what_it_will_do_and_where() {
    let busy = json!({"worktree": worktree(), "waitingFor": waiting_for("actions")});
    let mut top = Harness::new([card(1, "Work", busy)]);
    assert_eq!((top.verb_of('m'), top.verb_of('n')), (None, None));
    top.verb_of('m');
    assert!(top.screen(80, 12).contains("is not done: waiting for CI"));

    top.receive([card(
        1,
        "Work",
        json!({"worktree": worktree(), "done": true}),
    )]);
    assert_eq!((top.verb_of('m'), top.verb_of('n')), (None, None));
    top.verb_of('m');
    assert!(
        top.screen(80, 12)
            .ends_with("Merge SHOP-1 into /srv/shop? y/n")
    );
    let verb = top.verb_of('y').unwrap();
    assert_eq!(verb.arguments, ["merge", "1"]);
    assert_eq!(verb.folder, Some("/srv/shop".into()));

    let lines = LineCounts {
        has_uncommitted: true,
        ..LineCounts::default()
    };
    top.app.board.lines.insert(CardId(1), Some(lines));
    top.app.repository = Some("/srv/shop".into());
    top.verb_of('m');
    assert!(
        top.screen(80, 12)
            .contains("Commit and merge SHOP-1 into this checkout?")
    );
    let verb = top.verb_of('y').unwrap();
    assert_eq!(verb.arguments, ["merge", "1", "--commit"]);
    assert_eq!(verb.folder, None);
}

#[test]
fn the_rule_is_shown_before_always_is_answered() {
    let request = merged(
        approval("r", "git tag v2"),
        json!({"always": "Bash(git tag:*)"}),
    );
    let mut top = Harness::new([asking(1, request)]);
    top.type_text("a");
    assert!(
        top.screen(80, 12)
            .contains("`always` adds the rule: Bash(git tag:*)")
    );
    let answer = json!({"card": "1", "words": ["always"], "request": "r"});
    assert_eq!(top.type_text("always\n"), call("Answer", answer));
}
