//! A night's work with real agents, from handing it out to cleaning up.

use crate::support::agents::real::RealAgent::{Claude, Codex, Pi};
use crate::support::agents::user::AgentUser;
use crate::support::ntfy::Ntfy;
use crate::support::shell::assert_has;
use crate::support::terminal::Terminal;

/// Types `line` on a clear screen, and returns the screen once the shell prompts again.
fn type_in(terminal: &Terminal, line: &str) -> String {
    terminal.tmux("send-keys -R \\; clear-history");
    terminal.enter(line);
    terminal.until(|screen| screen.contains(line) && screen.trim_end().ends_with("\nready>"))
}

/// The whole command on `screen` that starts with `start`.
#[track_caller]
fn suggested(screen: &str, start: &str) -> String {
    let at = screen.rfind(start);
    let rest = &screen[at.unwrap_or_else(|| panic!("no {start} in\n{screen}"))..];
    rest.lines()
        .flat_map(|line| line.split("  "))
        .next()
        .unwrap()
        .into()
}

#[test]
#[ignore = "needs Claude Code, Codex, Pi, ntfy and tmux; run tests/real-system.sh"]
fn the_phone_and_what_the_screen_suggests_lead_from_three_cards_to_one_merge() {
    let user = AgentUser::new(Claude);
    for agent in [Codex, Pi] {
        agent.set_up(&user, &user.model);
    }
    user.run(
        "git config --global user.name test && git config --global user.email test@example.org \
         && git init -qb main && git commit -q --allow-empty -m First",
    );
    let ntfy = Ntfy::start(&user);
    let topic = ntfy.set_up_phone(&user);
    let terminal = Terminal::open(&user, (160, 50), "PS1='ready> ' GIT_PAGER=cat sh -i");
    terminal.await_text("ready>");

    let start = |script: &str, options: &str| {
        let run = format!("stib run 'RUN: {script}' --worktree {options}");
        type_in(&terminal, &run)
    };
    start("seq 3 >a; git add a; git commit -m A", "--agent claude");
    let sandboxed = start("seq 2 >b", "--agent codex -- --sandbox workspace-write");
    assert_has(&sandboxed, "stib merge 2 --commit");
    start("seq 1 >c", "--agent pi");
    ntfy.press(
        &ntfy.await_message(&topic, "APP-1 needs an answer"),
        "Allow",
    );
    for card in 1..=3 {
        ntfy.await_message(&topic, &format!("APP-{card} finished"));
    }

    let inbox = type_in(&terminal, "stib");
    for figures in ["+3 -0", "+2 -0", "+1 -0", "$0.0005", "270 tok"] {
        assert_has(&inbox, figures);
    }
    let follow = |screen: &str, start: &str| type_in(&terminal, &suggested(screen, start));
    assert_has(&follow(&inbox, "stib diff 2"), "+++ b/b");
    let merged = follow(&inbox, "stib merge 2");
    let cleaned = follow(&merged, "stib clean");
    let deleted = follow(&cleaned, "stib cards delete");
    follow(&deleted, "git branch -D");

    assert_eq!(user.run("ls; git status --short; git branch"), "b\n* main");
    assert_eq!(user.run("git worktree list | wc -l"), "1");
    assert_eq!(user.stib("cards list").as_array().unwrap().len(), 0);
}
