//! Works out from the list of a Codex thread's turns what has happened since the last update.
//!
//! Codex lists a turn with no recorded end as `interrupted` whenever it does not see that turn run:
//! after a crash, in another server than the thread's own, and for a moment as a turn starts or
//! fails. With a `completedAt` it is the person's Escape, or Codex shutting down.

use std::time::{Duration, Instant};

use jiff::tz::TimeZone;
use serde_json::Value;

use crate::agents::codex::outcome;
use crate::agents::errors::reset_time::reset_time;
use crate::agents::protocol::json::{content_text, list, text};
use crate::agents::terminal::connection::Report;
use crate::agents::terminal::interruption::{Interruption, StillOpen, Verdict};
use crate::model::agent::{Ending, TerminalNews};
use crate::model::limits::TASK_BYTES;
use crate::model::text::cut;
use crate::sys::clock::wall_time;

/// Codex records a turn's end, or shuts down, in far less time than this.
const END_RECORDING_TIME: Duration = Duration::from_secs(5);
const CUT_SHORT: &str = "Codex stopped in mid-turn";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Over,
    UnderWay,
    /// A turn is not running, but its end is not known yet. Codex sends no notice when that
    /// changes.
    InDoubt,
}

#[derive(Clone, Copy)]
pub struct Listing<'a> {
    /// The turns, latest first.
    pub turns: &'a [Value],
    /// Whether the listing comes from the server that runs the thread.
    pub is_here: bool,
    /// Whether the previous listing came from that server.
    pub was_here: bool,
    /// Whether any process still runs the thread.
    pub is_open: bool,
    /// The client id of the daemon's message, while one is pending.
    pub sent: Option<&'a str>,
    pub now: Instant,
}

impl Listing<'_> {
    fn is_ours(&self, turn: &Value) -> bool {
        (self.sent).is_some_and(|id| items(turn, "userMessage").any(|item| item["clientId"] == id))
    }
}

fn items<'a>(turn: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    list(&turn["items"]).filter(move |item| item["type"] == kind)
}

#[derive(Default)]
pub struct Turns {
    /// Whether the card was made in the latest turn, which is then reported even if it is over.
    is_new: bool,
    /// The ids of the latest turns whose end and whose prompt have been reported.
    last_ended: Option<Value>,
    last_prompted: Value,
    /// The id of the turn that is in doubt, and the wait for its outcome.
    doubted: Option<(Value, Interruption)>,
    /// The zone in which Codex gives the time of a quota's reset.
    zone: Option<TimeZone>,
}

impl Turns {
    pub fn new(is_new: bool, zone: Option<TimeZone>) -> Self {
        Self {
            is_new,
            zone,
            ..Self::default()
        }
    }

    /// Reports the prompts and ends that are new.
    pub fn read(&mut self, listing: Listing, report: &mut Report) -> Progress {
        let Some(last_ended) = self
            .last_ended
            .clone()
            .or_else(|| self.history(listing, report))
        else {
            return Progress::InDoubt;
        };
        let ids = listing.turns.iter().map(|turn| &turn["id"]);
        let new = ids.take_while(|id| **id != last_ended).count();
        self.last_ended = Some(last_ended);
        for (age, turn) in listing.turns[..new].iter().enumerate().rev() {
            let is_ours = listing.is_ours(turn);
            if let Some(prompt) = items(turn, "userMessage").next().filter(|_| !is_ours)
                && std::mem::replace(&mut self.last_prompted, turn["id"].clone()) != turn["id"]
            {
                let prompt = cut(content_text(&prompt["content"]), TASK_BYTES);
                report.news.push(TerminalNews::Prompted(prompt));
            }
            let ending = match self.ending(listing, age, report) {
                Ok(ending) => ending,
                Err(progress) => return progress,
            };
            self.last_ended = Some(turn["id"].clone());
            let reply = items(turn, "agentMessage")
                .last()
                .map(|item| text(&item["text"]));
            // A person's turn that ran in another server may be long past, so it is not reported.
            if is_ours || listing.is_here || listing.was_here {
                report.end_turn(is_ours, ending, reply.unwrap_or_default().into());
            }
        }
        Progress::Over
    }

