//! `stib top` with a real daemon: into a pipe, and in a terminal.

use rustix::process::Signal;

use super::with_repository;
use crate::support::shell::{assert_has, eventually, quote};
use crate::support::standalone::Standalone;
use crate::support::terminal::Terminal;
use crate::support::test_bed::TestBed;

const SIZE: (u16, u16) = (100, 30);

#[test]
fn top_prints_the_board_once_into_a_pipe() {
    let stib = Standalone::new();
    assert_has(&stib.run("stib top"), "no cards yet");
    let card = stib.start_with("await end", "--title 'Long turn'");
    stib.monitor(card, "echo news", "--description 'the news'");
    let text = stib.run("stib top");
    for part in [
        "1 card, 1 running, 1 wait, 1 event queued",
        "APP / Doing",
        "APP-1  running  Long turn",
        "1 event held until its turn ends",
        "the news",
    ] {
        assert_has(&text, part);
    }
    assert!(!text.contains('\x1b'));
    let standing = &stib.stib("top")["cards"][0];
    assert_eq!(standing["card"]["id"], card);
    assert_eq!(standing["armed"]["monitors"][0]["command"], "echo news");
    assert_eq!(standing["held"]["reason"], "running");
}

#[test]
fn top_can_be_narrowed_to_a_project() {
    let stib = Standalone::new();
    stib.idle_card();
    stib.with_prelude("mkdir -p ~/web; cd ~/web").idle_card();
    let text = stib.run("stib top --project web");
    assert!(text.contains("WEB-1") && !text.contains("APP"), "{text}");
    stib.refused("top --project nope", "PROJECT_NOT_FOUND");
}

#[test]
#[ignore = "needs tmux; run tests/real-system.sh"]
fn the_keys_read_a_log_send_remove_and_park() {
    let stib = Standalone::new();
    let top = Terminal::open(&stib, SIZE, "stib top");
    top.await_text("no cards yet");
    let card = stib.start_with("echo $((6 * 7)) shelves", "--title 'Count them'");
    top.await_text("APP-1  finished  Count them");

    top.press("l");
    top.await_text("42 shelves");
    top.enter("sprintf '\\033]2;taken\\007%s crates' $((3 * 3))");
    top.await_text("agent     9 crates");
    assert_ne!(top.tmux("display -p '#{pane_title}'"), "taken");
    top.press("q");

    stib.monitor(card, "true", "--description 'the tide'");
    top.await_text("the tide");
    top.press("Down x");
    top.await_text("Remove monitor 1 of APP-1?");
    top.press("y");
    top.until(|screen| screen.contains("removed monitor 1") && !screen.contains("the tide"));
    assert_eq!(stib.card(card)["waits"], 0);

    stib.monitor(card, "true", "");
    top.await_text("c cancel");
    top.press("c y");
    top.until(|screen| screen.contains("cancelled the waits") && screen.contains("finished"));

    top.enter("sawait never");
    top.until(|screen| screen.contains("1 running") && screen.contains("sent to APP-1"));
    top.press("p y");
    top.await_text("1 parked");
    stib.stib(&format!("cards move {card} Done"));
    top.await_text("APP / Done");
    top.press("x y");
    top.await_text("no cards yet");
    assert_eq!(stib.card(card)["shelf"], "trashed");
    top.press("q");
    assert_eq!(top.await_text("exit").trim(), "exit 0");
}

#[test]
#[ignore = "needs tmux; run tests/real-system.sh"]
fn the_keys_give_the_terminal_to_diff_open_and_merge() {
    const GO_BACK: &str = "Press any key to go back";
    let stib = with_repository();
    // This pager shows that it alone gets what is typed, and then takes a Ctrl-C.
    let pager =
        "cat; read -r typed </dev/tty; echo \"the pager got $typed\"; read -r typed </dev/tty";
    stib.run(&format!("git config --global core.pager {}", quote(pager)));
    let card = stib.start_with("await go; echo two >a; seq 3 >new", "--worktree");
    // The shell must outlive the Ctrl-C.
    let top = Terminal::open(&stib, SIZE, "trap : INT; cd; stib top");
    top.await_text("d diff");
    stib.run("touch ~/go");
    top.until(|screen| screen.contains("+4 -1") && screen.contains("m merge"));
    let go_back = |times| {
        top.until(|screen| screen.matches(GO_BACK).count() == times);
        top.press("Space");
        top.await_text("? keys");
    };

    top.press("d");
    top.await_text("+two");
    top.enter("qxy");
    top.await_text("the pager got qxy");
    top.press("C-c");
    go_back(1);
    top.press("o");
    top.await_text("CARD_NOT_OPENABLE");
    go_back(2);

    stib.run("echo mine >a");
    top.press("m");
    top.await_text("Commit and merge APP-1 into");
    top.press("y");
    top.await_text("WORKTREE_DIRTY");
    go_back(3);
    stib.run("git checkout -q a");
    top.press("m y");
    go_back(4);
    top.await_text("merged");
    assert_eq!(stib.run("cat a"), "two");
    assert_eq!(stib.card(card)["column"], "Done");
}

