//! Which step of a job the cause is taken from.

use crate::excerpts::logs::{EXIT, excerpt, filler, in_columns, step};

const LINT: &str = "a.py:1: error: tolerated";
const BUILD: &str = "b.c:2:3: error: the cause";

fn failing(error: &str) -> Vec<String> {
    [vec![error.to_owned()], filler(), vec![EXIT.to_owned()]].concat()
}

#[track_caller]
fn assert_shows(excerpt: &str, wanted: &str, unwanted: &str) {
    assert!(
        excerpt.contains(wanted) && !excerpt.contains(unwanted),
        "{excerpt}"
    );
}

#[test]
fn a_tolerated_step_is_left_out() {
    let log = step(10, "lint", &failing(LINT)) + &step(20, "make", &failing(BUILD));
    for second in [Some(20), None] {
        assert_shows(&excerpt(&log, second), BUILD, LINT);
    }
}

#[test]
fn an_error_that_a_passing_step_printed_is_left_out() {
    let log =
        step(20, "lint || true", &[LINT.into()]) + &step(20, "push", &failing("fatal: no remote"));
    for second in [Some(20), None] {
        assert_shows(&excerpt(&log, second), "fatal: no remote", LINT);
    }
}

#[test]
fn a_later_step_that_always_runs_does_not_hide_the_cause() {
    let log = step(20, "make", &failing(BUILD)) + &step(30, "upload", &failing("Error: no files"));
    assert_shows(&excerpt(&log, Some(20)), BUILD, "no files");
    let untimed = excerpt(&log, None);
    assert!(
        untimed.contains(BUILD) && untimed.contains("no files"),
        "{untimed}"
    );
}

#[test]
fn the_echoed_script_is_not_output() {
    let log = step(
        20,
        "cat <<END\nx.c:1:1: error: echoed\nEND",
        &failing("fatal: no remote"),
    );
    let only_coloured = log.replace("shell: ", "");
    for log in [in_columns("unit", &log), only_coloured, log] {
        assert_shows(&excerpt(&log, None), "fatal: no remote", "echoed");
    }
}

#[test]
fn a_scripts_own_group_is_output_whatever_its_name() {
    let group = ["##[group]Run the build", BUILD, "##[endgroup]"].map(String::from);
    let log = step(20, "make", &[group.to_vec(), failing("done")].concat());
    assert_shows(&excerpt(&log, Some(20)), BUILD, "shell:");
}

#[test]
fn an_error_that_the_runner_marked_is_read_like_any_other() {
    let marked = format!("##[error]{BUILD}");
    let output = [vec!["Error: noise".to_owned()], filler(), failing(&marked)].concat();
    assert_shows(
        &excerpt(&step(20, "make", &output), Some(20)),
        &format!("Error: {BUILD}"),
        "noise",
    );
}

#[test]
fn of_several_jobs_from_gh_the_first_that_failed_gives_the_cause() {
    let log = in_columns("docs", &step(10, "lint || true", &[LINT.into()]))
        + &in_columns("linux", &step(10, "make", &failing(BUILD)))
        + &in_columns("macos", &step(10, "lint", &failing(LINT)));
    assert_shows(&excerpt(&log, None), BUILD, LINT);
}
