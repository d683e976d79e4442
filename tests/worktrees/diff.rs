//! `stib diff`, a card's base, and the files that a new worktree gets.

use serde_json::json;

use crate::support::shell::{Shell, assert_has};
use crate::support::terminal::Terminal;
use crate::worktrees::repository::{AGENT, card, card_with_id, fingerprint, repository};

#[track_caller]
fn changed(stib: &Shell, card: i64) -> String {
    let diff = stib.stib(&format!("diff {card} --stat"));
    let files = diff["files"].as_array().unwrap().iter();
    let paths: Vec<_> = files.map(|file| file["path"].as_str().unwrap()).collect();
    paths.join(" ")
}

#[test]
fn a_diff_has_commits_edits_and_new_files_and_changes_nothing() {
    let stib = repository();
    let card = card(&stib);
    card.inside.run(
        "echo two >>a; git save own; git mv src/b src/c; echo three >>a; rm .gitignore; mkdir .gitignore
         printf 'x\\ny' >'.gitignore/:new file'; printf '\\0' >data; echo '* -diff' >.gitattributes
         touch .bashrc; chmod 444 .bashrc",
    );
    let before = fingerprint(&stib);
    let diff = stib.stib("diff 1");
    assert_has(diff["patch"].as_str().unwrap(), " a\n+two\n+three\n");
    assert_eq!(
        changed(&stib, 1),
        ".gitattributes .gitignore .gitignore/:new file a data src/c"
    );
    assert_eq!(
        json!([diff["added"], diff["removed"], diff["hasUncommitted"]]),
        json!([5, 6, true])
    );
    assert_eq!(diff["files"][5]["renamedFrom"], "src/b");
    assert_has(
        &stib.run("stib diff 1 --stat"),
        "6 files changed, 5 insertions(+), 6 deletions(-)",
    );
    assert_eq!(fingerprint(&stib), before);
    stib.run("stib diff 1 | git apply --check --exclude data");
    stib.run("stib diff 1 >~/patch && git apply --check ~/patch");
}

#[test]
fn a_diff_has_only_the_cards_own_work() {
    let stib = repository();
    let (merging, rebasing, idle) = (card(&stib), card(&stib), card(&stib));
    stib.run("echo 1 >other; git save other");
    merging
        .inside
        .run("echo 1 >one; git save one; git merge -q --no-edit main");
    rebasing
        .inside
        .run("echo 2 >two; git save two; git rebase -q main; git switch -qc renamed");
    idle.inside.run("git merge -q main");
    let all = || [1, 2, 3].map(|id| changed(&stib, id));
    assert_eq!(all(), ["one", "two", ""]);
    stib.run(&format!(
        "git merge -q {}; git merge -q --no-edit renamed; rm -r {}",
        merging.branch, merging.path
    ));
    assert_eq!(all(), ["one", "two", ""]);
    stib.run("git worktree prune");
    assert_eq!(changed(&stib, 1), "one");
    stib.run(&format!("git branch -qd {}", merging.branch));
    stib.refused("diff 1", "NO_WORKTREE");
}

#[test]
fn a_card_without_a_worktree_shows_its_checkout() {
    let stib = repository();
    stib.with_prelude("cd src").idle_card();
    stib.run("echo 1 >one; git save one; echo 2 >two");
    assert_eq!(changed(&stib, 1), "one two");
    assert_has(&stib.try_run("stib diff 1").err, "anyone has changed");
    stib.refused("merge 1", "NO_WORKTREE");
    stib.with_prelude("mkdir ~/plain; cd ~/plain").idle_card();
    stib.refused("diff 2", "NO_WORKTREE");
}

#[test]
fn a_diff_goes_through_the_persons_pager_and_cannot_drive_the_terminal() {
    let stib = repository();
    card(&stib).inside.run(
        "printf '\\033]0;title\\007one\\rtwo\\n' >new
         git config core.pager 'touch ~/ran'; git config pager.diff 'touch ~/ran'
         git config --global core.pager 'sed s/^/paged:/'",
    );
    let shown = "+<U+001B>]0;title<U+0007>one<U+000D>two";
    let screen = Terminal::open(&stib, (80, 24), "stib diff 1").await_text("exit 0");
    assert_has(&screen, &format!("paged:{shown}"));
    assert!(stib.run("stib diff 1").ends_with(&format!("\n{shown}")));
    stib.run("! test -e ~/ran && stib diff 1 >~/patch && git apply ~/patch && cmp new ~/.local/share/stib/worktrees/app/*/new");
}

