//! Which notifications one person gets, and how they reach ntfy and a webhook.

use std::net::TcpListener;

use serde_json::json;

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

#[test]
fn only_a_card_that_is_done_has_finished_and_work_under_way_makes_no_sound() {
    let stib = Standalone::new();
    let (ntfy, webhook) = (Webhook::failing(0), Webhook::failing(0));
    let channels = format!(
        "ntfy = '{}/builds'\nwebhook = '{}/hook'",
        ntfy.address, webhook.address
    );
    stib.set_notification_channels(&channels);
    let job = "stib job start --cmd 'sleep 600' --allow-unsandboxed";
    let monitor = "stib monitor add --cmd true --interval 1h --allow-unsandboxed";
    let cases = [
        (job, "is waiting for a job", 2),
        (monitor, "is waiting for a monitor", 3),
        ("task never", "is still at work", 2),
        ("await go", "is still at work", 2),
    ];
    for (index, (code, words, priority)) in cases.into_iter().enumerate() {
        let card = stib.start_with(code, "--title T");
        if code == "await go" {
            stib.stib(&format!("send {card} 'await again'"));
            stib.run("touch ~/go");
        }
        let phone = &ntfy.await_posts(index + 1)[index].body;
        assert_eq!(phone["title"], format!("APP-{card} {words}: T"));
        assert_eq!(phone["priority"], priority, "{words}");
        let hook = &webhook.await_posts(index + 1)[index].body;
        assert_eq!(
            [&hook["kind"], &hook["done"]],
            [&json!("success"), &json!(false)]
        );
    }

    stib.set_notification_channels(&format!("{channels}\nonly = [' Finished', 'needs-answer']"));
    stib.start(monitor);
    stib.start("false");
    webhook.await_posts(6);
    stib.run("touch ~/again");
    let hook = webhook.await_posts(7)[6].body.clone();
    let fields: Vec<_> = hook.as_object().unwrap().keys().collect();
    assert_eq!((fields.len(), &hook["done"]), (8, &json!(true)));
    let phone = &ntfy.await_posts(5)[4].body;
    assert_eq!(
        [&phone["title"], &phone["priority"]],
        [&json!("APP-4 finished: T"), &json!(3)]
    );
    stib.stib("stop 3");

    stib.set_notification_channels("only = ['finished', 'loud']");
    let report = stib.try_run("stib doctor").out;
    assert_has(
        &report,
        "\"loud\" is no kind of notification. Choose from: finished, waiting, error,",
    );
}
