//! Cutting a stream of bytes into lines and frames, and making them safe to show.

use std::io::{BufReader, ErrorKind};

use fastrand::Rng;
use stib::api::frames;
use stib::model::limits::{LINE_BYTES, RUN_BYTES, RUN_LINES, STDERR_BYTES};
use stib::model::text::{clean, clean_line, shorten};
use stib::model::wait::exit::Exit;
use stib::model::wait::run::RunReport;
use stib::worker::output::{RunOutput, Splitter, Tail};

use crate::support::random::{
    assert_no_control_characters, awkward_bytes, awkward_text, for_seeds, pick, random_chunks,
};

fn run_output(random: &mut Rng, bytes: &[u8]) -> RunReport {
    let mut output = RunOutput::default();
    for piece in random_chunks(random, bytes) {
        output.feed(piece);
    }
    output.into_report(Exit::Status(0))
}

#[test]
fn a_cleaned_line_has_no_control_characters_and_cleaning_it_again_changes_nothing() {
    for_seeds(3000, |random| {
        let text = awkward_text(random, 12);
        let line = clean_line(&text);
        assert_no_control_characters(&line);
        assert_eq!(clean_line(&line), line, "{text:?}");
        let most = random.usize(1..20);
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
    for_seeds(1000, |random| {
        let words = [(); 4].map(|()| pick(random, &["word", "日本語", "é", "✔", "[0m", "𝄞"]));
        let dressed = words.map(|word| format!("{}{word}", pick(random, &sequences)));
        assert_eq!(clean_line(&dressed.concat()), words.concat(), "{dressed:?}");
    });
}

#[test]
fn the_splitter_agrees_with_splitting_all_at_once() {
    for_seeds(1000, |random| {
        let (bytes, limit) = (awkward_bytes(random, 150), random.usize(1..40));
        let (mut splitter, mut pieces) = (Splitter::new(b'\n', limit), Vec::new());
        let mut take = |piece: &[u8], is_cut| pieces.push((piece.to_vec(), is_cut));
        for chunk in random_chunks(random, &bytes) {
            splitter.feed(chunk, &mut take);
        }
        splitter.finish(&mut take);
        let expected = bytes.split_inclusive(|byte| *byte == b'\n').map(|line| {
            let line = line.strip_suffix(b"\n").unwrap_or(line);
            (line[..line.len().min(limit)].to_vec(), line.len() > limit)
        });
        assert_eq!(pieces, expected.collect::<Vec<_>>());
    });
}

#[test]
fn each_line_of_a_run_is_one_event_whatever_its_neighbours_hold() {
    for_seeds(500, |random| {
        let ending = pick(random, &["\n", "\r\n"]);
        let mut bytes = Vec::new();
        for number in 0..5 {
            bytes.extend(awkward_bytes(random, 10));
            bytes.extend(format!("\nline {number}{ending}").bytes());
        }
        bytes.extend(b"line 5");
        let lines = run_output(random, &bytes).lines;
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
    for_seeds(12, |random| {
        let piece = pick(random, &["x", "é", "𝄞", "\x1b[1mx"]);
        let (length, count) = pick(
            random,
            &[
                (9, RUN_LINES),
                (LINE_BYTES, RUN_BYTES / LINE_BYTES),
                (2 * LINE_BYTES, 3),
            ],
        );
        let line = piece.repeat((length + random.usize(..5) - 2) / piece.len());
        let count = count + random.usize(..3) - 1;
        let report = run_output(random, format!("{line}\n").repeat(count).as_bytes());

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
    for_seeds(50, |random| {
        let (bytes, mut tail) = (awkward_bytes(random, STDERR_BYTES), Tail::default());
        for piece in random_chunks(random, &bytes) {
            tail.feed(piece);
        }
        let last = &bytes[bytes.len().saturating_sub(STDERR_BYTES)..];
        assert_eq!(tail.into_text(), clean(&String::from_utf8_lossy(last)));
    });
}

#[test]
fn frames_come_back_whole_until_one_is_past_the_limit() {
    for_seeds(500, |random| {
        let texts = [(); 5].map(|()| awkward_text(random, 20));
        let encoded = texts.each_ref().map(|text| frames::encode(text).unwrap());
        let (stream, limit) = (encoded.concat(), random.usize(20..120));
        let mut input = BufReader::with_capacity(random.usize(1..50), &stream[..]);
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
