//! Splitting a card's events into follow-ups.

use fastrand::Rng;
use stib::model::delivery::event::{Event, EventKind};
use stib::model::delivery::follow_up::{Frame, compose, fitting};
use stib::model::ids::{CardId, FollowUpId, WaitId};
use stib::model::limits::{FOLLOW_UP_BYTES, FOLLOW_UP_EVENTS, LABEL_CHARS, LINE_BYTES};
use stib::model::text::{clean, clean_line, cut, shorten};

use crate::support::random::{assert_no_control_characters, awkward_text, for_seeds, pick};

/// Random events. Each text starts with the event's number, and is cleaned as a stored event's is.
fn events(random: &mut Rng) -> Vec<Event> {
    let rarity_of_long = pick(random, &[10, 255]);
    let event = |sequence| {
        let times = if random.u8(..rarity_of_long) == 0 {
            random.usize(..LINE_BYTES / 2)
        } else {
            1
        };
        let kind = pick(random, &[EventKind::Output, EventKind::Notice]);
        let piece = match kind {
            EventKind::Output => clean_line(&awkward_text(random, 6)),
            EventKind::Notice => clean(&awkward_text(random, 6)) + pick(random, &["", "\n"]),
        };
        let text = format!("event {sequence} {}", piece.repeat(times));
        Event {
            sequence,
            at: jiff::Timestamp::UNIX_EPOCH,
            wait: WaitId(1),
            source: shorten(&awkward_text(random, 9), LABEL_CHARS),
            kind,
            text: cut(text, LINE_BYTES),
            repeats: pick(random, &[0, 0, 0, usize::MAX]),
            audience: Default::default(),
        }
    };
    (0..250).map(event).collect()
}

#[test]
fn every_event_goes_out_once_in_order_in_follow_ups_that_are_bounded_and_close_once() {
    for_seeds(20, |random| {
        let (events, mut delivered) = (events(random), Vec::new());
        let mut left = &events[..];
        while !left.is_empty() {
            let batch = left.split_off(..fitting(left).len()).unwrap();
            assert!((1..=FOLLOW_UP_EVENTS).contains(&batch.len()));
            let armed = (0..random.usize(..44)).map(|_| shorten(&awkward_text(random, 9), 200));
            let frame = Frame {
                armed: armed.map(|wait| wait.repeat(9)).collect(),
                id: FollowUpId(i64::MAX),
                card: CardId(i64::MAX),
                repeat: random.bool(),
                note: random.bool().then(|| "a note\n".repeat(80)),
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
        assert_eq!(delivered, (0..250).collect::<Vec<_>>());
    });
}

#[test]
fn a_repeat_has_room_for_the_same_events_whatever_has_come_since() {
    for_seeds(20, |random| {
        let events = events(random);
        let first = fitting(&events[..random.usize(1..events.len())]);
        assert_eq!(fitting(first), first);
        assert!(fitting(&events).starts_with(first));
    });
}
