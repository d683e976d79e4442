//! Times of day and dates, as people type and read them in their own time zone.

use std::time::Duration;

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

use super::text::trimmed;
use super::time::parse_duration;

pub const TIME_EXAMPLES: &str =
    "write for example 2h, 18:30, 'tomorrow 9:00', 'mon 9am' or '2027-01-15 09:00'";
const WEEKDAYS: [&str; 7] = [
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TypedTime {
    /// This long from now.
    Span(Duration),
    Clock(Timestamp),
}

impl TypedTime {
    pub fn counted_from(self, now: Timestamp) -> Option<Timestamp> {
        match self {
            Self::Span(span) => now.checked_add(span).ok(),
            Self::Clock(time) => Some(time),
        }
    }
}

/// Parses a span or a time. A time of day or a weekday means its next occurrence, and a day without
/// a time means the start of that day.
pub fn parse_time(typed: &str, zone: &TimeZone, now: Timestamp) -> Option<TypedTime> {
    let text = trimmed(typed).to_lowercase();
    let span = parse_duration(text.trim_start_matches("in ").trim_start_matches('+'));
    let with_offset = || text.to_uppercase().parse().ok();
    let local = || {
        zone.to_timestamp(local_time(
            &text,
            ZonedDateTime::new(now, zone.clone()).datetime(),
        )?)
        .ok()
    };
    (span.ok().map(TypedTime::Span)).or_else(|| with_offset().or_else(local).map(TypedTime::Clock))
}

fn local_time(text: &str, now: DateTime) -> Option<DateTime> {
    if let Ok(whole) = text.to_uppercase().parse() {
        return Some(whole);
    }
    let words: Vec<&str> = text
        .split([' ', '\t', ','])
        .filter(|word| !["", "at", "on"].contains(word))
        .collect();
    let today = now.date();
    let next_among = |days: Vec<Date>, time: Time| {
        days.into_iter()
            .map(|day| day.to_datetime(time))
            .find(|at| *at > now)
    };
    if let Some(time) = time_of_day(&words) {
        return next_among(vec![today, today.tomorrow().ok()?], time);
    }
    let day_and_time = |(day, time): (&&str, &[&str])| {
        let time = if time.is_empty() {
            Time::midnight()
        } else {
            time_of_day(time)?
        };
        let day = match *day {
            "today" => today,
            "tomorrow" => today.tomorrow().ok()?,
            date if date.contains('-') => date.parse().ok()?,
            name => {
                let index = WEEKDAYS
                    .iter()
                    .position(|day| name.len() >= 3 && day.starts_with(name))?;
                let days = std::iter::successors(Some(today), |day| day.tomorrow().ok()).take(8);
                let days = days.filter(|day| {
                    usize::try_from(day.weekday().to_monday_zero_offset()) == Ok(index)
                });
                return next_among(days.collect(), time);
            }
        };
        Some(day.to_datetime(time))
    };
    (words.split_first().and_then(day_and_time))
        .or_else(|| words.split_last().and_then(day_and_time))
}

fn time_of_day(words: &[&str]) -> Option<Time> {
    let text = match words {
        ["noon"] => "12:00".into(),
        ["midnight"] => "0:00".into(),
        [time] => time.to_string(),
        [time, half @ ("am" | "pm")] => format!("{time}{half}"),
        _ => return None,
    };
    let formats = ["%H:%M", "%H:%M:%S", "%I%P", "%I:%M%P", "%I:%M:%S%P"];
    formats
        .iter()
        .find_map(|format| Time::strptime(format, &text).ok())
}

/// Such as `Fri 2027-01-15 09:00 CET`.
pub fn format_local(time: Timestamp, zone: &TimeZone) -> String {
    let local = ZonedDateTime::new(time, zone.clone());
    let format = if local.second() == 0 {
        "%a %F %R %Z"
    } else {
        "%a %F %T %Z"
    };
    local.strftime(format).to_string()
}

#[test]
fn a_time_is_a_span_a_time_of_day_or_a_day_and_a_time() {
    // A Friday's noon, two hours ahead of UTC.
    let now = "2027-01-15T10:00:00Z".parse().unwrap();
    let zone = TimeZone::fixed(jiff::tz::offset(2));
    let read = |typed| parse_time(typed, &zone, now)?.counted_from(now);
    for (typed, expected) in [
        ("90m", "2027-01-15T11:30:00Z"),
        (" In 2 hours", "2027-01-15T12:00:00Z"),
        ("+1d", "2027-01-16T10:00:00Z"),
        ("18:30", "2027-01-15T16:30:00Z"),
        ("\u{feff}at 6:30 PM\r", "2027-01-15T16:30:00Z"),
        ("9:05", "2027-01-16T07:05:00Z"),
        ("12am", "2027-01-15T22:00:00Z"),
        ("noon", "2027-01-16T10:00:00Z"),
        ("today 9:00", "2027-01-15T07:00:00Z"),
        ("tomorrow 9:00", "2027-01-16T07:00:00Z"),
        ("9 am tomorrow", "2027-01-16T07:00:00Z"),
        ("mon 9am", "2027-01-18T07:00:00Z"),
        ("Tues, 21:15", "2027-01-19T19:15:00Z"),
        ("Friday at 1pm", "2027-01-15T11:00:00Z"),
        ("fri 9am", "2027-01-22T07:00:00Z"),
        ("2027-02-01 09:00", "2027-02-01T07:00:00Z"),
        ("2027-02-01 9pm", "2027-02-01T19:00:00Z"),
        ("2027-02-01", "2027-01-31T22:00:00Z"),
        ("2027-02-01t09:00:00z", "2027-02-01T09:00:00Z"),
        ("2027-02-01T09:00:00-05:00", "2027-02-01T14:00:00Z"),
    ] {
        assert_eq!(read(typed), Some(expected.parse().unwrap()), "{typed}");
    }
    for typed in [
        "",
        "18",
        "25:00",
        "13pm",
        "soon",
        "-5m",
        "2027-13-01",
        "mon 9",
        "mo 9am",
        "mon tue",
        "9 5am",
    ] {
        assert_eq!(read(typed), None, "{typed}");
    }
}
