//! `projects set --path`, and the worktrees of a repository that has moved.

use crate::support::shell::Shell;
use crate::worktrees::repository::{assert_nothing_left, card, repository, with_submodules};

#[track_caller]
fn assert_set(stib: &Shell, key: &str, given: &str, stored: &str) {
    let project = stib.stib(&format!("projects set {key} --path={given}"));
    assert_eq!(
        project["path"],
        stib.run(&format!("echo {stored}")),
        "{given}"
    );
}

#[test]
fn a_cards_worktree_and_its_submodules_are_linked_again() {
    let stib = with_submodules();
    let card = card(&stib);
    stib.run("git worktree add -q ~/side; git worktree add -q .trees/nested; mv ~/app ~/moved");
    card.assert_kept_for(&stib, "stib projects set --path");
    assert_set(&stib, "APP", "~/moved", "~/moved");
    let check = "for top in . libs/lib libs/lib/deep ~/side ~/moved/.trees/nested; do git -C $top status --short; done";
    assert_eq!(card.inside.run(check), "");
    card.assert_deleted(&stib, "");
    let moved = stib.with_prelude("cd ~/moved");
    assert_nothing_left(&moved);
    assert_eq!(moved.run("git worktree prune --dry-run --verbose 2>&1"), "");
}

#[test]
fn a_worktree_follows_a_copy_only_if_that_has_all_its_commits() {
    let stib = repository();
    let (idle, busy) = (card(&stib), card(&stib));
    stib.run("cp -a ~/app ~/copy");
    busy.inside.run("git save later");
    assert_set(&stib, "APP", "~/copy", "~/copy");
    for (card, repository) in [(idle, "copy/.git"), (busy, "app/.git")] {
        let common = card.inside.run("git rev-parse --git-common-dir");
        assert_eq!(stib.home.join(repository).to_str().unwrap(), common);
    }
}

#[test]
fn any_folder_of_the_repository_names_it() {
    let stib = repository();
    stib.idle_card();
    stib.run("mv ~/app ~/moved; ln -s moved ~/link; git -C ~/moved worktree add -q ~/side");
    for given in [
        "~/moved/src/",
        "link",
        "~/moved/.git",
        "~/side/src",
        "~/side/.git",
    ] {
        assert_set(&stib, "APP", given, "~/moved");
    }
}

#[test]
fn a_worktree_that_moved_with_its_bare_repository_names_it() {
    let stib = repository();
    stib.run(
        "git clone -q --bare ~/app ~/old/proj.git; git -C ~/old/proj.git worktree add -q ~/old/one",
    );
    let card = card(&stib.with_prelude("cd ~/old/one"));
    stib.run("mv ~/old ~/new");
    assert_set(&stib, "PROJ", "~/new/one", "~/new/proj.git");
    assert_eq!(
        stib.run(&format!(
            "git -C ~/new/one status -s; git -C {} status -s",
            card.path
        )),
        ""
    );
}

#[test]
fn cards_that_work_in_the_projects_path_get_a_checkout_for_it() {
    let stib = repository();
    stib.idle_card();
    stib.run(
        "git clone -q --bare ~/app ~/app.git; git -C ~/app.git worktree add -q ~/one; rm -rf ~/app",
    );
    assert_set(&stib, "APP", "~/one", "~/one");
}
