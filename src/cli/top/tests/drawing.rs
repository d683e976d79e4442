//! Tests of what the screen shows.

use insta::assert_snapshot;
use jiff::civil::date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use proptest::collection::vec;
use proptest::sample::select;
use ratatui::crossterm::event::KeyCode;
use serde_json::{Value, json};

use super::harness::{Harness, actions, asking, busy_board, card, monitor};
use crate::cli::render::samples::{approval, at, merged, waiting_for};
use crate::cli::review::line_counts::LineCounts;
use crate::cli::top::feed::parse_clean;
use crate::for_all::for_all;
use crate::model::ids::CardId;
use crate::sources::github::actions::view::symbols::ASCII;

fn log(entries: &[(&str, &str)], cursor: u64) -> Value {
    let noon = TimeZone::system().to_timestamp(date(2027, 1, 15).at(12, 0, 0, 0));
    let noon = noon.unwrap();
    let entry = |(kind, text): &(&str, &str)| json!({"at": noon, "kind": kind, "text": text});
    json!({"entries": entries.iter().map(entry).collect::<Vec<_>>(), "cursor": cursor})
}

#[test]
fn a_busy_board() {
    assert_snapshot!(Harness::new(busy_board()).screen(100, 32));
}

#[test]
fn a_narrow_terminal() {
    assert_snapshot!(Harness::new(busy_board()).screen(44, 20));
}

#[test]
fn ascii_symbols() {
    let mut top = Harness::new(busy_board());
    top.symbols = &ASCII;
    let screen = top.screen(80, 32);
    assert!(screen.is_ascii(), "{screen}");
    assert_snapshot!(screen);
}

#[test]
fn an_empty_board() {
    assert_snapshot!(Harness::new([]).screen(70, 6));
}

#[test]
fn a_card_with_its_commands() {
    let mut top = Harness::new(busy_board());
    // The details show this time relative to the real clock.
    let card = &mut top.app.board.cards.get_mut(&CardId(7)).unwrap().card;
    card.created_at = Timestamp::now() - SignedDuration::from_mins(210);
    top.type_text("j\n");
    assert_snapshot!(top.screen(70, 22));
}

#[test]
fn a_log_follows_its_end() {
    let mut top = Harness::new(busy_board());
    top.type_text("jl");
    let long = "The reviewer wants the retry loop to give up after a minute, so I will bound it.";
    let entries = [
        ("message", "scrolled off"),
        ("follow_up", "two\nlines"),
        ("reply", long),
        ("tool", "Bash: cargo test"),
    ];
    let page = parse_clean(log(&entries, 4)).unwrap();
    top.app.extend_log((CardId(7), 0), &page);
    assert_snapshot!(top.screen(70, 7));
}

#[test]
fn a_request_longer_than_the_screen_says_so() {
    let steps: Vec<String> = (1..=20).map(|step| format!("step {step}")).collect();
    let mut top = Harness::new([asking(1, approval("r1", &steps.join("\n")))]);
    top.type_text("aall");
    assert_snapshot!(top.screen(70, 12));
    top.press(KeyCode::PageDown);
    top.press(KeyCode::PageDown);
    let end = top.screen(70, 12);
    assert!(end.contains("step 20") && !end.contains("more"), "{end}");
}

#[test]
fn countdowns_advance_without_updates() {
    let mut top = Harness::new(busy_board());
    for (second, shown) in [(0, "in 4m 05s"), (186, "in 59s"), (245, "due")] {
        top.now = at(second);
        let screen = top.screen(100, 32);
        assert!(screen.contains(&format!("monitor 1  {shown} ")), "{screen}");
    }
}

#[test]
fn old_cards_that_are_done_are_folded_but_no_failure_is() {
    let mut top = Harness::new((2..=9).map(|id| card(id, "Old", json!({"done": true}))));
    top.receive([card(1, "Broken", json!({"done": true, "state": "error"}))]);
    let folded = top.screen(80, 20);
    assert!(folded.contains("+3 more done") && !folded.contains("SHOP-4"));
    assert!(folded.contains("1 failed") && folded.contains("Broken"));
    top.type_text("f");
    assert_eq!(top.screen(80, 20).matches("Old").count(), 8);
}

