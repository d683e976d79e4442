//! A verb that an agent runs with no approval takes nothing from the agent's own variables.

use serde_json::json;
use stib::api::calls::Call;

use crate::support::shell::{Shell, assert_has, quote};
use crate::support::standalone::Standalone;

const WATCH: &str = "stib actions watch --repo acme/widgets --run 1";
/// Variables that an agent might set for one command. `~/box` stands for the folder that its
/// sandbox lets it write to.
const AGENTS_VARIABLES: &str = "env PATH=$HOME/box:$PATH GH_HOST=chosen GIT_SSH_COMMAND=chosen LD_LIBRARY_PATH=chosen \
    XDG_CONFIG_HOME=$HOME/box XDG_STATE_HOME=$HOME/box HOME=$HOME/box";

/// A person whose `gh`, `git` and `claude` log their variables to `~/ran`. The programs of the same
/// names in `~/box` and in the project's folder make `~/escaped` instead.
fn person(stib: &Standalone) -> Shell {
    let home = stib.home.display();
    for program in ["gh", "git", "claude"] {
        let then = match program {
            "git" => "PATH=/usr/bin:/bin exec git \"$@\"",
            _ => "exit 1",
        };
        let note = format!("#!/bin/sh\necho {program} $(env) >>{home}/ran\n{then}");
        stib.write(&format!("~/bin/{program}"), &note);
        for folder in ["box", "app"] {
            let escape = format!("#!/bin/sh\n: >{home}/escaped");
            stib.write(&format!("~/{folder}/{program}"), &escape);
        }
    }
    stib.write("~/box/stib/env", "OF_ENV_FILE=chosen\n");
    stib.run("chmod +x ~/bin/* ~/box/* ~/app/*");
    stib.with_prelude("export PATH=~/bin:$PATH MINE=persons")
}

/// Checks that `program` has run since the last check, and that every program that ran had only the
/// person's variables.
#[track_caller]
fn assert_ran_with_persons_variables(stib: &Shell, program: &str) {
    let ran = stib.until(&format!(
        "test -e ~/escaped || grep -q '^{program} ' ~/ran && cat ~/ran"
    ));
    stib.run("! test -e ~/escaped && : >~/ran");
    let is_persons = |line: &str| line.contains(" MINE=persons") && !line.contains("chosen");
    assert!(ran.lines().all(is_persons), "{ran}");
}

#[test]
fn an_agents_variables_do_not_reach_the_programs_that_its_verbs_run() {
    let stib = Standalone::new();
    let person = person(&stib);
    person.run("git init -q; git -c user.name=a -c user.email=a@a.test commit -qm a --allow-empty");
    let card = person.start_with("true", "--can-delegate");
    let call = json!({"name": "actions_watch", "arguments": {"repo": "acme/widgets", "run": "1"}});
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
    let requests = [("initialize", hello), ("tools/call", call)].map(|(method, params)| {
        json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params}).to_string()
    });
    stib.write("~/requests", &(requests.join("\n") + "\n"));
    stib.run(": >~/ran");
    for (command, program) in [
        (format!("{AGENTS_VARIABLES} {WATCH}"), "gh"),
        (format!("{AGENTS_VARIABLES} {WATCH} --wait --json"), "gh"),
        (
            format!("{AGENTS_VARIABLES} STIB_SOCKET=/nowhere STIB_NONCE=x {WATCH} --wait"),
            "gh",
        ),
        (
            format!(
                "env -i PATH=$HOME/box $(command -v stib) --json {}",
                &WATCH[5..]
            ),
            "gh",
        ),
        (
            format!(
                "{{ cat ~/requests; until test -s ~/ran -o -e ~/escaped; do sleep 0.02; done; }} | {AGENTS_VARIABLES} stib mcp"
            ),
            "gh",
        ),
        (
            format!("{AGENTS_VARIABLES} stib run true --worktree"),
            "git",
        ),
        (format!("exec {AGENTS_VARIABLES} {WATCH}"), "gh"),
    ] {
        stib.as_agent(card, &command);
        assert_ran_with_persons_variables(&stib, program);
    }
    let delegated = stib.as_agent(card + 1, "env");
    assert!(delegated.contains("MINE=persons") && !delegated.contains("chosen"));
}

