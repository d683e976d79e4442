//! The trigger of `stib when time`: a span, a time on the wall clock, or a cron line.

use std::time::Duration;

use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use croner::{Cron, JobType};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::model::local_time::{TIME_EXAMPLES, TypedTime, format_local, parse_time};
use crate::model::refusal::Refusal;
use crate::model::text::shorten;
use crate::model::time::{LONGEST, Moment, Now, format_duration};

const TEXT_BYTES: usize = 200;
/// An event that comes later than this after its time says so.
const LATE: Duration = Duration::from_secs(60);
/// As in cron(8): a fixed time of day is not repeated when the clock is set back by less than this.
const CLOCK_CORRECTION: Duration = Duration::from_secs(3 * 3600);

/// A timer's options, as the public interface spells them. Exactly one is given.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TimerOptions {
    pub time: Option<String>,
    pub cron: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Timer {
    /// The time or the cron line as it was asked for, in lower case and with single spaces.
    pub text: String,
    /// When it fires, in words.
    pub condition: String,
    pub next: Next,
}

/// When a timer fires next.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Next {
    /// A span ignores steps of the wall clock.
    Span {
        at: Moment,
    },
    Once {
        at: Timestamp,
    },
    /// `at` is the cron line's first time after `since`.
    Cron {
        at: Timestamp,
        since: Timestamp,
    },
}

impl Timer {
    pub fn new(options: &TimerOptions, zone: &TimeZone, now: Now) -> Result<Self, Refusal> {
        let invalid = |why: String| Refusal::WaitInvalid(why);
        let ((Some(typed), None) | (None, Some(typed))) = (&options.time, &options.cron) else {
            return Err(invalid(
                "give either a time or --cron, as in `stib when time 2h`".into(),
            ));
        };
        Refusal::check_length("time", typed, TEXT_BYTES)?;
        let text = shorten(&typed.to_lowercase(), usize::MAX);
        let (next, condition) = if options.cron.is_some() {
            let at = next_cron_time(&text, zone, now.wall).map_err(|why| {
                invalid(format!(
                    "--cron '{text}' cannot be used: {why}. Give minute, hour, day, month and weekday, as in '0 9 * * mon-fri'"
                ))
            })?;
            (
                Next::Cron {
                    at,
                    since: now.wall,
                },
                format!("at each time of the cron line '{text}'"),
            )
        } else {
            let next = match parse_time(&text, zone, now.wall) {
                Some(TypedTime::Span(span)) => Next::Span {
                    at: now.steady + span,
                },
                Some(TypedTime::Clock(at)) if now.steady_at(at) - now.steady <= LONGEST => {
                    Next::Once { at }
                }
                _ => {
                    return Err(invalid(format!(
                        "\"{text}\" is no time in the next ten years; {TIME_EXAMPLES}"
                    )));
                }
            };
            (
                next,
                format!("at {}", format_local(next.wall_time(now), zone)),
            )
        };
        Ok(Self {
            text,
            condition,
            next,
        })
    }

    pub fn options(&self) -> TimerOptions {
        let text = Some(self.text.clone());
        match self.next {
            Next::Span { .. } | Next::Once { .. } => TimerOptions {
                time: text,
                cron: None,
            },
            Next::Cron { .. } => TimerOptions {
                time: None,
                cron: text,
            },
        }
    }

    /// The event for the time in `next`, which has come.
    pub fn event(&self, zone: &TimeZone, now: Now) -> String {
        let time = format_local(self.next.wall_time(now), zone);
        match now.steady - self.next.steady_time(now) {
            late if late < LATE => format!("it is {time}"),
            late => format!(
                "{time} passed {} ago",
                format_duration(Duration::from_secs(late.as_secs() / 60 * 60))
            ),
        }
    }

    /// Moves a cron timer to its first time after now, past any that were missed. Returns whether
    /// the timer has such a time.
    pub fn advance(&mut self, zone: &TimeZone, now: Now) -> bool {
        let is_cron = matches!(self.next, Next::Cron { .. });
        let at = is_cron
            .then(|| next_cron_time(&self.text, zone, now.wall).ok())
            .flatten();
        at.map(|at| {
            self.next = Next::Cron {
                at,
                since: now.wall,
            }
        })
        .is_some()
    }

    /// Whether the wall clock has been set back, so that a cron line has a time before `next` now.
    pub fn is_ahead_of_clock(&self, now: Now) -> bool {
        let Next::Cron { since, .. } = self.next else {
            return false;
        };
        let is_interval = || {
            parse_cron(&self.text).is_ok_and(|cron| cron.determine_job_type() != JobType::FixedTime)
        };
        since > now.wall && (now.steady_at(since) - now.steady > CLOCK_CORRECTION || is_interval())
    }
}

impl Next {
    pub fn wall_time(self, now: Now) -> Timestamp {
        match self {
            Self::Span { at } => now.wall_at(at),
            Self::Once { at } | Self::Cron { at, .. } => at,
        }
    }

    pub fn steady_time(self, now: Now) -> Moment {
        now.steady_at(self.wall_time(now))
    }
}

fn parse_cron(line: &str) -> Result<Cron, String> {
    let parser = CronParser::builder()
        .seconds(Seconds::Disallowed)
        .year(Year::Disallowed);
    let parser = parser.fixed_time_rule(FixedTimeRule::NoWildcard).build();
    parser
        .parse(line)
        .map_err(|error| error.to_string().trim_end_matches('.').into())
}

fn next_cron_time(line: &str, zone: &TimeZone, after: Timestamp) -> Result<Timestamp, String> {
    // Cron lines name whole seconds, and the search would carry a fraction over to its result.
    let after = Timestamp::from_second(after.as_second()).unwrap_or(after);
    let next = parse_cron(line)?
        .find_next_occurrence(&jiff::ZonedDateTime::new(after, zone.clone()), false);
    next.map(|next| next.timestamp())
        .map_err(|_| "no such time ever comes".into())
}
