//! A card that goes on after its work has been squashed.

use crate::support::shell::Shell;
use crate::worktrees::repository::{assert_nothing_left, card, repository};

fn is_merged(stib: &Shell) -> bool {
    stib.stib("clean --dry-run")["kept"][0]["reason"] != "unmerged"
}

#[test]
fn what_a_card_takes_back_after_a_squash_is_merged_too() {
    let stib = repository();
    stib.run("seq 9 >a; git save lines");
    let card = card(&stib);
    let steps = [
        "sed -i 's/1/one/; s/9/bug/' a; echo x >debug",
        "sed -i s/bug/9/ a; rm debug",
        "sed -i s/one/uno/ a",
        "sed -i s/uno/one/ a",
    ];
    for step in steps {
        card.inside.run(&format!("{step}; git save step"));
        assert!(!is_merged(&stib), "{step}");
        assert_eq!(stib.stib("merge 1 --squash")["merge"]["method"], "squash");
        let files = "ls; cat a";
        assert_eq!(stib.run(files), card.inside.run(files), "{step}");
        assert_eq!(stib.run("git log -1 --format=%b"), "* step");
        assert!(is_merged(&stib), "{step}");
    }
    stib.run("sed -i s/one/later/ a; git save later; stib clean");
    assert_nothing_left(&stib);
}

#[test]
fn an_undoing_is_missed_also_where_the_branch_has_changed_those_lines() {
    let stib = repository();
    let card = card(&stib);
    card.inside
        .run("echo 1 >one; echo bug >a; git save one; echo a >a; git save undo");
    stib.run(&format!(
        "git cherry-pick -x {}~; echo worse >a; git save later",
        card.branch
    ));
    assert!(!is_merged(&stib));
    stib.refused("merge 1", "MERGE_CONFLICT");
}
