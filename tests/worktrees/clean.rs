//! `stib clean`.

use serde_json::{Value, json};

use crate::support::shell::{Shell, assert_has};
use crate::worktrees::repository::{
    assert_nothing_left, card, card_with_id, fingerprint, repository,
};

/// Each card's id with why it is kept, or `removed`.
fn verdicts(cleaned: &Value) -> String {
    let entries = ["removed", "kept"]
        .into_iter()
        .flat_map(|list| cleaned[list].as_array().unwrap());
    let verdict = |entry: &Value| {
        format!(
            "{} {}",
            entry["id"],
            entry["reason"].as_str().unwrap_or("removed")
        )
    };
    entries.map(verdict).collect::<Vec<_>>().join(", ")
}

fn finished(stib: &Shell, code: &str, options: &str) -> String {
    let id = stib.start_with(code, &format!("--worktree {options}"));
    stib.wait(id, "done")["branch"].as_str().unwrap().into()
}

#[test]
fn only_merged_work_is_removed_and_each_other_card_says_why_not() {
    let stib = repository();
    stib.run("echo .env >.worktreeinclude; echo old >.env; git save include");
    let merged = finished(&stib, "echo 1 >one; git save one", "");
    let squashed = finished(
        &stib,
        "echo 2 >>a; git save two; git mv src/b src/c; git save more",
        "",
    );
    let continued = finished(&stib, "echo 3 >three; git save three", "");
    let with_results = finished(&stib, "echo 4 >four; git save four; echo 4 >run.log", "");
    finished(&stib, "echo 5 >five", "");
    finished(&stib, "true", "");
    finished(
        &stib,
        "echo 7 >seven; git save seven; rm seven; git save undone",
        "",
    );
    let similar = finished(
        &stib,
        "echo ' 8' >eight; git save eight; git branch copy",
        "",
    );
    stib.run(&format!(
        "set -e; git merge -q --no-edit {merged} {with_results}; echo newer >.env
         for branch in {squashed} {continued}; do git merge -q --squash $branch; git save squash; done
         echo later >a; echo 8 >eight; git save later"
    ));
    stib.as_agent(3, "echo more >>three; git save more");
    stib.as_agent(6, "git merge main");
    stib.start_with("await never", "--worktree");
    card(&stib);

    let kept = "3 unmerged, 4 unsaved, 5 uncommitted, 6 no_commit, 7 unmerged, 8 unmerged, 9 busy, 10 busy";
    let expected = format!("1 removed, 2 removed, {kept}");
    let before = fingerprint(&stib);
    let elsewhere = stib.with_prelude("cd ~");
    assert_eq!(verdicts(&elsewhere.stib("clean --dry-run")), expected);
    assert_eq!(fingerprint(&stib), before);
    assert_eq!(stib.card(1)["shelf"], Value::Null);
    // A commit that only a detached HEAD has is not merged.
    stib.run(&format!("git worktree add -q --detach ~/trial {similar}"));
    let cleaned = stib.stib("clean");
    assert_eq!(verdicts(&cleaned), expected);
    assert_eq!(cleaned["kept"][2]["next"], "stib merge 5 --commit");
    assert_eq!(stib.card(2)["shelf"], "archived");
    assert_eq!(
        stib.run(
            "git branch --list 'stib/*' | wc -l; ls ~/.local/share/stib/worktrees/app | wc -l"
        ),
        "8\n8"
    );
    let text = stib.run("stib stop 9 >/dev/null; stib clean");
    assert_has(
        &text,
        "run.log: not in git\n  stib cards delete 4 --discard\n",
    );
    assert_has(&text, ": stib cards delete 3 4 5 6 7 8 9 --discard");
}

#[test]
fn a_lead_goes_together_with_its_cards() {
    let stib = repository();
    let delegate =
        "echo 1 >one; git save one; stib run 'echo 2 >two; git save two' --worktree; stib run true";
    finished(&stib, delegate, "--can-delegate");
    let (delegated, _) = (stib.wait(2, "done"), stib.wait(3, "done"));
    assert_eq!(stib.stib("diff 2")["files"].as_array().unwrap().len(), 1);
    stib.stib(&format!(
        "send 1 'git merge {}; touch ~/merged; await go'",
        delegated["branch"]
    ));
    stib.until("test -e ~/merged");
    assert_eq!(verdicts(&stib.stib("clean")), "1 busy, 2 busy");
    stib.run("touch ~/go");
    stib.wait(1, "done");
    stib.stib("merge 1 --squash");
    assert_eq!(verdicts(&stib.stib("clean")), "1 removed, 2 removed");
    assert_eq!(stib.stib("cards list"), json!([]));
    assert_nothing_left(&stib);
}

#[test]
fn work_that_was_squashed_on_a_remote_is_merged() {
    let stib = repository();
    stib.run("git clone -q ~/app ~/server; git remote add origin ~/server");
    let branch = finished(
        &stib,
        "echo 1 >one; git save one; git push -q origin HEAD",
        "",
    );
    assert_eq!(verdicts(&stib.stib("clean")), "1 unmerged");
    stib.run(&format!(
        "cd ~/server; git merge -q --squash {branch}; git save squash; git -C ~/app fetch -q"
    ));
    assert_eq!(verdicts(&stib.stib("clean")), "1 removed");
}

#[test]
fn a_card_of_the_last_release_has_no_base_and_is_merged_all_the_same() {
    let stib = repository();
    let (app, top) = (
        stib.home.join("app"),
        stib.home.join(".local/share/stib/worktrees/app/old-abc123"),
    );
    stib.run(&format!(
        "git switch -qc feature; echo f >f; git save f; git worktree add -q -b stib/old-abc123 {} HEAD; git switch -q main",
        top.display()
    ));
    let call = json!({"method": "org.stib.Stib1.Run", "parameters": {
        "agent": {"name": "command", "kind": "command", "program": "true", "args": []},
        "place": {"directory": top, "repository": app, "worktree": top, "owned": true},
        "branch": "stib/old-abc123",
    }});
    let mut socket =
        std::os::unix::net::UnixStream::connect(stib.home.join("state/stibd.sock")).unwrap();
    std::io::Write::write_all(&mut socket, format!("{call}\0").as_bytes()).unwrap();
    stib.until("stib cards get 1");
    assert_eq!(stib.card(1)["base"], Value::Null);
    card_with_id(&stib, 1)
        .inside
        .run("echo 1 >one; git save one; echo 2 >two");
    assert_has(&stib.run("stib diff 1 --stat"), "2 files changed");
    assert_has(
        &stib.try_run("stib merge 1 --commit").err,
        "1 commit of the card's base",
    );
    assert_eq!(verdicts(&stib.stib("clean")), "1 removed");
    assert_nothing_left(&stib);
}
