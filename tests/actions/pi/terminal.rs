//! The Pi package in Pi's own terminal UI.

use serde_json::json;

use crate::actions::pi::user::{COMMAND, PiUser, REPORT, call};
use crate::actions::user::GitHubUser;
use crate::support::shell::{assert_has, eventually};
use crate::support::terminal::Terminal;

fn open(pi: &PiUser) -> Terminal {
    let terminal = pi.terminal(COMMAND);
    pi.await_starts(1);
    terminal.await_text("github-actions");
    terminal
}

fn is_idle(screen: &str) -> bool {
    !screen.contains("Working")
}

/// Arms a watch, and waits until the turn is over and the widget is there.
fn arm(pi: &PiUser, terminal: &Terminal) {
    let turns = pi.model.requests().len();
    terminal.enter(&call("", json!({})));
    eventually(|| {
        (pi.model.requests().len() >= turns + 2)
            .then_some(())
            .ok_or_else(|| terminal.screen())
    });
    terminal.until(|screen| {
        screen.contains("⎇ 1 watch: 3 jobs running") && screen.contains("done: ") && is_idle(screen)
    });
}

#[test]
#[ignore = "needs real Pi, gh and tmux; run tests/real-system.sh"]
fn the_widget_gives_way_to_a_final_card_and_escape_does_not_lose_the_report() {
    let pi = PiUser::install(GitHubUser::usual());
    let terminal = open(&pi);
    arm(&pi, &terminal);
    terminal.await_spinning("unit");
    pi.github.set_clock(20.0);
    assert_has(
        &terminal.await_text("✔ 2 passed (lint, docs)"),
        "⎇ 1 watch: 1 job running, 2 passed",
    );
    terminal.enter(&call("_status", json!({})));
    terminal.until(|screen| screen.matches("active: acme/widgets").count() == 2 && is_idle(screen));

    terminal.enter("SLOW: 600");
    pi.model.await_request("SLOW: 600");
    pi.github.set_clock(60.0);
    let screen = terminal.until(|screen| {
        screen.contains("╰─ failure (1 job failed, 2 passed)") && !screen.contains("1 watch")
    });
    assert_eq!(
        (screen.matches(" slipped").count(), pi.reports().len()),
        (4, 0),
        "{screen}"
    );
    terminal.press("Escape");
    pi.model.await_request(REPORT);
    // The report is a hidden message, so the screen shows it only in the mock model's echo.
    let screen =
        terminal.until(|screen| screen.contains("echo: This is an automatic") && is_idle(screen));
    assert_eq!(
        (
            screen.matches(REPORT).count(),
            pi.reports().len(),
            pi.events().len()
        ),
        (1, 1, 1),
        "{screen}"
    );
}

#[test]
#[ignore = "needs real Pi, gh and tmux; run tests/real-system.sh"]
fn the_blocking_card_changes_in_place_expands_and_is_ended_by_escape() {
    let pi = PiUser::install(GitHubUser::usual());
    let terminal = open(&pi);
    let in_cards = |screen: &str, text: &str| {
        screen
            .lines()
            .filter(|line| line.starts_with('│') && line.contains(text))
            .count()
    };
    terminal.enter(&call("", json!({"background": false})));
    terminal.await_text("╰─ 3 jobs running");
    terminal.await_spinning("unit");
    pi.github.set_clock(60.0);
    let screen = terminal.until(|screen| screen.contains("done: ") && is_idle(screen));
    assert_has(
        &screen,
        "╰─ failure (1 job failed, 2 passed)  ctrl+o to expand",
    );
    assert_eq!(
        (
            screen.matches('╭').count(),
            in_cards(&screen, " slipped"),
            in_cards(&screen, "exit code 1")
        ),
        (1, 4, 1),
        "{screen}"
    );
    terminal.press("C-o");
    terminal.until(|screen| in_cards(screen, " slipped") == 14);
    terminal.press("C-o");

    terminal.enter(&call("", json!({"run": "102"})));
    terminal.until(|screen| {
        screen.contains("1 watch: 1 job running")
            && screen.matches("done: ").count() == 2
            && is_idle(screen)
    });
    terminal.enter(&call("", json!({"run": "103", "background": false})));
    terminal.await_text("╰─ 1 job running");
    terminal.press("Escape");
    terminal.until(|screen| screen.contains("╰─ watch stopped") && is_idle(screen));
    let left = pi.watchers().concat();
    assert!(
        left.contains("--run=102") && !left.contains("103 "),
        "{left}"
    );

    terminal.enter(&call("_stop", json!({"all": true})));
    terminal.until(|screen| {
        screen.matches("╰─ watch stopped").count() == 2
            && !screen.contains("1 watch")
            && is_idle(screen)
    });
    assert_eq!(
        (pi.watchers().len(), pi.events().len(), pi.reports().len()),
        (0, 1, 0)
    );
}

#[test]
#[ignore = "needs real Pi, gh and tmux; run tests/real-system.sh"]
fn reload_new_resume_fork_and_exit_cancel_watches_without_a_report() {
    let pi = PiUser::install(GitHubUser::usual());
    let terminal = open(&pi);
    let changes = [
        ("reload", None),
        ("new", None),
        ("resume", Some("Resume Session")),
        ("fork", Some("Fork from Message")),
    ];
    for (done, (change, picker)) in changes.into_iter().enumerate() {
        arm(&pi, &terminal);
        terminal.enter(&format!("/{change}"));
        if let Some(picker) = picker {
            terminal.until(|screen| {
                screen
                    .split(picker)
                    .nth(1)
                    .is_some_and(|list| list.contains("TOOL:"))
            });
            terminal.press("Enter");
        }
        assert_eq!(pi.await_starts(done + 2)[done + 1], change);
        let said = [
            "Reloaded",
            "New session started",
            "Resumed session",
            "Forked to new session",
        ][done];
        terminal.until(|screen| {
            screen.contains(said) && !screen.contains("1 watch") && !screen.contains("jobs running")
        });
        pi.assert_nothing_reported();
    }
    // A fork puts the forked message back in the editor, so clear that first.
    terminal.press("C-u");
    arm(&pi, &terminal);
    terminal.press("C-d");
    terminal.await_text("exit 0");
    pi.assert_nothing_reported();
}
