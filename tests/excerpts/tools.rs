//! Each tool's failure in `samples.txt`, in each form that output comes in.
//!
//! A sample starts with `@` and its name. The first character of each other line says whether the
//! excerpt must have it (`+`), must lack it (`-`) or may have it (a space). `...` is other output.

use crate::excerpts::logs::{EXIT, cause_of, excerpt, filler, in_columns, last, step};

fn check(excerpt_of: impl Fn(Vec<String>) -> String) {
    let samples = include_str!("samples.txt").strip_prefix("@ ").unwrap();
    let mut faults = Vec::new();
    for sample in samples.split("\n@ ") {
        let (name, body) = sample.split_once('\n').unwrap();
        let lines: Vec<_> = body
            .lines()
            .map(|line| line.split_at(line.len().min(1)))
            .collect();
        let output = lines.iter().flat_map(|(_, text)| match *text {
            "..." => filler(),
            text => vec![text.to_owned()],
        });
        let shown = excerpt_of(output.chain(filler()).collect());
        for (mark, text) in lines {
            if mark == if shown.contains(text) { "-" } else { "+" } {
                faults.push(format!("{name}: {mark}{text}\n{shown}"));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

fn plain(output: Vec<String>) -> String {
    cause_of(&output).with_last(last(&output)).join("\n")
}

fn job_log(mut output: Vec<String>) -> String {
    output.push(EXIT.into());
    let clean_up = [vec!["Post job cleanup.".to_owned()], filler()].concat();
    step(20, "make", &output) + &step(30, "true", &clean_up)
}

#[test]
fn in_plain_output() {
    check(plain);
}

#[test]
fn in_colours() {
    check(|output| {
        plain(
            output
                .iter()
                .map(|line| format!("\x1b[31m{line}\x1b[0m"))
                .collect(),
        )
    });
}

#[test]
fn in_a_jobs_log_with_and_without_the_steps_times() {
    check(|output| excerpt(&job_log(output), Some(20)));
    check(|output| excerpt(&job_log(output), None));
}

#[test]
fn in_the_columns_of_gh() {
    check(|output| excerpt(&in_columns("unit", &job_log(output)), None));
}

#[test]
fn under_the_prefixes_of_other_tools() {
    for prefix in [
        "#12 3.456 ",
        "web:test: ",
        "apps/web test: ",
        "app-1  | ",
        "[api] ",
        "12:00:01 ",
    ] {
        let mut output = vec![
            "  ● cart › adds the tax".to_owned(),
            "Expected: 12".to_owned(),
        ];
        output.extend(filler());
        let shown = plain(
            output
                .iter()
                .map(|line| format!("{prefix}{line}"))
                .collect(),
        );
        assert!(shown.contains("Expected: 12"), "{shown}");
    }
}
