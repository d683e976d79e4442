//! Durations, as people type them.

use std::time::Duration;

use stib::model::time::{DurationError, LONGEST, format_duration, millis, parse_duration};

use crate::support::random::{
    assert_no_control_characters, for_seeds, pick, with_random_case_and_padding, with_typos,
};

const UNITS: [(u64, &[&str]); 5] = [
    (86_400_000, &["d", "day", "days"]),
    (3_600_000, &["h", "hr", "hrs", "hour", "hours"]),
    (60_000, &["m", "min", "mins", "minute", "minutes"]),
    (1000, &["s", "sec", "secs", "second", "seconds"]),
    (1, &["ms", "msec", "milliseconds"]),
];

#[test]
fn a_duration_is_the_sum_of_its_parts_in_any_spelling() {
    for_seeds(2000, |random| {
        let (mut parts, mut sum) = (Vec::new(), 0);
        let certain = random.usize(..UNITS.len());
        for (index, (size, names)) in UNITS.into_iter().enumerate() {
            if index == certain || random.u8(..3) == 0 {
                let (count, gap) = (random.u64(..1000), pick(random, &["", " "]));
                parts.push(format!("{count}{gap}{}", pick(random, names)));
                sum += count * size;
            }
        }
        let joined = parts.join(pick(random, &["", " ", ", "]));
        let typed = with_random_case_and_padding(random, &joined);
        assert_eq!(parse_duration(&typed).map(millis), Ok(sum), "{typed:?}");
    });
}

#[test]
fn a_fraction_is_that_share_of_its_unit() {
    for_seeds(300, |random| {
        let (size, names) = pick(random, &UNITS[..4]);
        let (whole, hundredths) = (random.u64(..100), random.u64(..100));
        let typed = format!("{whole}.{hundredths:02}{}", pick(random, names));
        let expected = (whole * 100 + hundredths) * size / 100;
        assert_eq!(parse_duration(&typed).map(millis), Ok(expected), "{typed}");
    });
}

#[test]
fn a_bare_number_is_refused_with_an_example_that_works() {
    for_seeds(300, |random| {
        let number = random.u32(..100_000).to_string() + pick(random, &["", ".5"]);
        let refusal = parse_duration(&with_random_case_and_padding(random, &number)).unwrap_err();
        assert_eq!(refusal, DurationError::BareNumber(number));
        let message = refusal.to_string();
        assert!(parse_duration(message.rsplit(' ').next().unwrap()).is_ok());
    });
}

#[test]
fn whatever_is_accepted_is_bounded_and_reads_back() {
    let mut accepted = 0;
    for_seeds(3000, |random| {
        let meant = ["45s", "1h30m", "1.5h", "3650d", "9223372036854775807ms"];
        let meant = pick(random, &meant);
        let typed = with_typos(random, meant);
        match parse_duration(&typed) {
            Ok(duration) => {
                assert!(duration <= LONGEST, "{typed:?}");
                let whole = Duration::from_millis(millis(duration));
                assert_eq!(parse_duration(&format_duration(duration)), Ok(whole));
                accepted += 1;
            }
            Err(refusal) => assert_no_control_characters(&refusal.to_string()),
        }
    });
    assert!(accepted > 100);
}
