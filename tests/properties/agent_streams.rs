//! No stream of lines makes a protocol panic, lose its turn or end it twice.

use fastrand::Rng;
use serde_json::{Value, json};
use stib::model::agent::{Answer, Ending};
use stib::model::text::clean;
use stib::model::wait::exit::Exit;
use stib::worker::output::Splitter;

use crate::support::agents::protocol::{ProtocolDriver, STREAMS, assignment};
use crate::support::random::{awkward_text, for_seeds, mutate, odd_value, pick, random_chunks};

fn corrupt(line: &str, random: &mut Rng) -> String {
    let mut message: Value = serde_json::from_str(line).unwrap();
    match random.u8(..12) {
        0 => return line[..random.usize(..line.len())].into(),
        1 => return (0..40).map(|_| random.char(..)).collect(),
        2 => message["error"] = json!({"code": odd_value(random), "message": odd_value(random)}),
        3..7 => mutate(&mut message, 12, random),
        _ => {}
    }
    message.to_string()
}

#[test]
fn whatever_an_agent_says_its_turn_ends_exactly_once() {
    for_seeds(500, |random| {
        for (kind, stream) in STREAMS {
            let mut driver =
                ProtocolDriver::prompted(&assignment(kind, random.bool().then_some("s1")), "hello");
            let mut lines: Vec<&str> = stream.lines().collect();
            for _ in 0..random.usize(..8) {
                let repeated = lines[random.usize(..lines.len())];
                lines.insert(random.usize(..=lines.len()), repeated);
            }
            for line in lines {
                driver.receive(&corrupt(line, random));
                let answers = [
                    Answer::Allow,
                    Answer::Deny(None),
                    Answer::Reply(vec!["a".into()]),
                ];
                if let Some(request) = driver
                    .session
                    .snapshot
                    .request
                    .clone()
                    .filter(|_| random.bool())
                {
                    let answer = random.choice(answers).unwrap();
                    driver
                        .agent
                        .answer(&request.id, answer, &mut driver.session);
                }
                if random.u8(..20) == 0 {
                    driver.agent.abandon("t1", &mut driver.session);
                }
            }
            driver
                .agent
                .exited(&Exit::Status(1), "", &mut driver.session);

            let snapshot = driver.session.snapshot.clone().sanitized();
            let ours = snapshot.ended.iter().filter(|end| end.turn == Some(1));
            assert_eq!(ours.count(), 1, "{kind:?}");
            assert!(
                driver.session.is_settled() && snapshot.request.is_none(),
                "{kind:?}"
            );
        }
    });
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
    for_seeds(100, |random| {
        for (kind, stream) in STREAMS {
            let rest = format!("done.{}", awkward_text(random, 20));
            let ending = pick(random, &["\n", "\r\n", " \n\n"]);
            let stream = stream
                .replace("done.\"", &json!(rest).to_string()[1..])
                .replace('\n', ending);
            let (mut driver, mut splitter) =
                (ProtocolDriver::new(kind), Splitter::new(b'\n', usize::MAX));
            for piece in random_chunks(random, stream.as_bytes()) {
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
    });
}
