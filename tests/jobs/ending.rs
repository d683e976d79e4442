//! The event of a job's end, and that nothing is left of it.

use super::log_in;
use crate::support::shell::{assert_has, data_lines, notices, until_file};
use crate::support::standalone::Standalone;

/// Runs a job on a new card, and returns the card's follow-ups.
fn outcome(stib: &Standalone, command: &str, options: &str) -> String {
    let card = stib.idle_card();
    stib.job(card, command, options);
    stib.heard_when_done(card)
}

#[test]
fn the_end_is_one_event_with_the_last_lines_of_both_streams_and_goes_at_once() {
    let stib = Standalone::with("delivery.window = '1h'");
    let heard = outcome(
        &stib,
        r"seq 30; echo late >&2; printf '\033[32m10%%\r55%%\r100%%\033[0m\r\n\n'",
        "",
    );
    let expected: Vec<String> = (18..=30)
        .map(|line| line.to_string())
        .chain(["late".into(), "100%".into()])
        .collect();
    assert_eq!(data_lines(&heard), expected);
    assert_eq!(notices(&heard).len(), 1);
    assert_eq!(
        stib.run(&format!("stat -c %a {0}; head -n 1 {0}", log_in(&heard))),
        "600\n1"
    );
    assert_eq!(
        data_lines(&outcome(&stib, "printf 'a\nb\nno break'", "--tail 2")),
        ["b", "no break"]
    );
    assert_eq!(
        data_lines(&outcome(&stib, "echo error: it broke; exit 1", "--tail 0")).len(),
        0
    );
}

#[test]
fn after_a_failure_the_cause_is_among_the_lines() {
    let stib = Standalone::new();
    let command =
        "seq 500; echo \"src/main.c:7:3: error: 'total' undeclared\"; seq 1000 9000; exit 2";
    let heard = outcome(&stib, command, "--tail 3 --description build");
    assert_has(&heard, "! exit status 2 after ");
    assert_has(&heard, "| src/main.c:7:3: error: 'total' undeclared\n");
    assert_has(&heard, "| [...]\n| 8998\n| 8999\n| 9000\n");
    assert_has(
        &outcome(&stib, "false | cat", ""),
        "; a pipe's status is that of its last command.",
    );
    assert_has(
        &outcome(&stib, "kill -SEGV $$", ""),
        "! killed by signal 11 after ",
    );
}

#[test]
fn huge_and_binary_output_still_makes_a_small_event() {
    let stib = Standalone::new();
    let command = "head -c 3000000 /dev/zero | tr '\\0' x; for n in $(seq 300); do printf '\\377%0900d\\n' $n; done; exit 1";
    let heard = outcome(&stib, command, "--tail 200");
    assert!(heard.len() < 17_000, "{}", heard.len());
    assert!(
        data_lines(&heard)
            .last()
            .unwrap()
            .starts_with("\u{fffd}000")
    );
    assert_has(&heard, ". Log: /");
}

#[test]
fn nothing_is_left_after_its_exit_its_timeout_or_a_cancel() {
    let stib = Standalone::with("jobs.stop_timeout = '200ms'");
    assert_has(
        &outcome(&stib, "sh ~/tree.sh exited", ""),
        "! exit status 0",
    );
    assert_eq!(stib.count_alive(&stib.await_process_tree("exited")), 0);

    for option in ["--timeout", "--expires"] {
        let heard = outcome(
            &stib,
            "trap 'echo stopping; exit' TERM; sleep 600 & wait",
            &format!("{option} 1s"),
        );
        assert_has(&heard, "! timed out after 1s. Log: ");
        assert_eq!(
            (notices(&heard).len(), data_lines(&heard)),
            (1, vec!["stopping"])
        );
    }

    for (name, verb) in [
        ("cancelled", "cancel --all --card"),
        ("archived", "cards archive"),
    ] {
        let card = stib.idle_card();
        stib.job(card, &format!("sh ~/tree.sh {name} hang"), "");
        let pids = stib.await_process_tree(name);
        stib.stib(&format!("{verb} {card}"));
        assert_eq!(
            (stib.count_alive(&pids), stib.follow_ups(card).len()),
            (0, 0),
            "{name}"
        );
    }
}

#[test]
fn output_that_a_helper_passes_on_after_the_exit_is_kept() {
    let stib = Standalone::new();
    let heard = outcome(&stib, "bash -c 'exec > >(cat); echo through a helper'", "");
    assert_eq!(data_lines(&heard), ["through a helper"]);
}

#[test]
fn waits_shows_its_running_time_and_its_last_line() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    stib.job(
        card,
        &format!("printf 'one\n10%%\r20%%'; {}", until_file("go")),
        "",
    );
    stib.until_stib("waits", |waits| {
        let status = waits[0]["status"].as_str().unwrap();
        status.starts_with("running ") && status.ends_with("s: 20%")
    });
    for verb in ["why 1", "top"] {
        assert_has(&stib.run(&format!("stib {verb}")), "20%");
    }
    stib.stib("cancel 1");
}