    /// At the first update, the id of the latest turn that need not be reported. `None` while that
    /// is in doubt.
    fn history(&mut self, listing: Listing, report: &mut Report) -> Option<Value> {
        if listing.turns.is_empty() {
            return Some(Value::Null);
        }
        let news = match self.ending(listing, 0, report) {
            Ok(_) => usize::from(self.is_new),
            Err(Progress::InDoubt) => return None,
            Err(_) => 1,
        };
        let id = listing.turns.get(news).map(|turn| turn["id"].clone());
        Some(id.unwrap_or_default())
    }

    /// How the turn with `age` later turns has ended, or else its progress.
    fn ending(
        &mut self,
        listing: Listing,
        age: usize,
        report: &mut Report,
    ) -> Result<Ending, Progress> {
        let turn = &listing.turns[age];
        let doubted = self.doubted.take().filter(|(id, _)| *id == turn["id"]);
        let has_end = !turn["completedAt"].is_null();
        let resets_at = |words: &str| reset_time(words, wall_time(), self.zone.as_ref());
        let is_ours = listing.is_ours(turn);
        let is_cut_short = match text(&turn["status"]) {
            "interrupted" if has_end && is_ours => false,
            "interrupted" if has_end => return Ok(Ending::Interrupted),
            "inProgress" if age == 0 => return Err(Progress::UnderWay),
            "interrupted" if age == 0 && !listing.is_here => return Err(Progress::UnderWay),
            "inProgress" | "interrupted" => true,
            _ => return Ok(outcome::turn_ending(turn, resets_at)),
        };
        let pending = match doubted {
            Some((_, pending)) => pending,
            None => Interruption::begin(is_ours, listing.now + END_RECORDING_TIME, report),
        };
        self.doubted = Some((turn["id"].clone(), pending));
        // A turn that looks cut short may still get its end, even after a later turn has begun.
        let has_gone_on = age > 0 && !is_cut_short;
        let still_open = match listing.is_open || has_gone_on {
            true => StillOpen::SameTerminal,
            false => StillOpen::Nowhere,
        };
        match pending.verdict(listing.now, has_gone_on, still_open) {
            Verdict::Ended(_) if is_cut_short => Ok(Ending::Error(CUT_SHORT.into())),
            Verdict::Ended(ending) => Ok(ending),
            Verdict::Undecided | Verdict::SendAgain => Err(Progress::InDoubt),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Progress::*;
    use super::*;

    type Place = (bool, bool, bool);
    const HERE: Place = (true, true, true);
    const ELSEWHERE: Place = (false, false, true);
    const UNLOADED: Place = (false, true, false);

    /// A relay that has seen the thread with no turns.
    struct Reader(Turns, Report, Instant);

    impl Reader {
        fn new() -> Self {
            let mut reader = Self::unstarted();
            assert_eq!(reader.read(0, &[]), Over);
            reader
        }

        fn unstarted() -> Self {
            let report = Report {
                turn: Some(7),
                ..Report::default()
            };
            Self(Turns::new(false, None), report, Instant::now())
        }

        fn read(&mut self, second: u64, turns: &[Value]) -> Progress {
            self.read_from(HERE, second, turns)
        }

        fn read_from(&mut self, place: Place, second: u64, turns: &[Value]) -> Progress {
            let (is_here, was_here, is_open) = place;
            let listing = Listing {
                turns,
                is_here,
                was_here,
                is_open,
                sent: Some("ours"),
                now: self.2 + Duration::from_secs(second),
            };
            self.0.read(listing, &mut self.1)
        }

        fn ends(&self) -> Vec<(Option<u64>, Ending)> {
            let ended = self.1.session.snapshot.ended.iter();
            ended.map(|end| (end.turn, end.ending.clone())).collect()
        }
    }

    fn open(id: &str, status: &str) -> Value {
        let prompt = json!({"type": "userMessage", "clientId": id, "content": [{"text": id}]});
        json!({"id": id, "status": status, "completedAt": null, "items": [prompt]})
    }

    fn ended(id: &str, status: &str) -> Value {
        let mut turn = open(id, status);
        turn["completedAt"] = json!(1_800_000_000);
        turn["error"] = json!({"message": "no"});
        turn
    }

    #[test]
    fn a_turn_that_looks_interrupted_as_it_starts_and_fails_ends_as_an_error() {
        let mut reader = Reader::new();
        assert_eq!(reader.read(0, &[open("ours", "interrupted")]), InDoubt);
        assert_eq!(reader.read(1, &[open("ours", "inProgress")]), UnderWay);
        assert_eq!(reader.read(90, &[open("ours", "interrupted")]), InDoubt);
        assert_eq!(reader.read(91, &[ended("ours", "failed")]), Over);
        assert_eq!(reader.ends(), [(Some(7), Ending::Error("no".into()))]);
    }

    #[test]
    fn an_interruption_is_the_persons_only_if_the_session_goes_on() {
        let (mut escaped, mut shut_down) = (Reader::new(), Reader::new());
        let turns = [ended("ours", "interrupted")];
        assert_eq!(escaped.read(0, &turns), InDoubt);
        assert_eq!(escaped.read(5, &turns), Over);
        assert_eq!(escaped.ends(), [(Some(7), Ending::Interrupted)]);

        assert_eq!(shut_down.read(0, &turns), InDoubt);
        assert_eq!(shut_down.read_from(UNLOADED, 5, &turns), InDoubt);
        assert_eq!(shut_down.ends(), []);
    }

    #[test]
    fn a_turn_that_ends_as_its_thread_is_unloaded_is_reported() {
        let mut reader = Reader::new();
        assert_eq!(reader.read(0, &[open("theirs", "inProgress")]), UnderWay);
        let turns = [ended("theirs", "completed")];
        assert_eq!(reader.read_from(UNLOADED, 1, &turns), Over);
        assert_eq!(reader.ends(), [(None, Ending::Success)]);
    }

    #[test]
    fn a_turn_whose_end_never_comes_has_failed_and_the_next_is_reported_after_it() {
        for status in ["interrupted", "inProgress"] {
            let mut reader = Reader::new();
            let turns = [ended("theirs", "completed"), open("ours", status)];
            assert_eq!(reader.read(0, &turns), InDoubt);
            assert_eq!(reader.read(4, &turns), InDoubt);
            assert_eq!(reader.read(5, &turns), Over);
            let cut_short = Ending::Error(CUT_SHORT.into());
            assert_eq!(
                reader.ends(),
                [(Some(7), cut_short), (None, Ending::Success)]
            );
            assert_eq!(reader.1.news, [TerminalNews::Prompted("theirs".into())]);
        }
    }

    #[test]
    fn a_turn_in_doubt_at_the_first_update_is_news_only_if_it_runs() {
        let (mut crashed, mut starting) = (Reader::unstarted(), Reader::unstarted());
        let turns = [open("theirs", "interrupted")];
        assert_eq!(crashed.read(0, &turns), InDoubt);
        assert_eq!(crashed.read(5, &turns), Over);
        assert_eq!((crashed.ends(), crashed.1.news), (vec![], vec![]));

        assert_eq!(starting.read(0, &turns), InDoubt);
        assert_eq!(starting.read(0, &[open("theirs", "inProgress")]), UnderWay);
        assert_eq!(starting.read(1, &[ended("theirs", "completed")]), Over);
        assert_eq!(starting.ends(), [(None, Ending::Success)]);
    }

    #[test]
    fn to_another_server_the_latest_turn_is_under_way_until_it_has_an_end() {
        let mut reader = Reader::new();
        for second in [0, 600] {
            let turns = [open("ours", "interrupted")];
            assert_eq!(reader.read_from(ELSEWHERE, second, &turns), UnderWay);
        }
        let turns = [ended("ours", "completed")];
        assert_eq!(reader.read_from(ELSEWHERE, 601, &turns), Over);
        assert_eq!(reader.ends(), [(Some(7), Ending::Success)]);
    }
}
