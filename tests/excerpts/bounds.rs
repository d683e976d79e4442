//! Properties of the excerpt of any output.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use stib::excerpt::GAP;

use crate::excerpts::logs::{EXIT, cause_of};
use crate::properties::parsers::log_excerpt::check_in_pieces;
use crate::support::for_all::for_all;
use crate::support::strategies::{awkward_bytes, cuts, one_of};

fn sample_lines() -> Vec<&'static str> {
    let lines = include_str!("samples.txt").lines();
    lines
        .map(|line| line.get(1..).unwrap_or_default())
        .collect()
}

fn any_log() -> impl Strategy<Value = Vec<u8>> {
    let markers = [
        "##[group]Run x",
        "shell: sh",
        "##[endgroup]",
        "##[error]x",
        EXIT,
    ];
    let text = prop_oneof![19 => select(sample_lines()), 1 => one_of(&markers)];
    let rest = prop_oneof![
        8 => Just(Vec::new()),
        1 => awkward_bytes(20),
        1 => (0..2000_usize).prop_map(|count| "日".repeat(count).into_bytes()),
    ];
    let start = one_of(&[
        "",
        "2026-01-01T00:00:15.0Z ",
        "a\tb\t2026-01-01T00:00:15.0Z ",
    ]);
    (start, vec((text, rest), 0..400)).prop_map(|(start, lines)| {
        let line = |(text, rest): &(&str, Vec<u8>)| {
            [start.as_bytes(), text.as_bytes(), rest, b"\n"].concat()
        };
        lines.iter().flat_map(line).collect()
    })
}

#[test]
fn any_bytes_in_any_pieces_give_the_same_safe_and_small_excerpt() {
    for_all(15, (any_log(), cuts()), |(log, cuts)| {
        check_in_pieces(&log, cuts.apply(&log));
    });
}

#[test]
fn an_excerpt_has_lines_of_the_output_in_order_with_each_gap_marked() {
    let parts = (vec(select(sample_lines()), 1..300), any::<Index>());
    for_all(100, parts, |(texts, tail_start)| {
        let numbered = |(number, text)| format!("[{number}] {text}").trim_end().to_owned();
        let lines: Vec<String> = texts.iter().enumerate().map(numbered).collect();
        let excerpt = cause_of(&lines).with_last(&lines[tail_start.index(lines.len())..]);
        assert_eq!(excerpt.last(), lines.last());
        let mut previous = None;
        let mut is_after_gap = false;
        for line in &excerpt {
            if line == GAP {
                is_after_gap = true;
                continue;
            }
            let number = lines.iter().position(|whole| whole == line).unwrap();
            if let Some(previous) = previous.replace(number) {
                assert!(number > previous);
                assert_eq!(is_after_gap, number > previous + 1);
            }
            is_after_gap = false;
        }
    });
}

#[test]
fn the_first_error_outlasts_thousands_of_others() {
    let lines: Vec<String> = (0..5000)
        .map(|number| format!("a.c:{number}:1: error: no tax"))
        .collect();
    let excerpt = cause_of(&lines).with_last(&[]);
    assert_eq!(excerpt[0], lines[0]);
    assert!(excerpt.len() < 40);
}
