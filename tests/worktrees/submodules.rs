//! A new worktree's submodules.

use crate::support::shell::assert_has;
use crate::worktrees::repository::{assert_nothing_left, card, card_with_id, with_submodules};

const STATE: &str = "cat libs/lib/file libs/lib/deep/file; git status --short
    git submodule status --recursive | cut -c1 | tr -d ' \\n'";

#[test]
fn submodules_come_from_the_source_with_no_remote_and_with_unpushed_commits() {
    let stib = with_submodules();
    stib.run(
        "set -e; rm -rf ~/lib ~/deep
         cd libs/lib/deep; echo unpushed >file; git save own; cd ..; git save own; cd ~/app; git save own",
    );
    let own = card(&stib);
    assert_eq!(own.inside.run(STATE), "lib\nunpushed");
    let remote = own
        .inside
        .run("git -C libs/lib remote get-url origin; git -C libs/lib branch -r");
    assert_has(
        &remote,
        &format!("{}/lib\n  origin/main", stib.home.display()),
    );

    let lead = stib.start_with("stib run true --worktree", "--worktree --can-delegate");
    stib.wait(lead, "done");
    stib.wait(lead + 1, "done");
    let delegated = card_with_id(&stib, lead + 1);
    card_with_id(&stib, lead).assert_deleted(&stib, "");
    assert_eq!(delegated.inside.run(STATE), "lib\nunpushed");
    for card in [own, delegated] {
        card.assert_deleted(&stib, "");
    }
    assert_nothing_left(&stib);
    assert_eq!(stib.run(STATE), "lib\nunpushed");
}

#[test]
fn a_submodule_that_the_source_has_not_initialised_stays_empty() {
    let stib = with_submodules();
    stib.run("git -C libs/lib submodule -q deinit deep");
    assert_eq!(
        card(&stib)
            .inside
            .run("cat libs/lib/file; ls -A libs/lib/deep"),
        "lib"
    );
}

#[test]
fn a_source_without_the_submodules_files_gets_them_from_the_repository() {
    let stib = with_submodules();
    stib.run("git worktree add -q ~/side");
    assert_eq!(
        card(&stib.with_prelude("cd ~/side")).inside.run(STATE),
        "lib\ndeep"
    );
}

#[test]
fn a_shallow_submodule_stays_whole() {
    let stib = with_submodules();
    stib.run("git -C ~/deep save second; git submodule -q add --depth 1 file://$HOME/deep short; git save short");
    let card = card(&stib);
    assert_eq!(
        card.inside.run("cd short; git fsck; git log --format=%s"),
        "second"
    );
    card.assert_deleted(&stib, "");
}

#[test]
fn a_commit_that_the_source_lacks_is_fetched_or_else_named() {
    let stib = with_submodules();
    stib.run(
        "echo newer >~/lib/file; git -C ~/lib save newer
         git update-index --cacheinfo 160000,$(git -C ~/lib rev-parse HEAD),libs/lib; git commit -qm newer",
    );
    assert_eq!(card(&stib).inside.run(STATE), "newer\ndeep");
    let offline = stib.run("rm -rf ~/lib; stib run --worktree --agent command -- true 2>&1");
    assert_has(&offline, "libs/lib is left empty");
    card_with_id(&stib, 2).assert_deleted(&stib, "");
}

#[test]
fn a_name_cannot_lead_out_of_the_git_directory() {
    let stib = with_submodules();
    stib.run(r#"sed -i 's|"libs/lib"|"../../../../../out"|' .gitmodules; git commit -qm name .gitmodules"#);
    assert_eq!(
        card(&stib).inside.run("ls -A libs/lib; find ~ -name out"),
        ""
    );
}
