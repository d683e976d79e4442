//! Codex's questions, and its requests to edit files.

use serde_json::json;

use crate::support::agents::real::RealAgent::Codex;
use crate::support::agents::user::{AgentUser, text};
use crate::support::shell::assert_has;

#[test]
#[ignore = "needs Codex; run tests/real-system.sh"]
fn a_question_is_answered_by_a_reply() {
    let user = AgentUser::new(Codex);
    let options = ["Red", "Blue"].map(|label| json!({"label": label, "description": "a colour"}));
    let question = json!({"id": "colour", "header": "Colour", "question": "Which colour?", "options": options});
    let ask = format!(
        "TOOL: request_user_input {}",
        json!({"questions": [question]})
    );
    let card = user.start_agent_with(&ask, "", "--enable default_mode_request_user_input");
    let asking = user.wait(card, "stopped");
    assert_has(text(&asking["request"]["text"]), "Which colour?\n  1. Red");
    assert_has(text(&user.answer(card, "2")["lastReply"]), "[\"Blue\"]");
}

#[test]
#[ignore = "needs Codex; run tests/real-system.sh"]
fn an_edit_is_shown_before_it_is_allowed() {
    let user = AgentUser::new(Codex);
    let patch = "apply_patch <<'END'\n*** Begin Patch\n*** Add File: note.txt\n+marmalade\n*** End Patch\nEND";
    let card = user.start_agent(&format!("TOOL: exec_command {}", json!({"cmd": patch})), "");
    let asking = user.wait(card, "stopped");
    assert_has(text(&asking["request"]["text"]), "note.txt\nmarmalade");
    user.answer(card, "allow");
    assert_eq!(user.run("cat note.txt"), "marmalade");
}
