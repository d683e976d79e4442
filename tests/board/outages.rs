//! A model's provider that is overloaded or unreachable, or that refuses the login.

use crate::support::mocks::webhook::Webhook;
use crate::support::shell::{Shell, assert_has, data_lines};
use crate::support::standalone::Standalone;

/// Agent code that reports an outage and counts its tries, until the test makes the file `~/up`.
fn outage(cause: &str) -> String {
    format!(
        r#"test -e ~/up || {{ report '{{"state": "waiting_quota", "cause": "{cause}"}}'; echo >>~/tries; }}"#
    )
}

fn await_tries(stib: &Shell, tries: usize) {
    stib.until(&format!("test $(wc -l <~/tries) -ge {tries}"));
}

fn kinds(webhook: &Webhook, stib: &Shell) -> Vec<String> {
    let notified = webhook.notified(stib).into_iter();
    notified.map(|(_, kind)| kind).collect()
}

#[test]
fn a_follow_up_outlasts_the_five_failures_the_budget_and_a_crash() {
    let mut stib =
        Standalone::with("delivery.wakes_per_hour = 1\ndelivery.max_retry_pause = '40ms'");
    let (webhook, card) = (Webhook::of(&stib), stib.idle_card());
    stib.write("~/on-follow-up.1", &outage("overloaded"));
    stib.monitor(card, "echo news", "--once");
    await_tries(&stib, 4);
    stib.crash_and_restart();
    await_tries(&stib, 8);
    stib.run("touch ~/up");
    assert_eq!(stib.wait(card, "done")["state"], "success");
    assert_eq!(data_lines(&stib.follow_ups(card).pop().unwrap()), ["news"]);
    assert_eq!(stib.stib("why 1")["wakes"]["lastHour"], 1);
    assert_eq!(kinds(&webhook, &stib), ["success"]);
}

#[test]
fn a_long_outage_notifies_once_and_the_interrupted_message_resumes_after_it() {
    let stib =
        Standalone::with("delivery.outage_notice = '50ms'\ndelivery.max_retry_pause = '40ms'");
    let webhook = Webhook::of(&stib);
    stib.write("~/on-resume.1", &outage("unreachable"));
    let card = stib.start(&format!("{} # Paint the shed", outage("unreachable")));
    await_tries(&stib, 7);
    stib.run("touch ~/up");
    assert_eq!(stib.wait(card, "done")["state"], "success");
    let inbox = stib.run("cat ~/inbox.1");
    let last = inbox.trim_end_matches('\0').rsplit('\0').next().unwrap();
    assert_has(last, "An outage of your provider");
    assert_has(last, "Paint the shed");
    assert_eq!(kinds(&webhook, &stib), ["outage", "success"]);
}

#[test]
fn a_lost_login_notifies_at_once_and_a_persons_message_retries_at_once() {
    let stib = Standalone::with("delivery.retry_pause = '10m'");
    let webhook = Webhook::of(&stib);
    let card = stib.start(&outage("login"));
    let told = &webhook.await_posts(1)[0].body;
    assert_eq!(told["kind"], "outage");
    assert_has(told["text"].as_str().unwrap(), "Log in");
    let waiting = stib.card(card);
    assert_eq!(
        [&waiting["state"], &waiting["cause"]],
        ["waiting_quota", "login"]
    );
    assert_has(&stib.run("stib why 1"), "login has expired");

    stib.stib("send 1 'echo back'");
    let done = stib.wait(card, "done");
    assert_eq!(
        (done["lastReply"].as_str(), done["cause"].as_str()),
        (Some("back"), None)
    );
}

#[test]
fn a_quota_with_no_reset_time_notifies_and_is_retried_without_limit() {
    let stib = Standalone::with(
        "agents.quota_pause = '20ms'\ndelivery.outage_notice = '1ms'\ndelivery.outage_limit = '1ms'",
    );
    let webhook = Webhook::of(&stib);
    stib.write("~/on-resume.1", &outage("quota"));
    let card = stib.start(&outage("quota"));
    await_tries(&stib, 4);
    stib.run("touch ~/up");
    stib.wait(card, "done");
    assert_eq!(kinds(&webhook, &stib), ["outage", "success"]);
}

#[test]
fn past_the_limit_the_card_is_parked_with_its_events() {
    let stib = Standalone::with("delivery.outage_limit = '100ms'");
    let card = stib.idle_card();
    stib.write("~/on-follow-up.1", &outage("overloaded"));
    stib.monitor(card, "echo news", "--once");
    let parked = stib.wait(card, "done");
    assert_eq!([&parked["reason"], &parked["state"]], ["parked", "error"]);
    assert_has(parked["error"].as_str().unwrap(), "100ms of trying");
    // Four tries: the first, and one after each pause of 20, 40 and 80 ms.
    assert_eq!(stib.follow_ups(card).len(), 4);
    stib.stib("send 1 'touch ~/up'");
    assert_eq!(stib.wait(card, "done")["reason"], "done");
    assert_eq!(data_lines(&stib.follow_ups(card)[4]), ["news"]);
}

#[test]
fn a_try_that_a_reboot_cuts_short_is_made_again() {
    let mut stib = Standalone::new();
    stib.write(
        "~/on-resume.1",
        "test -e ~/up || { echo $PPID $$ >~/pids; await never; }",
    );
    let card = stib.start(&outage("overloaded"));
    let pids = stib.until("grep . ~/pids");
    stib.end_daemon(rustix::process::Signal::KILL);
    stib.run(&format!("kill -9 {pids}; touch ~/up"));
    stib.start_daemon();
    assert_eq!(stib.wait(card, "done")["state"], "success");
}
