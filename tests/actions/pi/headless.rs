//! The Pi package in RPC, JSON and print mode.

use std::io::Write;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::actions::pi::user::{COMMAND, PiUser, REPORT, call};
use crate::actions::user::GitHubUser;
use crate::support::mocks::github::{GhVersion, run};
use crate::support::shell::{assert_has, eventually, quote};

struct Rpc<'a> {
    pi: &'a PiUser,
    process: Child,
}

impl<'a> Rpc<'a> {
    fn start(pi: &'a PiUser, prelude: &str) -> Self {
        let script = format!("{prelude}\nexec env {COMMAND} --mode rpc >~/rpc");
        Self {
            pi,
            process: pi.command(&script).stdin(Stdio::piped()).spawn().unwrap(),
        }
    }

    fn records(&self) -> Vec<Value> {
        let text = std::fs::read_to_string(self.pi.daemon.home.join("rpc")).unwrap_or_default();
        text.lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }

    /// Waits for a record, after the first `skip`, that `is_wanted` accepts. Returns its index too.
    #[track_caller]
    fn await_record(&self, skip: usize, is_wanted: impl Fn(&Value) -> bool) -> (usize, Value) {
        eventually(|| {
            let found = self
                .records()
                .into_iter()
                .enumerate()
                .skip(skip)
                .find(|(_, record)| is_wanted(record));
            found.ok_or_else(|| self.records().last().map(Value::to_string))
        })
    }

    #[track_caller]
    fn ask(&mut self, command: Value) -> Value {
        let seen = self.records().len();
        writeln!(self.process.stdin.as_ref().unwrap(), "{command}").unwrap();
        let (_, response) = self.await_record(seen, |record| record["type"] == "response");
        assert_eq!(response["success"], true, "{response}");
        response["data"].clone()
    }

    /// Runs a turn that calls one tool, and returns the tool's text and details.
    #[track_caller]
    fn tool(&mut self, suffix: &str, arguments: Value) -> (String, Value) {
        let seen = self.records().len();
        self.ask(json!({"type": "prompt", "message": call(suffix, arguments)}));
        let (at, end) = self.await_record(seen, |record| record["type"] == "tool_execution_end");
        self.await_record(at, |record| record["type"] == "agent_settled");
        (
            end["result"]["content"][0]["text"].as_str().unwrap().into(),
            end["result"]["details"].clone(),
        )
    }

    fn quit(&mut self) {
        drop(self.process.stdin.take());
        assert!(self.process.wait().unwrap().success());
    }
}

impl Drop for Rpc<'_> {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
#[ignore = "needs real Pi and gh; run tests/real-system.sh"]
fn a_settled_watch_clears_the_widget_and_then_gives_its_entry_event_and_message() {
    let pi = PiUser::install(GitHubUser::usual());
    let mut rpc = Rpc::start(&pi, "export PI_SYMBOL_PRESET=ascii STIB_SYMBOLS=nerd");
    let (text, details) = rpc.tool("", json!({}));
    assert_has(&text, "end your turn");
    let (_, widget) = rpc.await_record(0, |record| {
        record["widgetLines"][4] == "    [|] unit  Set up job"
    });
    assert_has(
        widget["widgetLines"][0].as_str().unwrap(),
        "gh acme/widgets main@",
    );
    rpc.await_record(0, |record| {
        record["statusText"] == "gh 1 watch: 3 jobs running"
    });
    assert_has(&rpc.tool("_status", json!({})).0, "3 jobs running");

    let seen = rpc.records().len();
    pi.github.set_clock(60.0);
    let (left, _) = rpc.await_record(seen, |record| {
        record["method"] == "setWidget" && record["widgetLines"].is_null()
    });
    let (entered, _) = rpc.await_record(left, |record| record["type"] == "entry_appended");
    rpc.await_record(entered, |record| record["method"] == "notify");
    rpc.await_record(entered, |record| record["type"] == "agent_settled");
    let (events, entries, reports) = (pi.events(), pi.entries(), pi.reports());
    assert_eq!((events.len(), entries.len(), reports.len()), (1, 2, 1));
    let record = &events[0]["record"];
    assert_eq!(events[0]["before"], json!(["github-actions-watch"]));
    assert_eq!(
        (&record["watchId"], &record["details"]["outcome"]),
        (&details["watchId"], &json!("failure"))
    );
    assert_has(
        record["artifactPath"].as_str().unwrap(),
        "/tmp/pi-github-actions-watch-",
    );
    assert_eq!(
        (&entries[1]["customType"], &entries[1]["display"]),
        (&json!("github-actions-watch-settled"), &json!(false))
    );
    assert_eq!(
        reports[0]["everything"]
            .as_str()
            .unwrap()
            .matches("gear 30 slipped")
            .count(),
        1
    );
    assert_has(
        &rpc.tool("_status", json!({"watch_id": details["watchId"]}))
            .0,
        "gear 30 slipped",
    );
}

