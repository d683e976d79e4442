//! `stib pr watch` with no card, and its pace.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use stib::sources::github::pulls::rules::news::Kind;
use stib::sources::github::pulls::settings::Settings;

use super::user::{life, step, user};
use super::virtual_time::{client, watch};
use crate::support::mocks::github::{GhVersion, with};
use crate::support::shell::assert_has;

#[test]
#[ignore = "needs real gh and GitHub's schema; run tests/real-system.sh"]
fn each_event_is_printed_as_it_comes_and_the_exit_code_says_how_it_ended() {
    let user = user(GhVersion::Old, &life());
    let mut command = user.command("exec stib pr watch --json");
    let mut watch = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(watch.stdout.take().unwrap()).lines();
    for (second, event, text) in [
        (0, "status", "acme/widgets#7 is open, at aaaaaaa"),
        (70, "checks_failed", "belt slipped"),
        (
            210,
            "feedback",
            "src/lib.rs:12 (thread PRRT_5101, comment 5101)",
        ),
        (350, "merged", "It was merged."),
    ] {
        user.github.set_clock(second.into());
        let line: Value = serde_json::from_str(&lines.next().unwrap().unwrap()).unwrap();
        assert_eq!([&line["event"], &line["data"]["event"]], [event; 2]);
        assert_has(line["text"].as_str().unwrap(), text);
    }
    assert!(lines.next().is_none() && watch.wait().unwrap().success());

    user.github
        .replace_scenario(&json!({"pull": {"state": {"0": "OPEN", "70": "CLOSED"}}}));
    let mut watch = user
        .command("exec stib pr watch 7 >~/printed")
        .spawn()
        .unwrap();
    user.until("grep -q 'is open' ~/printed");
    step(&user.github, 0);
    user.github.set_clock(70.0);
    assert_eq!(watch.wait().unwrap().code(), Some(5));
    assert!(
        user.run("cat ~/printed")
            .ends_with("| Unresolved threads: 0\nclosed: It was closed without a merge.")
    );
    assert_eq!(user.try_run("stib pr watch").code, 5);

    user.write(
        "~/.config/stib/pr.toml",
        "\u{feff}trust = ['@Zoe']\r\nbusy_interval = '15'\r\n",
    );
    assert_has(
        &user.refused("pr watch", "CONFIG_INVALID"),
        "15 has no unit",
    );
    user.run("rm ~/.config/stib/pr.toml ~/.config/gh/hosts.yml");
    user.refused("pr watch 7", "GH_NOT_LOGGED_IN");
}

/// Watches at the default settings until `end`. Returns the pauses between polls, each with the second
/// from which it was used, and the seconds of the notices.
fn pauses(scenario: Value, end: u64) -> (Vec<(u64, u64)>, Vec<u64>) {
    let mut client = client(&scenario, None);
    let (mut watch, mut notices) = (
        watch(&mut client, &json!({}), Settings::default()),
        Vec::new(),
    );
    while client.backend.second() < end {
        let (messages, _) = watch.next(&mut client).unwrap();
        let told = messages
            .iter()
            .filter(|message| message.kind == Kind::Notice);
        notices.extend(told.map(|_| client.backend.second()));
    }
    let times = client.backend.github.request_times("/graphql");
    // The first request finds the pull request.
    let mut pauses: Vec<_> = times[1..]
        .windows(2)
        .map(|pair| (pair[0], pair[1] - pair[0]))
        .collect();
    pauses.dedup_by_key(|(_, pause)| *pause);
    (pauses, notices)
}

#[test]
#[ignore = "needs GitHub's schema; run tests/real-system.sh"]
fn polls_slow_down_when_checks_end_and_again_after_a_quiet_hour() {
    let scenario = json!({
        "checks": [{"name": "ci", "state": {"0": "pending", "50": "success"}}],
        "comments": [{"id": 1, "author": "mock-user", "body": {"4000": "Any news?"}}],
    });
    assert_eq!(
        pauses(scenario, 4400).0,
        [(0, 15), (60, 60), (3660, 300), (4260, 60)]
    );
}

