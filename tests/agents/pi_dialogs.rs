//! The dialogs and commands of a Pi extension.

use crate::support::agents::real::RealAgent::Pi;
use crate::support::agents::user::{AgentUser, text};
use crate::support::shell::assert_has;

const EXTENSION: &str = "
export default function (pi) {
  pi.registerCommand('nothing', { handler: async () => {} });
  pi.on('tool_call', async (event, { ui }) => {
    if (await ui.confirm('Run it?', event.input.command)) return;
    return { block: true, reason: await ui.select('Why not?', ['Risky', 'Slow']) };
  });
}";

#[test]
#[ignore = "needs Pi; run tests/real-system.sh"]
fn an_extensions_dialogs_are_approvals_and_questions() {
    let user = AgentUser::new(Pi);
    user.write("~/gate.js", EXTENSION);
    let card = user.start_agent_with("RUN: echo ran", "", "-e ~/gate.js");
    assert_eq!(
        user.wait(card, "stopped")["request"]["text"],
        "Run it?\necho ran"
    );
    let asking = user.answer(card, "deny");
    assert_eq!(asking["request"]["text"], "Why not?\n  1. Risky\n  2. Slow");
    assert_has(text(&user.answer(card, "2")["lastReply"]), "Slow");

    user.say(card, "RUN: echo ran");
    assert_eq!(user.answer(card, "allow")["lastReply"], "done: ran");
    // A slash command makes no request to the model, and its turn must still end.
    assert_eq!(user.say(card, "/nothing")["state"], "success");
    assert!(user.turns_with("/nothing").is_empty());
}