#[test]
#[ignore = "needs real Pi and gh; run tests/real-system.sh"]
fn a_session_has_three_watches_and_a_stop_tells_the_model_nothing() {
    let pi = PiUser::install(GitHubUser::usual());
    let mut rpc = Rpc::start(&pi, "");
    let ids =
        ["101", "102", "103"].map(|run| rpc.tool("", json!({"run": run})).1["watchId"].clone());
    assert_eq!(
        rpc.tool(
            "",
            json!({"run": "102", "repo": "Acme/Widgets", "branch": ""})
        )
        .1["watchId"],
        ids[1]
    );
    assert_has(
        &rpc.tool("", json!({"run": "104"})).0,
        "ACTIONS_WATCH_LIMIT_REACHED",
    );
    assert_has(
        &rpc.tool("", json!({"branch": "--help"})).0,
        "no branch \"--help\"",
    );
    assert_has(&rpc.tool("_stop", json!({})).0, "either watch_id or all");
    assert_has(
        &rpc.tool("_stop", json!({"watch_id": "nonsense"})).0,
        "ACTIONS_WATCH_NOT_FOUND",
    );
    rpc.await_record(0, |record| record["statusText"] == "⎇ 3 watches");

    assert_eq!(
        rpc.tool("_stop", json!({"watch_id": ids[0]})).1["settled"][0]["watchId"],
        ids[0]
    );
    assert_eq!(
        rpc.tool("_stop", json!({"all": true})).1["settled"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    assert_eq!(pi.watchers(), [""; 0]);
    assert_eq!(
        rpc.tool("_status", json!({}))
            .0
            .matches("watch stopped")
            .count(),
        3
    );
    let states: Vec<Value> = pi
        .events()
        .iter()
        .map(|event| event["record"]["terminalState"].clone())
        .collect();
    assert_eq!(
        (states, pi.entries().len(), pi.reports().len()),
        (vec![json!("cancelled"); 3], 3, 0)
    );
}

#[test]
#[ignore = "needs real Pi and gh; run tests/real-system.sh"]
fn a_blocking_call_gives_progress_and_an_abort_ends_it() {
    let pi = PiUser::install(GitHubUser::usual());
    let mut rpc = Rpc::start(&pi, "");
    rpc.ask(json!({"type": "prompt", "message": call("", json!({"background": false}))}));
    let (at, _) = rpc.await_record(0, |record| {
        record["partialResult"]["content"][0]["text"] == "3 jobs running"
    });
    rpc.ask(json!({"type": "abort"}));
    let (_, end) = rpc.await_record(at, |record| record["type"] == "tool_execution_end");
    assert_eq!(
        end["result"]["details"]["record"]["terminalState"],
        "cancelled"
    );
    assert_eq!((pi.watchers().len(), pi.events().len()), (0, 0));
}

#[test]
#[ignore = "needs real Pi and gh; run tests/real-system.sh"]
fn a_gate_is_a_notice_and_a_killed_watcher_is_an_error() {
    let pi = PiUser::install(GitHubUser::new(
        GhVersion::Old,
        &json!({"runs": [run(101, "CD", json!("waiting"))]}),
    ));
    let mut rpc = Rpc::start(&pi, "");
    rpc.tool("", json!({"run": "101"}));
    rpc.await_record(0, |record| {
        record["method"] == "notify"
            && record["message"]
                .to_string()
                .contains("Environment: production")
    });
    pi.run(&format!("kill -KILL {}", pi.await_watcher("actions feed")));
    pi.model.await_request("stib ended with SIGKILL");
    assert_eq!(pi.events()[0]["record"]["terminalState"], "error");
}

#[test]
#[ignore = "needs real Pi and gh; run tests/real-system.sh"]
fn a_change_of_session_and_the_end_of_pi_cancel_watches_without_a_report() {
    let pi = PiUser::install(GitHubUser::usual());
    let mut rpc = Rpc::start(&pi, "");
    rpc.tool("", json!({}));
    let first = rpc.ask(json!({"type": "get_state"}))["sessionFile"].clone();
    let entry = rpc.ask(json!({"type": "get_fork_messages"}))["messages"][0]["entryId"].clone();
    for change in [
        json!({"type": "new_session"}),
        json!({"type": "switch_session", "sessionPath": first}),
        json!({"type": "fork", "entryId": entry}),
    ] {
        pi.await_watcher("actions feed");
        rpc.ask(change);
        pi.assert_nothing_reported();
        assert_eq!(rpc.tool("", json!({})).1["existing"], false);
    }
    rpc.quit();
    pi.assert_nothing_reported();

    pi.run("rm ~/rpc");
    let mut killed = Rpc::start(&pi, "");
    killed.tool("", json!({}));
    pi.await_watcher("actions feed");
    drop(killed);
    pi.await_no_watchers();
}

#[test]
#[ignore = "needs real Pi and gh; run tests/real-system.sh"]
fn json_and_print_mode_advise_a_blocking_or_durable_watch_and_a_blocking_one_works() {
    let pi = PiUser::install(GitHubUser::usual());
    let once = |mode: &str, prompts: &[String]| {
        let prompts: Vec<String> = prompts.iter().map(|prompt| quote(prompt)).collect();
        pi.run(&format!(
            "{COMMAND} {mode} {} </dev/null",
            prompts.join(" ")
        ))
    };
    let printed = once("-p", &[call("", json!({}))]);
    assert_has(
        &printed,
        "background: false to block, or with durable: true",
    );
    pi.assert_nothing_reported();

    let events = once(
        "--mode json",
        &[
            call("", json!({})),
            call("_status", json!({})),
            call("_stop", json!({"all": true})),
        ],
    );
    for part in [
        "cannot be delivered later",
        "active: acme/widgets main@",
        "cancelled: acme/widgets main@",
    ] {
        assert_has(&events, part);
    }
    assert!(!events.contains('\x1b') && !events.contains("extension_ui_request"));

    pi.github.set_clock(60.0);
    let blocked = once("-p", &[call("", json!({"background": false, "tail": 2}))]);
    assert_has(&blocked, REPORT);
    assert_eq!(blocked.matches(" slipped").count(), 1, "{blocked}");
}
