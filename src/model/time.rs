//! The daemon's two clocks as values, and parsing and formatting of durations.

use std::ops::{Add, Sub};
use std::time::Duration;

use jiff::{Span, SpanRelativeTo, Timestamp};
use serde::{Deserialize, Serialize};

use super::text::trimmed;

pub const HOUR: Duration = Duration::from_secs(3600);
pub const DAY: Duration = Duration::from_secs(24 * 3600);
/// Longer than any wait, and short enough that no sum of times can overflow.
pub const LONGEST: Duration = Duration::from_secs(3650 * 24 * 3600);

/// A point on the daemon's steady clock, in milliseconds. The clock is set to the Unix time when
/// the daemon starts. From then on it counts time spent suspended and ignores wall clock steps.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Moment(pub i64);

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add_unsigned(millis(duration)))
    }
}

impl Sub for Moment {
    type Output = Duration;

    /// Zero if `earlier` is in fact later.
    fn sub(self, earlier: Self) -> Duration {
        Duration::from_millis(u64::try_from(self.0.saturating_sub(earlier.0)).unwrap_or(0))
    }
}

/// The current time: `steady` for deadlines, `wall` for display.
#[derive(Debug, Clone, Copy)]
pub struct Now {
    pub steady: Moment,
    pub wall: Timestamp,
}

impl Now {
    /// The wall clock's time at `moment`, assuming that the clock is not set before then.
    pub fn wall_at(&self, moment: Moment) -> Timestamp {
        let ahead = moment.0.saturating_sub(self.steady.0);
        Timestamp::from_millisecond(self.wall.as_millisecond().saturating_add(ahead))
            .unwrap_or(self.wall)
    }

    /// The inverse of [`Self::wall_at`].
    pub fn steady_at(&self, time: Timestamp) -> Moment {
        Moment(self.steady.0 + (time.as_millisecond() - self.wall.as_millisecond()))
    }
}

pub fn millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}

/// RFC 3339, to the second.
pub fn format_time(time: Timestamp) -> String {
    format!("{time:.0}")
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum DurationError {
    #[error("{0} has no unit; write for example {0}s or {0}m")]
    BareNumber(String),
    #[error("not a duration of up to ten years; write for example 45s, 5m, 1h30m or 2d")]
    Unreadable,
}

pub fn parse_duration(typed: &str) -> Result<Duration, DurationError> {
    let text = trimmed(typed).to_lowercase();
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number = &text[..text.len() - unit.len()];
    let (span, times) = match unit.trim_start() {
        "" if !number.is_empty() => return Err(DurationError::BareNumber(text)),
        // jiff takes a fraction of an hour, but not of a day.
        "d" | "day" | "days" => (format!("{number}h").parse::<Span>(), 24),
        _ => (text.parse(), 1),
    };
    span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
        .and_then(Duration::try_from)
        .ok()
        .and_then(|duration| duration.checked_mul(times))
        .filter(|duration| *duration <= LONGEST)
        .ok_or(DurationError::Unreadable)
}

/// The shortest exact form that [`parse_duration`] reads back.
pub fn format_duration(duration: Duration) -> String {
    let mut left = millis(duration);
    let mut text = String::new();
    for (unit, size) in [("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)] {
        if left >= size {
            text += &format!("{}{unit}", left / size);
            left %= size;
        }
    }
    if text.is_empty() { "0s".into() } else { text }
}

/// How long something took, in its two largest units, such as `3m12s`.
pub fn format_elapsed(elapsed: Duration) -> String {
    let ms = millis(elapsed);
    let unit = match ms {
        0..1000 => 1,
        1000..3_600_000 => 1000,
        _ => 60_000,
    };
    format_duration(Duration::from_millis(ms - ms % unit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_people_type_them() {
        for (typed, ms) in [
            ("45s", 45_000),
            ("5m", 300_000),
            ("1h30m", 5_400_000),
            ("1h 30m", 5_400_000),
            ("2 min", 120_000),
            (" 2 Minutes\r", 120_000),
            ("1.5h", 5_400_000),
            ("2d", 172_800_000),
            ("250ms", 250),
            ("0s", 0),
        ] {
            assert_eq!(parse_duration(typed).map(millis), Ok(ms), "{typed}");
        }
    }

    #[test]
    fn an_invalid_duration_is_refused_with_an_example() {
        let bare = parse_duration("45").unwrap_err().to_string();
        assert_eq!(bare, "45 has no unit; write for example 45s or 45m");
        for typed in ["", "soon", "-5s", "5s ago", "1 month", "99999d"] {
            assert_eq!(parse_duration(typed), Err(DurationError::Unreadable));
        }
    }
}
