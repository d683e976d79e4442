//! Splitting a card's events into follow-ups.

use proptest::collection::vec;
use proptest::prelude::*;
use stib::model::delivery::event::{Event, EventKind};
use stib::model::delivery::follow_up::{Frame, compose, fitting};
use stib::model::ids::{CardId, FollowUpId, WaitId};
use stib::model::limits::{FOLLOW_UP_BYTES, FOLLOW_UP_EVENTS, LABEL_CHARS, LINE_BYTES};
use stib::model::text::{clean, clean_line, cut, shorten};

use super::parsers::assert_no_control_characters;
use crate::support::for_all::for_all;
use crate::support::strategies::{awkward_text, one_of};

const EVENTS: i64 = 250;

/// An event whose text starts with its number, and is cleaned as a stored event's is. One in
/// `rarity_of_long` is long.
fn event(sequence: i64, rarity_of_long: u32) -> impl Strategy<Value = Event> {
    let times = prop_oneof![rarity_of_long => Just(1), 1 => 0..LINE_BYTES / 2];
    let piece = prop_oneof![
        awkward_text(6).prop_map(|text| (EventKind::Output, clean_line(&text))),
        (awkward_text(6), one_of(&["", "\n"]))
            .prop_map(|(text, end)| (EventKind::Notice, clean(&text) + end)),
    ];
    let repeats = one_of(&[0, 0, 0, usize::MAX]);
    (times, piece, awkward_text(9), repeats).prop_map(
        move |(times, (kind, piece), source, repeats)| Event {
            sequence,
            at: jiff::Timestamp::UNIX_EPOCH,
            wait: WaitId(1),
            source: shorten(&source, LABEL_CHARS),
            kind,
            text: cut(
                format!("event {sequence} {}", piece.repeat(times)),
                LINE_BYTES,
            ),
            repeats,
            audience: Default::default(),
        },
    )
}

fn events() -> impl Strategy<Value = Vec<Event>> {
    let with_rarity = |rarity| Vec::from_iter((0..EVENTS).map(|sequence| event(sequence, rarity)));
    prop_oneof![with_rarity(255), with_rarity(10)]
}

#[test]
fn every_event_goes_out_once_in_order_in_follow_ups_that_are_bounded_and_close_once() {
    let armed = vec(
        awkward_text(9).prop_map(|wait| shorten(&wait, 200).repeat(9)),
        0..44,
    );
    let parts = (events(), armed, any::<bool>(), any::<bool>());
    for_all(20, parts, |(events, armed, repeat, has_note)| {
        let (mut left, mut delivered) = (&events[..], Vec::new());
        while !left.is_empty() {
            let batch = left.split_off(..fitting(left).len()).unwrap();
            assert!((1..=FOLLOW_UP_EVENTS).contains(&batch.len()));
            let frame = Frame {
                armed: armed.clone(),
                id: FollowUpId(i64::MAX),
                card: CardId(i64::MAX),
                repeat,
                note: has_note.then(|| "a note\n".repeat(80)),
                remaining: left.len(),
            };
            let text = compose(&frame, batch);
            assert!(text.len() <= FOLLOW_UP_BYTES);
            assert_eq!(text.matches("<stib-").count(), 1);
            assert_eq!(text.find("</stib-"), text.rfind('<'));
            for line in text.lines() {
                assert_no_control_characters(line);
                assert!(!line.starts_with(['/', '@']), "{line}");
                if let ["|" | "!", "event", number, ..] =
                    line.splitn(4, ' ').collect::<Vec<_>>()[..]
                {
                    delivered.push(number.parse::<i64>().unwrap());
                }
            }
        }
        assert_eq!(delivered, (0..EVENTS).collect::<Vec<_>>());
    });
}

#[test]
fn a_repeat_has_room_for_the_same_events_whatever_has_come_since() {
    for_all(20, (events(), 1..EVENTS as usize), |(events, stored)| {
        let first = fitting(&events[..stored]);
        assert_eq!(fitting(first), first);
        assert!(fitting(&events).starts_with(first));
    });
}
