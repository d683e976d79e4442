//! `--ready`, `--match` and `--quiet-for`.

use crate::support::shell::{assert_has, data_lines, notices, quote, until_file};
use crate::support::standalone::Standalone;

#[test]
fn a_server_wakes_once_when_it_is_ready_and_lets_its_card_be_done() {
    let stib = Standalone::with("delivery.window = '1h'");
    let card = stib.idle_card();
    // `sed` holds its lines back from a pipe, and would never be seen to be ready.
    let server = format!(
        "(echo starting; echo Listening on 80; echo Listening on 81; {}) | sed s/on/at/; exit 3",
        until_file("go")
    );
    stib.job(
        card,
        &server,
        "--ready '^Listening at' --description server",
    );
    let heard = stib.heard_when_done(card);
    assert_has(&heard, "! is ready, and runs on\n| Listening at 80\n\n");
    assert_has(&heard, "- job 1 \"server\", a server (to end it");
    assert_eq!(stib.card(card)["waits"], 1);
    assert_has(
        stib.stib("waits")[0]["status"].as_str().unwrap(),
        "serving ",
    );

    let again = format!(
        "stib job start --card 1 --allow-unsandboxed --cmd {} --ready '^Listening at'",
        quote(&server)
    );
    assert!(
        stib.run(&again)
            .ends_with("(--restart replaces it). It is ready.")
    );

    stib.job(card, "true", "");
    stib.await_follow_ups(card, 2);
    stib.run("touch ~/go");
    assert_has(&stib.await_follow_ups(card, 3)[2], "! exit status 3 after ");
}

#[test]
fn a_server_that_ends_before_it_is_ready_says_so() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    stib.job(card, "echo port in use; exit 1", "--ready Listening");
    assert_has(
        &stib.heard_when_done(card),
        "; no line matched --ready. Log: ",
    );
}

#[test]
fn each_matching_line_is_an_event_in_order_also_across_a_crash() {
    let mut stib = Standalone::new();
    let card = stib.idle_card();
    let command = format!(
        "test -t 1 && seq 300; {}; seq 301 600; printf 700",
        until_file("go")
    );
    stib.job(card, &command, "--match '[05]$' --tail 0");
    stib.await_heard(card, "| 300\n");
    stib.wait(card, "stopped");
    stib.end_daemon(rustix::process::Signal::KILL);
    stib.run("touch ~/go");
    // The worker saves what it could not send, and exits.
    stib.until("test -e ~/.local/state/stib/jobs/*.unsent && ! grep -lzxF \"HOME=$HOME\" $(pgrep -x stib-worker | sed 's,.*,/proc/&/environ,') /dev/null");
    stib.start_daemon();
    let heard = stib.heard_when_done(card);
    let expected: Vec<String> = (5..=600)
        .step_by(5)
        .chain([700])
        .map(|line| line.to_string())
        .collect();
    assert_eq!(data_lines(&heard), expected);
    assert_eq!(notices(&heard).len(), 1);
}

#[test]
fn a_flood_of_matches_never_blocks_the_job_and_is_counted() {
    let stib = Standalone::with("monitors.backlog_events = 100\ndelivery.wakes_per_hour = 300");
    let card = stib.start("await go");
    stib.job(card, "seq 20000; touch over", "--match . --tail 1");
    stib.until("test -e over");
    stib.until_card(card, |card| card["waits"] == 0);
    stib.run("touch ~/go");
    let heard = stib.heard_when_done(card);
    let left_out = notices(&heard).into_iter().filter_map(|notice| {
        notice
            .split_once(" lines left out")?
            .0
            .parse::<usize>()
            .ok()
    });
    assert_eq!(
        data_lines(&heard).len() - 1 + left_out.sum::<usize>(),
        20000
    );
    assert!(data_lines(&heard).len() < 6000);
}

#[test]
fn each_silence_makes_one_event_and_the_job_runs_on() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    let command = format!(
        "echo first; {}; echo second; {}",
        until_file("go"),
        until_file("end")
    );
    stib.job(card, &command, "--quiet-for 1s --tail 0");
    stib.await_heard(card, "! has written nothing for 1s, and runs on\n| first\n");
    stib.run("touch ~/go");
    stib.await_heard(card, "| second\n");
    stib.run("touch ~/end");
    assert_eq!(data_lines(&stib.heard_when_done(card)), ["first", "second"]);
}
