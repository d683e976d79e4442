//! The status and notifications of a card's watch while it is failing.

use std::fs;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::actions::user::{GitHubUser, usual_scenario};
use crate::support::mocks::github::{GH_VERSIONS, GhVersion, MockGitHub, with};
use crate::support::mocks::webhook::Webhook;
use crate::support::shell::{Shell, assert_has, eventually};
use crate::support::standalone::{programs, settings};

const SHORT_OUTAGE_NOTICE: &str = "delivery.outage_notice = '1s'";

#[track_caller]
fn await_trouble(person: &Shell, card: i64, part: &str) -> Value {
    let status = person.until_stib(&format!("actions status --card {card}"), |status| {
        let trouble = status["active"][0]["details"]["trouble"].as_str();
        trouble.is_some_and(|trouble| trouble.contains(part))
    });
    status["active"][0].clone()
}

#[track_caller]
fn await_recovery(person: &Shell, card: i64) {
    person.until_stib(&format!("actions status --card {card}"), |status| {
        let watch = &status["active"][0];
        watch["summary"] == "3 jobs running" && watch["details"]["failingSince"].is_null()
    });
}

fn await_more_requests(github: &MockGitHub, count: usize) {
    let wanted = github.requests().len() + count;
    eventually(|| {
        (github.requests().len() >= wanted)
            .then_some(())
            .ok_or("it has stopped asking")
    });
}

fn alerts(webhook: &Webhook, person: &Shell) -> usize {
    let notified = webhook.notified(person);
    notified
        .iter()
        .filter(|(_, kind)| kind == "wait_failing")
        .count()
}

#[test]
#[ignore = "needs real gh; run tests/real-system.sh"]
fn an_outage_shows_everywhere_notifies_once_across_a_restart_and_wakes_no_agent() {
    let faults = json!([{"kind": "html", "from": 5, "until": 40}]);
    let mut user = GitHubUser::new(GhVersion::Old, &with(usual_scenario(), "faults", faults));
    user.run("echo 'errors_in_a_row = 2' >>~/.config/stib/actions.toml");
    user.write("~/.config/stib/stibd.toml", &settings(SHORT_OUTAGE_NOTICE));
    user.daemon.crash_and_restart();
    let (webhook, card) = (Webhook::of(&user), user.idle_card());
    user.stib(&format!("actions watch --card {card}"));
    user.stib(&format!("actions watch --card {card} --run 101"));
    await_recovery(&user, card);
    user.github.set_clock(5.0);
    let watch = await_trouble(&user, card, "502");
    assert_has(
        &webhook.await_posts(1)[0].body["text"].to_string(),
        "GitHub answered 502",
    );
    for verb in ["monitor list --card", "actions status --card", "why"] {
        let text = user.run(&format!("stib {verb} {card}"));
        assert_has(&text, "is failing since ");
        assert_has(&text, "will try again: GitHub answered 502: Bad Gateway");
        let data = user.stib(&format!("{verb} {card}")).to_string();
        assert_has(
            &data,
            &format!("\"failingSince\":{}", watch["details"]["failingSince"]),
        );
    }
    assert_has(&user.run("stib top"), "will try again: GitHub answered 502");

    user.daemon.crash_and_restart();
    await_more_requests(&user.github, 6);
    assert_eq!(
        (alerts(&webhook, &user), user.follow_ups(card).len()),
        (1, 0)
    );
    user.github.set_clock(60.0);
    assert_has(&user.await_follow_ups(card, 1)[0], "gear 30 slipped");
}

#[test]
#[ignore = "needs real gh; run tests/real-system.sh"]
fn each_lost_login_notifies_at_once_and_the_watch_picks_up_a_new_token() {
    for version in GH_VERSIONS {
        let user = GitHubUser::new(
            version,
            &with(usual_scenario(), "anonymous", json!("private")),
        );
        let (webhook, card) = (Webhook::of(&user), user.idle_card());
        let folder = user.daemon.home.join(".config/gh");
        user.run("rm ~/.config/gh/hosts.yml");
        let armed = user.try_run(&format!("GH_TOKEN=dummy stib actions watch --card {card}"));
        assert_has(&armed.err, "stib env keep GH_TOKEN");
        await_trouble(&user, card, "gh is not logged in to github.com");
        user.github.log_in(&folder);
        await_recovery(&user, card);

        MockGitHub::lock_keyring(&folder);
        await_trouble(&user, card, "keyring");
        user.run("GH_TOKEN=dummy stib env keep GH_TOKEN");
        await_recovery(&user, card);
        assert_eq!(
            (alerts(&webhook, &user), user.follow_ups(card).len()),
            (2, 0)
        );
    }
}

#[test]
#[ignore = "needs real gh; run tests/real-system.sh"]
fn unreadable_settings_pause_a_watch_until_they_are_fixed() {
    let mut user = GitHubUser::usual();
    let (webhook, card) = (Webhook::of(&user), user.idle_card());
    user.stib(&format!("actions watch --card {card}"));
    await_recovery(&user, card);
    user.run("echo oops >>~/.config/stib/actions.toml");
    user.daemon.crash_and_restart();
    let watch = await_trouble(&user, card, "actions.toml");
    assert_eq!(watch["details"]["runs"][0]["id"], 101);
    user.run("sed -i /oops/d ~/.config/stib/actions.toml");
    await_recovery(&user, card);
    assert_eq!(
        (alerts(&webhook, &user), user.follow_ups(card).len()),
        (1, 0)
    );
}

#[test]
#[ignore = "needs real gh; run tests/real-system.sh"]
fn a_poller_that_cannot_start_is_started_again_until_it_can() {
    let mut user = GitHubUser::usual();
    let (webhook, card) = (Webhook::of(&user), user.idle_card());
    user.write("~/.config/stib/stibd.toml", &settings(SHORT_OUTAGE_NOTICE));
    user.daemon.end_daemon(Signal::TERM);
    // A daemon starts the `stib-worker` in its own folder. The one written here fails when it is
    // started as a poller, until the file `mended` exists.
    let (home, folder) = (&user.daemon.home, user.daemon.home.join("half"));
    fs::create_dir(&folder).unwrap();
    fs::copy(programs().join("stibd"), folder.join("stibd")).unwrap();
    let worker = format!(
        "#!/bin/sh\ncd {}; cat >pass.$$\n\
         if [ ! -e mended ] && grep -aq poller pass.$$; then echo >>launches; exit 1; fi\n\
         exec {}/stib-worker <pass.$$\n",
        folder.display(),
        programs().display()
    );
    user.write("~/half/stib-worker", &worker);
    user.run("chmod +x ~/half/stib-worker");
    let mut daemon = eventually(|| {
        let mut command = Command::new(folder.join("stibd"));
        command
            .env_clear()
            .env("HOME", home)
            .arg("--state-dir")
            .arg(home.join("state"))
            .stderr(Stdio::null())
            .spawn()
    });
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        user.until("stib status");
        user.stib(&format!("actions watch --card {card}"));
        await_trouble(&user, card, "its poller cannot start");
        assert_has(&user.run(&format!("stib why {card}")), "is failing since");
        user.until("[ $(wc -l <~/half/launches) -ge 5 ]");
        user.run("touch ~/half/mended");
        await_recovery(&user, card);
        assert_eq!(
            (alerts(&webhook, &user), user.follow_ups(card).len()),
            (1, 0)
        );
    }));
    kill_process(Pid::from_child(&daemon), Signal::TERM).unwrap();
    daemon.wait().unwrap();
    outcome.unwrap();
}