#[test]
fn a_worktree_starts_from_its_base() {
    let stib = repository();
    stib.run(
        "git switch -qc feature; echo f >f; git save f; git tag -am v1 v1; git switch -q main",
    );
    for (name, branch) in [
        ("feature", json!("refs/heads/feature")),
        ("v1", json!(null)),
    ] {
        let started = stib.stib(&format!("run --worktree --base {name} {AGENT}"));
        assert_eq!(started["base"]["commit"], stib.run("git rev-parse feature"));
        assert_eq!(started["base"]["branch"], branch);
        let card = card_with_id(&stib, started["id"].as_i64().unwrap());
        card.inside.run("cp f own; git save own");
        assert_eq!(changed(&stib, card.id), "own");
    }
    for name in ["nowhere", "--all", "^main", "main..feature", "main:a", ""] {
        let refusal = stib.refused(
            &format!("run --worktree '--base={name}' {AGENT}"),
            "WORKTREE_FAILED",
        );
        assert_has(&refusal, "no such branch, tag or commit");
    }
    assert_eq!(
        stib.try_run(&format!("stib run --base feature {AGENT}"))
            .code,
        2
    );
}

#[test]
fn a_persons_worktree_gets_the_ignored_files_that_they_have_named() {
    let stib = repository();
    stib.run(
        "printf '\\357\\273\\277.env\\r\\nresults/\\r\\nnotes\\r\\nlocal\\r\\n' >.worktreeinclude; echo local >>.gitignore
         mkdir -p results/deep; echo 1 | tee .env src/.env results/deep/one other.log notes local ~/outside; chmod 600 .env
         ln -s ../../outside results/link",
    );
    let lead = stib.start_with("stib run true --worktree", "--worktree --can-delegate");
    stib.wait(lead, "stopped");
    let listing = "git status --short --ignored --untracked-files=all | cut -c4- | xargs";
    let lead = card_with_id(&stib, lead);
    assert_eq!(
        lead.inside.run(listing),
        ".env results/deep/one results/link src/.env"
    );
    assert_eq!(
        lead.inside.run("stat -c %a .env; cat results/link"),
        "600\n1"
    );
    stib.wait(2, "done");
    lead.inside.run("cp ~/app/.worktreeinclude .");
    stib.as_agent(lead.id, "stib run true --worktree; rm .worktreeinclude");
    assert_eq!(card_with_id(&stib, 3).inside.run(listing), "");

    stib.run("echo newer >.env; rm src/.env");
    lead.inside.run("echo 2 >results/deep/one");
    let refusal = lead.assert_kept_for(&stib, "results/deep/one");
    assert_has(&refusal, "  src/.env");
    assert!(!refusal.contains("  .env"), "{refusal}");
}

#[test]
fn a_commit_that_the_card_has_pushed_to_its_base_stays_in_its_diff() {
    let stib = repository();
    stib.run("git clone -q --bare . ~/server; git remote add origin ~/server; git branch pr");
    stib.stib(&format!("run --worktree --base pr {AGENT}"));
    card_with_id(&stib, 1)
        .inside
        .run("echo 1 >one; git save one; git push -q origin HEAD:pr; echo 2 >two; git save two");
    assert_eq!(changed(&stib, 1), "one two");
}

#[test]
fn a_file_behind_the_repositorys_filter_is_no_change() {
    let stib = repository();
    stib.run(
        "git config filter.up.smudge 'tr a-z A-Z'; git config filter.up.clean 'tr A-Z a-z'
         echo 'a filter=up' >.gitattributes; git save filter",
    );
    assert_eq!(card(&stib).inside.run("cat a"), "A");
    assert_eq!(changed(&stib, 1), "");
}
