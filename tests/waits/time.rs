//! `stib when time`. Cron lines are run on the engine's own time, since their shortest step is a minute.

use jiff::Timestamp;
use rustix::process::Signal;
use serde_json::{Value, json};
use stib::model::time::{Moment, Now};
use stib::model::wait::timer::{Timer, TimerOptions};
use stib::sys::wall_clock::time_zone;

use super::{arm, final_notices};
use crate::support::engine::VirtualDaemon;
use crate::support::shell::{assert_has, eventually};
use crate::support::standalone::Standalone;

#[test]
fn an_agent_is_told_to_end_its_turn_and_is_woken_once() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    let said = stib.as_agent(card, "stib when time 1s 2>/dev/null");
    assert!(
        said.starts_with("Armed wait 1: Stib wakes you at "),
        "{said}"
    );
    assert!(
        said.ends_with(". End your turn now.") && !said.contains('\n'),
        "{said}"
    );
    let notices = final_notices(&stib, card);
    assert!(
        notices.len() == 1 && notices[0].starts_with("it is "),
        "{notices:?}"
    );
}

#[test]
fn a_time_that_passes_while_the_daemon_is_down_fires_afterwards() {
    let mut stib = Standalone::new();
    let card = stib.idle_card();
    let time = Timestamp::from_second(Timestamp::now().as_second() + 5).unwrap();
    arm(&stib, card, &format!("time {time}"));
    stib.end_daemon(Signal::KILL);
    eventually(|| (Timestamp::now() > time).then_some(()).ok_or("not yet"));
    stib.start_daemon();
    assert_eq!(final_notices(&stib, card).len(), 1);
}

#[test]
fn a_time_that_has_passed_arms_nothing() {
    let stib = Standalone::new();
    let card = stib.with_prelude("export TZ=UTC").idle_card();
    let reply = stib.stib("when time 2020-01-15 09:00 --card 1");
    assert!(
        reply["id"].is_number() && reply["kind"] == "time" && reply["armed"] == false,
        "{reply}"
    );
    let text = stib.run("stib when time 2020-01-15 09:00 --card 1");
    assert!(
        text.starts_with("Not armed: Wed 2020-01-15 09:00 UTC passed "),
        "{text}"
    );
    assert_eq!(final_notices(&stib, card), [""; 0]);
}

#[test]
fn a_time_of_day_is_in_the_cards_zone_and_not_the_callers() {
    let stib = Standalone::new();
    let caller = stib.with_prelude("export TZ=America/New_York");
    for tz in ["Asia/Tokyo", ":/usr/share/zoneinfo/Asia/Tokyo", "JST-9"] {
        let card = stib.with_prelude(&format!("export TZ={tz}")).idle_card();
        for arguments in ["9am", "tomorrow 9:00", "'Mon 9 AM'", "--cron '0 9 * * *'"] {
            let armed = caller.stib(&format!("when time {arguments} --card {card}"));
            assert!(
                armed["nextAt"].as_str().unwrap().ends_with("T00:00:00Z"),
                "{tz}: {armed}"
            );
        }
    }
}

#[test]
fn what_is_no_time_is_refused_with_an_example() {
    let stib = Standalone::new();
    stib.idle_card();
    for (arguments, advice) in [
        ("soon", "tomorrow 9:00"),
        ("45", "2h"),
        ("2200-01-01", "ten years"),
        ("--cron '0 9 * *'", "'0 9 * * mon-fri'"),
        ("--cron '0 0 9 * * *'", "minute, hour"),
        ("--cron '61 * * * *'", "minute, hour"),
        ("--cron '0 0 30 2 *'", "no such time"),
        ("--cron '0 0 1w * +0'", "no such time"),
    ] {
        assert_has(
            &stib.refused(&format!("when time {arguments} --card 1"), "WAIT_INVALID"),
            advice,
        );
    }
    for arguments in ["", "2h --cron '* * * * *'"] {
        assert_eq!(
            stib.try_run(&format!("stib when time {arguments} --card 1"))
                .code,
            2
        );
    }
    assert_eq!(stib.stib("waits"), json!([]));
}

