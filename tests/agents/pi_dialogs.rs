//! The dialogs and commands of a Pi extension.

use crate::desk::{Desk, text};
use crate::real_agents::RealAgent::Pi;
use crate::shell::assert_has;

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
    let desk = Desk::new(Pi);
    desk.write("~/gate.js", EXTENSION);
    let card = desk.begin_with("RUN: echo ran", "", "-e ~/gate.js");
    assert_eq!(
        desk.wait(card, "stopped")["request"]["text"],
        "Run it?\necho ran"
    );
    let asking = desk.answer(card, "deny");
    assert_eq!(asking["request"]["text"], "Why not?\n  1. Risky\n  2. Slow");
    assert_has(text(&desk.answer(card, "2")["lastReply"]), "Slow");

    desk.say(card, "RUN: echo ran");
    assert_eq!(desk.answer(card, "allow")["lastReply"], "done: ran");
    // A command starts no run, and its turn ends all the same.
    assert_eq!(desk.say(card, "/nothing")["state"], "success");
    assert!(desk.turns_with("/nothing").is_empty());
}
