//! Cutting a stream of bytes into lines and frames, and making them safe to show.

use std::io::{BufReader, ErrorKind};

use proptest::array::{uniform4, uniform5};
use proptest::prelude::*;
use stib::api::frames;
use stib::model::limits::{LINE_BYTES, RUN_BYTES, RUN_LINES, STDERR_BYTES};
use stib::model::text::{clean, clean_line, shorten};
use stib::model::wait::exit::Exit;
use stib::model::wait::run::RunReport;
use stib::worker::output::{RunOutput, Splitter, Tail};

use super::parsers::assert_no_control_characters;
use crate::support::for_all::for_all;
use crate::support::strategies::{Cuts, awkward_bytes, awkward_text, cuts, one_of};

fn run_output(cuts: &Cuts, bytes: &[u8]) -> RunReport {
    let mut output = RunOutput::default();
    for piece in cuts.apply(bytes) {
        output.feed(piece);
    }
    output.into_report(Exit::Status(0))
}

#[test]
fn a_cleaned_line_has_no_control_characters_and_cleaning_it_again_changes_nothing() {
    let text = prop_oneof![awkward_text(12), r"(?s).{0,60}"];
    for_all(2000, (text, 1..20_usize), |(text, most)| {
        let line = clean_line(&text);
        assert_no_control_characters(&line);
        assert_eq!(clean_line(&line), line, "{text:?}");
        assert!(shorten(&text, most).chars().count() <= most);
    });
}

#[test]
fn cleaning_takes_only_the_escape_sequences_and_no_word_around_them() {
    let sequences = [
        "\x1b[0m",
        "\x1b[38;5;208m",
        "\x1b[2K",
        "\x1b[?25l",
        "\x1b(B",
        "\x1b]0;title\x07",
        "\x1b]0;grüße ✔\x07",
        "\x1b]8;;https://example.org/\x1b\\",
    ];
    let words = uniform4(one_of(&["word", "日本語", "é", "✔", "[0m", "𝄞"]));
    for_all(
        1000,
        (words, uniform4(one_of(&sequences))),
        |(words, sequences)| {
            let dressed = sequences
                .iter()
                .zip(words)
                .flat_map(|(sequence, word)| [*sequence, word]);
            assert_eq!(clean_line(&String::from_iter(dressed)), words.concat());
        },
    );
}

#[test]
fn the_splitter_agrees_with_splitting_all_at_once() {
    for_all(
        500,
        (awkward_bytes(150), 1..40_usize, cuts()),
        |(bytes, limit, cuts)| {
            let (mut splitter, mut pieces) = (Splitter::new(b'\n', limit), Vec::new());
            let mut take = |piece: &[u8], is_cut| pieces.push((piece.to_vec(), is_cut));
            for chunk in cuts.apply(&bytes) {
                splitter.feed(chunk, &mut take);
            }
            splitter.finish(&mut take);
            let expected = bytes.split_inclusive(|byte| *byte == b'\n').map(|line| {
                let line = line.strip_suffix(b"\n").unwrap_or(line);
                (line[..line.len().min(limit)].to_vec(), line.len() > limit)
            });
            assert_eq!(pieces, expected.collect::<Vec<_>>());
        },
    );
}

#[test]
fn each_line_of_a_run_is_one_event_whatever_its_neighbours_hold() {
    let parts = (uniform5(awkward_bytes(10)), one_of(&["\n", "\r\n"]), cuts());
    for_all(500, parts, |(neighbours, ending, cuts)| {
        let mut bytes = Vec::new();
        for (number, neighbour) in neighbours.into_iter().enumerate() {
            bytes.extend(neighbour);
            bytes.extend(format!("\nline {number}{ending}").bytes());
        }
        bytes.extend(b"line 5");
        let lines = run_output(&cuts, &bytes).lines;
        lines
            .iter()
            .for_each(|line| assert_no_control_characters(line));
        assert!(lines.iter().all(|line| !line.trim().is_empty()));
        let numbers = lines.iter().filter_map(|line| line.strip_prefix("line "));
        assert_eq!(numbers.collect::<String>(), "012345");
    });
}

#[test]
fn a_flood_is_cut_with_a_marker_and_the_daemon_takes_what_the_runner_kept() {
    let limits = one_of(&[
        (9, RUN_LINES),
        (LINE_BYTES, RUN_BYTES / LINE_BYTES),
        (2 * LINE_BYTES, 3),
    ]);
    let near_limits = (limits, 0..5_usize, 0..3_usize)
        .prop_map(|((length, count), longer, more)| (length + longer - 2, count + more - 1));
    let parts = (one_of(&["x", "é", "𝄞", "\x1b[1mx"]), near_limits, cuts());
    for_all(12, parts, |(piece, (length, count), cuts)| {
        let line = piece.repeat(length / piece.len());
        let report = run_output(&cuts, format!("{line}\n").repeat(count).as_bytes());

        let whole = clean_line(&line);
        for kept in &report.lines {
            let start = kept.strip_suffix(" [truncated]");
            assert!(start.map_or(*kept == whole, |start| whole.starts_with(start)));
            assert!(start.unwrap_or(kept).len() <= LINE_BYTES);
        }
        assert!(report.lines.len() <= RUN_LINES && report.lines.concat().len() <= RUN_BYTES);
        assert_eq!(report.truncated, report.lines.len() < count);
        assert!(report.clone().sanitized() == report);
    });
}

#[test]
fn the_tail_of_stderr_is_its_last_bytes() {
    for_all(
        50,
        (awkward_bytes(STDERR_BYTES), cuts()),
        |(bytes, cuts)| {
            let mut tail = Tail::default();
            for piece in cuts.apply(&bytes) {
                tail.feed(piece);
            }
            let last = &bytes[bytes.len().saturating_sub(STDERR_BYTES)..];
            assert_eq!(tail.into_text(), clean(&String::from_utf8_lossy(last)));
        },
    );
}

#[test]
fn frames_come_back_whole_until_one_is_past_the_limit() {
    let parts = (uniform5(awkward_text(20)), 20..120_usize, 1..50_usize);
    for_all(500, parts, |(texts, limit, capacity)| {
        let encoded = texts.each_ref().map(|text| frames::encode(text).unwrap());
        let stream = encoded.concat();
        let mut input = BufReader::with_capacity(capacity, &stream[..]);
        let mut read = || frames::read::<String>(&mut input, limit).map_err(|error| error.kind());
        for (text, frame) in texts.into_iter().zip(encoded) {
            if frame.len() > limit {
                return assert_eq!(read(), Err(ErrorKind::FileTooLarge));
            }
            assert_eq!(read(), Ok(text));
        }
        assert_eq!(read(), Err(ErrorKind::UnexpectedEof));
    });
}
