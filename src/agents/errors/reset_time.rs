//! Finds the time at which a quota resets, for agents that give it only in an error message.

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

/// The phrases that come just before the time.
const PREFIXES: [&str; 4] = ["reset", "try again", "retry", "regain access"];
const FILLERS: [&str; 7] = ["s", "at", "in", "on", "after", "about", "and"];
const MONTHS: [&str; 12] = [
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];
/// A time of day that passed less than this long ago is taken as past, not as tomorrow's.
const JUST_PAST: SignedDuration = SignedDuration::from_hours(1);
/// Added to a time of day, because messages give it without its seconds.
const ROUNDING: SignedDuration = SignedDuration::from_mins(1);

/// The reset time that `words` name. `local` is the zone for a time of day that names no zone.
/// Without either zone, such a time is unknown.
pub fn reset_time(words: &str, now: Timestamp, local: Option<&TimeZone>) -> Option<Timestamp> {
    let lower = words.to_ascii_lowercase();
    let prefixes = PREFIXES
        .iter()
        .flat_map(|prefix| lower.match_indices(prefix));
    let mut times = prefixes.filter_map(|(at, prefix)| {
        let rest = at + prefix.len();
        let parts = parts(&lower[rest..]);
        let zone = || named_zone(&words[rest..], &parts).or(local.cloned());
        (unix_time(&parts))
            .or_else(|| now.checked_add(duration(&parts)?).ok())
            .or_else(|| time_of_day(&parts, now, &zone()?))
    });
    times.find(|time| *time > now)
}

/// Splits the start of `text` into numbers and words, without fillers. `4:30pm` has three parts.
fn parts(text: &str) -> Vec<&str> {
    let (mut parts, mut rest) = (Vec::new(), text);
    while let Some(start) = rest.find(|c: char| c.is_ascii_alphanumeric())
        && parts.len() < 12
    {
        rest = &rest[start..];
        let is_number = rest.starts_with(|c: char| c.is_ascii_digit());
        let end = rest.find(|c: char| match is_number {
            true => !c.is_ascii_digit() && c != '.',
            false => !c.is_ascii_alphabetic(),
        });
        let part;
        (part, rest) = rest.split_at(end.unwrap_or(rest.len()));
        let is_seconds = part == "s" && !parts.is_empty();
        if is_seconds || !FILLERS.contains(&part) {
            parts.push(part.trim_end_matches('.'));
        }
    }
    parts
}

/// Parses a time such as `"resets_at": 1800000000`.
fn unix_time(parts: &[&str]) -> Option<Timestamp> {
    let seconds = parts.first().filter(|part| part.len() == 10)?;
    Timestamp::from_second(seconds.parse().ok()?).ok()
}

/// Parses a duration such as `2d 3h`, `~42 min` or `"resets_in_seconds": 60`.
fn duration(parts: &[&str]) -> Option<SignedDuration> {
    if let ["seconds", number, ..] = parts {
        return duration(&[number, "s"]);
    }
    let terms = parts.chunks_exact(2).map_while(|term| {
        let unit = match term[1] {
            "d" | "day" | "days" => 86_400.0,
            "h" | "hr" | "hrs" | "hour" | "hours" => 3_600.0,
            "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
            "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
            _ => return None,
        };
        Some(term[0].parse::<f64>().ok()? * unit)
    });
    SignedDuration::try_from_secs_f64(terms.reduce(|sum, term| sum + term)?).ok()
}

/// Finds the zone in a text such as `4pm (Europe/Berlin)` or `00:00 UTC`.
fn named_zone(text: &str, parts: &[&str]) -> Option<TimeZone> {
    let bracketed = text.split(['(', ')']).nth(1);
    let named = bracketed.and_then(|name| TimeZone::get(name).ok());
    named.or(parts.contains(&"utc").then_some(TimeZone::UTC))
}

