//! One repository is one project, however its worktrees are laid out.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use serde_json::{Value, json};

use crate::support::shell::Shell;
use crate::support::standalone::Standalone;
use crate::worktrees::repository::{AGENT, assert_nothing_left, card, repository};

const BARE: &str = "git clone -q --bare ~/app ~/proj.git; cd ~/proj.git
    git worktree add -q ~/one; git worktree add -q ~/two";
const HIDDEN_BARE: &str = "git clone -q --bare ~/app ~/proj/.bare; cd ~/proj
    echo 'gitdir: ./.bare' >.git; git worktree add -q one; git worktree add -q two";
const SEPARATE: &str = "git clone -q --separate-git-dir ~/store.git ~/app ~/one
    git -C ~/one worktree add -q ~/two";

fn repository_with_layout(script: &str) -> Standalone {
    let stib = repository();
    stib.run(&format!("set -e; {script}"));
    stib
}

fn project_in(stib: &Shell, prelude: &str) -> Value {
    stib.with_prelude(prelude).stib(&format!("run {AGENT}"))["project"].clone()
}

/// Checks that each of `places` is in the project `key`, for cards with and without a worktree.
#[track_caller]
fn assert_one_project(stib: &Shell, key: &str, places: &[&str]) {
    for place in places {
        let there = stib.with_prelude(place);
        assert_eq!(project_in(stib, place), key, "{place}");
        let card = card(&there);
        assert_eq!(card.inside.run("unset GIT_DIR GIT_WORK_TREE; cat a"), "a");
        let inside = format!("cd {}", card.path);
        let inner_card = stib.with_prelude(&inside).idle_card();
        assert_eq!(stib.card(inner_card)["project"], key, "{place}");
        there.stib("columns list");
        there.refused("projects create", "ALREADY_EXISTS");
        card.assert_deleted(&there, "");
        assert_nothing_left(&there);
    }
    assert_eq!(stib.stib("projects list").as_array().unwrap().len(), 1);
}

/// Makes a project as the first release did, at the top of whichever checkout it was called in.
fn project_at(stib: &Standalone, key: &str, folder: &str) {
    let top = stib.home.join(folder);
    let place = json!({"directory": top, "repository": top, "owned": true});
    let call = json!({"method": "org.stib.Stib1.CreateProject", "parameters": {"key": key, "place": place}});
    let mut line = UnixStream::connect(stib.home.join("state/stibd.sock")).unwrap();
    write!(line, "{call}\0").unwrap();
    let mut reply = Vec::new();
    BufReader::new(line).read_until(0, &mut reply).unwrap();
    assert!(!String::from_utf8(reply).unwrap().contains("\"error\""));
}

#[test]
fn a_bare_repository_with_worktrees() {
    assert_one_project(
        &repository_with_layout(BARE),
        "PROJ",
        &["cd ~/one", "cd ~/two/src", "cd ~/proj.git"],
    );
    let places = ["cd ~/proj/two", "cd ~/proj", "cd ~/proj/one/src"];
    assert_one_project(&repository_with_layout(HIDDEN_BARE), "PROJ", &places);
}

#[test]
fn a_separate_git_directory_from_either_side() {
    assert_one_project(
        &repository_with_layout(SEPARATE),
        "ONE",
        &["cd ~/one", "cd ~/two"],
    );
    assert_one_project(
        &repository_with_layout(SEPARATE),
        "STORE",
        &["cd ~/two", "cd ~/one"],
    );
}

#[test]
fn worktrees_of_a_submodule() {
    let stib = repository_with_layout(
        "git init -q ~/super; cd ~/super; git submodule -q add ~/app sub; git -C sub worktree add -q ~/two",
    );
    assert_one_project(&stib, "SUB", &["cd ~/two", "cd ~/super/sub"]);
    assert_eq!(project_in(&stib, "cd ~/super"), "SUPER");
}