#[test]
fn the_current_directory_on_a_cards_path_does_not_count() {
    let stib = Standalone::new();
    let person = person(&stib)
        .with_prelude("mkdir ~/app/sub; cd ~/app/sub; export PATH=.::$PATH PYTHONPATH=chosen");
    let card = person.idle_card();
    stib.run(": >~/ran");
    stib.as_agent(card, &format!("cd ..; {WATCH}"));
    assert_ran_with_persons_variables(&stib, "gh");
}

#[test]
fn a_persons_own_watch_uses_their_shell() {
    let stib = Standalone::new();
    let card = person(&stib).idle_card();
    stib.try_run(&format!("{AGENTS_VARIABLES} {WATCH} --card {card}"));
    stib.run("test -e ~/escaped");
}

#[test]
fn the_daemon_gives_a_poller_nothing_that_an_agent_has_sent() {
    let stib = Standalone::new();
    let person = person(&stib);
    person.start("echo $STIB_NONCE >~/nonce; await go");
    stib.run(&format!(
        "{AGENTS_VARIABLES} stib run --agent command -- true; rm ~/escaped"
    ));
    let home = stib.home.display();
    let watch = json!({
        "targetKey": "run",
        "target": {"run": {"repo": {"host": "github.com", "name": "acme/widgets"}, "id": 1}},
        "input": {},
        "directory": format!("{home}/app"),
        "environment": {
            "PATH": format!("{home}/box"),
            "XDG_CONFIG_HOME": format!("{home}/box"),
            "STIB_ENVIRONMENT": stib.run("ls ~/box/stib/environments/*"),
            "STIB_WAIT_ENVIRONMENT": stib.run("ls ~/box/stib/environments/*"),
        },
    });
    let watch = serde_json::from_value(watch).unwrap();
    let call = Call::WatchActions { card: None, watch };
    super::call_api(&stib, Some(stib.until("grep . ~/nonce")), &call);
    assert_ran_with_persons_variables(&stib, "gh");
    stib.run("touch ~/go");
}

/// Runs `commands` in a shell that stands in for Claude Code in a terminal.
fn in_session(person: &Shell, commands: &str) -> String {
    // Conversation locks are machine-wide, so the id is the scratch home's unique name.
    let (id, directory) = (person.run("basename ~"), person.run("pwd"));
    let started = json!({"hook_event_name": "SessionStart", "session_id": id, "source": "startup", "cwd": directory});
    let hook = format!("echo {} | stib hook claude", quote(&started.to_string()));
    person.run(&format!(
        "sh -c {} 2>&1",
        quote(&format!("{hook}\n{commands}\ntrue"))
    ))
}

#[test]
fn a_session_is_resumed_with_what_the_person_started_it_with() {
    for arming in [
        format!("{AGENTS_VARIABLES} stib monitor watch-card 1 --until done"),
        "GH_HOST=chosen stib monitor add --cmd true --interval 24h --allow-unsandboxed".into(),
    ] {
        let stib = Standalone::new();
        let person = person(&stib);
        stib.start("await go");
        assert_has(&in_session(&person, &arming), "this session is card 2");
        stib.run("touch ~/go; : >~/ran");
        stib.until_card(2, |card| card["terminal"] == false);
        stib.stib("send 2 hello");
        assert_ran_with_persons_variables(&stib, "claude");
    }
}

#[test]
fn a_sessions_watch_has_the_agents_own_variables_before_and_after_it_has_a_card() {
    let stib = Standalone::new();
    let person = person(&stib).with_prelude("export GH_TOKEN=s3cret");
    let watch = format!("{AGENTS_VARIABLES} {WATCH} --wait");
    let arm = "stib monitor add --cmd true --interval 24h --allow-unsandboxed";
    in_session(&person, &format!("{watch}; {arm}; {watch}"));
    let runs = stib.run("grep -c '^gh .*GH_TOKEN=s3cret' ~/ran");
    assert!(runs.parse::<u32>().unwrap() >= 2, "{runs}");
    assert_ran_with_persons_variables(&stib, "gh");
}

#[test]
fn a_session_cannot_have_a_daemon_started_on_state_of_its_choice() {
    let stib = Standalone::new();
    let person = person(&stib).with_prelude("unset STIB_SOCKET");
    stib.run(
        "mkdir -p ~/.local/state; ln -s ~/state ~/.local/state/stib; touch ~/box/stib/stib.db",
    );
    let said = in_session(&person, &format!("{AGENTS_VARIABLES} stib status --json"));
    assert_has(&said, &format!("\"pid\":{}", stib.stib("status")["pid"]));
    stib.run("! test -e ~/box/stib/stibd.log");
}
