//! The kinds of unsaved work that keep a worktree from being deleted, and the files that do not.

use crate::support::shell::Shell;
use crate::worktrees::repository::{assert_nothing_left, card, repository, with_submodules};

const TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55";

/// Runs each script in a new card's worktree. Checks that deleting the card is refused with the
/// case's text, and succeeds with `--discard`.
fn assert_each_is_named(stib: &Shell, cases: &[(&str, &str)]) {
    for (script, loss) in cases {
        let card = card(stib);
        card.inside.run(script);
        card.assert_kept_for(stib, loss);
        card.assert_deleted(stib, "--discard");
    }
}

#[test]
fn files_that_git_status_does_not_show_are_named() {
    let stib = repository();
    stib.run("git config status.showUntrackedFiles no; echo one >.env");
    assert_each_is_named(
        &stib,
        &[
            (
                "mkdir -p results/a; echo 1 >results/a/data.csv",
                "results/a/data.csv: not in git",
            ),
            ("echo 1 >src/notes", "src/notes: not in git"),
            ("echo two >.env", ".env: not in git"),
            (
                "mkdir build; cd build; touch 1 2 3 4 5 6",
                "build: 6 files not in git, such as build/1",
            ),
            (
                "git update-index --assume-unchanged a; echo x >a",
                "a: uncommitted changes",
            ),
            (
                "git update-index --skip-worktree src/b; echo x >src/b",
                "src/b: uncommitted changes",
            ),
            ("echo x >a; git add a; echo a >a", "a: uncommitted changes"),
            ("rm a", "a: an uncommitted deletion"),
            ("ln -s /somewhere link.log", "link.log: not in git"),
            (
                r#"echo 1 >"$(printf 'a\033[2J\n\377.log')""#,
                "a \u{fffd}.log: not in git",
            ),
            // The copy in the main checkout is only a link to this file.
            (
                "echo 1 >a.log; ln -s \"$PWD/a.log\" ~/app/a.log",
                "a.log: not in git",
            ),
        ],
    );
    assert_nothing_left(&stib);
}

#[test]
fn what_a_filter_keeps_out_of_a_commit_is_named() {
    let stib = repository();
    stib.run("git config --global filter.strip.clean 'grep -v output'; echo 'a filter=strip' >.gitattributes; git save filter");
    card(&stib).assert_deleted(&stib, "");
    let script = "echo output >>a; touch -d yesterday a; git save same";
    assert_each_is_named(&stib, &[(script, "a: uncommitted changes")]);
}

#[test]
fn what_only_looks_like_a_cache_is_named() {
    assert_each_is_named(
        &repository(),
        &[
            (
                "mkdir target; echo 1 >target/labels.csv",
                "target/labels.csv",
            ),
            (
                "mkdir results; echo 1 | tee results/CACHEDIR.TAG results/data",
                "results/data",
            ),
            (
                "mkdir -p build/lib; touch build/pyvenv.cfg build/lib/x build/plot.png",
                "build/plot.png",
            ),
            ("echo 1 >node_modules", "node_modules: not in git"),
            (
                "mkdir -p t/node_modules; echo 1 >t/node_modules/a.js; echo '!node_modules' >t/.gitignore
                 git add t/.gitignore; git commit -qm fixtures",
                "t/node_modules/a.js",
            ),
            ("echo 1 >src/fixture.o", "src/fixture.o"),
            (
                &format!("echo '{TAG}' >src/CACHEDIR.TAG; git save tag; touch src/x.log"),
                "src/x.log",
            ),
        ],
    );
}

#[test]
fn a_repository_inside_is_named_even_in_a_cache() {
    let stib = repository();
    assert_each_is_named(
        &stib,
        &[
            ("git init -q results/own", "results/own: another repository"),
            (
                "git init -q node_modules/a/b",
                "node_modules/a/b: another repository",
            ),
            (
                "git init -q --bare node_modules/a.git",
                "node_modules/a.git: another repository",
            ),
            (
                "git worktree add -q --detach target/debug/x",
                "target/debug/x: another repository",
            ),
            ("git init -q src", "src: another repository"),
            (
                "rm .git; git init -q; git save all",
                ".git: another repository",
            ),
        ],
    );
    assert_nothing_left(&stib);
}

#[test]
fn what_only_the_worktrees_git_directory_holds_is_named() {
    let stib = repository();
    stib.run("git checkout -q -b side; git save side; git checkout -q main");
    let detached = "git checkout -q --detach; git save detached";
    assert_each_is_named(
        &stib,
        &[
            (detached, "commits that exist only here"),
            (
                &format!("{detached}; git checkout -q -"),
                "an earlier detached HEAD",
            ),
            (
                "git merge -q --no-ff --no-commit side",
                "a merge is under way",
            ),
            (
                "git save own; git rebase -q side --exec false || true",
                "a rebase is under way",
            ),
            ("git bisect start", "a bisection is under way"),
            (
                "git save own; git update-ref refs/worktree/x HEAD; git reset -q HEAD~",
                "refs/worktree/x",
            ),
            ("git worktree lock .", "git worktree lock"),
            ("git checkout -q --orphan new", "a: uncommitted changes"),
        ],
    );
}

#[test]
fn what_git_cannot_tell_is_a_refusal() {
    assert_each_is_named(
        &repository(),
        &[
            (
                "echo damaged >\"$(git rev-parse --git-path index)\"",
                "cannot be checked",
            ),
            (
                "echo damaged >\"$(git rev-parse --git-path HEAD)\"",
                "cannot be checked",
            ),
            (
                "rm -r \"$(git rev-parse --git-dir)\"",
                "git has no record of it",
            ),
        ],
    );
}

