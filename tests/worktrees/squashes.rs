//! Merging a card again after its work, or some of it, has reached the branch.

use crate::support::shell::Shell;
use crate::worktrees::repository::{assert_nothing_left, card, repository};

fn is_merged(stib: &Shell) -> bool {
    stib.stib("clean --dry-run")["kept"][0]["reason"] != "unmerged"
}

/// Plays `steps`, which are commits of the card's, commits of the person's and merges. Returns the
/// names of the checkout's files, and the lines of `a`.
fn play(steps: &[&str]) -> String {
    let stib = repository();
    let card = card(&stib);
    for step in steps {
        match step.split_once(' ').unwrap_or((step, "")) {
            ("card:", change) => card.inside.run(&format!("{change}; git save card")),
            ("main:", change) => stib.run(&format!("{change}; git save main")),
            _ => stib.run(&format!("stib {step} 1")),
        };
    }
    assert!(is_merged(&stib), "{steps:?}");
    stib.run("(ls | grep -vx 'a\\|src'; cat a) | xargs")
}

#[test]
fn a_later_merge_brings_what_is_new_and_keeps_what_the_person_has_changed() {
    let (merge, squash, revert) = ("merge", "merge --squash", "main: git revert -n HEAD");
    let cases: [(&[&str], &str); 7] = [
        (
            &[
                "card: echo 1 >>a",
                "card: touch bad",
                merge,
                revert,
                "card: touch doc",
                merge,
            ],
            "doc a 1",
        ),
        (
            &[
                "card: touch x",
                "card: rm x",
                merge,
                "main: touch p",
                "card: touch x y",
                merge,
            ],
            "p x y a",
        ),
        (
            &[
                "card: echo two >a",
                squash,
                "main: echo TWO >a",
                "card: touch debug y",
                squash,
                "card: rm debug",
                merge,
            ],
            "y TWO",
        ),
        (
            &[
                "card: touch x",
                squash,
                "card: rm x",
                squash,
                "card: touch x y",
                squash,
            ],
            "x y a",
        ),
        (
            &[
                "card: echo dep >>a",
                "card: echo a >a; touch f",
                "main: echo dep >>a",
                merge,
            ],
            "f a dep",
        ),
        (
            &[
                "card: touch feature",
                squash,
                revert,
                "card: touch fix",
                squash,
            ],
            "feature fix a",
        ),
        (
            &["card: touch feature", squash, revert, squash],
            "feature a",
        ),
    ];
    for (steps, expected) in cases {
        assert_eq!(play(steps), expected, "{steps:?}");
    }
}

#[test]
fn what_a_card_takes_back_after_a_squash_is_merged_too() {
    let stib = repository();
    stib.run("seq 9 >a; git save lines");
    let card = card(&stib);
    let steps = [
        "sed -i 's/1/one/; s/9/bug/' a; echo x >debug",
        "sed -i s/bug/9/ a; rm debug",
        "sed -i s/one/1/ a",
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
    stib.run("stib clean");
    assert_nothing_left(&stib);
}

#[test]
fn an_undoing_after_the_persons_own_squash_does_not_pass_for_merged() {
    let stib = repository();
    let card = card(&stib);
    let take = |change: &str| {
        card.inside.run(&format!("{change}; git save card"));
        stib.run(&format!("git cherry-pick -x {}", card.branch));
        assert!(is_merged(&stib), "{change}");
    };
    take("echo 1 >one; echo first >a");
    take("echo second >a; touch debug");
    for undoing in ["rm debug", "echo first >a"] {
        card.inside.run(&format!("{undoing}; git save undo"));
        assert!(!is_merged(&stib), "{undoing}");
        assert_eq!(stib.try_run("stib merge 1").code, 1, "{undoing}");
    }
}
