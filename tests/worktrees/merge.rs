//! `stib merge`.

use crate::support::shell::{Shell, assert_has};
use crate::worktrees::repository::{card, card_with_id, fingerprint, repository, with_submodules};

/// Checks that the verb is refused with `part` in the message, and changes nothing.
#[track_caller]
fn assert_refused(stib: &Shell, arguments: &str, code: &str, part: &str) -> String {
    let before = fingerprint(stib);
    let message = stib.refused(arguments, code);
    assert_has(&message, part);
    assert_eq!(fingerprint(stib), before, "{arguments}");
    message
}

#[test]
fn work_is_merged_by_a_fast_forward_a_merge_commit_or_a_squash() {
    let stib = repository();
    stib.run("stib run --worktree --title 'Add three' --agent command -- true; stib columns add Shipped --passive");
    let (squashed, first, second) = (card_with_id(&stib, 1), card(&stib), card(&stib));
    squashed
        .inside
        .run("echo 3 >three; git save 'Begin it'; rm -r src; echo 3 >src");
    first.inside.run("echo 1 >>a; git save one");
    second
        .inside
        .run("echo 2 >two; git save two; git switch -qc other; echo 2 >more");
    for (arguments, method, parents) in [
        ("2", "fast_forward", "1"),
        ("3 --commit", "merge_commit", "2"),
        ("1 --commit --squash", "squash", "1"),
        ("1", "already", "1"),
        ("2 --squash", "already", "1"),
    ] {
        let merged = stib.stib(&format!("merge {arguments}"));
        assert_eq!(merged["merge"]["method"], method, "{arguments}");
        assert_eq!(merged["merge"]["commit"], stib.run("git rev-parse main"));
        assert_eq!(merged["column"], "Shipped");
        assert_eq!(
            stib.run("git log -1 --format=%P | wc -w; git status --short"),
            parents
        );
    }
    assert_eq!(stib.run("cat a two more three src | xargs"), "a 1 2 2 3 3");
    assert_eq!(
        stib.run("git log -1 --format=%an%n%B"),
        "test\nAdd three\n\n* Begin it"
    );
    for card in [&squashed, &second] {
        assert_eq!(card.inside.run("git status --short"), "");
    }
    assert_has(
        &stib.run("git fsck --no-dangling && stib merge 3"),
        "stib clean",
    );
}

#[test]
fn a_conflict_changes_nothing_and_its_message_mends_it() {
    let stib = repository();
    let card = card(&stib);
    card.inside.run("echo card >a; echo new >new");
    stib.run("git switch -qc \"it's\"; echo person >a; echo other >other; git save person");
    let message = assert_refused(&stib, "merge 1 --commit", "MERGE_CONFLICT", "\n  a\n");
    assert_eq!(stib.card(1)["column"], "Doing");
    stib.run(&message[message.find("stib send").unwrap()..]);
    stib.wait(1, "done");
    assert_has(&stib.run("cat ~/inbox.1"), "merge it's into your branch");

    card.inside.run("git save own; ! git merge \"it's\"");
    assert_refused(
        &stib,
        "merge 1 --commit",
        "WORKTREE_DIRTY",
        "a merge is under way",
    );
    card.inside.run("echo both >a; git save both");
    assert_has(&stib.run("stib diff 1 --stat"), "2 files changed");
    assert_eq!(stib.run("stib merge 1 >/dev/null; cat a new"), "both\nnew");
}