#[test]
fn nested_worktrees_and_symbolic_links() {
    let stib = repository_with_layout(
        "git worktree add -q .trees/one; ln -s app ~/link; cd ~/link; git worktree add -q ../link/two",
    );
    assert_one_project(
        &stib,
        "APP",
        &["cd .trees/one", "cd ~/link/src", "cd ~/link/two", "cd .git"],
    );
}

#[test]
fn a_git_directory_in_the_environment() {
    let stib = repository();
    let places = [
        "cd src; export GIT_DIR=~/app/.git",
        "export GIT_DIR=.git GIT_INDEX_FILE=.git/index",
    ];
    assert_one_project(&stib, "APP", &places);
    assert_eq!(
        project_in(&stib, "git init -q ~/other; export GIT_DIR=~/other/.git"),
        "APP"
    );

    let stib = repository_with_layout("mv .git ~/store");
    assert_one_project(
        &stib,
        "APP",
        &["cd src; export GIT_DIR=~/store GIT_WORK_TREE=~/app"],
    );
}

#[test]
fn a_project_at_one_worktree_is_found_from_the_others() {
    for (layout, folder, other) in [
        (BARE, "one", "two"),
        (HIDDEN_BARE, "proj/one", "proj"),
        (SEPARATE, "two", "one"),
    ] {
        let stib = repository_with_layout(layout);
        project_at(&stib, "OLD", folder);
        assert_one_project(&stib, "OLD", &[&format!("cd ~/{other}")]);
    }
}

#[test]
fn a_project_that_a_variable_put_in_a_subfolder_is_found() {
    let stib = repository();
    project_at(&stib, "OLD", "app/src");
    assert_eq!(
        project_in(&stib, "cd src; export GIT_DIR=~/app/.git"),
        "OLD"
    );
}

#[test]
fn a_project_at_one_worktree_moves_with_that_worktree() {
    let stib = repository_with_layout(HIDDEN_BARE);
    project_at(&stib, "OLD", "proj/one");
    stib.run("mv ~/proj ~/moved");
    let project = stib.stib("projects set OLD --path ~/moved/one");
    assert_eq!(
        project["path"],
        stib.home.join("moved/one").to_str().unwrap()
    );
    assert_one_project(&stib, "OLD", &["cd ~/moved/two"]);
}

#[test]
fn two_projects_of_one_repository_each_keep_their_worktree() {
    let stib = repository_with_layout(BARE);
    project_at(&stib, "ONE", "one");
    project_at(&stib, "TWO", "two");
    assert_eq!(project_in(&stib, "cd ~/two"), "TWO");
    assert_eq!(project_in(&stib, "cd ~/one"), "ONE");
    let named = stib
        .with_prelude("cd ~/one")
        .stib(&format!("run --project two {AGENT}"));
    assert_eq!(named["project"], "TWO");
}

#[test]
fn a_project_whose_worktree_was_removed_is_found_by_its_cards() {
    let stib = repository_with_layout(BARE);
    project_at(&stib, "OLD", "one");
    card(&stib.with_prelude("cd ~/one"));
    stib.run("git -C ~/two worktree remove ~/one");
    assert_eq!(project_in(&stib, "cd ~/two"), "OLD");
}

#[test]
fn monitors_and_delegated_cards_start_in_any_worktree_of_the_card() {
    let stib = repository_with_layout(&format!(
        "{BARE}; git clone -q --bare ~/app ~/other.git; git -C ~/other.git worktree add -q ~/other"
    ));
    let one = stib.with_prelude("cd ~/one");
    let lead = one.start_with("true", "--worktree --can-delegate");
    stib.wait(lead, "stopped");
    stib.stib(&format!("cards attach-worktree {lead} ~/other"));
    assert_eq!(
        one.monitor(lead, "true", "")["firstRun"]["status"],
        "success"
    );
    let script = "for top in \"$PWD\" ~/one ~/other; do cd $top; stib run true; stib run true --worktree; done";
    let said = stib.as_agent(lead, script);
    assert_eq!(said.matches("(PROJ-").count(), 6, "{said}");
}