#[test]
#[ignore = "needs tmux; run tests/real-system.sh"]
fn a_countdown_runs_while_the_daemon_sleeps() {
    let stib = Standalone::new();
    stib.monitor(stib.idle_card(), "true", "--interval 50m");
    let top = Terminal::open(&stib, SIZE, "stib top");
    let countdown = || {
        let screen = top.await_text("monitor 1  in ");
        screen
            .lines()
            .find(|line| line.contains("monitor 1"))
            .map(String::from)
    };
    // The daemon wakes a few times just after the start, so this retries. If `stib top` polled, the
    // daemon would never stay asleep.
    eventually(|| {
        let wakes = stib.daemon_status_field("voluntary_ctxt_switches");
        let mut seen = std::collections::BTreeSet::new();
        eventually(|| {
            seen.insert(countdown());
            (seen.len() > 3).then_some(()).ok_or("it stands still")
        });
        let more = stib.daemon_status_field("voluntary_ctxt_switches") - wakes;
        (more == 0).then_some(()).ok_or(more)
    });
}

#[test]
#[ignore = "needs tmux; run tests/real-system.sh"]
fn top_survives_a_restart_of_the_daemon_and_a_resize() {
    let mut stib = Standalone::new();
    let card = stib.start("echo $((1 + 1)) before");
    let top = Terminal::open(&stib, SIZE, "stib top");
    top.await_text("finished");
    top.press("l");
    top.await_text("2 before");
    for signal in [Signal::TERM, Signal::KILL] {
        stib.end_daemon(signal);
        top.await_text("the daemon is away");
        stib.start_daemon();
        top.await_text("card 1 (APP-1)");
    }
    stib.stib(&format!("send {card} 'echo $((2 + 2)) after'"));
    let screen = top.await_text("4 after");
    assert_eq!(screen.matches("2 before").count(), 1, "{screen}");
    assert!(!screen.contains("away"), "{screen}");

    top.press("q");
    top.tmux("resize-window -x 30 -y 6");
    top.await_text("q quit  l log  ? keys");
}

#[test]
#[ignore = "needs tmux; run tests/real-system.sh"]
fn the_terminal_is_restored_and_a_hang_up_ends_top() {
    let stib = Standalone::new();
    let top = Terminal::open(&stib, SIZE, "bash --norc");
    let await_modes = |modes: &str| {
        eventually(|| {
            let found = top.tmux("display -p '#{alternate_on} #{cursor_flag}'");
            (found == modes).then_some(()).ok_or(found)
        })
    };
    let start = || {
        top.enter("sh -c 'echo $$ >~/pid; exec stib top'");
        await_modes("1 0");
        stib.run("cat ~/pid")
    };
    let pid = start();
    top.press("C-z");
    top.await_text("Stopped");
    await_modes("0 1");
    top.enter("fg");
    top.await_text("no cards yet");
    stib.run(&format!("kill {pid}"));
    stib.until_dead(&pid);
    await_modes("0 1");

    let pid = start();
    drop(top);
    stib.until_dead(&pid);
}

#[test]
#[ignore = "needs the test bed and tmux; run tests/real-system.sh"]
fn a_member_sees_a_project_only_while_they_belong_and_cannot_act_for_its_owner() {
    let bed = TestBed::with_service("");
    let (alice, bob) = (bed.person("alice"), bed.person("bob"));
    let card = alice.start_with("true", "--title Private");
    // The test bed has no tmux, so this one is outside, and `script` makes the terminal inside.
    let inside = bob.command("TERM=xterm script -qc 'stty rows 30 cols 100; stib top' /dev/null");
    let words = [inside.get_program()].into_iter().chain(inside.get_args());
    let words: Vec<String> = words.map(|word| quote(word.to_str().unwrap())).collect();
    let outside = Standalone::new();
    let script = format!("stty raw -echo; PATH=$PATH:/usr/sbin {}", words.join(" "));
    let top = Terminal::open(&outside, SIZE, &script);
    top.await_text("no cards yet");

    alice.stib("projects add-member bob");
    top.until(|screen| screen.contains("Private") && screen.contains("alice command #1"));
    top.press("p y");
    top.await_text("only the owner");
    assert!(alice.card(card)["parked"].is_null());
    alice.stib("projects remove-member bob");
    top.await_text("no cards yet");
}
