//! A job's log, and `stib job logs`.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixListener;

use serde_json::json;

use super::log_in;
use crate::support::shell::{assert_has, data_lines, until_file};
use crate::support::standalone::Standalone;

#[test]
fn the_log_is_shown_while_the_job_runs_and_after_its_end() {
    let mut stib = Standalone::new();
    let card = stib.idle_card();
    let job = stib.job(
        card,
        &format!(
            r"printf 'one\n\033]0;title\007two\n'; {}; printf three",
            until_file("go")
        ),
        "",
    );
    stib.until_stib(&format!("job logs {job}"), |log| {
        log["lines"] == json!(["one", "two"]) && log["running"] == true
    });
    stib.run("(stib job logs 1 -f --tail 1 >followed; touch over) >/dev/null 2>&1 &");
    stib.until("grep two followed");
    stib.run("touch ~/go");
    assert_eq!(stib.until("test -e over && cat followed"), "two\nthree");

    let log = log_in(&stib.heard_when_done(card)).to_owned();
    stib.crash_and_restart();
    assert_eq!(stib.as_agent(card, "stib job logs 1 -n 2"), "two\nthree");
    assert_eq!(
        stib.run("stib job logs 1 -f --json | head -n 1"),
        r#"{"data":{"text":"one"}}"#
    );
    assert_eq!(stib.stib("job logs 1")["log"], log);
    assert_has(
        &stib.as_agent(stib.idle_card(), "stib job logs 1"),
        "FORBIDDEN",
    );
    stib.refused("job logs 9", "WAIT_NOT_FOUND");

    stib.run(&format!("echo secret >~/secret; ln -sf ~/secret {log}"));
    let linked = stib.try_run("stib job logs 1");
    assert_eq!((linked.code, linked.out.as_str()), (1, ""));
}

#[test]
fn a_cancelled_jobs_log_stays() {
    let stib = Standalone::new();
    stib.job(stib.idle_card(), "echo so far; touch begun; sleep 600", "");
    stib.until("test -e begun");
    stib.stib("cancel 1");
    assert_eq!(stib.run("stib job logs 1"), "so far");
}

#[test]
fn a_long_log_keeps_its_start_and_its_end() {
    let stib = Standalone::with("jobs.log_bytes = 7000");
    let card = stib.idle_card();
    stib.job(card, "seq 100000 199999", "--tail 1");
    let heard = stib.heard_when_done(card);
    assert_eq!(data_lines(&heard), ["199999"]);
    let kept = stib.run(&format!("cat {}", log_in(&heard)));
    let expected = stib
        .run("seq 100000 100999; printf '\n[... 686000 bytes left out ...]\n'; seq 199000 199999");
    assert!(kept == expected && stib.run("stib job logs 1") == expected);
    stib.until("test $(ls ~/.local/state/stib/jobs | wc -l) = 1");
}

#[test]
fn old_logs_go_when_a_job_starts_but_not_that_of_one_which_runs() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    stib.job(card, "true", "");
    stib.wait(card, "done");
    stib.job(card, "sleep 600", "");
    let logs = stib.with_prelude("cd ~/.local/state/stib/jobs");
    logs.run("touch -d '31 days ago' *; touch -d '29 days ago' 0-0.log");
    stib.job(card, "sleep 601", "");
    logs.until("test \"$(ls | cut -d- -f1 | xargs)\" = '0 2 3'");
    stib.stib("cancel 2 3");
}

#[test]
fn an_agent_chooses_neither_where_a_log_goes_nor_what_is_written_or_printed_in_its_place() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    stib.as_agent(
        card,
        &format!(
            "XDG_STATE_HOME=$PWD stib job start --allow-unsandboxed --cmd '{}'",
            until_file("go")
        ),
    );
    stib.run("echo mine >~/victim; ln -s ~/victim \"$(ls ~/.local/state/stib/jobs/*.log).unsent\"; touch ~/go");
    assert_has(&stib.heard_when_done(card), "! exit status 0");
    assert_eq!(stib.run("cat ~/victim"), "mine");

    let (socket, victim) = (stib.home.join("other.sock"), stib.home.join("victim"));
    let listener = UnixListener::bind(&socket).unwrap();
    let reply = json!({"parameters": {"id": 1, "card": 1, "running": false, "log": victim, "keptBytes": 100}});
    let server = std::thread::spawn(move || {
        let (mut caller, _) = listener.accept().unwrap();
        BufReader::new(&caller)
            .read_until(0, &mut Vec::new())
            .unwrap();
        write!(caller, "{reply}\0").unwrap();
    });
    stib.with_prelude("export STIB_SOCKET=~/other.sock")
        .refused("job logs 1", "WAIT_NOT_FOUND");
    server.join().unwrap();
}
