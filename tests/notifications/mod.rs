//! Answering from a notification, with the real Claude Code, ntfy and dunst.

mod desktop;
mod phone;
mod setup;

use crate::support::agents::user::AgentUser;

/// Starts a card that asks whether it may make the file `name`. `padding` lengthens the command.
fn ask_to_make(user: &AgentUser, name: &str, padding: usize) -> i64 {
    let prompt = format!(
        "RUN: touch {name} && echo {} done",
        "word ".repeat(padding / 5)
    );
    let card = user.start_agent(&prompt, &format!("--title {name}"));
    assert_eq!(user.wait(card, "stopped")["state"], "waiting_input");
    card
}

/// Waits until the card is done, and returns whether it has made the file `name`.
fn has_made(user: &AgentUser, card: i64, name: &str) -> bool {
    user.until_card(card, |card| card["done"] == true);
    user.daemon.home.join("app").join(name).exists()
}

/// The pids of the daemon's listeners. Only they stay as `stib-worker-full` in these tests.
fn listeners(user: &AgentUser) -> String {
    let find = "for pid in $(grep -lx stib-worker-ful /proc/[0-9]*/comm | cut -d/ -f3); do grep -qzxF \"HOME=$HOME\" /proc/$pid/environ && echo $pid; done";
    user.try_run(find).out.replace('\n', " ")
}