#[test]
fn leads_are_trees_and_a_long_title_leaves_room_for_the_figures() {
    let done = json!({"done": true, "column": "Done", "endedAt": at(-300), "lead": 1});
    let mut top = Harness::new([
        card(
            1,
            "Lead",
            json!({"waitingFor": waiting_for("card"), "usage": {"costUsd": 1.5}}),
        ),
        card(
            2,
            &"A long title. ".repeat(9),
            merged(done, json!({"usage": {"outputTokens": 12_300}})),
        ),
        card(3, "Leads another", json!({"state": "running", "lead": 1})),
        card(
            4,
            "Asks",
            json!({"state": "waiting_input", "request": approval("r", "make"), "lead": 3}),
        ),
        card(5, "Newer, but asks nothing", json!({"state": "running"})),
        card(
            6,
            "A lead that is done",
            json!({"done": true, "column": "Done"}),
        ),
        card(
            7,
            "Its card, at work",
            json!({"state": "running", "lead": 6}),
        ),
    ]);
    let lines = LineCounts {
        files: 2,
        added: 120,
        removed: 4,
        ..LineCounts::default()
    };
    top.app.board.lines.insert(CardId(2), Some(lines));
    assert_snapshot!(top.screen(80, 16));
}

#[test]
fn a_script_that_waits_for_a_person_asks_with_its_reply() {
    let changes = json!({"state": "waiting_input", "lastReply": "Which branch?"});
    let screen = Harness::new([card(1, "Script", changes)]).screen(80, 8);
    assert!(screen.contains("asks Which branch?"), "{screen}");
}

#[test]
fn text_from_cards_commands_and_ci_stays_text() {
    let raw = "a\x1b[2J\x1b[31mb\x1b]0;title\x07c\u{9b}\u{202e}d";
    let run =
        json!({"startedAt": at(0), "durationMs": 1, "status": "failure", "error": raw, "lines": 0});
    let changes = json!({"command": raw, "lastRun": run});
    let armed =
        json!({"monitors": [monitor(1, 1, raw, changes)], "actions": [actions(1, &[(raw, None)])]});
    let changes =
        json!({"error": raw, "lastReply": raw, "directory": raw, "request": approval("r", raw)});
    let mut top = Harness::new([merged(card(1, raw, changes), json!({"armed": armed}))]);
    let mut screens = vec![(top.screen(100, 30), 6)];
    top.type_text("\n");
    screens.push((top.screen(100, 30), 8));
    top.type_text("l");
    let page = parse_clean(log(&[("reply", raw)], 1)).unwrap();
    top.app.extend_log((CardId(1), 0), &page);
    screens.push((top.screen(100, 30), 2));
    for (screen, places) in screens {
        assert_eq!(screen.matches("abcd").count(), places, "{screen}");
        assert!(!screen.contains(|c: char| c.is_control() && c != '\n'));
    }
}

#[test]
fn the_selection_is_on_the_screen_at_every_size_whatever_is_pressed() {
    let letters = "jjjjkkgGb f\nlasxpdmoc?q日"
        .chars()
        .map(|letter| match letter {
            '\n' => KeyCode::Enter,
            _ => KeyCode::Char(letter),
        });
    let keys: Vec<KeyCode> = letters.chain([KeyCode::Esc; 6]).collect();
    let mut lists = 0;
    for_all(
        20,
        vec((select(keys), 0..110_u16, 0..30_u16), 1..60),
        |steps| {
            let mut top = Harness::new(busy_board());
            for (key, width, height) in steps {
                top.press(key);
                let screen = top.screen(width, height);
                if top.app.page.is_none() && top.app.notice.is_none() && width > 4 && height > 2 {
                    assert!(screen.contains('┃'), "{width}x{height}\n{screen}");
                    lists += 1;
                }
            }
        },
    );
    assert!(lists > 100, "{lists}");
}
