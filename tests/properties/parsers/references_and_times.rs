//! What a person or an agent types for a card, an address, a duration or a time is understood
//! within its limits, or refused in harmless words.

use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use stib::agents::errors::reset_time::reset_time;
use stib::model::card::reference::CardRef;
use stib::model::ids::{CardId, WaitId};
use stib::model::time::{LONGEST, Moment, Now, format_duration, millis, parse_duration};
use stib::model::wait::timer::{Timer, TimerOptions};
use stib::sources::github::address::{GITHUB, Repo, encode, parse_pull, parse_run};

use super::assert_no_control_characters;

/// Central Europe, whose clocks go forward in the night after [`NOW`].
const ZONE: &str = "CET-1CEST,M3.5.0,M10.5.0/3";
const NOW: &str = "2027-03-27T12:00:00Z";

/// Tries `input` as each kind of text.
pub fn check(input: &[u8]) {
    let typed = String::from_utf8_lossy(input);
    reference(&typed);
    address(&typed);
    duration(&typed);
    time(&typed);
}

/// Returns whether `typed` names a card, as do the functions below for their kinds.
pub fn reference(typed: &str) -> bool {
    let mut numbers = typed.split(|c: char| !c.is_ascii_digit());
    let last = numbers.rfind(|digits| !digits.is_empty());
    let last = last.and_then(|digits| digits.parse().ok());
    assert!(WaitId::parse(typed).is_none_or(|id| id.0.checked_abs() == last));
    let parsed = typed.parse();
    match &parsed {
        Ok(CardRef::Id(CardId(number)) | CardRef::Numbered { number, .. }) => {
            assert_eq!(last, Some(*number), "{typed:?}");
        }
        Err(refusal) => assert_no_control_characters(&refusal.to_string()),
    }
    parsed.is_ok()
}

/// No name that is accepted could change the meaning of a request or of `gh`'s arguments.
pub fn address(typed: &str) -> bool {
    let repos = [
        parse_run(typed).and_then(|(repo, _)| repo),
        parse_pull(typed, GITHUB).and_then(|(repo, _)| repo),
        Repo::from_remote_url(typed),
        Repo::parse(typed, GITHUB),
    ];
    for repo in repos.iter().flatten() {
        let key = repo.key();
        assert_eq!((&encode(&key), key.matches('/').count()), (&key, 2));
        assert!(!repo.host.starts_with('-') && !repo.name.split('/').any(|part| part == ".."));
    }
    repos.iter().any(Option::is_some)
}

pub fn duration(typed: &str) -> bool {
    let parsed = parse_duration(typed);
    match &parsed {
        Ok(duration) => {
            assert!(*duration <= LONGEST, "{typed:?}");
            let whole = Duration::from_millis(millis(*duration));
            assert_eq!(parse_duration(&format_duration(*duration)), Ok(whole));
        }
        Err(refusal) => assert_no_control_characters(&refusal.to_string()),
    }
    parsed.is_ok()
}

pub fn time(typed: &str) -> bool {
    let (zone, wall) = (
        TimeZone::posix(ZONE).unwrap(),
        NOW.parse::<Timestamp>().unwrap(),
    );
    let now = Now {
        steady: Moment(0),
        wall,
    };
    // A provider's message about a spent quota has a time in it too.
    reset_time(typed, wall, Some(&zone));
    let text = || Some(typed.to_owned());
    let timers = [(text(), None), (None, text())]
        .map(|(time, cron)| Timer::new(&TimerOptions { time, cron }, &zone, now));
    for timer in &timers {
        match timer {
            Ok(timer) => {
                assert_no_control_characters(&timer.condition);
                assert_no_control_characters(&timer.event(&zone, now));
                assert_eq!(Timer::new(&timer.options(), &zone, now).as_ref(), Ok(timer));
            }
            Err(refusal) => assert_no_control_characters(&refusal.to_string()),
        }
    }
    timers.iter().any(Result::is_ok)
}