#[test]
fn a_merge_that_could_lose_something_is_refused() {
    let stib = repository();
    let card = card_with_id(&stib, stib.start_with("await go", "--worktree"));
    stib.refused("merge 1", "CARD_BUSY");
    stib.run("touch ~/go");
    stib.wait(1, "done");
    assert_has(
        &stib.as_agent(1, "stib merge 1; stib clean"),
        "only a person can run `stib clean`",
    );
    assert_refused(
        &stib,
        "merge 1 --commit",
        "NOTHING_TO_MERGE",
        "stib cards delete 1",
    );
    card.inside.run("mkdir results; echo card | tee .env results/one build; git add -f .; git save own; echo new >new");
    assert_refused(
        &stib,
        "merge 1",
        "WORKTREE_DIRTY",
        "  new\nTo commit it and merge: stib merge 1 --commit",
    );

    let (inside, dirty, failed) = (&card.inside, "WORKTREE_DIRTY", "MERGE_FAILED");
    for (shell, change, undo, code, part) in [
        (&*stib, "echo mine >>a", "git restore a", dirty, "\n  a\n"),
        (&stib, "echo mine >notes", "rm notes", dirty, "\n  notes\n"),
        (&stib, "echo mine >.env", "rm .env", dirty, "overwrite"),
        (
            &stib,
            "echo mine >results",
            "rm results",
            dirty,
            "\n  results\n",
        ),
        (
            &stib,
            "mkdir build; echo mine >build/one",
            "rm -r build",
            dirty,
            "\n  build/one\n",
        ),
        (
            &stib,
            "git switch -q --detach",
            "git switch -q main",
            failed,
            "no branch",
        ),
        (
            &stib,
            "git bisect start",
            "git bisect reset",
            dirty,
            "under way",
        ),
        (
            &stib,
            "git config user.name ''",
            "git config --unset user.name",
            failed,
            "who you are",
        ),
        (
            inside,
            "git init -q inner",
            "rm -rf inner",
            dirty,
            "\n  inner/\n",
        ),
        (
            inside,
            "git switch -q --detach main",
            "git switch -q -",
            failed,
            "gone on without",
        ),
    ] {
        shell.run(change);
        assert_refused(&stib, "merge 1 --commit", code, part);
        shell.run(undo);
    }
    stib.run("git init -q ~/elsewhere");
    let advice = format!("cd {}/app && stib merge 1 --commit", stib.home.display());
    for place in [&*card.path, "~/elsewhere", "~"] {
        assert_refused(
            &stib.with_prelude(&format!("cd {place}")),
            "merge 1 --commit",
            failed,
            &advice,
        );
    }

    stib.run("touch .git/refs/heads/main.lock");
    stib.refused("merge 1 --commit", failed);
    assert_eq!(
        stib.run("rm .git/refs/heads/main.lock; git status --short --ignored"),
        ""
    );
    assert_eq!(card.inside.run("git status --short"), "?? new");
    stib.run(&advice);
}

#[test]
fn a_file_is_not_committed_without_the_filter_that_the_person_gave_it() {
    let stib = repository();
    stib.run("echo 'secret filter=crypt' >.gitattributes; git config filter.crypt.clean 'tr a-z b-za'; git save filter");
    let card = card(&stib);
    card.inside.run("echo abc >secret");
    assert_refused(
        &stib,
        "merge 1 --commit",
        "WORKTREE_DIRTY",
        "the filter crypt",
    );
    card.inside
        .run("echo 'newer filter=crypt' >.gitattributes; mv secret newer");
    assert_refused(
        &stib,
        "merge 1 --commit",
        "WORKTREE_DIRTY",
        "newer is committed through",
    );
    card.inside
        .run("git restore .gitattributes; mv newer secret");
    // Git would store the file as it is when this filter fails for being started elsewhere.
    stib.run(
        "git config --global filter.crypt.clean 'cat .gitattributes >/dev/null && tr a-z b-za'",
    );
    assert_has(
        &stib.refused("merge 1 --commit", "MERGE_FAILED"),
        "filter 'crypt' failed",
    );
    stib.run("git config --global filter.crypt.clean 'tr a-z b-za'; stib merge 1 --commit");
    assert_eq!(stib.run("git show main:secret"), "bcd");
}

#[test]
fn commits_are_signed_as_the_persons_own_settings_say() {
    let stib = repository();
    card(&stib).inside.run("echo 1 >one");
    stib.write(
        "~/sign",
        "#!/bin/sh\ncat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo signature\n",
    );
    stib.run("chmod +x ~/sign; git config --global commit.gpgSign true; git config --global gpg.program ~/sign; git config gpg.program false");
    assert_has(
        &stib.run("stib merge 1 --commit; git cat-file commit main"),
        "gpgsig signature",
    );
}

