//! References, exit codes, help and the demo.

use crate::support::shell::assert_has;
use crate::support::standalone::Standalone;

#[test]
fn every_form_of_reference_names_the_card() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    for reference in ["1", "'#1'", "ID:1", "'#Stib:1'", "app-1"] {
        assert_eq!(stib.stib(&format!("cards get {reference}"))["id"], card);
    }
    stib.refused("cards get 2", "CARD_NOT_FOUND");
    assert_has(
        &stib.refused("cards get first", "CARD_REF_INVALID"),
        "STIB-12",
    );
    let lost = stib.try_run("stib cards get #1");
    assert_eq!(lost.code, 2);
    assert_has(&lost.err, "unquoted #905");
}

#[test]
fn wrong_usage_exits_2_and_an_absent_daemon_3() {
    let stib = Standalone::new();
    let bare = stib.try_run("stib monitor add --cmd true --interval 45 --json");
    assert_eq!(bare.code, 2);
    assert_has(&bare.out, r#"{"error":{"code":"USAGE""#);
    assert_has(&bare.out, "45s");
    let absent = stib.try_run("STIB_SOCKET=~/none stib run --agent command -- cat");
    assert_eq!((absent.code, absent.out.as_str()), (3, ""));
    assert_has(&absent.err, "DAEMON_UNREACHABLE");
    assert!(!stib.home.join(".local").exists());
}

#[test]
fn output_has_no_escapes_and_a_closed_pipe_is_no_error() {
    let stib = Standalone::new();
    let card = stib.start_with(
        r"printf '\033]0;x\007\033[31mred\n'; seq 100000",
        "--title \"$(printf 'a\\033[2Jb')\"",
    );
    stib.wait(card, "done");
    let printed =
        stib.run("stib cards list; stib cards get 1; stib logs 1; stib why 1; stib status");
    assert!(printed.contains("red") && !printed.contains('\x1b'));
    assert_eq!(stib.try_run("stib logs 1 | true").err, "");
}

#[test]
fn a_blocked_wait_goes_on_through_a_restart() {
    let mut stib = Standalone::new();
    let card = stib.start("echo begun; await go");
    stib.run(&format!("stib logs {card} -f >~/followed 2>&1 &"));
    stib.until("grep -q 'agent *begun' ~/followed");
    stib.crash_and_restart();
    stib.run("touch ~/go");
    stib.until("grep -q 'the card is done' ~/followed");
    assert_eq!(stib.run("grep -c 'agent *begun' ~/followed"), "1");
}

#[test]
fn each_monitor_example_in_the_help_works() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    stib.run("git init -q; git remote add origin .; ln -s /bin/true deploy-status; ln -s /bin/false healthcheck");
    let help = stib
        .run("stib --help; stib help monitor add")
        .replace("\\\n", "");
    let examples: Vec<&str> = help
        .lines()
        .filter(|line| line.trim().starts_with("stib monitor add --cmd"))
        .collect();
    assert_eq!(examples.len(), 4);
    let said = stib.as_agent(card, &examples.join("\n"));
    let outcomes = [
        "Not armed",
        "first run: not yet (exit status 1)",
        "first run: success",
    ];
    assert_eq!(
        outcomes.map(|words| said.matches(words).count()),
        [1, 1, 2],
        "{said}"
    );
}

#[test]
fn bad_settings_are_refused_with_their_line() {
    let stib = Standalone::new();
    stib.write("~/bad.toml", "[monitors]\nper_crad = 1\n");
    let ran = stib.try_run("stibd --config ~/bad.toml --state-dir ~/second");
    assert_eq!(ran.code, 78);
    assert_has(&ran.err, "line 2");
    assert_has(
        &stib.try_run("stibd --state-dir ~/state").err,
        "another stibd",
    );
    stib.stib("status");
}

#[test]
fn the_demo_wakes_its_agent_and_cleans_up() {
    let stib = Standalone::new();
    let printed = stib.run("mkdir ~/tmp; TMPDIR=~/tmp stib demo");
    assert_has(&printed, "I will fix this: test_login.py");
    assert_eq!(stib.run("ls -A ~/tmp"), "");
    stib.until("! grep -qsa \"HOME=$HOME/tmp\" /proc/[0-9]*/environ");
}

#[test]
fn text_that_looks_like_an_option_gets_advice_that_works() {
    let stib = Standalone::new();
    for verb in [
        "run '- a list'",
        "send 1 '- a list'",
        "run x --title '- a title'",
    ] {
        let ran = stib.try_run(&format!("stib {verb}"));
        assert_eq!(ran.code, 2);
        assert_has(&ran.err, "pipe it in");
    }
    stib.run("echo '- a list' | stib run - --title='- a title' --agent command -- cat");
    let card = stib.wait(1, "done");
    assert_eq!(
        [&card["title"], &card["lastReply"]],
        ["- a title", "- a list"]
    );
}
