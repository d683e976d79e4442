//! Finds the lines that end at a job's error, in a log that streams past and may be of any size.

use std::collections::VecDeque;

use jiff::{SignedDuration, Timestamp};

use crate::excerpt::{Cause, Finder};
use crate::model::text::{clean_line, cut};
use crate::sources::github::actions::runs::Step;
use crate::sources::github::actions::target::LONGEST_TAIL;

pub const LINE_BYTES: usize = 1000;
/// The limit on a line as it is read, with room for the colour codes that are removed later.
const RAW_LINE_BYTES: usize = 4 * LINE_BYTES;
const BOM: &[u8] = "\u{feff}".as_bytes();
const ERROR: &str = "##[error]";
const STEP_START: &[u8] = b"##[group]Run ";
const GROUP_END: &[u8] = b"##[endgroup]";
const STEP_EXIT: &[u8] = b"##[error]Process completed with exit code";
const CLEAN_UP: [&[u8]; 2] = [b"Post job cleanup.", b"Cleaning up orphan processes"];
/// Line starts that occur only in a step's header. The first is the colour of the echoed script.
const HEADER_PREFIXES: [&[u8]; 4] = [b"\x1b[36;1m", b"shell: ", b"with:", b"env:"];
const RUNNER_PREFIXES: [&[u8]; 4] = [GROUP_END, b"[command]", b"##[command]", b"##[debug]"];

/// A time to the second, as in `2026-01-01T00:00:00`. Such texts sort as their times do.
type Second = [u8; 19];

#[derive(Default)]
pub struct Excerpt {
    /// The first and last second of the failed step. Errors outside the step were tolerated, or
    /// caused by its failure.
    start: Option<Second>,
    end: Option<Second>,
    /// One second after `end`, since a step's last line may be stamped just after its end.
    cutoff: Option<Second>,
    failed_in_clean_up: bool,
    partial: Vec<u8>,
    is_after_return: bool,
    /// The time of the last line that had one.
    time: Option<Second>,
    has_reached_step: bool,
    /// Whether the failed step has begun. Until then, a line that starts a step may be the failed
    /// step's own.
    is_past_start: bool,
    up_to_error: VecDeque<Vec<u8>>,
    since_error: VecDeque<Vec<u8>>,
    is_complete: bool,
    steps: Steps,
    /// How many of the lines that `steps` has had are in or before `up_to_error`.
    count_to_error: usize,
}

