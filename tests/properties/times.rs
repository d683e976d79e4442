//! Durations and times, as people type them.

use std::time::Duration;

use proptest::option;
use proptest::prelude::*;
use stib::model::time::{DurationError, format_duration, millis, parse_duration};

use super::parsers::references_and_times::{duration, time};
use crate::support::for_all::for_all;
use crate::support::strategies::{one_of, typing, with_typos};

const UNITS: [(u64, &[&str]); 5] = [
    (86_400_000, &["d", "day", "days"]),
    (3_600_000, &["h", "hr", "hrs", "hour", "hours"]),
    (60_000, &["m", "min", "mins", "minute", "minutes"]),
    (1000, &["s", "sec", "secs", "second", "seconds"]),
    (1, &["ms", "msec", "milliseconds"]),
];

/// A count of one unit, as text and in milliseconds.
fn part((size, names): (u64, &[&'static str])) -> impl Strategy<Value = (String, u64)> + use<> {
    (0..1000_u64, one_of(&["", " "]), one_of(names))
        .prop_map(move |(count, gap, name)| (format!("{count}{gap}{name}"), count * size))
}

#[test]
fn a_duration_is_the_sum_of_its_parts_in_any_spelling() {
    let parts = (UNITS.map(|unit| option::of(part(unit))))
        .prop_filter("no part", |parts| parts.iter().any(Option::is_some));
    let separator = one_of(&["", " ", ", "]);
    for_all(
        1000,
        (parts, separator, typing()),
        |(parts, separator, typing)| {
            let (texts, sizes): (Vec<_>, Vec<_>) = parts.into_iter().flatten().unzip();
            let typed = typing.apply(&texts.join(separator));
            assert_eq!(parse_duration(&typed).map(millis), Ok(sizes.iter().sum()));
        },
    );
}

#[test]
fn a_fraction_is_that_share_of_its_unit() {
    for &(size, names) in &UNITS[..4] {
        for_all(100, (0..10_000_u64, one_of(names)), |(hundredths, name)| {
            let typed = format!("{}.{:02}{name}", hundredths / 100, hundredths % 100);
            assert_eq!(
                parse_duration(&typed).map(millis),
                Ok(hundredths * size / 100)
            );
        });
    }
}

#[test]
fn a_bare_number_is_refused_with_an_example_that_works() {
    for_all(
        300,
        (r"[1-9][0-9]{0,4}(\.5)?", typing()),
        |(number, typing)| {
            let refusal = parse_duration(&typing.apply(&number)).unwrap_err();
            assert_eq!(refusal, DurationError::BareNumber(number));
            let message = refusal.to_string();
            assert!(parse_duration(message.rsplit(' ').next().unwrap()).is_ok());
        },
    );
}

#[test]
fn a_formatted_duration_reads_back() {
    let durations = (0..1_000_000_000_u64).prop_map(Duration::from_millis);
    for_all(500, durations, |duration| {
        assert_eq!(parse_duration(&format_duration(duration)), Ok(duration));
    });
}

#[test]
fn a_mistyped_duration_is_refused_or_is_bounded_and_reads_back() {
    let mut accepted = 0;
    let meant = one_of(&["45s", "1h30m", "1.5h", "3650d", "9223372036854775807ms"]);
    for_all(2000, with_typos(meant), |typed| {
        accepted += usize::from(duration(&typed));
    });
    assert!(accepted > 100);
}

#[test]
fn a_mistyped_time_is_refused_or_means_the_same_when_it_is_listed() {
    let mut accepted = 0;
    let meant = one_of(&["18:30", "mon 9am", "2027-03-28 02:30", "0 9 * * mon-fri"]);
    for_all(500, with_typos(meant), |typed| {
        accepted += usize::from(time(&typed));
    });
    assert!(accepted > 25);
}
