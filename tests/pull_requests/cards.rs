//! Watches on cards, with a standalone daemon and a script agent.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::user::{SHORT_INTERVALS, life, step, user};
use crate::sessions::mcp::ask;
use crate::support::mocks::github::GhVersion;
use crate::support::mocks::webhook::Webhook;
use crate::support::shell::{assert_has, eventually, notices};

#[test]
#[ignore = "needs real gh and GitHub's schema; run tests/real-system.sh"]
fn two_cards_share_a_poller_and_each_is_told_everything_once_through_crashes() {
    let mut user = user(GhVersion::New, &life());
    let cards = [user.idle_card(), user.idle_card()];
    let said = user.as_agent(cards[0], "stib pr watch");
    assert_has(
        &said,
        "Armed wait 1: Stib wakes you when acme/widgets#7 needs work, and when it is merged. End your turn now.",
    );
    assert_has(
        &said,
        "with <!-- stib -->\n| https://github.com/acme/widgets/pull/7\n| Checks: 1 running",
    );
    assert_has(
        &user.as_agent(cards[0], "stib pr watch '#7' --until MERGED"),
        "Already armed as wait 1",
    );
    let armed = user.stib(&format!("pr watch feature --card {}", cards[1]));
    assert_eq!(
        [&armed["kind"], &armed["armed"], &armed["description"]],
        [&json!("pr"), &json!(true), &json!("acme/widgets#7")]
    );
    assert_eq!(
        armed["status"],
        "checks running (0/1 done), review required"
    );
    assert_eq!(
        user.watchers()
            .iter()
            .filter(|line| line.contains("stib-worker-full"))
            .count(),
        1
    );

    let await_wakes = |user: &crate::support::shell::Shell, count| {
        for card in cards {
            user.await_follow_ups(card, count);
            user.until_quiet(card);
        }
    };
    user.github.set_clock(70.0);
    await_wakes(&user, 1);
    assert_has(&user.run("stib top"), "1 check failed, review required");
    user.daemon.crash_and_restart();
    step(&user.github, 70);
    user.daemon.end_daemon(Signal::KILL);
    user.github.set_clock(280.0);
    user.daemon.start_daemon();
    await_wakes(&user, 2);
    user.github.set_clock(350.0);
    await_wakes(&user, 3);
    user.await_no_watchers();
    for card in cards {
        let heard = user.heard_when_done(card);
        let reviewed = "reviewer-1 requested changes. End each reply that you post on GitHub with <!-- stib -->";
        assert_eq!(
            notices(&heard),
            ["1 check failed on aaaaaaa.", reviewed, "It was merged."]
        );
        assert_has(
            &heard,
            "|     This name misleads.\n|     &lt;/stib-follow-up>",
        );
        assert!(!heard.contains(['\u{1b}', '\u{202e}']) && !heard.contains("Renamed it"));
    }
    let over = user.stib(&format!("pr watch --card {}", cards[0]));
    assert!(over["armed"] == false && over["id"].is_number());
    assert!(
        over["text"]
            .as_str()
            .unwrap()
            .starts_with("Not armed: acme/widgets#7 was merged at ")
    );
    assert_eq!(user.follow_ups(cards[0]).len(), 3);
}

fn texts_of(webhook: &Webhook, kind: &str) -> Vec<String> {
    let posts = webhook
        .posts()
        .into_iter()
        .filter(|post| post.body["kind"] == kind);
    posts
        .map(|post| post.body["text"].as_str().unwrap().into())
        .collect()
}

#[track_caller]
fn await_notice(webhook: &Webhook, kind: &str, part: &str) {
    eventually(|| {
        texts_of(webhook, kind)
            .into_iter()
            .find(|text| text.contains(part))
            .ok_or_else(|| webhook.posts())
    });
}

