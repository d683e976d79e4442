//! A worktree is made whole or not at all, and runs nothing that an agent has set up.

use std::os::unix::process::ExitStatusExt;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::shell::{Shell, assert_has};
use crate::worktrees::repository::{
    AGENT, assert_nothing_left, card, card_with_id, repository, with_submodules,
};

fn set_hook(stib: &Shell, code: &str) {
    stib.write(".git/hooks/post-checkout", &format!("#!/bin/sh\n{code}\n"));
    stib.run("chmod +x .git/hooks/post-checkout");
}

/// Sends `signal` to `stib run --worktree` while its git hook waits for `~/go`, and returns the
/// hook's pid.
fn interrupt(stib: &Shell, signal: Signal) -> String {
    set_hook(
        stib,
        "echo $$ >~/hook; until [ -e ~/go ] || [ ! -e ~ ]; do sleep 0.02; done",
    );
    let start = format!("exec env --default-signal stib run --worktree {AGENT}");
    let mut child = stib.command(&start).spawn().unwrap();
    let hook = stib.until("grep . ~/hook && rm ~/hook");
    kill_process(Pid::from_child(&child), signal).unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(signal.as_raw()));
    hook
}

#[test]
fn a_failure_is_named_and_leaves_nothing() {
    let stib = repository();
    let run = format!("run --worktree {AGENT}");
    set_hook(&stib, "touch made.log; echo no tools here; exit 3");
    let message = stib.refused(&run, "WORKTREE_FAILED");
    assert_has(&message, "post-checkout hook failed: no tools here");
    assert_nothing_left(&stib);

    set_hook(&stib, "touch made.log");
    stib.refused(
        &format!("run --worktree --column Nowhere {AGENT}"),
        "COLUMN_NOT_FOUND",
    );
    assert_nothing_left(&stib);

    stib.run("echo 'a filter=x' >.git/info/attributes; git config filter.x.required true; git config filter.x.smudge false");
    assert_has(
        &stib.refused(&run, "WORKTREE_FAILED"),
        "smudge filter x failed",
    );
    assert_nothing_left(&stib);
    assert_eq!(stib.stib("status")["cards"], 0);
}

#[test]
fn a_signal_ends_the_hook_and_leaves_nothing() {
    let stib = repository();
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        stib.until_dead(&interrupt(&stib, signal));
        assert_nothing_left(&stib);
    }
}

#[test]
fn the_next_start_clears_what_a_killed_one_left_unless_it_holds_work() {
    let stib = repository();
    let first = interrupt(&stib, Signal::KILL);
    stib.run("cd ~/.local/share/stib/worktrees/app/*; echo mine >notes");
    let second = interrupt(&stib, Signal::KILL);
    stib.run("touch ~/go");
    stib.until_dead(&format!("{first} {second}"));
    card(&stib).assert_deleted(&stib, "");
    assert_eq!(
        stib.run("cat ~/.local/share/stib/worktrees/app/*/notes"),
        "mine"
    );
    assert_eq!(stib.run("git branch --list 'stib/*' | wc -l"), "1");
}

#[test]
fn a_daemon_that_goes_away_during_the_checkout_leaves_nothing() {
    let mut stib = repository();
    set_hook(
        &stib,
        "touch ~/hook; until [ -e ~/go ]; do sleep 0.02; done",
    );
    let mut child = stib
        .command(&format!("stib run --worktree {AGENT}"))
        .spawn()
        .unwrap();
    stib.until("test -e ~/hook");
    stib.end_daemon(Signal::TERM);
    stib.run("touch ~/go");
    assert_eq!(child.wait().unwrap().code(), Some(3));
    assert_nothing_left(&stib);
}

#[test]
fn a_hook_may_leave_a_process_in_the_background() {
    let stib = repository();
    set_hook(
        &stib,
        "until [ -e ~/go ]; do sleep 0.02; done & echo $! >hook.log",
    );
    let pid = card(&stib).inside.run("cat hook.log");
    assert_eq!(stib.count_alive(&pid), 1);
    stib.run("touch ~/go");
    stib.until_dead(&pid);
}

#[test]
fn an_agents_worktree_runs_nothing_that_the_repository_names() {
    let stib = with_submodules();
    stib.run("git config --global filter.own.smudge 'tr a-z A-Z'");
    for hook in [
        "post-checkout",
        "reference-transaction",
        "post-index-change",
    ] {
        stib.write(&format!("~/hooks/{hook}"), "#!/bin/sh\necho $0 >>~/ran\n");
    }
    stib.run(
        "set -e; chmod +x ~/hooks/*
         git config -f .gitmodules submodule.libs/lib.url 'ext::sh -c touch% ran'; git save url
         git config submodule.libs/lib.update '!echo update >>~/ran'; git config submodule.recurse true
         git config -f ~/included filter.x.smudge 'echo included >>~/ran; cat'
         git config 'includeIf.onbranch:stib/*.path' ~/included
         for folder in libs/lib/deep libs/lib .; do (
             cd $folder; printf '* filter=x\\na filter=own\\n' >$(git rev-parse --git-path info/attributes)
             git config filter.x.smudge 'echo filter >>~/ran; cat'
             git config core.hooksPath ~/hooks; git config core.fsmonitor 'echo fsmonitor >>~/ran'
         ); done",
    );
    let lead = stib.start_with("stib run true --worktree", "--can-delegate");
    assert_eq!(stib.wait(lead, "stopped")["state"], "success");
    let files = card_with_id(&stib, 2)
        .inside
        .run("cat a src/b libs/lib/deep/file");
    assert_eq!(files, "A\nb\ndeep");
    assert_eq!(stib.try_run("cat ~/ran").out, "");
}

#[test]
fn an_agents_worktree_is_as_sparse_as_its_source() {
    let stib = repository();
    stib.run("git sparse-checkout set other");
    let lead = stib.start_with("stib run true --worktree", "--can-delegate");
    stib.wait(lead, "stopped");
    assert_eq!(
        card_with_id(&stib, 2).inside.run("ls; git status --short"),
        "a"
    );
}
