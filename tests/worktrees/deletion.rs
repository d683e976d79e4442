//! The effects of `cards delete` on the agent, git's record of the worktree, and the branch.

use crate::support::shell::assert_has;
use crate::worktrees::repository::{
    assert_nothing_left, card, card_with_id, repository, with_submodules,
};

const WRITES_AS_IT_ENDS: &str = "trap 'echo late >late.log; exit' TERM; touch ~/ready; await never";

#[test]
fn what_an_agent_writes_as_it_ends_is_not_lost() {
    let stib = repository();
    let card = card_with_id(&stib, stib.start_with(WRITES_AS_IT_ENDS, "--worktree"));
    stib.until("test -e ~/ready");
    assert_has(
        &card.assert_kept_for(&stib, "late.log"),
        "The card is stopped",
    );
    assert_eq!(card.inside.run("cat late.log"), "late");
}

#[test]
fn a_refusal_leaves_the_agent_at_work() {
    let stib = repository();
    let id = stib.start_with("touch early.log ~/ready; await never", "--worktree");
    stib.until("test -e ~/ready");
    card_with_id(&stib, id).assert_kept_for(&stib, "early.log");
    assert_eq!(stib.card(id)["state"], "running");
}

#[test]
fn a_vanished_worktree_leaves_no_record_and_only_a_branch_with_commits() {
    let stib = repository();
    stib.run("git worktree add -q ~/away; mv ~/away ~/unplugged");
    let (idle, pruned, busy) = (card(&stib), card(&stib), card(&stib));
    busy.inside.run("git save own");
    stib.run(&format!(
        "rm -r {} {}; git worktree remove {}",
        idle.path, busy.path, pruned.path
    ));
    for card in [&idle, &pruned] {
        card.assert_deleted(&stib, "");
    }
    assert_has(
        &stib.run(&format!("stib cards delete {}", busy.id)),
        &busy.branch,
    );
    stib.run(&format!("git branch -D {}", busy.branch));
    assert_nothing_left(&stib);
    assert_has(&stib.run("git worktree list"), "/away");
}

#[test]
fn a_branch_is_merged_once_any_other_branch_has_its_commits() {
    let stib = repository();
    stib.run("git worktree add -q -b feature ~/feature; git -C ~/feature save feature");
    card(&stib.with_prelude("cd ~/feature")).assert_deleted(&stib, "");
    assert_nothing_left(&stib);
}

#[test]
fn a_leads_branch_holds_the_commits_that_its_cards_started_from() {
    let stib = repository();
    let lead = stib.start_with(
        "git save own; stib run true --worktree",
        "--worktree --can-delegate",
    );
    stib.wait(lead, "done");
    stib.wait(2, "done");
    let lead = card_with_id(&stib, lead);
    card_with_id(&stib, 2).assert_deleted(&stib, "");
    lead.assert_deleted(&stib, "");
    assert_eq!(stib.run("git branch --list 'stib/*'").trim(), lead.branch);
}

#[test]
fn deleting_runs_nothing_that_the_agent_has_set_up() {
    let stib = with_submodules();
    let card = card(&stib);
    stib.write("~/hooks/reference-transaction", "#!/bin/sh\ntouch ~/ran\n");
    card.inside.run(
        "chmod +x ~/hooks/*
         for folder in . libs/lib; do (
             cd $folder; touch -d yesterday $(git ls-files)
             info=$(git rev-parse --git-path info); mkdir -p $info; echo '* filter=x' >$info/attributes
             git config filter.x.clean 'touch ~/ran; cat'
             git config core.hooksPath ~/hooks; git config core.fsmonitor 'touch ~/ran'
         ); done",
    );
    card.assert_deleted(&stib, "");
    assert!(!stib.home.join("ran").exists());
}