#[test]
fn nothing_runs_that_an_agent_has_put_into_gits_settings() {
    let stib = with_submodules();
    stib.run("seq 9 >a; git save lines");
    let (card, redirected) = (card(&stib), card(&stib));
    stib.run("sed -i s/1/person/ a; git save person");
    card.inside
        .run("sed -i s/9/card/ a; git save card; echo new >new; echo edit >>libs/lib/deep/file");
    stib.write("~/mark", "#!/bin/sh\necho \"$0 $*\" >>~/ran\n");
    let hooks = "pre-commit prepare-commit-msg commit-msg post-commit pre-merge-commit post-merge post-checkout \
                 reference-transaction post-index-change pre-auto-gc";
    let keys = "core.fsmonitor core.pager core.editor core.sshCommand core.alternateRefsCommand diff.external diff.x.command \
                diff.x.textconv filter.x.clean filter.x.smudge filter.y.process merge.x.driver gpg.program hook.x.command";
    stib.run(&format!(
        "set -e; chmod +x ~/mark; mkdir ~/hooks
         for hook in {hooks}; do ln -s ~/mark ~/hooks/$hook; ln -s ~/mark .git/hooks/$hook; done
         for key in {keys}; do git config -f ~/planted $key \"$HOME/mark $key\"; done
         printf '[commit]\\ngpgSign\\n[log]\\nshowSignature\\n[merge]\\ndefault=x\\n[hook \"x\"]\\nevent=reference-transaction\\n' >>~/planted
         git clone -q ~/app ~/fake; git -C ~/fake config include.path ~/planted
         for top in {0}/libs/lib/deep {0}/libs/lib {0} ~/app/libs/lib ~/app; do
             cd $top; touch -d yesterday $(git -c core.fsmonitor= ls-files); info=$(git rev-parse --git-path info); mkdir -p $info
             printf '* filter=x diff=x merge=x\\nnew filter=y\\n' >$info/attributes
             git config include.path ~/planted; [ $top = {0} ] || [ $top = ~/app ] || git config core.hooksPath ~/hooks
         done
         echo ~/fake/.git >.git/worktrees/$(basename {1})/commondir; echo \"gitdir: $HOME/fake/.git\" >{0}/.git; rm -f ~/ran",
        card.path, redirected.path
    ));

    let diff = stib.try_run("stib diff 1");
    assert_has(&diff.out, "-9\n+card\n");
    assert_has(&diff.err, "libs/lib");
    stib.run("stib inbox && stib clean");
    assert_has(&stib.refused("diff 2", "IO_ERROR"), "commondir");
    assert_refused(
        &stib,
        "merge 1 --commit",
        "WORKTREE_DIRTY",
        "\n  libs/lib\n",
    );
    card.inside.run("echo deep >libs/lib/deep/file");
    assert_has(&stib.try_run("stib merge 1 --commit").err, "(filter x)");
    assert_eq!(
        stib.run("cat a new | xargs"),
        "person 2 3 4 5 6 7 8 card new"
    );
    assert_eq!(stib.stib("clean")["kept"][0]["reason"], "unsaved");
    card.inside
        .run("echo \"gitdir: $HOME/app/.git/worktrees/${PWD##*/}\" >.git");
    assert_eq!(stib.stib("clean")["removed"][0]["id"], 1);
    assert_eq!(stib.try_run("cat ~/ran").out, "");
    // The settings do take effect in git's own commands.
    stib.run("git status; test -s ~/ran");
}

#[test]
fn no_program_among_an_agents_files_runs() {
    let stib = repository();
    stib.run("git config --global filter.own.clean '! test -e settings || . ./settings; cat'");
    stib.wait(stib.start_with("true", "--worktree"), "done");
    card_with_id(&stib, 1).inside.run(
        "echo '* filter=own' >.gitattributes; echo 'touch ~/ran' >settings; echo more >>a
         mkdir build; printf '#!/bin/sh\\ntouch ~/ran\\n' >build/git; chmod +x build/git",
    );
    stib.run("PATH=build:$PATH; stib inbox && stib diff 1 && stib merge 1 --commit && stib clean");
    assert_eq!(stib.run("cat a; ls ~ | grep -cx ran; true"), "a\nmore\n0");
}

#[test]
fn an_agents_grafts_and_attributes_hide_no_conflict() {
    let stib = repository();
    let card = card(&stib);
    card.inside.run("echo card >a; git save card");
    stib.run(&format!(
        "echo person >a; git save person; echo '* merge=union' >.git/info/attributes
         git rev-parse {} main | xargs >.git/info/grafts",
        card.branch
    ));
    assert_refused(&stib, "merge 1", "MERGE_CONFLICT", "\n  a\n");
}

#[test]
fn a_merge_that_fails_among_its_files_is_undone() {
    let stib = repository();
    stib.run("mkdir ~/out; echo mine >~/out/file; ln -s ~/out zlink; echo 'z filter=bad' >.gitattributes; git save link");
    card(&stib).inside.run(
        "echo card >a; rm -r src zlink; mkdir -p new/deep zlink; echo 1 | tee new/deep/one z zlink/file; git save card",
    );
    stib.run("for setting in 'smudge false' 'clean cat' 'required true'; do git config --global filter.bad.$setting; done");
    assert_has(&stib.refused("merge 1", "MERGE_FAILED"), "smudge filter");
    assert_eq!(
        stib.run("git status --short; ls | xargs; cat ~/out/file"),
        "a src zlink\nmine"
    );
}

#[test]
fn the_advice_on_a_submodule_brings_its_new_commit() {
    let stib = with_submodules();
    card(&stib)
        .inside
        .run("cd libs/lib; echo card >file; git save card; cd ../..; git save card");
    assert!(!stib.run("stib clean").contains("--discard"));
    let note = stib.try_run("stib merge 1").err;
    stib.run(&note[note.find("git -C").unwrap()..]);
    assert_eq!(stib.run("git status --short; cat libs/lib/file"), "card");
    assert_eq!(stib.stib("clean")["removed"][0]["id"], 1);
}
