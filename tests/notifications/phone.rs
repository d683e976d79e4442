//! Buttons on the phone.

use rustix::process::Signal;
use serde_json::json;

use super::{ask_to_make, has_made, listeners};
use crate::support::agents::real::RealAgent::Claude;
use crate::support::agents::user::{AgentUser, text};
use crate::support::mocks::webhook::Webhook;
use crate::support::ntfy::{Ntfy, buttons, labels};
use crate::support::shell::assert_has;

#[test]
#[ignore = "needs Claude Code and ntfy; run tests/real-system.sh"]
fn a_press_counts_once_whatever_is_down_and_nothing_else_does() {
    let mut user = AgentUser::new(Claude);
    let (mut ntfy, webhook) = (Ntfy::start(&user), Webhook::of(&user));
    let topic = ntfy.set_up_phone(&user);
    let answers = format!("{}/{topic}-answers", ntfy.address);

    // Longer than the text of a notification that has no buttons.
    let card = ask_to_make(&user, "first", 2000);
    let first = ntfy.await_message(&topic, "APP-1 needs an answer");
    assert_eq!(labels(&first), ["Allow", "Deny"]);
    assert!(text(&first["message"]).starts_with("(Long: open it"));
    assert_has(text(&first["message"]), " word  done");
    let deny = text(&first["actions"][1]["body"]);
    let posted = webhook.await_posts(1)[0].body.to_string();
    assert!(buttons(&first).all(|button| !posted.contains(text(&button["body"]))));
    for other in ["deny", &deny[1..], &format!("{deny} {}", "x".repeat(3000))] {
        ntfy.post(&answers, other);
    }
    ntfy.post(&format!("{}/{topic}", ntfy.address), deny);
    // Nothing listens at the time of the press, as after a crash of both.
    ntfy.await_connections(1);
    user.daemon.end_daemon(Signal::KILL);
    let pids = listeners(&user);
    user.run(&format!("kill -KILL {pids}"));
    user.until_dead(&pids);
    ntfy.press(&first, "Allow");
    ntfy.press(&first, "Deny");
    user.daemon.start_daemon();
    assert!(has_made(&user, card, "first"));
    ntfy.await_connections(0);

    let long = format!("RUN: touch second && echo {}", "word ".repeat(790));
    assert_eq!(user.say(card, &long)["state"], "waiting_input");
    let second = ntfy.await_message(&topic, "touch second");
    assert_eq!(labels(&second), ["Deny"]);
    ntfy.press(&first, "Allow");
    ntfy.await_connections(1);
    ntfy.restart();
    ntfy.press(&second, "Deny");
    assert!(!has_made(&user, card, "second"));
    assert_eq!(user.run("grep -c 'answered by a button' ~/stibd.log"), "2");
    ntfy.await_connections(0);
}

#[test]
#[ignore = "needs Claude Code and ntfy; run tests/real-system.sh"]
fn a_short_topic_has_buttons_only_if_it_takes_a_token_and_they_never_carry_it() {
    let user = AgentUser::new(Claude);
    let mut ntfy = Ntfy::with_access_control(&user);
    let token = ntfy.add_user("me");
    ntfy.admin("ntfy access me 'short*' rw && ntfy access everyone short read-only");
    user.run(&format!("NTFY_TOKEN={token} stib env keep NTFY_TOKEN"));
    // The address holds a credential too.
    let address = ntfy.address.replace("//", "//me:secret@");
    user.set_notification_channels(&format!(
        "ntfy = '{address}/short?note=private'\nanswers = true"
    ));
    // This shell has no agents on its PATH, whose checks are slow.
    let doctor = || user.daemon.try_run("stib doctor").out;

    let card = ask_to_make(&user, "first", 0);
    let readable = ntfy.await_message("short", "touch first");
    assert_eq!(labels(&readable), [""; 0]);
    assert_has(text(&readable["message"]), "at least 20 characters");
    assert_has(&doctor(), "at least 20 characters");
    user.stib(&format!("stop {card}"));

    ntfy.admin("ntfy access --reset everyone");
    assert_has(&doctor(), "ntfy access everyone TOPIC-answers write-only");
    ntfy.admin("ntfy access everyone short-answers write-only");
    assert_has(&doctor(), "requests on ntfy have buttons");

    let options = ["Red", "Deny"].map(|label| json!({"label": label, "description": "a team"}));
    let question = json!({"question": "Which team?", "header": "Team", "multiSelect": false, "options": options});
    let prompt = format!("TOOL: AskUserQuestion {}", json!({"questions": [question]}));
    let card = user.start_agent(&prompt, "--title teams");
    let asked = ntfy.await_message("short", "Which team?");
    assert_eq!(labels(&asked), ["Red", "Deny"]);
    let answers = format!("{}/short-answers", ntfy.address);
    assert!(buttons(&asked).all(|button| button["url"] == answers));
    assert!(!asked.to_string().contains(&token));
    ntfy.press(&asked, "Deny");
    let done = user.until_card(card, |card| card["done"] == true);
    assert_has(text(&done["lastReply"]), "\"Which team?\"=\"Deny\"");
}
