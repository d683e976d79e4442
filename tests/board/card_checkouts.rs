//! The worktrees that Stib makes for cards, and those that a person attaches.

use crate::support::shell::{Shell, assert_has};
use crate::support::standalone::Standalone;

const COMMIT: &str = "git -c user.name=test -c user.email=test@example.org commit -q";

pub fn repository(settings: &str) -> Standalone {
    let stib = Standalone::with(settings);
    stib.run(&format!("git init -q && {COMMIT} --allow-empty -m first"));
    stib
}

fn worktree_of(stib: &Shell, card: i64) -> String {
    let card = stib.wait(card, "stopped");
    card["worktree"]["path"].as_str().unwrap().into()
}

#[test]
fn deleting_a_card_discards_uncommitted_work_only_when_told_to() {
    let stib = repository("");
    for (flag, is_kept) in [("--keep-worktree", true), ("--discard", false)] {
        let card = stib.start_with("echo draft >notes", "--worktree");
        let worktree = worktree_of(&stib, card);
        let delete = format!("cards delete {card}");
        assert_has(&stib.refused(&delete, "WORKTREE_DIRTY"), flag);
        stib.card(card);
        stib.stib(&format!("{delete} {flag}"));
        let notes = stib.try_run(&format!("cat {worktree}/notes"));
        assert_eq!(notes.out == "draft\n", is_kept);
    }
}

#[test]
fn a_deleted_cards_branch_stays_if_it_has_commits() {
    let stib = repository("");
    let commit = format!("{COMMIT} --allow-empty -m second");
    for (title, code) in [("Idle", "true"), ("Real work", &commit)] {
        let card = stib.start_with(code, &format!("--worktree --title '{title}'"));
        let worktree = worktree_of(&stib, card);
        stib.stib(&format!("cards delete {card}"));
        stib.run(&format!("! test -e {worktree}"));
    }
    let branches = stib.run("git branch --list 'stib/*'");
    assert_eq!(branches.lines().count(), 1, "{branches}");
    assert_has(&branches, "stib/real-work-");
}

#[test]
fn a_worktree_needs_a_repository_with_a_commit() {
    let stib = Standalone::new();
    let run = "run true --worktree --agent command -- sh";
    assert_has(&stib.refused(run, "WORKTREE_FAILED"), "git repository");
    stib.run("git init -q");
    assert_has(&stib.refused(run, "WORKTREE_FAILED"), "no commit");
    assert_eq!(stib.stib("status")["cards"], 0);
}

#[test]
fn an_attached_worktree_may_run_monitors_until_it_is_detached() {
    let stib = repository("");
    let card = stib.idle_card();
    stib.run("git worktree add -q ~/side");
    let side = stib.with_prelude("cd ~/side");
    let add = "monitor add --card 1 --cmd true --interval 1h --allow-unsandboxed";
    side.refused(add, "MONITOR_CWD_OUTSIDE_CARD");
    stib.stib(&format!("cards attach-worktree {card} ../side"));
    side.stib(add);
    stib.stib(&format!("cards attach-worktree {card} ../side --detach"));
    side.refused(add, "MONITOR_CWD_OUTSIDE_CARD");
}

#[test]
fn a_worktree_stays_while_another_card_works_in_it() {
    let stib = repository("");
    let lead = stib.start_with("stib run 'await go; pwd'", "--worktree --can-delegate");
    let worktree = worktree_of(&stib, lead);
    let delete = format!("cards delete {lead} --discard");
    assert_has(&stib.refused(&delete, "WORKTREE_IN_USE"), "card 2");
    stib.run("touch ~/go");
    assert_eq!(stib.wait(2, "done")["lastReply"], worktree);
    assert_eq!(stib.stib(&delete)["worktreeKept"], false);
}
