//! A disk that fills under a monitor's run, and work that real Claude Code leaves running.

use crate::support::mocks::model::MockModel;
use crate::support::shell::{assert_has, data_lines, quote};
use crate::support::test_bed::TestBed;

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn what_runs_print_while_the_disk_is_full_is_delivered_later() {
    let bed = TestBed::bare("bookworm");
    bed.root
        .run("mkdir /var/lib/stib && mount -t tmpfs -o size=48m tmpfs /var/lib/stib");
    bed.install_service("");
    let alice = bed.person("alice");
    let card = alice.idle_card();
    // Each monitor prints only once, as a command that reads from a queue does.
    for name in ["first", "second"] {
        let command = format!(
            "mkdir ~/{name} || exit 0; until test -e ~/{name}/go; do sleep 0.02; done; seq -f '{name} %0900.0f' 20; touch ~/{name}/over"
        );
        alice.run(&format!(
            "stib monitor add --card {card} --cmd {} --interval 1h --allow-unsandboxed >/dev/null 2>&1 </dev/null &",
            quote(&command)
        ));
        alice.until(&format!("test -e ~/{name}"));
    }
    bed.root.run("cat /dev/zero >/var/lib/stib/filler; true");
    alice.run("touch ~/first/go");
    bed.root
        .until("journalctl -u stibd | grep 'cannot use the database'");
    alice.run("touch ~/second/go");
    alice.until("test -e ~/second/over");

    bed.root.run("rm /var/lib/stib/filler");
    alice.until(&format!("test $(grep -ac '^| ' ~/inbox.{card}) -ge 40"));
    alice.until_quiet(card);
    let all = alice.follow_ups(card).concat();
    for name in ["first", "second"] {
        let lines = data_lines(&all).into_iter();
        assert_eq!(lines.filter(|line| line.starts_with(name)).count(), 20);
    }
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn claude_is_woken_when_the_build_that_it_waits_for_is_ended() {
    let bed = TestBed::with_service("");
    let alice = bed.person("alice");
    let model = MockModel::start(&alice, 0);
    alice.write("~/.config/stib/env", &model.claude_variables());
    alice.write("build", "sleep 600; echo built >result\n");
    let arm = "stib monitor add --cmd 'cat result' --ok-exit 0,1 --interval 1h --allow-unsandboxed";
    let prompt = format!("RUN: nohup setsid sh ./build >/dev/null 2>&1 & {arm}");
    alice.stib(&format!(
        "run {} -- --permission-mode bypassPermissions",
        quote(&prompt)
    ));
    let request = model.await_request("Stib ended what you left running");
    assert_eq!(
        data_lines(request["text"].as_str().unwrap()),
        ["sh ./build"]
    );
    alice.until_quiet(1);
    assert_has(
        &alice.run("stib logs 1"),
        "ended what the agent left running",
    );

    // Claude Code's own processes must not be reported as work that the agent left running.
    alice.stib(&format!(
        "run {} --allow-monitors",
        quote(&format!("RUN: {arm}"))
    ));
    assert_eq!(alice.until_quiet(2)["waits"], 1);
    assert!(!alice.run("stib logs 2").contains("ended what"));
}