/// Parses a time such as `4:49am`, `Jan 3, 4pm`, `Jan 3rd, 2027 4:49 AM` or `2027-01-03 at 16:00`.
fn time_of_day(parts: &[&str], now: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
    let today = zone.to_datetime(now).date();
    let mut parts = parts.to_vec();
    parts.retain(|part| !["st", "nd", "rd", "th"].contains(part));
    let month = |name: &str| (1..).zip(MONTHS).find(|(_, short)| name.starts_with(short));
    let (date, rest) = match parts[..] {
        [year, month, day, ref rest @ ..] if year.len() == 4 && year.starts_with('2') => {
            let date = Date::new(year.parse().ok()?, month.parse().ok()?, day.parse().ok()?);
            (Some(date.ok()?), rest)
        }
        [name, day, ref rest @ ..] if month(name).is_some() => {
            let (month, day) = (month(name)?.0, day.parse().ok()?);
            let (year, rest) = match rest {
                [year, rest @ ..] if year.len() == 4 => (year.parse().ok()?, rest),
                _ => (today.year() + i16::from(month < today.month()), rest),
            };
            (Some(Date::new(year, month, day).ok()?), rest)
        }
        ref rest => (None, rest),
    };
    let (hour, minute, half) = match *rest {
        [hour, half @ ("am" | "pm"), ..] => (hour, "0", half),
        [hour, minute, half, ..] => (hour, minute, half),
        [hour, minute] => (hour, minute, ""),
        _ => return None,
    };
    let hour = match (hour.parse::<i8>().ok()?, half) {
        (hour, "am") => hour % 12,
        (hour, "pm") => hour % 12 + 12,
        (hour, _) => hour,
    };
    let time = Time::new(hour, minute.parse().ok()?, 0, 0).ok()?;
    let on = |date: Date| {
        let start = zone.to_timestamp(date.to_datetime(time)).ok()?;
        start.checked_add(ROUNDING).ok()
    };
    match date {
        Some(date) => on(date),
        None => [today.yesterday().ok()?, today, today.tomorrow().ok()?]
            .into_iter()
            .filter_map(on)
            .find(|time| time.duration_until(now) < JUST_PAST),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(words: &str, local: Option<&TimeZone>) -> Option<String> {
        let now = "2026-12-29T10:00:00Z".parse().unwrap();
        reset_time(words, now, local).map(|time| time.strftime("%y-%m-%d %T").to_string())
    }

    #[test]
    fn each_agents_way_to_name_the_time_is_read() {
        for (words, time) in [
            ("5-hour limit · resets 11:49am (UTC)", "26-12-29 11:50:00"),
            ("limit · resets 12am (UTC)", "26-12-30 00:01:00"),
            ("limit · resets 4pm (Europe/Berlin)", "26-12-29 15:01:00"),
            ("resets Jan 3, 12:30pm (UTC)", "27-01-03 12:31:00"),
            ("resets Jan 3 at 9am (UTC)", "27-01-03 09:01:00"),
            (
                "regain access on 2027-01-01 at 00:00 UTC.",
                "27-01-01 00:01:00",
            ),
            ("(plus plan). Try again in ~42 min.", "26-12-29 10:42:00"),
            ("allowance reached (resets in 2d 3h).", "26-12-31 13:00:00"),
            ("Your quota will reset after 1h2m3s.", "26-12-29 11:02:03"),
            ("It will reset in 1 day and 2 hours.", "26-12-30 12:00:00"),
            (r#"{"error":{"resets_at":1800000000}}"#, "27-01-15 08:00:00"),
            (r#"{"resets_in_seconds":90}"#, "26-12-29 10:01:30"),
        ] {
            assert_eq!(read(words, None).as_deref(), Some(time), "{words}");
        }
    }

    #[test]
    fn a_time_of_day_needs_a_zone() {
        let east = TimeZone::fixed(jiff::tz::offset(2));
        for (words, time) in [
            ("Try again at 4:49 PM.", "26-12-29 14:50:00"),
            (
                "or try again at Jan 3rd, 2027 4:49 AM.",
                "27-01-03 02:50:00",
            ),
        ] {
            assert_eq!(read(words, Some(&east)).as_deref(), Some(time));
            assert_eq!(read(words, None), None);
        }
    }

    #[test]
    fn what_is_past_or_no_time_is_unknown() {
        for words in [
            "resets 9:58am (UTC)",
            "resets 25:61 (UTC)",
            "resets Feb 31, 4pm (UTC)",
            "Try again later.",
            "try again in 99999999999999999999999 days",
            "reset é",
        ] {
            assert_eq!(read(words, Some(&TimeZone::UTC)), None, "{words}");
        }
    }
}
