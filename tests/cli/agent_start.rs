//! Starting agents, and the `command` agent.

use serde_json::Value;

use crate::support::shell::assert_has;
use crate::support::standalone::Standalone;

#[test]
fn a_program_gets_the_message_and_its_stdout_is_the_reply() {
    let stib = Standalone::new();
    let printed =
        stib.run("printf 'a $HOME `b`\\nc' | stib run - --follow --agent command -- tr a-z A-Z");
    for part in [
        "card 1 (APP-1), agent command",
        "agent     A $HOME `B`",
        "turn ended: success",
        "the card is done",
    ] {
        assert_has(&printed, part);
    }
    let card = stib.card(1);
    assert_eq!(
        [&card["lastReply"], &card["title"], &card["column"]],
        ["A $HOME `B`\nC", "a $HOME `b` c", "Doing"]
    );
}

#[test]
fn following_as_json_gives_an_object_a_line() {
    let stib = Standalone::new();
    let printed = stib.run("stib run hello --follow --json --agent command -- cat");
    let lines: Vec<Value> = printed
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(lines[0]["data"]["id"], 1);
    assert_eq!(
        [
            &lines[2]["data"]["kind"],
            &lines[2]["data"]["text"],
            &lines[4]["data"]["ended"]
        ],
        ["reply", "hello", "done"]
    );
}

#[test]
fn the_longest_message_reaches_a_program_that_reads_it_and_does_not_fail_one_that_does_not() {
    let stib = Standalone::new();
    let start = |bytes, program| {
        stib.try_run(&format!(
            "yes | head -c {bytes} | stib run - --agent command -- {program}"
        ))
    };
    assert_has(&start(262_145, "true").err, "INPUT_TOO_LARGE");
    start(262_144, "wc -c");
    start(262_144, "true");
    assert_eq!(
        [
            &stib.wait(1, "done")["lastReply"],
            &stib.wait(2, "done")["state"]
        ],
        ["262144", "success"]
    );
}

#[test]
fn messages_wait_their_turn() {
    let stib = Standalone::new();
    let card = stib.start("await go; echo 1 >>~/order");
    assert_has(
        &stib.run(&format!("stib send {card} 'echo 2 >>~/order'")),
        "queued",
    );
    stib.run(&format!("stib send {card} echo 3 '>>~/order'; touch ~/go"));
    stib.wait(card, "stopped");
    assert_eq!(stib.run("cat ~/order"), "1\n2\n3");
    assert_has(
        &stib.refused(&format!("answer {card} allow"), "NOTHING_TO_ANSWER"),
        "stib send",
    );
}

#[test]
fn past_the_limit_a_start_is_deferred_until_a_slot_is_free() {
    let stib = Standalone::with("agents.concurrent = 1");
    let (_, second) = (stib.start("await go"), stib.start("echo second"));
    assert_eq!(stib.card(second)["state"], "deferred");
    assert_has(
        &stib.refused(&format!("wait {second} --timeout 50ms"), "WAIT_TIMEOUT"),
        "stib why",
    );
    stib.run("touch ~/go");
    assert_eq!(stib.wait(second, "stopped")["lastReply"], "second");
}

#[test]
fn an_agent_in_stib_wait_holds_no_slot() {
    let stib = Standalone::with("agents.concurrent = 1");
    let (first, _) = (stib.start("await go; stib wait 2"), stib.start("true"));
    stib.run("touch ~/go");
    assert_eq!(
        stib.wait(first, "stopped")["lastReply"],
        "card 2 is stopped: finished"
    );
}

#[test]
fn the_agent_is_the_named_one_or_the_default_or_the_first_on_path() {
    let stib = Standalone::new();
    let bare = stib.with_prelude("mkdir -p ~/bin; ln -sf $(command -v stib) ~/bin; PATH=~/bin");
    assert_has(
        &bare.refused("run hello", "AGENT_NOT_FOUND"),
        "--agent command",
    );
    assert_has(
        &stib.refused("run hello --agent nobody", "AGENT_NOT_FOUND"),
        "claude",
    );
    assert_has(
        &stib.refused("run hello --agent command -- ./missing", "AGENT_NOT_FOUND"),
        "./missing",
    );
    assert_eq!(stib.try_run("stib run hello --agent command").code, 2);

    stib.run("ln -s /bin/false ~/bin/claude");
    assert_has(&bare.run("stib run hello"), "agent claude");
    assert_has(
        stib.wait(1, "stopped")["error"].as_str().unwrap(),
        "claude ended (exit status 1)",
    );

    let config = "default_agent = 'Shout'\n[profiles.shout]\nagent = 'command'\nprogram = 'tr'\nargs = ['a-z']\n";
    stib.write("~/.config/stib/config.toml", config);
    assert_eq!(stib.stib("run hello -- A-Z")["agent"], "shout");
    assert_eq!(stib.wait(2, "stopped")["lastReply"], "HELLO");
}

#[test]
fn a_program_that_has_gone_missing_fails_its_turn() {
    let stib = Standalone::new();
    stib.run("cp /bin/cat mine; stib run --agent command -- ./mine; rm mine; stib send 1 hello");
    assert_has(
        stib.wait(1, "stopped")["error"].as_str().unwrap(),
        "cannot start the agent: ./mine",
    );
}

#[test]
fn a_very_long_line_of_an_agent_takes_little_of_its_hosts_memory() {
    let stib = Standalone::new();
    // What follows the line is more than the pipe and one read hold, so the host is past the line.
    let print =
        r"head -c 50000000 /dev/zero | tr '\0' x; echo; head -c 2000000 /dev/zero | tr '\0' ' '";
    let peak = "sed -n 's/VmHWM: *//p' /proc/$PPID/status | tr -dc 0-9 >>~/peaks; echo >>~/peaks";
    stib.wait(stib.start(&format!("{peak}; {print}; {peak}")), "stopped");
    let peaks = stib.run("cat ~/peaks");
    let kilobytes = Vec::from_iter(peaks.lines().map(|peak| peak.parse::<u64>().unwrap()));
    assert!(kilobytes[1] - kilobytes[0] < 40_000, "{kilobytes:?}");
}
