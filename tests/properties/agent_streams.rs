//! The streams of real agents' turns, with damage.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};
use stib::model::agent::Ending;
use stib::model::text::clean;
use stib::worker::output::Splitter;

use super::parsers::agent_lines::{Reaction, reactions, run_turn};
use crate::support::agents::protocol::{ProtocolDriver, STREAMS};
use crate::support::for_all::for_all;
use crate::support::strategies::{awkward_text, cuts, mutation, odd_value, one_of};

/// `line`, whole or damaged.
fn damaged(line: &'static str) -> impl Strategy<Value = String> {
    let message: Value = serde_json::from_str(line).unwrap();
    prop_oneof![
        5 => Just(line.to_owned()),
        1 => (0..line.len()).prop_map(|end| line[..end].to_owned()),
        1 => awkward_text(10),
        1 => (Just(message.clone()), odd_value(), odd_value()).prop_map(|(mut failed, code, text)| {
            failed["error"] = json!({"code": code, "message": text});
            failed.to_string()
        }),
        4 => (Just(message), vec(mutation(), 1..3)).prop_map(|(mut message, mutations)| {
            mutations.iter().for_each(|mutation| mutation.apply(&mut message));
            message.to_string()
        }),
    ]
}

#[test]
fn whatever_an_agent_says_its_turn_ends_exactly_once() {
    for (kind, stream) in STREAMS {
        let reaction = || prop_oneof![3 => Just(Reaction::Nothing), 1 => select(reactions())];
        let lines = Vec::from_iter(stream.lines().map(|line| (damaged(line), reaction())));
        let repeats = vec(any::<(Index, Index)>(), 0..8);
        for_all(
            300,
            (any::<bool>(), lines, repeats),
            |(resumes, mut lines, repeats)| {
                for (line, place) in repeats {
                    lines.insert(place.index(lines.len() + 1), line.get(&lines).clone());
                }
                run_turn(kind, resumes, lines);
            },
        );
    }
}

#[test]
fn unknown_messages_and_plain_text_change_nothing() {
    let unknown_messages = "not JSON\n[1]\n{}\n{\"type\":\"novelty\"}\n{\"method\":\"novelty\"}\n{\"id\":9,\"error\":{}}";
    for (kind, stream) in STREAMS {
        let mut driver = ProtocolDriver::new(kind);
        for line in stream.lines() {
            driver.receive(unknown_messages);
            driver.receive(line);
        }
        let snapshot = &driver.session.snapshot;
        let ends: Vec<_> = (snapshot.ended.iter())
            .map(|end| (end.turn, &end.ending, end.reply.as_str()))
            .collect();
        assert_eq!(ends, [(Some(1), &Ending::Success, "All done.")], "{kind:?}");
        assert!(!snapshot.busy && snapshot.request.is_none(), "{kind:?}");
    }
}

#[test]
fn any_reply_arrives_whole_however_its_lines_end_and_the_pipe_cuts() {
    let ending = one_of(&["\n", "\r\n", " \n\n"]);
    for_all(
        100,
        (awkward_text(20), ending, cuts()),
        |(text, ending, cuts)| {
            for (kind, stream) in STREAMS {
                let rest = format!("done.{text}");
                let stream = stream
                    .replace("done.\"", &json!(rest).to_string()[1..])
                    .replace('\n', ending);
                let (mut driver, mut splitter) =
                    (ProtocolDriver::new(kind), Splitter::new(b'\n', usize::MAX));
                for piece in cuts.apply(stream.as_bytes()) {
                    splitter.feed(piece, |line, _| {
                        driver.receive(&String::from_utf8_lossy(line))
                    });
                }
                let ended = driver.session.snapshot.sanitized().ended;
                let ends: Vec<_> = ended.iter().map(|end| (&end.ending, &end.reply)).collect();
                assert_eq!(
                    ends,
                    [(&Ending::Success, &clean(&format!("All {rest}")))],
                    "{kind:?}"
                );
            }
        },
    );
}
