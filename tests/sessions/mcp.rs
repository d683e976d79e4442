//! `stib mcp`, called by a script and by real agents.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::sessions::user::SessionUser;
use crate::support::agents::real::RealAgent::{Claude, Codex};
use crate::support::agents::user::{AgentUser, text};
use crate::support::shell::{Shell, assert_has};
use crate::support::standalone::Standalone;

fn monitor() -> Value {
    json!({"cmd": "sh ../news.sh", "interval": "2s", "allow_unsandboxed": true})
}

/// Sends `requests` to one `stib mcp` server, and returns their results.
pub fn ask(shell: &Shell, requests: &[(&str, Value)]) -> Vec<Value> {
    let mut command = shell.command("exec stib mcp");
    let mut server = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut input, output) = (server.stdin.take().unwrap(), server.stdout.take().unwrap());
    let mut replies = BufReader::new(output).lines();
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
    let mut results = Vec::new();
    for (id, (method, params)) in [("initialize", hello)].iter().chain(requests).enumerate() {
        writeln!(
            input,
            "{}",
            json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
        )
        .unwrap();
        let reply: Value = serde_json::from_str(&replies.next().unwrap().unwrap()).unwrap();
        results.push(reply["result"].clone());
    }
    drop(input);
    assert!(server.wait().unwrap().success());
    assert_eq!(results.remove(0)["serverInfo"]["name"], "stib");
    results
}

#[test]
fn the_tools_are_an_agents_verbs_and_say_which_need_approval() {
    let listed = ask(&Standalone::new(), &[("tools/list", json!({}))]).remove(0);
    let tools = listed["tools"].as_array().unwrap();
    let named = |hint: &str| -> Vec<&str> {
        let chosen = tools
            .iter()
            .filter(|tool| tool["annotations"][hint] == true);
        chosen.map(|tool| text(&tool["name"])).collect()
    };
    assert_eq!((tools.len(), named("readOnlyHint").len()), (33, 12));
    assert_eq!(
        named("destructiveHint"),
        [
            "job_start",
            "when_log",
            "when_unit",
            "emit",
            "monitor_add",
            "run",
            "send",
            "stop"
        ]
    );
    let schema =
        |name: &str| &tools.iter().find(|tool| tool["name"] == name).unwrap()["inputSchema"];
    assert_eq!(schema("monitor_add")["required"], json!(["cmd"]));
    assert_eq!(
        schema("monitor_add")["properties"]["once"]["type"],
        "boolean"
    );
    assert!(schema("monitor_watch_card")["properties"]["card"].is_object());
    assert!(schema("run")["properties"]["allow_monitors"].is_null());
}

#[test]
fn a_job_a_group_and_an_event_go_through_the_tools() {
    let stib = Standalone::new();
    let card = stib.start("echo export STIB_NONCE=$STIB_NONCE STIB_CARD=1 >~/agent; await never");
    let others = [stib.start("await never"), stib.start("await never")];
    let agent = stib.with_prelude(&stib.until("grep . ~/agent"));
    let as_agent = |name: &str, arguments| {
        let results = ask(
            &agent,
            &[("tools/call", json!({"name": name, "arguments": arguments}))],
        );
        text(&results[0]["content"][0]["text"]).to_owned()
    };
    let started = as_agent(
        "job_start",
        json!({"cmd": "seq 1000", "allow_unsandboxed": true, "tail": 1}),
    );
    assert_has(&started, "Started job 1");
    stib.until_card(card, |card| card["queuedEvents"] == 1);
    assert!(as_agent("job_logs", json!({"id": 1})).starts_with("801\n802\n"));
    let cards = format!("{} {}", others[0], others[1]);
    assert_has(
        &as_agent("when_card", json!({"cards": cards})),
        "when cards 2, 3 are done",
    );
    assert_has(
        &as_agent("emit", json!({"name": "built", "text": "-v"})),
        "heard by 0 waits",
    );
}

#[test]
fn a_value_stays_a_value_and_bad_arguments_are_explained() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    let call =
        |name: &str, arguments| ("tools/call", json!({"name": name, "arguments": arguments}));
    let results = ask(
        &stib,
        &[
            call("cards_get", json!({"card": card})),
            call("cards_get", json!({"card": "--help"})),
            call("logs", json!({"card": "1", "follow": true})),
            call(
                "monitor_add",
                json!({"cmd": "true", "interval": "5", "allow_unsandboxed": true}),
            ),
            call(
                "monitor_add",
                json!({"cmd": "true", "interval": "5m", "once": "yes"}),
            ),
        ],
    );
    let expected = [
        (false, "APP-1"),
        (true, "CARD_REF_INVALID"),
        (true, "there is no parameter follow"),
        (true, "5 has no unit"),
        (true, "give once as true or false"),
    ];
    for (result, (is_error, words)) in results.iter().zip(expected) {
        assert_has(text(&result["content"][0]["text"]), words);
        assert_eq!(result["isError"], is_error, "{result}");
    }
}

#[test]
#[ignore = "needs Claude Code; run tests/real-system.sh"]
fn claude_arms_a_monitor_on_its_card_once_that_is_approved() {
    let user = AgentUser::new(Claude);
    user.run("claude mcp add --scope user stib -- stib mcp");
    let card = user.start_agent(&format!("TOOL: mcp__stib__monitor_add {}", monitor()), "");
    assert_eq!(user.wait(card, "stopped")["state"], "waiting_input");
    let armed = user.answer(card, "allow");
    assert_has(text(&armed["lastReply"]), "first run: success");
    user.write("~/news", "through MCP\n");
    user.await_follow_up("through MCP");
}

#[test]
#[ignore = "needs Codex and tmux; run tests/real-system.sh"]
fn a_codex_session_becomes_a_card_through_the_tools() {
    let user = SessionUser::new(Codex);
    user.run("codex mcp add stib --env STIB_SOCKET=$STIB_SOCKET -- stib mcp");
    let terminal = user.session();
    assert_has(&terminal.tool("TOOL: mcp__stib/status {}"), "standalone");
    let said = terminal.approved(&format!("TOOL: mcp__stib/monitor_add {}", monitor()));
    assert_has(&said, "this session is card 1");
    user.write("~/news", "through MCP\n");
    terminal.await_text("| through MCP");
}
