//! Parsing the value of `--at`: a duration, a time of day or a date.

use jiff::civil::{DateTime, Time};
use jiff::{Timestamp, ZonedDateTime};

use crate::model::time::parse_duration;

const EXAMPLES: &str = "write for example 2h, 18:30, '2027-01-15 09:00' or 2027-01-15T09:00:00Z";

pub fn parse_start(typed: &str) -> Result<Timestamp, &'static str> {
    start_after(typed, &ZonedDateTime::now()).ok_or(EXAMPLES)
}

/// A time of day alone means the next time that the local clock shows it.
fn start_after(typed: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let text = typed.trim().to_uppercase();
    let local = |time: DateTime| now.time_zone().to_timestamp(time).ok();
    if let Ok(span) = parse_duration(text.trim_start_matches("IN ").trim_start_matches('+')) {
        now.timestamp().checked_add(span).ok()
    } else if text.contains('-') || text.ends_with('Z') {
        text.parse().ok().or_else(|| local(text.parse().ok()?))
    } else {
        let time = Time::strptime("%H:%M", &text)
            .or_else(|_| Time::strptime("%H:%M:%S", &text))
            .ok()?;
        let day = if time > now.time() {
            now.date()
        } else {
            now.date().tomorrow().ok()?
        };
        local(day.to_datetime(time))
    }
}

#[cfg(test)]
mod tests {
    use jiff::tz::{TimeZone, offset};

    use super::*;

    #[test]
    fn a_start_is_a_duration_a_time_of_day_or_a_date() {
        let noon = "2027-01-15T10:00:00Z".parse::<Timestamp>().unwrap();
        let noon = ZonedDateTime::new(noon, TimeZone::fixed(offset(2)));
        for (typed, expected) in [
            ("90m", "2027-01-15T11:30:00Z"),
            (" In 2 hours", "2027-01-15T12:00:00Z"),
            ("+1d", "2027-01-16T10:00:00Z"),
            ("18:30", "2027-01-15T16:30:00Z"),
            ("9:05", "2027-01-16T07:05:00Z"),
            ("2027-02-01 09:00", "2027-02-01T07:00:00Z"),
            ("2027-02-01", "2027-01-31T22:00:00Z"),
            ("2027-02-01t09:00:00z", "2027-02-01T09:00:00Z"),
            ("2027-02-01T09:00:00-05:00", "2027-02-01T14:00:00Z"),
        ] {
            assert_eq!(start_after(typed, &noon), expected.parse().ok(), "{typed}");
        }
        for typed in ["", "18", "25:00", "soon", "-5m", "2027-13-01"] {
            assert_eq!(start_after(typed, &noon), None, "{typed}");
        }
    }
}
