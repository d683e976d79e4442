//! The trigger of `stib when time`: a span, a time on the wall clock, or a cron line.

use std::time::Duration;

use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use croner::{Cron, JobType, Weekday};
use jiff::civil::Date;
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};

use crate::model::local_time::{TIME_EXAMPLES, TypedTime, format_local, parse_time};
use crate::model::refusal::Refusal;
use crate::model::text::shorten;
use crate::model::time::{LONGEST, Moment, Now, format_duration};

const TEXT_BYTES: usize = 200;
const DAYS_IN_TEN_YEARS: usize = 3653;
/// An event that is at least this late says how late it is.
const LATE_THRESHOLD: Duration = Duration::from_secs(60);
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
    /// When the timer fires, in words.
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
        let invalid = Refusal::WaitInvalid;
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
            let condition = format!("at each time of the cron line '{text}'");
            let since = now.wall;
            (Next::Cron { at, since }, condition)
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
            let time = format_local(next.wall_time(now), zone);
            (next, format!("at {time}"))
        };
        Ok(Self {
            text,
            condition,
            next,
        })
    }

    /// `tomorrow 9:00` means another time on each day, while a span is the same whenever it is typed.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.text == other.text
            && (self.next == other.next || !matches!(self.next, Next::Once { .. }))
    }

    pub fn options(&self) -> TimerOptions {
        let (time, cron) = match self.next {
            Next::Span { .. } | Next::Once { .. } => (Some(self.text.clone()), None),
            Next::Cron { .. } => (None, Some(self.text.clone())),
        };
        TimerOptions { time, cron }
    }

    /// The event for the time in `next`, which has come.
    pub fn event(&self, zone: &TimeZone, now: Now) -> String {
        let time = format_local(self.next.wall_time(now), zone);
        match now.steady - self.next.steady_time(now) {
            late if late < LATE_THRESHOLD => format!("it is {time}"),
            late => format!(
                "{time} passed {} ago",
                format_duration(Duration::from_secs(late.as_secs() / 60 * 60))
            ),
        }
    }

    /// Moves a cron timer to its first time after now, past any that were missed. Returns whether
    /// the timer has such a time.
    pub fn advance(&mut self, zone: &TimeZone, now: Now) -> bool {
        if let Next::Cron { at, since } = &mut self.next
            && let Ok(next) = next_cron_time(&self.text, zone, now.wall)
        {
            (*at, *since) = (next, now.wall);
            return true;
        }
        false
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
    let (cron, after) = (parse_cron(line)?, ZonedDateTime::new(after, zone.clone()));
    let never = "no such time comes in the next ten years";
    if !comes_in_ten_years(&cron, &after) {
        return Err(never.into());
    }
    let next = cron.find_next_occurrence(&after, false).or(Err(never))?;
    Ok(next.timestamp())
}

/// Whether the cron line has a time in the next ten years. This is asked first because croner's own
/// search for a time that never comes goes on to the year 5000, and would hold up the daemon for
/// seconds. In the hour that daylight saving skips, only a line with a fixed time of day still fires.
fn comes_in_ten_years(cron: &Cron, after: &ZonedDateTime) -> bool {
    let pattern = &cron.pattern;
    let is_chosen = |day: &Date| {
        let (month, number) = (day.month() as u32, day.day() as u32);
        let weekday = Weekday::from_days_from_sunday(day.weekday().to_sunday_zero_offset() as u32);
        pattern.month_match(month).unwrap_or(false)
            && pattern
                .day_match(day.year().into(), month, number, weekday)
                .unwrap_or(false)
    };
    let hours = (0..24).filter(|hour| pattern.hour_match(*hour as u32).unwrap_or(false));
    let minutes = (0..60).filter(|minute| pattern.minute_match(*minute as u32).unwrap_or(false));
    let is_fixed = cron.determine_job_type() == JobType::FixedTime;
    let exists = |time| {
        let offset = after.time_zone().to_ambiguous_timestamp(time).offset();
        is_fixed || !matches!(offset, AmbiguousOffset::Gap { .. })
    };
    let days = std::iter::successors(after.date().tomorrow().ok(), |day| day.tomorrow().ok());
    days.take(DAYS_IN_TEN_YEARS).filter(is_chosen).any(|day| {
        (hours.clone()).any(|hour| {
            minutes
                .clone()
                .any(|minute| exists(day.at(hour, minute, 0, 0)))
        })
    })
}
