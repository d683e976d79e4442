//! Tests of the inbox's text, with made-up cards at a fixed time.

use anstream::adapter::strip_str;
use insta::assert_snapshot;
use serde_json::json;

use super::groups::Inbox;
use super::text::Page;
use crate::api::replies::CardView;
use crate::cli::render::layout::width;
use crate::cli::render::samples::{NOW, approval, at, card, merged, waiting_for};
use crate::sources::github::actions::view::symbols::{ASCII, UNICODE};

const PAGE: Page = Page {
    columns: 80,
    rows: None,
    symbols: &UNICODE,
    now: NOW,
};

fn text(cards: &[CardView], page: Page) -> String {
    let inbox = Inbox::new(cards, Some(at(-86_400)), &[], None);
    strip_str(&page.text(&inbox)).to_string()
}

fn finished(id: u64, seconds_ago: i64) -> CardView {
    let reply =
        "The 日本語 search works now.\n\nI also mended the index, and added tests for both.";
    card(
        id,
        json!({"done": true, "endedAt": at(-seconds_ago), "lastReply": reply, "usage": {"costUsd": 0.42}}),
    )
}

fn morning() -> Vec<CardView> {
    let with_rule = merged(
        approval("r", "git tag v2.4.0"),
        json!({"always": "Bash(git tag:*)"}),
    );
    let long = format!(
        "--- a/a\n+++ b/a\n@@ -0,0 +1,20 @@\n{}",
        "+stib answer 9 allow\n".repeat(20)
    );
    let of_lead = |card| CardView {
        lead: Some(crate::model::ids::CardId(1)),
        ..card
    };
    vec![
        card(
            1,
            json!({"title": "A long title. ".repeat(9), "waitingFor": waiting_for("card")}),
        ),
        of_lead(finished(2, 600)),
        of_lead(card(
            3,
            json!({"state": "running", "usage": {"inputTokens": 12_300}}),
        )),
        of_lead(card(
            4,
            json!({"state": "waiting_input", "request": with_rule}),
        )),
        of_lead(card(
            5,
            json!({"state": "error", "done": true, "error": "exit status 2"}),
        )),
        finished(6, 7200),
        finished(7, 90_000),
        card(8, json!({"state": "idle", "done": true})),
        card(
            9,
            json!({"state": "waiting_input", "request": approval("r", &long), "project": "WEB"}),
        ),
    ]
}

#[test]
fn a_morning() {
    assert_snapshot!(text(&morning(), PAGE));
}

#[test]
fn no_line_is_wider_than_the_terminal() {
    for columns in 40..130 {
        for symbols in [&UNICODE, &ASCII] {
            let page = Page {
                columns,
                symbols,
                ..PAGE
            };
            let text = text(&morning(), page);
            assert!(text.lines().all(|line| width(line) <= columns), "{text}");
            assert_eq!(text.is_ascii(), *symbols == ASCII, "{text}");
        }
    }
}

#[test]
fn many_cards_do_not_push_a_request_out_of_sight() {
    let mut cards = morning();
    cards.extend((10..210).map(|id| finished(id, 60)));
    let with_rows = |rows| text(&cards, Page { rows, ..PAGE });
    let tall = with_rows(Some(60));
    assert!((56..60).contains(&tall.lines().count()), "{tall}");
    assert!(tall.contains(" more: stib inbox --all"), "{tall}");
    assert!(with_rows(Some(24)).ends_with("Scroll up for 2 cards to answer."));
    assert_eq!(with_rows(None).matches("finished:").count(), 202);
}
