//! `stib inbox` with a real daemon and real git.

use serde_json::{Value, json};

use super::with_repository;
use crate::support::shell::assert_has;
use crate::support::standalone::Standalone;

fn ids(inbox: &Value) -> Value {
    let groups = ["needsAnswer", "failed", "finished", "working"].map(|group| {
        let cards = inbox[group].as_array().unwrap().iter();
        let mut ids = Vec::from_iter(cards.map(|card| card["id"].as_i64()));
        ids.sort();
        ids
    });
    json!(groups)
}

#[test]
fn cards_of_all_projects_are_grouped_by_what_they_need() {
    let stib = Standalone::new();
    assert_has(&stib.run("stib inbox"), "no cards yet");
    let web = stib.with_prelude("mkdir -p ~/web; cd ~/web");
    let asking = web.start(r#"report '{"state": "waiting_input"}'; echo Which branch?"#);
    let failed = stib.start("exit 3");
    let finished = web.start("echo All green");
    let waiting = stib.start("echo Pushed");
    let running = stib.start("await never");
    stib.idle_card();
    for card in [failed, finished, waiting] {
        stib.wait(card, "done");
    }
    stib.until_card(asking, |card| card["lastReply"] != "");
    stib.stib(&format!("when event deployed --card {waiting}"));

    let inbox = stib.stib("inbox");
    let expected = json!([[asking], [failed], [finished], [waiting, running]]);
    assert_eq!((ids(&inbox), &inbox["notStarted"]), (expected, &json!(1)));
    let text = stib.run("stib inbox");
    for part in [
        "asks a question: Which branch?",
        "finished: All green",
        "waiting for an event: Pushed",
        "stib logs 5 -f",
        "WEB",
    ] {
        assert_has(&text, part);
    }
    assert_has(&stib.run("stib cards list"), "waiting for an event");

    let recent = stib.stib("inbox --since 0s");
    assert_eq!(
        ids(&recent),
        json!([[asking], [failed], [], [waiting, running]])
    );
    assert_eq!(recent["olderFinished"], 1);
}

#[test]
fn its_commands_lead_to_a_merged_card_and_an_empty_inbox() {
    let stib = with_repository();
    let card = stib.start_with("echo two >a; seq 3 >new", "--worktree");
    stib.wait(card, "done");
    let elsewhere = stib.with_prelude("cd ~");
    let entry = || elsewhere.stib("inbox")["finished"][0].clone();
    let type_in = |command: &Value| elsewhere.run(command.as_str().unwrap());

    assert_has(&stib.run("stib inbox"), "+4 -1");
    assert_eq!(
        stib.stib("inbox")["finished"][0]["alternatives"][0],
        "stib merge 1 --commit"
    );
    assert_has(&type_in(&entry()["next"]), "+two");
    type_in(&entry()["alternatives"][0]);
    assert_eq!(stib.run("cat a new"), "two\n1\n2\n3");
    assert_eq!(entry()["next"], "stib clean");
    type_in(&entry()["next"]);
    assert_eq!(ids(&stib.stib("inbox")), json!([[], [], [], []]));
}

#[test]
fn no_daemon_is_started_for_a_newcomer_but_an_unreachable_one_is_an_error() {
    let stib = Standalone::new();
    let newcomer = stib.with_prelude("mkdir -p ~/new; export HOME=~/new; unset STIB_SOCKET");
    assert_has(&newcomer.run("stib inbox"), "`stib run PROMPT`");
    assert_eq!(ids(&newcomer.stib("inbox")), json!([[], [], [], []]));
    assert_eq!(newcomer.run("find ~ -name 'stib*.*'"), "");
    assert_eq!(stib.try_run("STIB_SOCKET=~/none stib inbox").code, 3);
}

#[test]
fn no_card_holds_up_the_list_or_passes_for_merged() {
    let stib = with_repository();
    let work = "seq 3 >new; git add new; git commit -qm New; git worktree add -qb try ~/try";
    for code in [work, "mkdir q; mkfifo q/.gitignore"] {
        stib.wait(stib.start_with(code, "--worktree"), "done");
    }
    let in_worktree = stib.with_prelude("cd ~/.local/share/stib/worktrees/app/mkdir*");
    let finished = &in_worktree.stib("inbox")["finished"];
    assert_eq!(finished[0]["lines"], Value::Null);
    assert_eq!(finished[1]["alternatives"][0], "cd ~/app && stib merge 1");
}