#[test]
#[ignore = "needs GitHub's schema; run tests/real-system.sh"]
fn an_outage_is_waited_out_at_growing_pauses_and_a_spent_quota_until_its_reset() {
    let faults = json!([{"kind": "html", "from": 10, "until": 1200}, {"kind": "spent", "from": 1400, "until": 2000}]);
    let (pauses, notices) = pauses(with(json!({}), "faults", faults), 2100);
    assert_eq!(
        pauses[..5],
        [(0, 60), (120, 120), (240, 240), (480, 300), (1380, 60)]
    );
    let (from, pause) = pauses[5];
    assert!(
        from == 1440 && (2000..=2003).contains(&(from + pause)),
        "{pauses:?}"
    );
    assert_eq!(notices, [1080]);
}

#[test]
#[ignore = "needs GitHub's schema; run tests/real-system.sh"]
fn eight_hours_at_the_default_settings_take_under_two_percent_of_the_quota() {
    let scenario = super::scenarios::scenario("eight-hours");
    let mut client = client(&scenario, None);
    let (mut watch, mut told, mut end) = (
        watch(&mut client, &json!({}), Settings::default()),
        Vec::new(),
        None,
    );
    while end.is_none() {
        let messages;
        (messages, end) = watch.next(&mut client).unwrap();
        told.extend(
            messages
                .iter()
                .map(|message| json!({"event": message.kind})),
        );
    }
    assert_eq!(json!(told[1..]), scenario["expect"]["events"]);
    let points: u64 = client
        .backend
        .github
        .requests()
        .iter()
        .filter_map(|request| request["cost"].as_u64())
        .sum();
    println!("{points} points");
    assert!(points * 50 < 8 * 5000);
}

#[test]
#[ignore = "needs GitHub's schema; run tests/real-system.sh"]
fn older_pages_are_not_read_again_while_nothing_changes() {
    let mut client = client(
        &super::scenarios::scenario("rare/hundreds-of-everything"),
        None,
    );
    let settings = Settings {
        busy_interval: Duration::from_secs(1),
        ..Settings::default()
    };
    let mut watch = watch(&mut client, &json!({}), settings);
    watch.next(&mut client).unwrap();
    let before = client.backend.github.requests().len();
    assert!(before > 7);
    watch.next(&mut client).unwrap();
    assert_eq!(client.backend.github.requests().len(), before + 1);
}

#[test]
#[ignore = "needs GitHub's schema; run tests/real-system.sh"]
fn comments_too_large_to_read_do_not_hide_the_merge() {
    let flood = json!({"id": 1, "author": "outsider-1", "body": {"30": "\u{1f600}".repeat(65_000)}, "count": 25});
    let mut client = client(
        &json!({"pull": {"state": {"0": "OPEN", "100": "MERGED"}}, "comments": [flood]}),
        None,
    );
    let mut watch = watch(&mut client, &json!({}), Settings::default());
    let told = [(); 3].map(|()| watch.next(&mut client).unwrap().0.remove(0).kind);
    assert_eq!(told, [Kind::Status, Kind::Notice, Kind::Merged]);
}

#[test]
#[ignore = "needs GitHub's schema; run tests/real-system.sh"]
fn a_new_pull_request_is_not_ready_in_the_moment_before_its_first_check() {
    let pull = json!({"merge_state": {"0": "CLEAN", "3": "UNSTABLE"}, "review_decision": "none"});
    let mut client = client(
        &json!({"pull": pull, "checks": [{"name": "ci", "state": {"3": "pending"}}]}),
        None,
    );
    let mut watch = watch(&mut client, &json!({"until": "ready"}), Settings::default());
    let (messages, end) = watch.next(&mut client).unwrap();
    assert_has(&messages[0].text, "Checks: 1 queued");
    assert_eq!(end, None);
}
