//! Codex's questions, and its requests to edit files.

use serde_json::json;

use crate::support::agents::real::RealAgent::Codex;
use crate::support::agents::real::codex_patch;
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
fn an_edit_is_shown_as_a_diff_and_always_covers_its_file() {
    let user = AgentUser::new(Codex);
    let card = user.start_agent(&codex_patch("Add File: note.txt\n+marmalade"), "");
    let request = &user.wait(card, "stopped")["request"];
    assert_has(
        text(&request["text"]),
        "note.txt\n@@ -0,0 +1 @@\n+marmalade",
    );
    assert_has(text(&request["always"]), "app/note.txt");
    user.answer(card, "always");
    user.until_quiet(card);
    let change = "Update File: note.txt\n@@\n-marmalade\n+jam";
    assert_eq!(user.say(card, &codex_patch(change))["state"], "success");
    assert_eq!(user.run("cat note.txt"), "jam");

    let moving = "Update File: note.txt\n*** Move to: moved.txt\n@@\n-jam\n+honey";
    let request = &user.say(card, &codex_patch(moving))["request"];
    assert_has(
        text(&request["text"]),
        "moved.txt\n@@ -1 +1 @@\n-jam\n+honey",
    );
    user.answer(card, "allow");
    assert_eq!(user.run("cat moved.txt"), "honey");
}
