//! No stream of lines makes a protocol panic, lose its turn or end it twice.

use stib::model::agent::{AgentKind, Answer};
use stib::model::wait::exit::Exit;

use crate::support::agents::protocol::{ProtocolDriver, STREAMS, assignment};

/// What Stib does after a line.
#[derive(Debug, Clone)]
pub enum Reaction {
    Nothing,
    /// It answers the open request, if there is one.
    Answer(Answer),
    Abandon,
}

pub fn reactions() -> Vec<Reaction> {
    vec![
        Reaction::Nothing,
        Reaction::Answer(Answer::Allow),
        Reaction::Answer(Answer::Deny(None)),
        Reaction::Answer(Answer::Reply(vec!["a".into()])),
        Reaction::Abandon,
    ]
}

/// Gives the lines of `input` to each protocol. The spaces at a line's end choose the reaction.
pub fn check(input: &[u8]) {
    let (text, reactions) = (String::from_utf8_lossy(input), reactions());
    let with_reaction = |line: &str| {
        let spaces = line.len() - line.trim_end_matches(' ').len();
        (line.to_owned(), reactions[spaces % reactions.len()].clone())
    };
    for (kind, _) in STREAMS {
        let resumes = text.starts_with(' ');
        run_turn(kind, resumes, text.lines().map(with_reaction).collect());
    }
}

pub fn run_turn(kind: AgentKind, resumes: bool, lines: Vec<(String, Reaction)>) {
    let mut driver = ProtocolDriver::prompted(&assignment(kind, resumes.then_some("s1")), "hello");
    for (line, reaction) in lines {
        driver.receive(&line);
        let ProtocolDriver { agent, session } = &mut driver;
        match (reaction, session.snapshot.request.clone()) {
            (Reaction::Answer(answer), Some(request)) => agent.answer(&request.id, answer, session),
            (Reaction::Abandon, _) => agent.abandon("t1", session),
            (Reaction::Answer(_) | Reaction::Nothing, _) => {}
        }
    }
    let ProtocolDriver { agent, session } = &mut driver;
    agent.exited(&Exit::Status(1), "", session);

    let ours = session
        .snapshot
        .ended
        .iter()
        .filter(|end| end.turn == Some(1));
    assert_eq!(ours.count(), 1, "{kind:?}");
    let snapshot = session.snapshot.clone().sanitized();
    assert!(
        snapshot.ended.iter().any(|end| end.turn == Some(1)),
        "{kind:?}"
    );
    assert!(
        session.is_settled() && snapshot.request.is_none(),
        "{kind:?}"
    );
}
