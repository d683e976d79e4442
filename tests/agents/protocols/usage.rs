//! The figures of usage that real agents give only rarely.

use serde_json::{Value, json};
use stib::model::agent::AgentKind;

use crate::support::agents::protocol::{ProtocolDriver, assignment};

/// What a host counts of `messages`, in a conversation of which 1000 tokens and $1 are counted.
fn counted(kind: AgentKind, messages: &[Value]) -> Value {
    let mut assignment = assignment(kind, Some("s1"));
    let earlier = json!({"inputTokens": 1000, "costUsd": 1});
    assignment.carried_over.counted_total = serde_json::from_value(earlier).unwrap();
    let mut driver = ProtocolDriver::prompted(&assignment, "hello");
    for message in messages {
        driver.receive(&message.to_string());
    }
    json!(driver.session.snapshot.usage)
}

#[test]
fn codex_counts_past_a_repeat_a_full_context_and_a_subagent_with_a_history() {
    let total = |thread, total, last| {
        let usage = json!({"total": {"inputTokens": total}, "last": {"inputTokens": last}});
        json!({"method": "thread/tokenUsage/updated", "params": {"threadId": thread, "tokenUsage": usage}})
    };
    let started = |thread| json!({"method": "turn/started", "params": {"threadId": thread}});
    let messages = [
        total("s1", 1000, 400),
        total("s1", 1001, 1),
        total("s1", 1001, 1),
        total("s1", 0, 0),
        total("s1", 2, 2),
        total("resumed", 500, 500),
        started("resumed"),
        total("resumed", 504, 4),
        started("forked"),
        total("forked", 1008, 8),
        total("forked", 1008, 8),
        total("s1", 18, 16),
    ];
    assert_eq!(counted(AgentKind::Codex, &messages)["inputTokens"], 31);
}

#[test]
fn claude_counts_a_message_once_and_is_not_misled_by_a_crashs_zero() {
    let block = json!({"type": "assistant", "message": {"id": "m", "usage": {"input_tokens": 7}}});
    let result = |tokens, cost| json!({"type": "result", "modelUsage": {"m": {"inputTokens": tokens}}, "total_cost_usd": cost});
    let killed = counted(AgentKind::Claude, &[block.clone(), block.clone()]);
    assert_eq!(killed["inputTokens"], 7);
    let usage = counted(
        AgentKind::Claude,
        &[block, result(0, 0.0), result(1010, 1.25)],
    );
    assert_eq!([&usage["inputTokens"], &usage["costUsd"]], [10.0, 0.25]);
}

#[test]
fn acp_counts_only_its_sessions_dollars_and_thoughts_once() {
    let cost = |session, amount, currency| {
        let update = json!({"sessionUpdate": "usage_update", "cost": {"amount": amount, "currency": currency}});
        json!({"method": "session/update", "params": {"sessionId": session, "update": update}})
    };
    let ended = |total| {
        let usage =
            json!({"inputTokens": 1, "outputTokens": 5, "thoughtTokens": 2, "totalTokens": total});
        json!({"id": "session/prompt", "result": {"stopReason": "end_turn", "usage": usage}})
    };
    let messages = [
        json!({"id": "session/resume", "result": {}}),
        cost("s1", 0.0, "USD"),
        cost("s1", 9.0, "EUR"),
        cost("another", 9.0, "USD"),
        cost("s1", 1.5, "USD"),
        ended(8),
        ended(6),
    ];
    let usage = json!({"inputTokens": 2, "outputTokens": 12, "cachedTokens": null, "costUsd": 0.5});
    assert_eq!(counted(AgentKind::Acp, &messages), usage);
}

#[test]
fn pi_counts_a_compaction_and_has_no_cost_without_prices() {
    let usage = json!({"input": 3, "cacheWrite": 1, "cacheRead": 0, "cost": {"total": 0}});
    let messages = [
        json!({"type": "message_end", "message": {"role": "assistant", "usage": usage}}),
        json!({"type": "compaction_end", "result": {"usage": usage}}),
    ];
    let usage = json!({"inputTokens": 8, "outputTokens": null, "cachedTokens": 0, "costUsd": null});
    assert_eq!(counted(AgentKind::Pi, &messages), usage);
}
