//! The lines that are chosen to explain a failure.

use stib::excerpt::{Cause, Finder, GAP};

#[test]
fn the_error_comes_before_the_last_lines_and_no_line_is_shown_twice() {
    let mut lines = vec!["error: no such module".to_owned()];
    lines.extend((0..40).map(|number| format!("line {number}")));
    let mut finder = Finder::default();
    lines.iter().for_each(|line| finder.feed(line));
    let cause = finder.finish();
    let excerpt = cause.with_last(&lines[40..]);
    assert_eq!(excerpt[0], lines[0]);
    assert_eq!(excerpt[excerpt.len() - 2..], [GAP, "line 39"]);
    assert_eq!(cause.with_last(&lines[1..]), lines);
    assert_eq!(Cause::default().with_last(&lines), lines);
}