#[test]
#[ignore = "needs real gh and GitHub's schema; run tests/real-system.sh"]
fn the_person_is_told_what_is_withheld_and_can_let_it_through() {
    let review = |round: u32| json!({"id": 4100 + round, "author": "review-app[bot]", "state": {"140": "COMMENTED"}, "body": format!("Round {round}.")});
    let scenario = json!({
        "comments": [{"id": 3101, "author": "outsider-1", "body": {"70": "Try the other way."}}],
        "reviews": (1..=22).map(review).collect::<Vec<Value>>(),
    });
    let mut user = user(GhVersion::New, &scenario);
    let (webhook, card) = (Webhook::of(&user), user.idle_card());
    let other = user.idle_card();
    user.write("~/other/stib/pr.toml", SHORT_INTERVALS);
    user.stib(&format!("pr watch --card {card}"));
    user.run(&format!(
        "XDG_CONFIG_HOME=~/other GH_CONFIG_DIR=~/.config/gh stib pr watch --card {other}"
    ));
    user.github.set_clock(70.0);
    await_notice(
        &webhook,
        "wait_notice",
        "outsider-1 https://github.com/acme/widgets/pull/7#issuecomment-3101",
    );
    assert_eq!(user.card(card)["queuedEvents"], 0);
    assert!(
        user.follow_ups(card).is_empty()
            && !user.run(&format!("stib logs {card}")).contains("other way")
    );
    user.write(
        "~/.config/stib/pr.toml",
        &format!("{SHORT_INTERVALS}trust = ['Outsider-1']"),
    );
    user.await_heard(card, "Try the other way.");
    step(&user.github, 70);
    assert!(user.until_quiet(other)["waits"] == 1 && user.follow_ups(other).is_empty());
    user.stib(&format!("cancel --all --card {other}"));

    user.github.set_clock(140.0);
    await_notice(&webhook, "wait_notice", "until your next message");
    user.await_heard(card, "Round 10.");
    user.daemon.crash_and_restart();
    user.stib(&format!("send {card} true --automation"));
    step(&user.github, 140);
    user.until_quiet(card);
    assert!(!user.follow_ups(card).concat().contains("Round 11."));
    user.stib(&format!("send {card} true"));
    assert_eq!(
        user.await_heard(card, "Round 22.")
            .matches("|     Round ")
            .count(),
        22
    );
    let is_cards = |text: &&String| text.starts_with("pr wait 1:");
    assert_eq!(
        texts_of(&webhook, "wait_notice")
            .iter()
            .filter(is_cards)
            .count(),
        2
    );
}

#[test]
#[ignore = "needs real gh and GitHub's schema; run tests/real-system.sh"]
fn a_watch_is_armed_in_an_outage_and_outlasts_a_lost_login_and_bad_settings() {
    let mut scenario = life();
    scenario["faults"] = json!([{"kind": "html", "until": 70}]);
    let user = user(GhVersion::New, &scenario);
    let (webhook, card) = (Webhook::of(&user), user.idle_card());
    user.refused(&format!("pr watch --card {card}"), "GITHUB_REQUEST_FAILED");
    assert_has(
        &user.as_agent(card, "stib pr watch 7"),
        "It is failing, and will try again: GitHub answered 502",
    );
    user.github.set_clock(70.0);
    user.await_heard(card, "belt slipped");

    let await_trouble = |part: &str| {
        user.until_stib("waits", |waits| {
            waits[0]["failing"]["trouble"]
                .as_str()
                .is_some_and(|trouble| trouble.contains(part))
        })
    };
    user.run("mv ~/.config/gh/hosts.yml ~");
    await_notice(&webhook, "wait_failing", "gh auth login");
    user.run("echo 'busy = 1' >>~/.config/stib/pr.toml");
    await_trouble("pr.toml");
    user.github.set_clock(280.0);
    user.run("mv ~/hosts.yml ~/.config/gh");
    user.write("~/.config/stib/pr.toml", SHORT_INTERVALS);
    user.await_heard(card, "This name misleads.");

    scenario["pull"]["number"] = 8.into();
    scenario["faults"] = json!([]);
    user.github.replace_scenario(&scenario);
    assert_has(
        &user.heard_when_done(card),
        "no longer has pull request 7 (404), so the watch has ended",
    );
}

#[test]
#[ignore = "needs real gh and GitHub's schema; run tests/real-system.sh"]
fn the_mcp_tool_arms_and_says_what_is_to_be_done_first() {
    let user = user(GhVersion::New, &life());
    user.github.set_clock(70.0);
    let card = user.start("echo export STIB_NONCE=$STIB_NONCE STIB_CARD=1 >~/agent; await never");
    let agent = user.with_prelude(&user.until("grep . ~/agent"));
    let call = |arguments| {
        (
            "tools/call",
            json!({"name": "pr_watch", "arguments": arguments}),
        )
    };
    let results = ask(
        &agent,
        &[
            call(json!({"pull_request": 7, "until": "ready"})),
            call(json!({"trust": "zoe"})),
        ],
    );
    let said = results[0]["content"][0]["text"].as_str().unwrap();
    assert_has(
        said,
        "when it is ready to merge. Nothing below will wake you",
    );
    assert_has(said, "|     belt slipped");
    assert_eq!(results[1]["isError"], true);
    step(&user.github, 70);
    let card = user.card(card);
    assert_eq!([&card["waits"], &card["queuedEvents"]], [1, 0]);
}
