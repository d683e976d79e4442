//! Which notifications one person gets, and how they reach ntfy and a webhook.

use std::net::TcpListener;

use crate::support::mocks::webhook::Webhook;
use crate::support::shell::{assert_has, quote};
use crate::support::standalone::Standalone;

#[test]
fn a_follow_ups_run_notifies_as_the_run_that_armed_its_wait_did() {
    let stib = Standalone::new();
    let webhook = Webhook::of(&stib);
    let arm = "stib monitor add --cmd 'echo news' --interval 1h --once --allow-unsandboxed";
    stib.write("~/on-follow-up.1", "exit 0");
    stib.wait(stib.start(arm), "done");
    stib.wait(stib.start_with(arm, "--automation"), "done");
    stib.wait(stib.start("false"), "done");
    assert_eq!(stib.follow_ups(2).len(), 1);
    assert_eq!(
        webhook.notified(&stib),
        [(1, "success"), (1, "success"), (3, "error")].map(|(card, kind)| (card, kind.into()))
    );
}

#[test]
fn a_parked_card_tells_its_owner_even_under_automation() {
    let stib = Standalone::new();
    let webhook = Webhook::of(&stib);
    stib.write("~/on-follow-up.1", "exit 1");
    let arm = "stib monitor add --cmd 'echo news' --interval 1h --once --allow-unsandboxed";
    stib.wait(stib.start_with(arm, "--automation"), "done");
    assert_eq!(webhook.notified(&stib), [(1, "parked".into())]);
}

#[test]
fn a_title_arrives_as_text_and_a_token_as_a_header() {
    let stib = Standalone::new();
    let (ntfy, webhook) = (Webhook::failing(0), Webhook::failing(0));
    stib.set_notification_channels(&format!(
        "ntfy = '{}/builds'\nwebhook = '{}/hook'",
        ntfy.address, webhook.address
    ));
    stib.write("~/.config/stib/env", "NTFY_TOKEN=tk_1\n");
    let title = quote("\"Fix\" <b>'it'</b>\r\nX-Priority: 5 日本語");
    stib.start_with("echo '$(done) \\o/'", &format!("--title {title}"));

    let shown = "\"Fix\" <b>'it'</b> X-Priority: 5 日本語";
    let (phone, hook) = (&ntfy.await_posts(1)[0], &webhook.await_posts(1)[0]);
    assert_eq!(
        [&phone.body["topic"], &phone.body["title"]],
        ["builds", &format!("APP-1 finished: {shown}")]
    );
    assert_eq!(
        [&hook.body["ref"], &hook.body["title"], &hook.body["text"]],
        ["APP-1", shown, "$(done) \\o/"]
    );
    assert_has(&phone.head, "authorization: bearer tk_1");
    assert!(!phone.head.contains("x-priority") && !hook.head.contains("tk_1"));
}

#[test]
fn only_the_channel_that_failed_is_tried_again_also_after_a_crash() {
    let mut stib = Standalone::with("delivery.retry_pause = '200ms'");
    let (ntfy, webhook) = (Webhook::failing(0), Webhook::failing(3));
    stib.set_notification_channels(&format!(
        "ntfy = '{}/builds'\nwebhook = '{}/hook'",
        ntfy.address, webhook.address
    ));
    stib.start("true");
    webhook.await_posts(2);
    stib.crash_and_restart();
    let posts = webhook.await_posts(4);
    assert!(posts.iter().all(|post| post.body == posts[0].body));
    assert_eq!(ntfy.posts().len(), 1);
}

#[test]
fn an_endpoint_that_never_answers_holds_up_no_follow_up_and_no_other_channel() {
    let stib = Standalone::new();
    let (dead, ntfy) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        Webhook::failing(0),
    );
    stib.set_notification_channels(&format!(
        "ntfy = '{}/builds'\nwebhook = 'http://{}/'",
        ntfy.address,
        dead.local_addr().unwrap()
    ));
    let card = stib.start("true");
    let (_unanswered, _) = dead.accept().unwrap();
    stib.monitor(card, "echo news", "--once");
    stib.await_follow_ups(card, 1);
    ntfy.await_posts(2);
    assert!(!stib.run("cat ~/stibd.log").contains("cannot notify"));
}