impl Excerpt {
    pub fn new(failed_step: Option<&Step>) -> Self {
        let second = |time: Timestamp| format!("{time:.0}").as_bytes().first_chunk().copied();
        let end = failed_step.and_then(|step| step.completed_at);
        Self {
            start: failed_step.and_then(|step| second(step.started_at?)),
            end: end.and_then(second),
            cutoff: end.and_then(|end| second(end.checked_add(SignedDuration::from_secs(1)).ok()?)),
            failed_in_clean_up: failed_step.is_some_and(|step| step.name.starts_with("Post ")),
            ..Self::default()
        }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            if self.is_complete {
                return;
            }
            let (text, ending) = match piece.split_last() {
                Some((last @ (b'\n' | b'\r'), text)) => (text, Some(*last)),
                _ => (piece, None),
            };
            // A progress bar draws over itself, and only its last state is of use.
            if !text.is_empty() && std::mem::take(&mut self.is_after_return) {
                self.partial
                    .truncate(self.partial.len() - unstamped(&self.partial).1.len());
            }
            let room = RAW_LINE_BYTES - self.partial.len();
            self.partial
                .extend_from_slice(&text[..text.len().min(room)]);
            match ending {
                Some(b'\n') => self.end_line(),
                Some(_) => self.is_after_return = true,
                None => {}
            }
        }
    }

    /// Returns up to [`LONGEST_TAIL`] lines that end at the error, or with no error, where the
    /// job's own work ended.
    pub fn finish(self) -> Vec<String> {
        self.finish_with_cause().0
    }

    /// The lines of [`Self::finish`], and the cause to show before the last of them.
    pub fn finish_with_cause(mut self) -> (Vec<String>, Cause) {
        if !self.partial.is_empty() && !self.is_complete {
            self.end_line();
        }
        let (lines, total) = if self.up_to_error.is_empty() {
            (self.since_error, self.steps.count)
        } else {
            (self.up_to_error, self.count_to_error)
        };
        let tail = lines.iter().map(|line| readable(line)).collect();
        (tail, self.steps.finish(total, self.start.is_some()))
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.partial);
        let (time, text) = unstamped(&line);
        (self.time, self.is_after_return) = (time.or(self.time), false);
        let is_before = self.time.is_some() && self.time < self.start;
        let is_after = self.cutoff.is_some() && self.time > self.cutoff;
        let is_clean_up = !self.failed_in_clean_up && CLEAN_UP.contains(&text);
        let starts_step = text.starts_with(STEP_START);
        let is_next_step =
            starts_step && self.is_past_start && self.end.is_some() && self.time >= self.end;
        self.is_past_start |= self.time > self.start || (starts_step && !is_before);
        if is_clean_up
            || (is_next_step && !self.up_to_error.is_empty())
            || (is_after && self.has_reached_step)
        {
            self.is_complete = true;
            return;
        }
        self.has_reached_step |= !is_before && !is_after;
        if text == GROUP_END {
            self.steps.end_group();
            return;
        }
        if !is_before {
            self.steps.feed(text, time.is_some());
        }
        self.since_error.push_back(text.to_vec());
        if text.starts_with(ERROR.as_bytes()) && !is_before {
            self.up_to_error.append(&mut self.since_error);
            self.is_complete =
                text.starts_with(STEP_EXIT) && self.end.is_some() && self.time >= self.end;
        } else if time.is_none()
            && self.time.is_some()
            && self.since_error.len() == 1
            && !self.up_to_error.is_empty()
        {
            // Only the first line of an error's message is stamped and marked.
            self.up_to_error.append(&mut self.since_error);
        }
        if self.since_error.is_empty() {
            self.count_to_error = self.steps.count;
        }
        for lines in [&mut self.up_to_error, &mut self.since_error] {
            lines.drain(..lines.len().saturating_sub(LONGEST_TAIL));
        }
    }
}

/// Divides a log into its steps, and finds the cause in the one that failed.
#[derive(Default)]
struct Steps {
    count: usize,
    current: StepOutput,
    /// Set within a group that may be a step's header, with its script and environment. A script
    /// can name a group of its own "Run ..." too.
    header: Option<Header>,
    /// The last step with an error that has ended.
    failed: Option<StepOutput>,
    /// A step that failed before `failed`, and is more likely to be why the job failed.
    failed_earlier: Option<StepOutput>,
    /// The first column of `gh run view --log`, which prints one job after another.
    job: Vec<u8>,
    is_complete: bool,
}

#[derive(Clone, Default)]
struct StepOutput {
    /// How many lines came before this step.
    start: usize,
    finder: Finder,
    has_error: bool,
    has_exit_code: bool,
}

struct Header {
    /// The step before, without the lines of this group.
    previous: StepOutput,
    /// How many lines had come when the group began. An action with no inputs has an empty header.
    start: usize,
    has_own_lines: bool,
}

impl Steps {
    fn feed(&mut self, line: &[u8], was_stamped: bool) {
        self.count += 1;
        let columns = if was_stamped {
            None
        } else {
            columns(line, &self.job)
        };
        let Some((job, text)) = columns else {
            return self.read(line);
        };
        if self.job != job {
            self.job = job.to_vec();
            self.is_complete |= self.current.has_error || self.failed.is_some();
        }
        // New versions of gh print ESC as `^[`.
        let text = String::from_utf8_lossy(text).replace("^[", "\x1b");
        self.read(text.as_bytes());
    }

    fn read(&mut self, line: &[u8]) {
        self.is_complete |=
            CLEAN_UP.contains(&line) && (self.current.has_error || self.failed.is_some());
        if self.is_complete {
            return;
        }
        if line.starts_with(STEP_START) {
            self.header = Some(Header {
                previous: self.current.clone(),
                start: self.count,
                has_own_lines: false,
            });
        } else if let Some(header) = &mut self.header {
            header.has_own_lines |= HEADER_PREFIXES.iter().any(|start| line.starts_with(start));
        }
        let step = &mut self.current;
        step.has_error |= line.starts_with(ERROR.as_bytes());
        step.has_exit_code |= line.starts_with(STEP_EXIT);
        if RUNNER_PREFIXES.iter().any(|start| line.starts_with(start)) {
            step.finder.skip();
        } else if line.starts_with(b"##[") {
            step.finder.feed(&readable(line));
        } else {
            step.finder.feed(&String::from_utf8_lossy(line));
        }
        if line == GROUP_END {
            self.end_group();
        } else if line.starts_with(STEP_EXIT) {
            self.header = None;
            let ended = std::mem::take(&mut self.current);
            self.start_step_after(ended);
        }
    }

