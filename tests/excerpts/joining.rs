//! How the lines of the cause and the last lines of the output are joined into one excerpt.

use stib::excerpt::{Cause, GAP};

use crate::excerpts::logs::{cause_of, filler};

fn output() -> Vec<String> {
    [vec!["a.c:1:1: error: no tax".to_owned()], filler()].concat()
}

#[test]
fn a_gap_is_marked_and_no_line_is_shown_twice_whatever_the_tail() {
    let lines = output();
    let cause = cause_of(&lines);
    let alone = cause.with_last(&[]);
    let (gap, passage) = alone.split_last().unwrap();
    assert_eq!((passage, gap.as_str()), (&lines[..7], GAP));
    for start in 0..lines.len() {
        let expected = if start > passage.len() {
            [&alone, &lines[start..]].concat()
        } else {
            lines.clone()
        };
        assert_eq!(cause.with_last(&lines[start..]), expected);
    }
}

#[test]
fn output_with_no_error_has_no_cause_and_gives_only_its_last_lines() {
    let lines = filler();
    assert_eq!(cause_of(&lines), Cause::default());
    assert_eq!(Cause::default().with_last(&lines[40..]), lines[40..]);
}

#[test]
fn a_stored_cause_is_read_back_the_same() {
    let cause = cause_of(&output());
    let stored = serde_json::to_string(&cause).unwrap();
    assert_eq!(serde_json::from_str::<Cause>(&stored).unwrap(), cause);
}