#[test]
fn run_at_reads_the_same_forms() {
    let stib = Standalone::new();
    let card = stib
        .with_prelude("export TZ=UTC")
        .start_with("true", "--at 'tomorrow 9:30pm'");
    let resumes: Timestamp = stib.card(card)["resumesAt"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap();
    assert_eq!(
        (resumes.as_millisecond() + 500) / 1000 % 86_400,
        21 * 3600 + 1800
    );
}

/// A parked card in Berlin with one timer, armed at `start`.
fn timer(start: &str, options: Value) -> VirtualDaemon {
    let mut daemon = VirtualDaemon::in_memory(start.parse().unwrap());
    let agent = json!({"name": "sh", "kind": "command", "program": "sh"});
    daemon.ask("Run", json!({"agent": agent, "place": {"directory": "/app"}, "environment": {"TZ": "Europe/Berlin"}}));
    daemon.ask("Stop", json!({"card": "1"}));
    daemon.ask(
        "ArmWait",
        json!({"card": "1", "wait": {"kind": "time", "options": options}}),
    );
    daemon
}

/// The times of the engine's next deadlines, in UTC.
fn next_times<const N: usize>(daemon: &mut VirtualDaemon) -> [String; N] {
    std::array::from_fn(|_| {
        daemon.run_to_deadline();
        daemon.now.wall.strftime("%m-%d %R").to_string()
    })
}

#[test]
fn a_cron_line_follows_daylight_saving() {
    let mut weekdays = timer("2027-03-25T12:00:00.5Z", json!({"cron": "0 9 * * mon-fri"}));
    assert_eq!(
        next_times(&mut weekdays),
        ["03-26 08:00", "03-29 07:00", "03-30 07:00"]
    );
    // 02:30 does not exist on the first of these days, and comes twice on the second.
    let mut spring = timer("2027-03-27T12:00:00Z", json!({"cron": "30 2 * * *"}));
    assert_eq!(next_times(&mut spring), ["03-28 01:00", "03-29 00:30"]);
    let mut autumn = timer("2027-10-30T12:00:00Z", json!({"cron": "30 2 * * *"}));
    assert_eq!(next_times(&mut autumn), ["10-31 00:30", "11-01 01:30"]);
}

#[test]
fn missed_cron_times_make_one_event() {
    let mut daemon = timer("2027-01-15T12:10:00Z", json!({"cron": "@hourly"}));
    daemon.pass_seconds(50 * 3600);
    assert_eq!(next_times(&mut daemon), ["01-17 15:00", "01-17 16:00"]);
    assert_eq!(
        daemon.into_events(1),
        ["Fri 2027-01-15 14:00 CET passed 49h10m ago"]
    );
}

#[test]
fn a_time_of_day_follows_a_step_of_the_clock_and_a_span_does_not() {
    for (options, step, expected) in [
        (json!({"time": "18:30"}), 3600, "01-15 17:30"),
        (json!({"time": "18:30"}), -3600, "01-15 17:30"),
        (json!({"time": "2h"}), 3600, "01-15 15:00"),
        (json!({"cron": "*/5 * * * *"}), -3600, "01-15 11:05"),
        // As in cron(8), a small step back does not repeat a fixed time, and a large one does.
        (json!({"cron": "30 12 * * *"}), -3600, "01-16 11:30"),
        (json!({"cron": "30 12 * * *"}), -86_400, "01-15 11:30"),
    ] {
        let mut daemon = timer("2027-01-15T12:00:00Z", options.clone());
        daemon.step_clock(step);
        assert_eq!(next_times(&mut daemon), [expected], "{options} {step}");
        assert_eq!(daemon.into_events(1).len(), 1);
    }
}

#[test]
fn of_a_time_and_an_expiry_that_were_both_slept_through_the_earlier_counts() {
    for (expires_ms, event) in [(1000, "expired after 1s"), (7_200_000, "passed 2h ago")] {
        let mut daemon = timer("2027-01-15T12:00:00Z", json!({"time": "9d"}));
        let wait = json!({"kind": "time", "options": {"time": "1h"}, "expiresMs": expires_ms});
        daemon.ask("ArmWait", json!({"card": "1", "wait": wait}));
        daemon.pass_seconds(3 * 3600);
        let events = daemon.into_events(1);
        assert!(events.len() == 1 && events[0].contains(event), "{events:?}");
    }
}

#[test]
fn a_cron_line_is_searched_for_ten_years_and_no_further() {
    let wall: Timestamp = "2027-01-15T08:00:00Z".parse().unwrap();
    let now = Now {
        steady: Moment(0),
        wall,
    };
    for (zone, line, comes) in [
        ("UTC", "0 0 29 2 *", true),
        ("UTC", "0 0 29 2 +1#5", false),
        // These times are all in the hour that daylight saving skips.
        ("Europe/Berlin", "* 2 25-31 3 +0", false),
        ("Europe/Berlin", "30 2 25-31 3 +0", true),
        ("AAA24BBB-24,J100/0,J300/0", "* * 10,11 4 *", false),
    ] {
        let options = TimerOptions {
            time: None,
            cron: Some(line.into()),
        };
        assert_eq!(
            Timer::new(&options, &time_zone(Some(zone)), now).is_ok(),
            comes,
            "{line}"
        );
    }
}

#[test]
fn tomorrow_is_another_time_on_the_next_day() {
    let options = TimerOptions {
        time: Some("tomorrow 9:00".into()),
        cron: None,
    };
    let armed_at = |wall: &str| {
        let now = Now {
            steady: Moment(0),
            wall: wall.parse().unwrap(),
        };
        Timer::new(&options, &time_zone(Some("UTC")), now).unwrap()
    };
    let first = armed_at("2027-01-14T10:00:00Z");
    assert!(first.is_same_as(&armed_at("2027-01-14T23:00:00Z")));
    assert!(!first.is_same_as(&armed_at("2027-01-15T08:00:00Z")));
}
