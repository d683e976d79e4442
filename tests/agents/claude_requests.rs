//! Claude Code's questions and plans.

use serde_json::json;

use crate::desk::{Desk, text};
use crate::real_agents::RealAgent::Claude;
use crate::shell::assert_has;

#[test]
#[ignore = "needs Claude Code; run tests/real-system.sh"]
fn a_question_is_answered_by_a_reply() {
    let desk = Desk::new(Claude);
    let options = ["Red", "Blue"].map(|label| json!({"label": label, "description": "a colour"}));
    let question = json!({"question": "Which colour?", "header": "Colour", "multiSelect": false, "options": options});
    let card = desk.begin(
        &format!("TOOL: AskUserQuestion {}", json!({"questions": [question]})),
        "",
    );
    let asking = desk.wait(card, "stopped");
    assert_eq!(asking["state"], "waiting_input");
    assert_has(text(&asking["request"]["text"]), "Which colour?\n  1. Red");
    let answered = desk.answer(card, "2");
    assert_has(text(&answered["lastReply"]), "\"Which colour?\"=\"Blue\"");
}

#[test]
#[ignore = "needs Claude Code; run tests/real-system.sh"]
fn a_plan_waits_for_approval_and_holds_events() {
    let desk = Desk::new(Claude);
    let card = desk.begin_with("TOOL: ExitPlanMode", "", "--permission-mode plan");
    desk.wait(card, "stopped");
    let denied = desk.answer(card, "deny it is empty");
    assert_has(text(&denied["lastReply"]), "it is empty");
    // Claude has told the model where the plan belongs.
    let file = desk.run("grep -o \"$HOME/.claude/plans/[a-z-]*.md\" ~/model.log | head -n 1");
    desk.write(&file, "Paint the shed");
    let asking = desk.say(card, "TOOL: ExitPlanMode");
    assert_eq!(asking["state"], "waiting_plan");
    assert_has(text(&asking["request"]["text"]), "Paint the shed");
    desk.raise(card, "meanwhile");
    let held = desk.card(card);
    assert_eq!(held["state"], "waiting_plan");
    assert_eq!(held["queuedEvents"], 1);

    desk.answer(card, "allow");
    assert_has(
        text(&desk.await_follow_up("meanwhile")["everything"]),
        "approved",
    );
}
