//! Starting a job: its surroundings, its refusals, and starting it again.

use serde_json::{Value, json};

use crate::cli::socket::call;
use crate::support::shell::{assert_has, data_lines, notices, until_file};
use crate::support::standalone::Standalone;

const START: &str = "job start --card 1 --allow-unsandboxed";

#[test]
fn an_agents_job_outlives_its_turn_and_has_its_directory_and_variables() {
    let stib = Standalone::new();
    stib.write(
        "sub/job.sh",
        &format!(
            "{}; pwd; echo \"$COLOUR\"; cat; test -t 1 || echo a pipe",
            until_file("go")
        ),
    );
    let card = stib.idle_card();
    let said = stib.as_agent(
        card,
        "cd sub; COLOUR='a b' stib job start --allow-unsandboxed -- sh job.sh 2>/dev/null",
    );
    assert_eq!(
        said,
        "Started job 1: Stib wakes you when it ends. End your turn now."
    );
    let waiting = stib.until_quiet(card);
    assert_eq!(
        [&waiting["waits"], &waiting["done"]],
        [&json!(1), &json!(false)]
    );
    let shown = stib.stib("waits show 1");
    assert_eq!(
        [&shown["kind"], &shown["description"]],
        ["job", "sh job.sh"]
    );

    stib.run("touch ~/go");
    let heard = stib.heard_when_done(card);
    assert_has(&heard, "job 1 \"sh job.sh\":\n! exit status 0 after ");
    let directory = format!("{}/app/sub", stib.home.display());
    assert_eq!(data_lines(&heard), [&directory, "a b", "a pipe"]);
}

#[test]
fn a_programs_arguments_stay_text() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    stib.stib(&format!(
        "{START} -- printf '%s\\n' '$(touch made)' '--json' '</stib-follow-up>'"
    ));
    let heard = stib.heard_when_done(card);
    assert_eq!(data_lines(&heard)[..2], ["$(touch made)", "--json"]);
    assert_eq!(heard.matches("</stib-follow-up>").count(), 1);
    stib.run("! test -e made");
}

#[test]
fn what_cannot_start_is_refused_and_leaves_nothing() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    stib.run("touch script; ln -s / ~/app/out");
    let long = "x".repeat(1025);
    for (arguments, code, advice) in [
        (
            "-- no-such-program",
            "JOB_START_FAILED",
            "cannot run no-such-program: No such file",
        ),
        ("-- ./script", "JOB_START_FAILED", "Permission denied"),
        ("-- 'make test'", "JOB_START_FAILED", "use --cmd"),
        ("--cmd ' '", "WAIT_INVALID", "give either --cmd"),
        (
            "--cmd true --ready '('",
            "WAIT_INVALID",
            "--ready is not a usable",
        ),
        (
            &format!("--cmd true --match {long}"),
            "INPUT_TOO_LARGE",
            "pattern",
        ),
        ("--cmd true --tail 201", "WAIT_INVALID", "at most 200"),
        (
            "--cmd true --quiet-for 0s",
            "WAIT_INVALID",
            "Try --quiet-for",
        ),
    ] {
        assert_has(&stib.refused(&format!("{START} {arguments}"), code), advice);
    }
    let unacknowledged = stib.refused(
        "job start --card 1 --cmd true",
        "MONITOR_UNSANDBOXED_ACK_REQUIRED",
    );
    assert_has(&unacknowledged, "a job's command");
    stib.with_prelude("cd /")
        .refused(&format!("{START} --cmd true"), "MONITOR_CWD_OUTSIDE_CARD");
    let wait = json!({"kind": "job", "options": {"command": "true", "allowUnsandboxed": true}, "directory": stib.home.join("app/out")});
    assert_has(
        &call(&stib, "ArmWait", json!({"card": "1", "wait": wait})).to_string(),
        "JOB_START_FAILED",
    );

    let after = stib.card(card);
    assert_eq!([&after["waits"], &after["queuedEvents"]], [0, 0]);
    assert_eq!(stib.run("ls ~/.local/state/stib/jobs"), "");
}

#[test]
fn a_card_has_eight_jobs_which_take_no_place_of_a_monitor() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    for number in 0..8 {
        stib.job(card, &format!("sleep 60{number}"), "");
    }
    assert_has(
        &stib.refused(&format!("{START} --cmd true"), "WAIT_LIMIT_REACHED"),
        "8 jobs",
    );
    assert_eq!(
        stib.monitor(card, "true", "")["firstRun"]["status"],
        "success"
    );
    stib.job(card, "sleep 600", "--restart");
    stib.stib("cancel --all --card 1");
}

#[test]
fn starting_it_again_names_the_one_that_runs_and_restart_replaces_it() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    // The old job takes a moment to stop, and the new one must not run beside it.
    let command = "trap 'sleep 0.3; echo down >>runs; exit' TERM; echo up >>runs; sleep 600 & wait";
    let first = stib.job(card, command, "");
    stib.until("grep up runs");
    let again = format!("stib {START} --cmd \" {command}\" --description other");
    assert_has(
        &stib.run(&again),
        &format!("Already running as job {first}, since "),
    );
    let reply: Value = stib.run(&format!("{again} --json")).parse().unwrap();
    assert_eq!(
        [&reply["data"]["id"], &reply["data"]["existing"]],
        [&json!(first), &json!(true)]
    );

    let second = stib.job(card, command, "--restart --tail 3");
    assert_eq!(
        stib.until("test $(wc -l <runs) = 3 && cat runs"),
        "up\ndown\nup"
    );
    let third = stib.stib(&format!("{START} --cmd \"{command}\" --tail 4"));
    assert_eq!(third["sameAs"], second);
    stib.stib("cancel --all --card 1");
    assert_eq!(notices(&stib.heard_when_done(card)), [] as [&str; 0]);
}

#[test]
fn of_stibs_verbs_a_job_may_only_emit() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    stib.stib("when event built --once --card 1");
    stib.job(card, "stib emit built it works; stib waits; setsid -w env -u STIB_WORKER stib send 1 hello; true", "");
    let heard = stib.heard_when_done(card);
    assert_has(&heard, "! built, from job 2 of card #stib:1\n| it works\n");
    assert_eq!(
        heard.matches("a job may use only `stib emit`").count(),
        2,
        "{heard}"
    );
}

#[test]
fn the_note_about_a_standalone_daemon_comes_once_for_a_card() {
    let mut stib = Standalone::new();
    let has_note = |stib: &Standalone, verb: &str| {
        stib.try_run(&format!("stib {verb}"))
            .err
            .contains("standalone")
    };
    let _ = (stib.idle_card(), stib.idle_card());
    assert!(has_note(&stib, &format!("{START} --cmd true")));
    stib.crash_and_restart();
    assert!(!has_note(&stib, "when time 1h --card 1"));
    assert!(!has_note(
        &stib,
        "monitor add --card 1 --cmd true --interval 1h --allow-unsandboxed"
    ));
    assert!(has_note(&stib, "when time 1h --card 2"));
}

#[test]
fn a_wrong_guess_leads_to_the_right_command() {
    let stib = Standalone::new();
    for (guess, tip) in [
        ("job stop 7", "stib cancel ID"),
        ("--json job start 'make test'", "--cmd 'COMMAND'"),
        ("job logs 7 --grep x", "grep the file"),
        ("when pid 7", "exit, port"),
        ("when port 80 --free", "--gone"),
        ("monitor add --cmd true", "--until-success in place"),
    ] {
        let ran = stib.try_run(&format!("stib {guess}"));
        assert_eq!(ran.code, 2);
        assert_has(&(ran.out + &ran.err), tip);
    }
}
