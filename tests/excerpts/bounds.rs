//! Properties of the excerpt of any output. Every case comes from a seed, which a failure prints.

use fastrand::Rng;
use stib::excerpt::GAP;
use stib::sources::github::actions::logs::excerpt::Excerpt;

use crate::excerpts::logs::{EXIT, cause_of};
use crate::support::random::{
    assert_no_control_characters, awkward_bytes, for_seeds, pick, random_chunks,
};

fn sample_lines() -> Vec<&'static str> {
    let lines = include_str!("samples.txt").lines();
    lines
        .map(|line| line.get(1..).unwrap_or_default())
        .collect()
}

fn any_log(random: &mut Rng) -> Vec<u8> {
    let texts = sample_lines();
    let markers = [
        "##[group]Run x",
        "shell: sh",
        "##[endgroup]",
        "##[error]x",
        EXIT,
    ];
    let start = pick(
        random,
        &[
            "",
            "2026-01-01T00:00:15.0Z ",
            "a\tb\t2026-01-01T00:00:15.0Z ",
        ],
    );
    let mut log = Vec::new();
    for _ in 0..random.usize(..400) {
        log.extend(start.bytes());
        let text = if random.u8(..20) == 0 {
            pick(random, &markers)
        } else {
            pick(random, &texts)
        };
        log.extend(text.bytes());
        match random.u8(..10) {
            0 => log.extend(awkward_bytes(random, 20)),
            1 => log.extend("日".repeat(random.usize(..2000)).bytes()),
            _ => {}
        }
        log.push(b'\n');
    }
    log
}

#[test]
fn any_bytes_in_any_pieces_give_the_same_safe_and_small_cause() {
    for_seeds(20, |random| {
        let log = any_log(random);
        let [whole, pieces] = [vec![&log[..]], random_chunks(random, &log)].map(|pieces| {
            let mut excerpt = Excerpt::new(None);
            pieces.iter().for_each(|piece| excerpt.feed(piece));
            excerpt.finish_with_cause()
        });
        assert_eq!(whole, pieces);
        let lines = whole.1.with_last(&[]);
        lines
            .iter()
            .for_each(|line| assert_no_control_characters(line));
        assert!(
            lines
                .iter()
                .filter(|line| *line != GAP)
                .map(String::len)
                .sum::<usize>()
                <= 9000
        );
    });
}

#[test]
fn an_excerpt_has_lines_of_the_output_in_order_with_each_gap_marked() {
    let texts = sample_lines();
    for_seeds(100, |random| {
        let lines: Vec<String> = (0..random.usize(1..300))
            .map(|number| {
                format!("[{number}] {}", pick(random, &texts))
                    .trim_end()
                    .to_owned()
            })
            .collect();
        let excerpt = cause_of(&lines).with_last(&lines[random.usize(..lines.len())..]);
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