#[test]
fn a_submodules_files_are_named() {
    assert_each_is_named(
        &with_submodules(),
        &[
            (
                "echo x >libs/lib/deep/file",
                "libs/lib/deep/file: uncommitted changes",
            ),
            ("echo x >libs/lib/run.log", "libs/lib/run.log: not in git"),
            (
                "git submodule -q deinit libs/lib; echo x >libs/lib/note",
                "libs/lib/note: not in git",
            ),
            ("echo 'gitdir: /gone' >libs/lib/.git", "cannot be checked"),
        ],
    );
}

#[test]
fn a_submodules_commits_and_stashes_are_named() {
    let stib = with_submodules();
    stib.run("git config submodule.libs/lib.ignore all");
    let commit = "git -C libs/lib save own; git add -f libs/lib; git commit -qm own --allow-empty";
    let commits = "libs/lib: commits that exist only here";
    assert_each_is_named(
        &stib,
        &[
            (commit, commits),
            (
                &format!("{commit}; git rm -qf libs/lib; git save gone"),
                commits,
            ),
            (&format!("{commit}; rm -rf \"$PWD\""), commits),
            (
                "cd libs/lib/deep; git checkout -qb x; git save x; git checkout -q -",
                "(refs/heads/x)",
            ),
            (
                "cd libs/lib; git checkout -qb x; git save x; git tag -am v v; git checkout -q -; git branch -qD x",
                "(refs/tags/v)",
            ),
            (
                "cd libs/lib; git save x; git tag w; git reflog expire --expire=all --all; git checkout -q HEAD~",
                "(refs/tags/w)",
            ),
            (
                "cd libs/lib; echo x >file; git stash -q",
                "libs/lib: stashed changes",
            ),
            (
                "git -C libs/lib worktree add -q --detach ~/far",
                "the repository of the worktree",
            ),
            (
                "git clone -q ~/deep new; git -C new save own; git save new 2>/dev/null",
                "new: commits",
            ),
        ],
    );
}

#[test]
fn a_submodules_commit_that_is_pushed_or_in_the_main_checkout_is_safe() {
    let stib = with_submodules();
    for copy in [
        "git push -q origin HEAD:refs/heads/x",
        "git push -q ~/app/libs/lib HEAD:refs/heads/y",
    ] {
        let card = card(&stib);
        card.inside.run(&format!(
            "(cd libs/lib; git save '{copy}'; {copy}); git save own"
        ));
        card.assert_deleted(&stib, "");
    }
}

#[test]
fn a_submodules_fetched_tags_do_not_stand_in_the_way() {
    let stib = with_submodules();
    stib.run(
        "set -e; cd ~/lib; git checkout -q --detach; git save one; git tag v1; git save two
         git tag -am two v2; git checkout -q main; git clone -q ~/app ~/plain",
    );
    let (copied, cloned) = (card(&stib), card(&stib.with_prelude("cd ~/plain")));
    copied.inside.run("git -C libs/lib fetch -q --tags");
    (cloned.inside)
        .run("git submodule -q update --init; git -C libs/lib checkout -q v1; git save pin");
    copied.assert_deleted(&stib, "");
    cloned.assert_deleted(&stib, "");
}

#[test]
fn what_compilers_and_a_sandbox_leave_does_not_stand_in_the_way() {
    let stib = repository();
    stib.run("echo '*.o' >>.git/info/exclude; echo .vite/ >>.gitignore; touch build.gradle; git save more");
    let card = card(&stib);
    card.inside.run(
        "mkdir -p build/libs .claude ~/shared; echo 1 | tee build/libs/app.jar src/b.o
         touch .bashrc .claude/agents; chmod 444 .bashrc .claude/agents; ln -s ~/shared .vite",
    );
    card.assert_deleted(&stib, "");
}

#[test]
fn caches_empty_folders_and_copies_do_not_stand_in_the_way() {
    let stib = repository();
    stib.run("echo secret >.env; mkdir results; echo 1 >results/shared");
    let card = card(&stib);
    card.inside.run(&format!(
        "mkdir -p target/x node_modules/a/b src/__pycache__ env/bin env/lib build/empty/too results
         echo '{TAG}' >target/CACHEDIR.TAG
         touch target/x/app node_modules/a/b/index.js node_modules/a/.git src/__pycache__/b.pyc
         touch env/pyvenv.cfg env/lib/site.py; ln -s /usr/bin/python3 env/bin/python
         chmod a-w node_modules/a/b; mkfifo build/pipe
         cp ~/app/.env .; ln -s ~/app/results/shared results/shared
         git update-index --assume-unchanged a
         echo x >src/b; git stash -q"
    ));
    card.assert_deleted(&stib, "");
    assert_nothing_left(&stib);
    assert_eq!(
        stib.run("cat results/shared; git stash list | wc -l"),
        "1\n1"
    );
}

#[test]
fn a_copy_in_another_cards_worktree_is_not_safe() {
    let stib = repository();
    let cards = [card(&stib), card(&stib)];
    for card in &cards {
        card.inside.run("echo same >run.log");
    }
    cards[0].assert_kept_for(&stib, "run.log");
}

#[test]
fn an_untouched_worktree_is_clean_whatever_the_repositorys_settings() {
    for setting in [
        "git sparse-checkout set --sparse-index other",
        "git config core.splitIndex true",
        "git config core.autocrlf true",
        "git config filter.up.smudge 'tr a-z A-Z'; git config filter.up.clean 'tr A-Z a-z'
         echo 'a filter=up' >.gitattributes; git save filter; rm a; git checkout -q a",
        "rm -rf .git; git init -q --object-format=sha256; git save first",
    ] {
        let stib = repository();
        stib.run(setting);
        card(&stib).assert_deleted(&stib, "");
        assert_nothing_left(&stib);
    }
}
