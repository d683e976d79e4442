//! The event of a job's end: how it ended, where its log is, and the lines that say most.

use std::collections::VecDeque;
use std::io::{self, Read};

use super::log::LogReader;
use crate::excerpt::Finder;
use crate::model::text::{clean_line, cut};
use crate::model::wait::source::{EVENT_BYTES, JobLog};
use crate::sources::lines::{Blocks, CarriageReturn};

/// The last lines are looked for in this much of the log's end.
const TAIL_BYTES: u64 = 1024 * 1024;
const LINE_BYTES: usize = 500;
/// The last lines leave the rest of an event to the headline and to the cause of a failure.
const LAST_LINES_BYTES: usize = EVENT_BYTES - 6 * 1024;
const READ_BYTES: usize = 64 * 1024;

/// Calls `take` with each line of `output`, the last one too if it has no line break.
fn each_line(mut output: impl Read, mut take: impl FnMut(&[u8])) -> io::Result<()> {
    let (mut blocks, mut bytes) = (Blocks::new(CarriageReturn::Redraws), vec![0; READ_BYTES]);
    let mut take_block = |block: &[u8]| block.split(|byte| *byte == b'\n').for_each(&mut take);
    while let length @ 1.. = output.read(&mut bytes)? {
        blocks.feed(&bytes[..length], &mut take_block);
    }
    blocks.finish(take_block);
    Ok(())
}

/// The text of the event. `unwritten` is the end of the output, if the log could not take it.
pub fn event(
    headline: &str,
    has_failed: bool,
    log: &JobLog,
    tail_lines: usize,
    unwritten: &[u8],
) -> String {
    let reader = match has_failed {
        true => Ok(LogReader::new(log)),
        false => LogReader::near_end(log, TAIL_BYTES),
    };
    let (mut excerpt, headline) = (Excerpt::new(tail_lines, has_failed), clean_line(headline));
    let read =
        reader.and_then(|reader| each_line(reader.chain(unwritten), |line| excerpt.add(line)));
    let (path, lines) = (clean_line(&log.log), excerpt.into_lines());
    let text = match read {
        Err(error) => format!(
            "{headline}. Its log cannot be read: {}",
            clean_line(&error.to_string())
        ),
        Ok(()) => format!("{headline}. Log: {path}\n{}", lines.join("\n")),
    };
    cut(text.trim_end().into(), EVENT_BYTES)
}

struct Excerpt {
    finder: Option<Finder>,
    /// As they were written, since cleaning millions of lines would take long.
    last: VecDeque<Vec<u8>>,
    wanted: usize,
    /// Empty lines count only once a line with text follows them.
    empty_lines: usize,
}

impl Excerpt {
    fn new(wanted: usize, has_failed: bool) -> Self {
        Self {
            finder: has_failed.then(Finder::default),
            last: VecDeque::new(),
            wanted,
            empty_lines: 0,
        }
    }

    fn add(&mut self, line: &[u8]) {
        if line.trim_ascii().is_empty() {
            self.empty_lines += 1;
            return;
        }
        (0..std::mem::take(&mut self.empty_lines)).for_each(|_| self.push(b""));
        self.push(line);
    }

    fn push(&mut self, line: &[u8]) {
        if let Some(finder) = &mut self.finder {
            finder.feed(CarriageReturn::Redraws.visible(&String::from_utf8_lossy(line)));
        }
        let mut kept = (self.last.len() > self.wanted)
            .then(|| self.last.pop_front())
            .flatten()
            .unwrap_or_default();
        match line.len() > LINE_BYTES {
            true => kept = cut(CarriageReturn::Redraws.clean(line), LINE_BYTES).into(),
            false => line.clone_into(&mut kept),
        }
        self.last.push_back(kept);
    }

    fn into_lines(self) -> Vec<String> {
        let mut bytes = 0;
        let newest_first = self
            .last
            .iter()
            .rev()
            .take(self.wanted)
            .map(|line| CarriageReturn::Redraws.clean(line));
        let mut last: Vec<String> = newest_first
            .take_while(|line| {
                // A follow-up quotes each line after a line break and "| ".
                bytes += line.len() + "\n| ".len();
                bytes <= LAST_LINES_BYTES
            })
            .collect();
        last.reverse();
        // `--tail 0` asks for no output at all.
        let finder = self.finder.filter(|_| self.wanted > 0);
        finder
            .map(Finder::finish)
            .unwrap_or_default()
            .with_last(&last)
    }
}
