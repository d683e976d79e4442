//! What the keys ask of the daemon.

use ratatui::crossterm::event::{Event, KeyCode};
use serde_json::{Value, json};

use super::harness::{Scene, approval, asking, busy_board, card};
use crate::api::calls::Call;

fn call(method: &str, parameters: Value) -> Option<Call> {
    Some(serde_json::from_value(json!({"method": method, "parameters": parameters})).unwrap())
}

#[test]
fn each_kind_of_wait_is_removed_by_its_own_call_and_only_after_a_yes() {
    for (down, method, parameters) in [
        (1, "TrashCard", json!({"card": "7"})),
        (3, "RemoveMonitor", json!({"card": "7", "id": 2})),
        (
            5,
            "StopActions",
            json!({"card": "6", "watchId": "actions-4"}),
        ),
        (7, "Unwatch", json!({"card": "5", "id": 3})),
    ] {
        let mut scene = Scene::new(busy_board());
        scene.write(&"j".repeat(down));
        assert_eq!(scene.write("xn"), None);
        assert_eq!(scene.write("x\n"), None);
        assert_eq!(scene.write("xy"), call(method, parameters));
    }
}

#[test]
fn the_selection_stays_with_its_card_when_the_list_changes() {
    let mut scene = Scene::new(busy_board());
    scene.write("j");
    scene.hear([asking(9, approval("r", "")), card(8, "New", json!({}))]);
    assert_eq!(scene.write("py"), call("Stop", json!({"card": "7"})));
}

#[test]
fn a_removal_is_of_what_was_asked_about_even_if_that_has_gone() {
    let mut scene = Scene::new(busy_board());
    scene.write("jjx");
    scene.hear([card(7, "No waits", json!({}))]);
    let removal = call("RemoveMonitor", json!({"card": "7", "id": 1}));
    assert_eq!(scene.write("y"), removal);
}

#[test]
fn an_answer_is_to_the_request_that_was_read() {
    let mut scene = Scene::new([asking(1, approval("first", "Bash: ls"))]);
    scene.write("a");
    scene.hear([asking(1, approval("second", "Bash: make clean"))]);
    assert!(scene.screen(80, 12).contains("Bash: ls"));
    let answer = json!({"card": "1", "words": ["allow"], "request": "first"});
    assert_eq!(scene.write("allow\n"), call("Answer", answer));
}

#[test]
fn several_questions_are_answered_one_by_one() {
    let questions = ["Colour?", "Size?"].map(|text| json!({"text": text, "options": []}));
    let request = json!({"id": "q", "kind": "question", "text": "", "questions": questions});
    let mut scene = Scene::new([asking(1, request)]);
    assert_eq!(scene.write("adark red\n"), None);
    assert!(scene.screen(80, 12).ends_with("reply 2 of 2:"));
    let answer = json!({"card": "1", "words": ["dark red", "2"], "request": "q"});
    assert_eq!(scene.write("2\n"), call("Answer", answer));
}

#[test]
fn a_refused_message_is_kept_and_none_is_sent_twice() {
    let mut scene = Scene::new(busy_board());
    let message = call("Send", json!({"card": "1", "text": "go on"}));
    assert_eq!(scene.write("s\n"), None);
    assert_eq!(scene.write("go on\n"), message);
    assert_eq!(scene.write("\n"), None);
    scene.app.conclude(Err("it is bob's card".into()));
    assert!(
        scene
            .screen(80, 12)
            .ends_with("it is bob's card\n to SHOP-1: go on")
    );
    assert_eq!(scene.write("\n"), message);
}

#[test]
fn pasted_text_is_never_taken_for_keys() {
    let mut scene = Scene::new(busy_board());
    let paste = Event::Paste("xy\r\n\x1b[31m  two ".into());
    assert!(scene.app.handle(&paste).is_none());
    scene.write("s<>");
    scene.press(KeyCode::Left);
    assert!(scene.app.handle(&paste).is_none());
    let message = json!({"card": "1", "text": "<xy\n  two >"});
    assert_eq!(scene.write("\n"), call("Send", message));
}

#[test]
fn after_an_answer_the_screen_is_back_where_it_was() {
    let mut scene = Scene::new(busy_board());
    scene.write("a");
    scene.press(KeyCode::Esc);
    assert!(scene.app.page.is_none());
    scene.write("laallow\n");
    assert!(scene.app.open_log().is_none());
    scene.app.conclude(Ok("answered".into()));
    assert!(scene.app.open_log().is_some());
}
