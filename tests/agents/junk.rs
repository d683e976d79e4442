//! No stream of lines makes a protocol panic, lose its turn or end it twice.

use fastrand::Rng;
use serde_json::{Value, json};
use stib::model::agent::{AgentKind, Answer, Ending};
use stib::model::run::Exit;

use crate::rig::{Rig, assignment};

/// A successful turn of each protocol, with most of what can be said in one.
pub const STREAMS: [(AgentKind, &str); 4] = [
    (AgentKind::Claude, include_str!("streams/claude.jsonl")),
    (AgentKind::Codex, include_str!("streams/codex.jsonl")),
    (AgentKind::Pi, include_str!("streams/pi.jsonl")),
    (AgentKind::Acp, include_str!("streams/acp.jsonl")),
];

fn odd_value(random: &mut Rng) -> Value {
    let values = json!([
        null, true, false, 0, -1, i64::MIN, u64::MAX, 1e300, "", "é{\u{0}'", "𝄞".repeat(1500),
        [], [null], {}, {"": {}}, "session/resume", "thread/resume", "turn/start", "session/list"
    ]);
    random.choice(values.as_array().unwrap()).unwrap().clone()
}

fn mutate(value: &mut Value, random: &mut Rng) {
    match value {
        _ if random.u8(..12) == 0 => *value = odd_value(random),
        Value::Array(items) => items.iter_mut().for_each(|item| mutate(item, random)),
        Value::Object(fields) => fields.values_mut().for_each(|field| mutate(field, random)),
        _ => {}
    }
}

fn spoil(line: &str, random: &mut Rng) -> String {
    let mut message: Value = serde_json::from_str(line).unwrap();
    match random.u8(..12) {
        0 => return line[..random.usize(..line.len())].into(),
        1 => return (0..40).map(|_| random.char(..)).collect(),
        2 => message["error"] = json!({"code": odd_value(random), "message": odd_value(random)}),
        3..7 => mutate(&mut message, random),
        _ => {}
    }
    message.to_string()
}

#[test]
fn whatever_an_agent_says_its_turn_ends_exactly_once() {
    for seed in 0..500 {
        for (kind, stream) in STREAMS {
            let mut random = Rng::with_seed(seed);
            let mut rig = Rig::prompted(&assignment(kind, random.bool().then_some("s1")), "hello");
            let mut lines: Vec<&str> = stream.lines().collect();
            for _ in 0..random.usize(..8) {
                let repeated = lines[random.usize(..lines.len())];
                lines.insert(random.usize(..=lines.len()), repeated);
            }
            for line in lines {
                rig.hear(&spoil(line, &mut random));
                let answers = [
                    Answer::Allow,
                    Answer::Deny(None),
                    Answer::Reply(vec!["a".into()]),
                ];
                if let Some(request) = rig
                    .session
                    .snapshot
                    .request
                    .clone()
                    .filter(|_| random.bool())
                {
                    let answer = random.choice(answers).unwrap();
                    rig.agent.answer(&request.id, answer, &mut rig.session);
                }
                if random.u8(..20) == 0 {
                    rig.agent.abandon("t1", &mut rig.session);
                }
            }
            rig.agent.exited(&Exit::Status(1), "", &mut rig.session);

            let snapshot = rig.session.snapshot.clone().made_safe();
            let ours = snapshot.ended.iter().filter(|end| end.turn == Some(1));
            assert_eq!(ours.count(), 1, "{kind:?}, seed {seed}");
            assert!(
                rig.session.is_settled() && snapshot.request.is_none(),
                "{kind:?}, seed {seed}"
            );
        }
    }
}

#[test]
fn unknown_messages_and_plain_text_change_nothing() {
    let strangers = "not JSON\n[1]\n{}\n{\"type\":\"novelty\"}\n{\"method\":\"novelty\"}\n{\"id\":9,\"error\":{}}";
    for (kind, stream) in STREAMS {
        let mut rig = Rig::new(kind);
        for line in stream.lines() {
            rig.hear(strangers);
            rig.hear(line);
        }
        let snapshot = &rig.session.snapshot;
        let ends: Vec<_> = (snapshot.ended.iter())
            .map(|end| (end.turn, &end.ending, end.reply.as_str()))
            .collect();
        assert_eq!(ends, [(Some(1), &Ending::Success, "All done.")], "{kind:?}");
        assert!(!snapshot.busy && snapshot.request.is_none(), "{kind:?}");
    }
}
