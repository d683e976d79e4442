//! With each real agent, a used-up quota and a full context window are told apart from other
//! errors.

use jiff::Timestamp;
use stib::model::agent::Ending;

use crate::agents::protocols::failed_turns::error_class;
use crate::agents::real_turn::real_turn;
use crate::support::agents::real::RealAgent;
use crate::support::agents::user::AgentUser;

/// A user who is logged in as a subscriber, since Claude Code reports a quota only to those.
pub fn subscriber(agent: RealAgent) -> AgentUser {
    let user = AgentUser::new(agent);
    user.run("sed -i s/^ANTHROPIC_API_KEY/CLAUDE_CODE_OAUTH_TOKEN/ ~/.config/stib/env");
    user
}

/// Checks a quota, a rate limit and a full context window. The mock's quota resets in an hour.
fn assert_errors_are_told_apart(user: &AgentUser) {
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
    assert_eq!(error_class(&passing), "overloaded", "{passing:?}");
    assert!(matches!(full, Ending::ContextFull(_)), "{full:?}");
}

#[test]
#[ignore = "needs Claude Code; run tests/real-system.sh"]
fn claude() {
    assert_errors_are_told_apart(&subscriber(RealAgent::Claude));
}

#[test]
#[ignore = "needs Codex; run tests/real-system.sh"]
fn codex() {
    assert_errors_are_told_apart(&AgentUser::new(RealAgent::Codex));
}

#[test]
#[ignore = "needs Pi; run tests/real-system.sh"]
fn pi() {
    assert_errors_are_told_apart(&AgentUser::new(RealAgent::Pi));
}

#[test]
#[ignore = "needs claude-agent-acp; run tests/real-system.sh"]
fn claude_acp() {
    assert_errors_are_told_apart(&subscriber(RealAgent::ClaudeAcp));
}
