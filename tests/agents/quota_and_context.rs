//! A spent quota and a full context, as each real agent tells them from other errors.

use jiff::Timestamp;
use stib::model::agent::Ending;

use crate::agents::protocols::failed_turns::meaning;
use crate::agents::real_turn::real_turn;
use crate::support::agents::real::RealAgent;
use crate::support::agents::user::AgentUser;

/// Claude Code reports a quota to a subscriber alone.
pub fn subscriber(agent: RealAgent) -> AgentUser {
    let user = AgentUser::new(agent);
    user.run("sed -i s/^ANTHROPIC_API_KEY/CLAUDE_CODE_OAUTH_TOKEN/ ~/.config/stib/env");
    user
}

/// The mock's quota starts anew in an hour.
fn tells_the_three_apart(user: &AgentUser) {
    let ending = |failure| real_turn(user, None, &format!("FAIL: {failure}")).ending;
    match ending("quota") {
        Ending::Quota { resets_at, .. } => {
            let minutes = resets_at.map(|at| Timestamp::now().duration_until(at).as_mins());
            let is_right = minutes.map(|minutes| (55..=61).contains(&minutes));
            assert_eq!(is_right, Some(true), "{minutes:?}");
        }
        other => panic!("{other:?}"),
    }
    let (passing, full) = (ending("rate_limit"), ending("context"));
    assert_eq!(meaning(&passing), "overloaded", "{passing:?}");
    assert!(matches!(full, Ending::ContextFull(_)), "{full:?}");
}

#[test]
#[ignore = "needs Claude Code; run tests/real-system.sh"]
fn claude() {
    tells_the_three_apart(&subscriber(RealAgent::Claude));
}

#[test]
#[ignore = "needs Codex; run tests/real-system.sh"]
fn codex() {
    tells_the_three_apart(&AgentUser::new(RealAgent::Codex));
}

#[test]
#[ignore = "needs Pi; run tests/real-system.sh"]
fn pi() {
    tells_the_three_apart(&AgentUser::new(RealAgent::Pi));
}

#[test]
#[ignore = "needs claude-agent-acp; run tests/real-system.sh"]
fn claude_acp() {
    tells_the_three_apart(&subscriber(RealAgent::ClaudeAcp));
}
