//! Claude Code's questions and plans.

use serde_json::json;

use crate::support::agents::real::RealAgent::Claude;
use crate::support::agents::user::{AgentUser, text};
use crate::support::shell::assert_has;

#[test]
#[ignore = "needs Claude Code; run tests/real-system.sh"]
fn a_question_is_answered_by_a_reply() {
    let user = AgentUser::new(Claude);
    let options = ["Red", "Blue"].map(|label| json!({"label": label, "description": "a colour"}));
    let question = json!({"question": "Which colour?", "header": "Colour", "multiSelect": false, "options": options});
    let card = user.start_agent(
        &format!("TOOL: AskUserQuestion {}", json!({"questions": [question]})),
        "",
    );
    let asking = user.wait(card, "stopped");
    assert_eq!(asking["state"], "waiting_input");
    assert_has(text(&asking["request"]["text"]), "Which colour?\n  1. Red");
    let answered = user.answer(card, "2");
    assert_has(text(&answered["lastReply"]), "\"Which colour?\"=\"Blue\"");
}

#[test]
#[ignore = "needs Claude Code; run tests/real-system.sh"]
fn a_plan_waits_for_approval_and_holds_events() {
    let user = AgentUser::new(Claude);
    let card = user.start_agent_with("TOOL: ExitPlanMode", "", "--permission-mode plan");
    user.wait(card, "stopped");
    let denied = user.answer(card, "deny it is empty");
    assert_has(text(&denied["lastReply"]), "it is empty");
    // Claude Code has told the model the path of the plan's file.
    let file = user.run("grep -o \"$HOME/.claude/plans/[a-z-]*.md\" ~/model.log | head -n 1");
    user.write(&file, "Paint the shed");
    let asking = user.say(card, "TOOL: ExitPlanMode");
    assert_eq!(asking["state"], "waiting_plan");
    assert_has(text(&asking["request"]["text"]), "Paint the shed");
    user.queue_event(card, "meanwhile");
    let held = user.card(card);
    assert_eq!(held["state"], "waiting_plan");
    assert_eq!(held["queuedEvents"], 1);

    user.answer(card, "allow");
    assert_has(
        text(&user.await_follow_up("meanwhile")["everything"]),
        "approved",
    );
}