    fn end_group(&mut self) {
        let is_header = |header: &Header| header.has_own_lines || header.start == self.count;
        if let Some(header) = self.header.take().filter(is_header) {
            self.start_step_after(header.previous);
        }
    }

    fn start_step_after(&mut self, ended: StepOutput) {
        self.current = StepOutput {
            start: self.count,
            ..StepOutput::default()
        };
        if !ended.has_error {
            return;
        }
        // With no times to go by, a step that failed was either tolerated, or followed by steps that
        // always run. Those upload, summarise or clean up, and have no report of their own.
        let weight = |step: &StepOutput| (step.finder.has_report(), step.has_exit_code);
        let earlier = [self.failed_earlier.take(), self.failed.take()];
        self.failed_earlier = earlier
            .into_iter()
            .flatten()
            .max_by_key(weight)
            .filter(|step| step.has_exit_code && !ended.finder.has_report());
        self.failed = Some(ended);
    }

    /// The cause, for a tail that ends after `total` lines. If the failed step's time is known, an
    /// earlier step is either an inner one of the same action, or one that ended as the failed step
    /// began.
    fn finish(mut self, total: usize, is_timed: bool) -> Cause {
        let mut last = std::mem::take(&mut self.current);
        last.has_error |= self.failed.is_none();
        self.start_step_after(last);
        let counts = |step: &StepOutput| !is_timed || step.finder.has_report();
        [self.failed_earlier.filter(counts), self.failed]
            .into_iter()
            .flatten()
            .map(|step| step.finder.finish_at(total.saturating_sub(step.start)))
            .fold(Cause::default(), Cause::followed_by)
    }
}

/// The job and the text of a line from `gh run view --log`: job, step, and the stamped line.
fn columns<'a>(line: &'a [u8], known_job: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    let mut columns = line.splitn(3, |byte| *byte == b'\t');
    let (job, stamped) = (columns.next()?, columns.nth(1)?);
    // A step's first line has a BOM, which a Windows shell turns into other characters.
    let bom = stamped.iter().take_while(|byte| !byte.is_ascii()).count();
    match unstamped(&stamped[bom..]) {
        (Some(_), text) => Some((job, text)),
        (None, _) => (!job.is_empty() && job == known_job).then_some((job, stamped)),
    }
}

/// Splits the runner's time, as in `2026-01-01T00:00:00.0000000Z `, off a line.
fn unstamped(line: &[u8]) -> (Option<Second>, &[u8]) {
    let line = line.strip_prefix(BOM).unwrap_or(line);
    let split = || {
        let (second, rest): (&Second, _) = line.split_first_chunk()?;
        let fits =
            |(byte, form): (&u8, &u8)| byte == form || (*form == b'0' && byte.is_ascii_digit());
        let fraction = rest
            .iter()
            .take_while(|byte| **byte == b'.' || byte.is_ascii_digit())
            .count();
        let text = rest[fraction..].strip_prefix(b"Z")?;
        let is_time = second.iter().zip(b"0000-00-00T00:00:00").all(fits);
        is_time.then(|| (Some(*second), text.strip_prefix(b" ").unwrap_or(text)))
    };
    split().unwrap_or((None, line))
}

/// A line as GitHub's page would show it.
fn readable(raw: &[u8]) -> String {
    let line = clean_line(&String::from_utf8_lossy(raw));
    let markers = [
        (ERROR, "Error: "),
        ("##[warning]", "Warning: "),
        ("##[group]", ""),
        ("[command]", ""),
    ];
    let shown = markers
        .iter()
        .find_map(|(marker, word)| Some(format!("{word}{}", line.strip_prefix(marker)?)));
    cut(shown.unwrap_or(line), LINE_BYTES)
}
